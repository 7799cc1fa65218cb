/* Times modules' work items, tasklets and interrupt threads from being queued to running. */
#include "daemon/source/traced.bpf.h"

/* As enum kp_queue. */
enum {
    WORK,
    TASKLET,
    IRQ_THREAD
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct work_struct {
    void *func;
};
struct tasklet_struct {
    void *func;
};
struct irqaction {
    void *thread_fn;
};
#pragma clang attribute pop

/* When each item was queued. One that is cancelled stays until it is crowded out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, __u64);
} queued SEC(".maps");

/* include/uapi/asm-generic/errno-base.h */
#define EEXIST 17

/* Also in a pause, since the item may run after it. */
static __always_inline int note_queued(__u64 item, const void *function, __u64 flags)
{
    __u64 now = bpf_ktime_get_ns();

    if (is_in_kernel_text((__u64)function))
        return 0;
    int error = (int)bpf_map_update_elem(&queued, &item, &now, flags);

    if (error && error != -EEXIST)
        count_loss(TRACED_LOST_RECORDS, 1);
    return 0;
}

static __always_inline int note_running(__u64 item, const void *function, __u32 queue)
{
    if (is_in_kernel_text((__u64)function))
        return 0;
    const __u64 *since = bpf_map_lookup_elem(&queued, &item);

    if (!since)
        return 0;
    struct traced_queue_delay record = {.queued_at = *since, .function = (__u64)function};

    record.origin = origin_here(queue);
    bpf_map_delete_elem(&queued, &item);
    if (!shared.paused_since && bpf_ringbuf_output(&records, &record, sizeof record, wakeup_flag()))
        count_loss(TRACED_LOST_RECORDS, 1);
    return 0;
}

#define WORK_FUNCTION(item) BPF_CORE_READ((struct work_struct *)(item), func)
#define TASKLET_FUNCTION(item) BPF_CORE_READ((struct tasklet_struct *)(item), func)
#define THREAD_FUNCTION(item) BPF_CORE_READ((struct irqaction *)(item), thread_fn)

/* Delayed work comes here when its timer has run out. */
SEC("raw_tp/workqueue_queue_work")
int on_work_queued(struct bpf_raw_tracepoint_args *context)
{
    __u64 work = context->args[2];

    return note_queued(work, WORK_FUNCTION(work), BPF_ANY);
}

SEC("raw_tp/workqueue_execute_start")
int on_work_running(struct bpf_raw_tracepoint_args *context)
{
    __u64 work = context->args[0];

    return note_running(work, WORK_FUNCTION(work), WORK);
}

/* The rest have no tracepoints, or only on some kernels. */

#define AT_ENTRY(function, argument, action)                                                       \
    SEC("fentry/" #function)                                                                       \
    int at_##function(__u64 *context)                                                              \
    {                                                                                              \
        __u64 item = 0;                                                                            \
        bpf_probe_read_kernel(&item, sizeof item, &context[argument]);                             \
        return action;                                                                             \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier): the kernel's names */
AT_ENTRY(__tasklet_schedule, 0, note_queued(item, TASKLET_FUNCTION(item), BPF_ANY))
AT_ENTRY(__tasklet_hi_schedule, 0, note_queued(item, TASKLET_FUNCTION(item), BPF_ANY))
AT_ENTRY(tasklet_clear_sched, 0, note_running(item, TASKLET_FUNCTION(item), TASKLET))
/* More interrupts may come before the thread runs: it is the first that has waited. */
AT_ENTRY(__irq_wake_thread, 1, note_queued(item, THREAD_FUNCTION(item), BPF_NOEXIST))
AT_ENTRY(irq_thread_fn, 1, note_running(item, THREAD_FUNCTION(item), IRQ_THREAD))
AT_ENTRY(irq_forced_thread_fn, 1, note_running(item, THREAD_FUNCTION(item), IRQ_THREAD))
/* NOLINTEND(bugprone-reserved-identifier) */
