/*
 * Gives a timer's samples back the time that was spent with interrupts off, and likewise those of a
 * cycle counter whose interrupt is no NMI.
 *
 * A timer that falls due with interrupts off fires once, when they come on again, however many
 * periods have passed. So a sample that stands right where they are turned on stands for all those
 * periods, and they belong to the function that turned them on.
 *
 * Other things make a sample late too: a host that stalls the virtual CPU, or an interrupt handler
 * that runs long. Such a sample stands anywhere, so its gap is charged to no code, and only
 * counted. A sampling NMI is never held back, so none of this applies to it.
 */
#ifndef KP_RECORD_IRQS_OFF_H
#define KP_RECORD_IRQS_OFF_H

#include "record/live_code.h"

struct kp_irqs_off {
    struct kp_live_code *live;
};

/* One timer on one CPU, which falls due at fixed steps whenever it fired. Zero it after any break.
 */
struct kp_timer_grid {
    uint64_t due;         /* when the last sample was due */
    uint64_t count, late; /* of a counter: its value then, and by how much that was too high */
};

/* False if the sample surely ends no such window. This reads no code, and any thread may ask. */
bool kp_irqs_off_may_claim(const struct kp_irqs_off *irqs, const struct kp_stack *stack,
                           const struct kp_sample_record *record);
/* Whether the sample ends such a window. If so, the unlock helper is taken off its stack. */
bool kp_irqs_off_claim(struct kp_irqs_off *irqs, struct kp_stack *stack,
                       const struct kp_sample_record *record);

/* For a source: how long after it was first due a sample at `time` came. */
uint64_t kp_timer_grid_lateness(struct kp_timer_grid *grid, uint64_t time, uint64_t period);
/* The same for a counter, from the record's `count`. Its period has been multiplied by `scale`. */
uint64_t kp_counter_lateness(struct kp_timer_grid *grid, const struct kp_sample_record *record,
                             double scale, double ns_per_cycle);

#endif
