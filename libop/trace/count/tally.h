/*
 * Follows the tasks through their switches and interrupts, and gives each stretch of time and each
 * call to the call stack that it belongs to.
 *
 * A task has a stack for each interrupt level. Softirqs are the task's and not the CPU's, since
 * with PREEMPT_RT they can be preempted and can sleep. Each CPU's idle task is a task of its own.
 */
#ifndef KP_TRACE_COUNT_TALLY_H
#define KP_TRACE_COUNT_TALLY_H

#include "trace/count/call_stack.h"
#include "trace/tasks.h"

struct kp_traced_task;

struct kp_task_entry {
    uint64_t key; /* its tid; for an idle task, its CPU in the upper half */
    struct kp_traced_task *task;
};

KP_DEFINE_MAP_TYPE(kp_traced_tasks, struct kp_task_entry)

/*
 * Set `kernel_threads` and the owner's part of `counts`. The trace owns it, and it
 * owns the tasks.
 */
struct kp_tally {
    const struct kp_kernel_threads *kernel_threads;
    struct kp_call_counts counts;

    uint64_t too_deep;     /* calls that function_graph left out, as its own stack was full */
    uint64_t other_events; /* all but those of traced functions */
    struct kp_traced_tasks tasks;
};

/* Events must come resolved, and in order of time. */
void kp_tally_add(struct kp_tally *tally, const struct kp_trace_event *event);
/* Ends the calls that were under way when tracing stopped, at `time`. */
void kp_tally_finish(struct kp_tally *tally, uint64_t time);
void kp_tally_release(struct kp_tally *tally);

#endif
