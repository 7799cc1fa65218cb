/*
 * A trace's kprobe events. They stand in for function_graph where that cannot be had, and they mark
 * where a module's exit function begins and ends.
 *
 * All functions share the two events "call" and "back", which the kernel sets up and takes down far
 * faster than many. It appends a probe to an event of the same name (append_trace_kprobe() in
 * kernel/trace/trace_kprobe.c).
 */
#ifndef KP_TRACE_FTRACE_PROBES_H
#define KP_TRACE_FTRACE_PROBES_H

#include "trace/ftrace/kernel_count.h"
#include "trace/ftrace/tracefs.h"

/* A plain value. Its position is the number that its probes' events carry. */
struct kp_probed_function {
    uint64_t address; /* 0 if its module was not loaded yet */
    /* The events that the kernel passed over, mostly as they interrupted another probe. */
    struct kp_kernel_count missed_calls, missed_returns;
};

/* The tracer owns it, and lends it `top` and `group`. */
struct kp_probes {
    struct tracefs_instance *top;
    const char *group;
    KP_VEC(struct kp_probed_function) functions;
};

/* False if the kernel does not let the function be probed. */
bool kp_probes_add(struct kp_probes *probes, uint64_t address);
/* The same for a module that is yet to load. The kernel judges the function then. */
bool kp_probes_await(struct kp_probes *probes, const char *module, const char *name);
/* Adds the events "unload" and "going". The second needs KP_PROBES_GOING_FILTER. */
bool kp_probes_add_exit_marks(struct kp_probes *probes);
#define KP_PROBES_GOING_FILTER "state == 2" /* MODULE_STATE_GOING */

/* Reads the kernel's totals of misses, when tracing starts and when it stops. */
void kp_probes_read_misses(struct kp_probes *probes, bool at_start);
/* The events of any kind that the kernel passed over in between. */
uint64_t kp_probes_missed(const struct kp_probes *probes);

/* Removes a group's events, which no instance may have enabled. False if some are left. */
bool kp_probes_remove_group(struct tracefs_instance *top, const char *group);

#endif
