/*
 * How much one of the kernel's running totals has grown during a trace. The kernel may set a total
 * back to zero at any time: clearing a buffer does that to its overruns, and loading a module again
 * to its probes' misses. So the difference of two readings can be negative.
 */
#ifndef KP_TRACE_FTRACE_KERNEL_COUNT_H
#define KP_TRACE_FTRACE_KERNEL_COUNT_H

#include <stdint.h>

struct kp_kernel_count {
    uint64_t at_start, at_stop;
};

/* After a reset, this is what has been counted since, and so a lower bound. */
static inline uint64_t kp_kernel_count_growth(struct kp_kernel_count count)
{
    if (count.at_stop < count.at_start)
        return count.at_stop;
    return count.at_stop - count.at_start;
}

#endif
