/* One cause of time on the CPU at one site, as running.c sums it up, and the finding that tells it.
 */
#ifndef KP_VIEW_FINDINGS_RUNNING_COST_H
#define KP_VIEW_FINDINGS_RUNNING_COST_H

#include "view/findings/call_path.h"
#include "view/findings/finding.h"
#include "view/findings/windows.h"

enum kp_cause {
    KP_CAUSE_OWN,
    KP_CAUSE_CALLEE,
    KP_CAUSE_SPIN,
    KP_CAUSE_DELAY,
    KP_CAUSE_MMIO,
    KP_CAUSE_IRQS_OFF,
    KP_CAUSES
};

/* A line's part of a function's own time, or an innermost function's part of a callee's. */
struct kp_cost_part {
    uint32_t key;
    uint64_t time;
};

/* Its times are nanoseconds. */
struct kp_running_cost {
    /* What tells costs apart. */
    enum kp_cause cause;
    struct kp_site site; /* for a function's own code, the line is any of them */
    struct kp_position
        position; /* the site's; empty for own code, which is one cost for all lines */
    const struct kp_topic *topic;
    uint32_t callee; /* a function; KP_NONE unless it is a callee with no topic */

    struct kp_amount amount;
    /* Parts of that. */
    uint64_t in_set_up, handed_over, in_short_windows;
    uint64_t as_console;   /* on behalf of printk() */
    uint64_t as_bus_clock; /* in the delays between the bits of an I2C or SPI transfer */
    uint64_t polling;      /* in a loop that waits for a register, the clock or a flag */
    uint64_t looping;      /* in another tight loop, on the way of packets or requests */
    uint64_t called_back;  /* no part: the time of the driver's own code within the callee */
    struct kp_windows windows;
    KP_VEC(struct kp_cost_part) parts;
    struct kp_call_path path; /* of its heaviest stack */
    uint64_t heaviest;
    const struct kp_cell *last_cell; /* so that a recursion counts once */
};

/* Adds a finding if the cost deserves one. */
void kp_running_cost_tell(const struct kp_running_cost *cost, struct kp_findings *findings,
                          struct kp_symbolizer *symbolizer);

#endif
