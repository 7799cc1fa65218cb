/*
 * A run's kprobe events. They stand in for function_graph where that cannot be had, and they mark
 * where a module's exit function begins and ends.
 *
 * All functions share the two events "call" and "back", which the kernel sets up and takes down far
 * faster than many. It appends a probe to an event of the same name from Linux 5.4 on
 * (append_trace_kprobe() in kernel/trace/trace_kprobe.c).
 */
#ifndef KP_TRACE_FTRACE_PROBES_H
#define KP_TRACE_FTRACE_PROBES_H

#include "base/vec.h"

/* A plain value. Its position is the number that its probes' events carry. */
struct kp_probed_function {
    uint64_t address; /* 0 if its module was not loaded yet */
    uint64_t missed;  /* calls that the kernel passed over, as they interrupted another probe */
};

/* The tracer owns it, on the run's thread, and lends it `root` and `group`. */
struct kp_probes {
    int root;
    const char *group;
    KP_VEC(struct kp_probed_function) functions;
    uint64_t missed; /* events of any kind that the kernel passed over */
};

/* False if the kernel does not let the function be probed. */
bool kp_probes_add(struct kp_probes *probes, uint64_t address);
/* The same for a module that is yet to load. The kernel judges the function then. */
bool kp_probes_await(struct kp_probes *probes, const char *module, const char *name);
/* Adds the events "unload" and "going". The second needs KP_PROBES_GOING_FILTER. */
bool kp_probes_add_exit_marks(struct kp_probes *probes);
#define KP_PROBES_GOING_FILTER "state == 2" /* MODULE_STATE_GOING */

/* Call it when tracing starts and when it stops. The misses are then those in between. */
void kp_probes_count_misses(struct kp_probes *probes);

/* Removes a group's events, which no instance may have enabled. False if some are left. */
bool kp_probes_remove_group(int root, const char *group);

#endif
