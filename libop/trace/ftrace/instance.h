/*
 * A private ftrace instance: buffers, a tracer and a set of events that no other user sees.
 *
 * A trace's instances and its group of probes are called kprof_PID, the second instance with
 * "_graph" behind it. The kernel refuses to remove an instance while one of its files is open
 * (__remove_instance() in kernel/trace/trace.c), and that is how a live trace's is told from what a
 * killed one left.
 */
#ifndef KP_TRACE_FTRACE_INSTANCE_H
#define KP_TRACE_FTRACE_INSTANCE_H

#include "base/error.h"
#include "trace/ftrace/tracefs.h"

#define KP_TRACE_PREFIX "kprof_"

/* The tracer owns it. */
struct kp_instance {
    struct tracefs_instance *dir;
    int held; /* the open file that marks it as live */
};

/* Whether an instance or a group of probes with this name is one of kp_calls. */
bool kp_is_trace_name(const char *name);

/* It starts with tracing off. `root` is the open top directory, which serves as a lock. */
KP_RESULT kp_instance_create(int root, const char *name, struct kp_instance **result);
void kp_instance_destroy(struct kp_instance *instance);
KP_DEFINE_AUTO(kp_instance)

/* Removes the instances of killed traces, and adds their names to `removed`. */
void kp_instance_remove_dead(int root, struct kp_strings *removed);

/*
 * The cheapest trace clock on which all CPUs agree. Ask before the instance's own clock is changed.
 */
const char *kp_instance_choose_clock(const struct kp_instance *instance);
/* Sets the clock and each CPU's buffer size, of an instance's directory or the top one. */
KP_RESULT kp_instance_configure(struct tracefs_instance *dir, const char *clock,
                                uint64_t buffer_size);

#endif
