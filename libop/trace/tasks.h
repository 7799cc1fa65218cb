/* What kp_calls needs to know of this machine's tasks, from /proc. */
#ifndef KP_TRACE_TASKS_H
#define KP_TRACE_TASKS_H

#include "base/index.h"

/*
 * Which tids are kernel threads. A task may have ended long before its events are read, so this is
 * taken once and then follows the forks in the trace. Zeroed, it is empty. The trace owns it.
 */
struct kp_kernel_threads {
    KP_VEC(uint64_t) bits;
};

void kp_kernel_threads_read(struct kp_kernel_threads *threads);
void kp_kernel_threads_follow_fork(struct kp_kernel_threads *threads, uint32_t parent,
                                   uint32_t child);

static inline bool kp_kernel_threads_have(const struct kp_kernel_threads *threads, uint32_t tid)
{
    return tid / 64 < threads->bits.count && threads->bits.at[tid / 64] >> tid % 64 & 1;
}

/*
 * Adds the module functions that tasks are in the middle of, as "NAME [MODULE]". False if a kernel
 * thread's stack cannot be read, which is so while a real-time one runs (tasks.c says why).
 */
bool kp_tasks_list_open_functions(struct kp_names *functions);

#endif
