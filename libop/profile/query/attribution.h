/*
 * Which frames of a stack are credited with its weight. A wait always ends in the scheduler and an
 * allocation in the allocator, so the innermost frame is seldom the one that a reader wants.
 */
#ifndef KP_PROFILE_QUERY_ATTRIBUTION_H
#define KP_PROFILE_QUERY_ATTRIBUTION_H

#include "profile/query/symbolizer.h"

/* All but the first need stacks. */
enum kp_credit {
    KP_CREDIT_INNERMOST,
    /* The innermost frame in a selected binary. If none was picked, kp_frame_to_blame(). */
    KP_CREDIT_PLACE,
    /* The innermost frame of each selected function, so that recursion counts once. */
    KP_CREDIT_SELECTED,
    /* The same of each function from the outermost selected one inwards. */
    KP_CREDIT_WITH_CALLEES,
    /* The same of every function, so that a caller has the cost of the selected code. */
    KP_CREDIT_WITH_CALLERS,
};

/* A stack's own cost: the innermost frame for samples, and otherwise the place. */
enum kp_credit kp_own_credit(const struct kp_profile *profile);

/*
 * Fills `locations`, innermost first, and returns how many there are. That is 0 if the selected
 * code did not cause this cost: when an interrupt only stopped it.
 */
size_t kp_credited_frames(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                          enum kp_credit credit, uint32_t locations[KP_DEEPEST_STACK]);
/* How many frames lie from the innermost code out to the last one that is selected and caused it.
 */
size_t kp_selected_depth(struct kp_symbolizer *symbolizer, const struct kp_cell *cell);
/*
 * The location that says most of a stack: its innermost frame in a module, or else the innermost
 * one that is no part of the scheduler, of a lock or of an allocator.
 */
uint32_t kp_frame_to_blame(struct kp_symbolizer *symbolizer, uint32_t node);
/*
 * For what shows whole stacks: takes out the cells that the selected code did not cause, as an
 * interrupt only stopped it. Returns the sum of their counts.
 */
uint64_t kp_drop_foreign_interrupts(struct kp_symbolizer *symbolizer);
/* The same for a command: it notes how many those were, and fails if nothing else is left. */
KP_RESULT kp_require_own_stacks(struct kp_symbolizer *symbolizer);
/* None, unless the function is the kernel's own. */
kp_roles kp_function_roles(const struct kp_symbolizer *symbolizer, uint32_t function);
/* Whether the frames outside this function were interrupted, and did not call it. */
bool kp_is_interrupt_entry(const struct kp_symbolizer *symbolizer, uint32_t function);

#endif
