/* Finds the struct worker of a workqueue's thread, which says what item it runs. */
#ifndef KP_DAEMON_SOURCE_WORKER_BPF_H
#define KP_DAEMON_SOURCE_WORKER_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* include/linux/sched.h */
#define PF_WQ_WORKER 0x00000020

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___worker {
    unsigned int flags;
    void *worker_private, *set_child_tid; /* the latter before Linux 5.17 */
};
struct kthread {
    void *data;
};
struct worker {
    void *current_work, *current_func, *last_func;
};
#pragma clang attribute pop

/* Takes a task_struct. NULL unless that is a workqueue's. */
static __always_inline const struct worker *worker_of(const void *any_task)
{
    const struct task_struct___worker *task = any_task;

    if (!(BPF_CORE_READ(task, flags) & PF_WQ_WORKER))
        return NULL;
    const struct kthread *thread = bpf_core_field_exists(task->worker_private)
                                       ? BPF_CORE_READ(task, worker_private)
                                       : BPF_CORE_READ(task, set_child_tid);

    return BPF_CORE_READ(thread, data);
}

/* The function of the item that a task runs, or 0. */
static __always_inline __u64 work_of(const void *task)
{
    const struct worker *worker = worker_of(task);

    return worker ? (__u64)BPF_CORE_READ(worker, current_func) : 0;
}

#endif
