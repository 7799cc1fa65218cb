/*
 * The programs for the moments at which the kernel itself says that something is wrong. Each has
 * the rings' stretch kept (event_ring.h). They are loaded with those of spans.bpf.c.
 */
#ifndef KP_DAEMON_SOURCE_STALL_TRIGGERS_BPF_H
#define KP_DAEMON_SOURCE_STALL_TRIGGERS_BPF_H

#include "daemon/source/requests.bpf.h"
#include "daemon/source/spans_kernel.bpf.h"

/* include/linux/blk-mq.h */
#define MQ_RQ_IN_FLIGHT 1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct blk_mq_ops___stall {
    void *queue_rq;
};

struct gendisk___stall {
    char disk_name[32];
};

struct request_queue___stall {
    const struct blk_mq_ops___stall *mq_ops;
    struct gendisk___stall *disk;
};

struct request___stall {
    struct request_queue___stall *q;
    __u64 start_time_ns;
    unsigned long deadline;
    enum mq_rq_state___stall {
        MQ_RQ_IDLE___stall
    } state;
};

struct net_device_ops___stall {
    void *ndo_start_xmit;
};

struct netdev_queue___stall {
    void *dev;
};

struct net_device___stall {
    char name[16];
    const struct net_device_ops___stall *netdev_ops;
    struct netdev_queue___stall *_tx;
};

struct task_struct___stall {
    int pid, tgid;
};
#pragma clang attribute pop

static __always_inline int trigger_now(void *context, struct ring_span span)
{
    struct ring_cpu *cpu = ring_here();

    span.end = bpf_ktime_get_ns();
    if (cpu)
        ring_trigger(context, cpu, &span, 0, 0);
    return 0;
}

/* It is called for every request of a queue, once one has expired: blk_mq_timeout_work(). */
SEC("kprobe/blk_mq_handle_expired")
int kp_block_timeout_stall(void *registers)
{
    const struct request___stall *request = (void *)register_argument(registers, 0);
    const struct request_queue___stall *queue = BPF_CORE_READ(request, q);
    const struct gendisk___stall *disk = NULL;

    if (BPF_CORE_READ(request, state) != MQ_RQ_IN_FLIGHT ||
        (long)(bpf_jiffies64() - BPF_CORE_READ(request, deadline)) < 0)
        return 0;
    if (bpf_core_field_exists(queue->disk))
        disk = BPF_CORE_READ(queue, disk);
    /* On a SCSI host that is queuecommand(), and not the queue's own function. */
    const struct request_span *issued = find_request(SPAN_BLOCK, (__u64)request);
    __u64 owner = issued ? issued->owner : (__u64)BPF_CORE_READ(queue, mq_ops, queue_rq);

    return trigger_now(registers, (struct ring_span){.class = {.owner = owner,
                                                               .trigger = KP_TRIGGER_BLOCK_TIMEOUT},
                                                     .key = (__u64)request,
                                                     .start = BPF_CORE_READ(request, start_time_ns),
                                                     .name = disk ? disk->disk_name : NULL});
}

/* The arguments: the net_device, and the queue's number. */
SEC("raw_tp/net_dev_xmit_timeout")
int kp_transmit_timeout_stall(__u64 *context)
{
    const struct net_device___stall *device = (void *)context[0];
    __u64 queue = (__u64)BPF_CORE_READ(device, _tx) +
                  (__u64)(__u32)context[1] * bpf_core_type_size(struct netdev_queue___stall);

    return trigger_now(
        context, (struct ring_span){
                     .class = {.owner = (__u64)BPF_CORE_READ(device, netdev_ops, ndo_start_xmit),
                               .trigger = KP_TRIGGER_TRANSMIT_TIMEOUT},
                     .key = queue,
                     .name = device->name});
}

/* A WARN, or a report of KASAN or KFENCE. The second argument is an address. */
SEC("raw_tp/error_report_end")
int kp_warning_stall(void *context)
{
    return trigger_now(context, (struct ring_span){.class.trigger = KP_TRIGGER_WARNING});
}

SEC("tp_btf/sched_process_hang")
int kp_hung_task_stall(const __u64 *context)
{
    struct task_struct___stall *task = (void *)context[0];
    const struct ring_span span = {.class.trigger = KP_TRIGGER_HUNG_TASK,
                                   .end = bpf_ktime_get_ns()};
    struct ring_cpu *cpu = ring_here();
    struct ring_trigger *trigger = cpu ? ring_reserve(cpu, &span) : NULL;

    if (!trigger)
        return 0;
    trigger->tgid = (__u32)task->tgid;
    trigger->tid = (__u32)task->pid;
    ring_send(trigger,
              bpf_get_task_stack((void *)task, trigger->frames, sizeof trigger->frames, 0));
    return 0;
}

#endif
