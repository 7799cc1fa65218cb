/*
 * The programs for stopped transmit queues and dropped packets. See requests.bpf.h.
 *
 * netif_tx_stop_queue() is inline, so a queue's state is read when the driver returns from
 * ndo_start_xmit().
 *
 * The kernel calls a packet dropped if it goes through kfree_skb(). But dev_kfree_skb() is
 * consume_skb(), so two more cases count:
 *
 * - A handler frees a packet that it has neither sent nor passed up.
 * - ndo_start_xmit() frees the packet that it was given, and tells the byte queue of none. Some
 *   drivers copy every packet, so this counts only on an interface that has been seen to keep one.
 */
#ifndef KP_DAEMON_SOURCE_REQUESTS_NETWORK_BPF_H
#define KP_DAEMON_SOURCE_REQUESTS_NETWORK_BPF_H

#include "daemon/source/requests.bpf.h"

/* include/linux/netdevice.h and include/uapi/linux/if.h */
#define QUEUE_STATE_DRV_XOFF 1
#define IFF_LOOPBACK 0x8
#define SKB_REASON_CONSUMED 0 /* before Linux 6.4 */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct dql {
    unsigned int num_queued;
};

struct netdev_queue {
    unsigned long state;
    struct dql dql;
};

struct net_device_ops {
    void *ndo_start_xmit;
};

struct net_device___sender {
    char name[16];
    unsigned int flags;
    int ifindex;
    const struct net_device_ops *netdev_ops;
    struct netdev_queue *_tx;
};

typedef struct {
    atomic_t refs;
} refcount_t;

struct sk_buff___freed {
    refcount_t users;
    struct net_device___sender *dev;
    char cb[48];
    __u16 queue_mapping, network_header;
    int skb_iif;
};

enum skb_drop_reason {
    SKB_CONSUMED,
    SKB_DROP_REASON_NOT_SPECIFIED
};

struct trace_event_raw_kfree_skb {
    enum skb_drop_reason reason;
};
#pragma clang attribute pop

static __always_inline __u64 interface_name(__u64 interface)
{
    return interface + bpf_core_field_offset(struct net_device___sender, name);
}

static __always_inline bool is_stopped(__u64 queue)
{
    return BPF_CORE_READ((struct netdev_queue *)queue, state) & QUEUE_STATE_DRV_XOFF;
}

static __always_inline __u64 queued_bytes(__u64 queue)
{
    const struct netdev_queue *known = (void *)queue;

    return bpf_core_field_exists(known->dql) ? BPF_CORE_READ(known, dql.num_queued) : 0;
}

/* The interfaces that have been seen to keep a packet, by identity_of(). */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u64);
    __type(value, __u8);
} keepers SEC(".maps");

/* The next interface often gets the address of one that has gone, but not its index. */
static __always_inline __u64 identity_of(const struct request_cpu *cpu)
{
    return mix(mix(0, *(const volatile __u64 *)&cpu->interface), cpu->interface_index);
}

/* This comes with nearly every packet, so each CPU remembers those that it has told of. */
static __always_inline void note_keeper(struct request_cpu *cpu)
{
    __u64 identity = identity_of(cpu);
    __u64 *told = &cpu->keepers[identity % 16];

    if (*told != identity && !bpf_map_lookup_elem(&keepers, &identity))
        bpf_map_update_elem(&keepers, &identity, &(__u8){1}, BPF_NOEXIST);
    *told = identity;
}

static __always_inline bool is_keeper(const struct request_cpu *cpu)
{
    __u64 identity = identity_of(cpu);

    return cpu->keepers[identity % 16] == identity || bpf_map_lookup_elem(&keepers, &identity);
}

/* Drops. */

static __always_inline int count_drop(enum kp_drop_stage stage, __u64 device, __u32 reason,
                                      __u32 stack)
{
    struct span_key key = {
        .device = device, .class.irq = reason, .caller = stack, .name = SPAN_DROP, .detail = stage};

    add_to_key(&key, 1, 1, 0, bpf_ktime_get_ns());
    return 0;
}

/* The name of the device whose poll or interrupt handler is running, or 0. */
static __always_inline __u64 served_device(void)
{
    struct cpu_state *cpu = this_cpu();
    const struct span *span = cpu ? innermost(cpu) : NULL;

    return span ? span->device : 0;
}

/* No layer but a driver has touched it. */
static __always_inline bool is_fresh(const struct sk_buff___freed *packet)
{
    __u64 notes[3] = {0};

    if (packet->network_header || packet->skb_iif)
        return false;
    bpf_probe_read_kernel(notes, sizeof notes, packet->cb);
    return !notes[0] && !notes[1] && !notes[2];
}

/* A stacked device hands the packet on, and it is then another's. */
static __always_inline bool is_being_sent(const struct request_cpu *cpu,
                                          const struct sk_buff___freed *packet)
{
    return cpu->packet == (__u64)packet && cpu->interface == (__u64)packet->dev;
}

static __always_inline int take_consumed(void *context, const struct sk_buff___freed *packet)
{
    struct request_cpu *cpu = request_cpu();

    if (cpu && is_being_sent(cpu, packet)) {
        cpu->was_consumed = true;
        if (is_keeper(cpu))
            cpu->consumer = unwind_like(context, 0, cpu->interface);
        return 0;
    }
    __u64 device = is_fresh(packet) ? served_device() : 0;

    if (!device)
        return 0;
    return count_drop(KP_DROP_RECEIVE, device, SPAN_CONSUMED, unwind_like(context, 0, device));
}

static __always_inline bool is_unspecified(__u32 reason)
{
    return reason == SPAN_NO_REASON ||
           (bpf_core_enum_value_exists(enum skb_drop_reason, SKB_DROP_REASON_NOT_SPECIFIED) &&
            reason == bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NOT_SPECIFIED));
}

/* Many handlers free what the card has sent with dev_kfree_skb_any(), which is traced as a drop. */
static __always_inline bool has_been_sent(const struct sk_buff___freed *packet, __u32 reason)
{
    struct cpu_state *cpu = this_cpu();

    return cpu && innermost(cpu) && !packet->skb_iif && is_unspecified(reason);
}

/* `place` is any number that tells one caller from another. */
static __always_inline int take_dropped(void *context, const struct sk_buff___freed *packet,
                                        __u32 reason, __u64 place)
{
    struct request_cpu *cpu = request_cpu();
    enum kp_drop_stage stage = KP_DROP_ELSEWHERE;
    __u64 device = served_device();

    if (cpu && is_being_sent(cpu, packet)) {
        stage = KP_DROP_TRANSMIT;
        device = interface_name(cpu->interface);
        cpu->was_consumed = true;
    } else if (device && is_fresh(packet)) {
        stage = KP_DROP_RECEIVE;
    } else if (has_been_sent(packet, reason)) {
        return 0;
    }
    return count_drop(stage, device, reason,
                      unwind_like(context, 0, mix(device + stage, place + reason)));
}

SEC("tp_btf/consume_skb")
int kp_request_consumed(__u64 *context)
{
    const struct sk_buff___freed *packet = (void *)context[0];

    if (!packet->users.refs.counter)
        return 0;
    return take_consumed(context, packet);
}

/* The arguments: the packet, the caller and, since Linux 5.17, the reason. */
SEC("tp_btf/kfree_skb")
int kp_request_dropped(__u64 *context)
{
    const struct sk_buff___freed *packet = (void *)context[0];
    bool has_reason = bpf_core_field_exists(((struct trace_event_raw_kfree_skb *)NULL)->reason);

    /* One that was freed with interrupts off comes here later, with no users. */
    if (!packet->users.refs.counter && shared.sees_deferred_frees)
        return 0;
    return take_dropped(context, packet, has_reason ? (__u32)argument(context, 2) : SPAN_NO_REASON,
                        argument(context, 1));
}

/* A packet that has other users lives on. */
static __always_inline int take_deferred(__u64 *context, bool consumed, __u32 reason)
{
    const struct sk_buff___freed *packet = (void *)context[0];

    if (packet->users.refs.counter != 1)
        return 0;
    return consumed ? take_consumed(context, packet) : take_dropped(context, packet, reason, 0);
}

SEC("fentry/dev_kfree_skb_irq_reason")
int kp_request_deferred(__u64 *context)
{
    __u32 reason = (__u32)context[1];

    return take_deferred(context, reason == bpf_core_enum_value(enum skb_drop_reason, SKB_CONSUMED),
                         reason);
}

SEC("fentry/__dev_kfree_skb_irq")
int kp_request_old_deferred(__u64 *context)
{
    return take_deferred(context, (__u32)context[1] == SKB_REASON_CONSUMED, SPAN_NO_REASON);
}

/* Stopped queues. Many drivers wake a queue that runs, which is nothing. */

SEC("kprobe/netif_tx_wake_queue")
int kp_request_queue_end(void *registers)
{
    __u64 queue = register_argument(registers, 0);

    if (!is_stopped(queue))
        return 0;
    return end_request(registers, SPAN_STOPPED, queue,
                       (struct request_end){.caller = kprobe_caller(registers), .is_reused = true});
}

static __always_inline void begin_stop(__u64 queue, const struct net_device___sender *interface)
{
    begin_request(queue,
                  &(struct request_span){.owner = (__u64)interface->netdev_ops->ndo_start_xmit,
                                         .device = (__u64)interface->name,
                                         .name = SPAN_STOPPED,
                                         .detail = KP_REQUEST_STOPPED});
    /* Another CPU may have woken it meanwhile. */
    if (!is_stopped(queue))
        forget_request(SPAN_STOPPED, queue);
}

/* The arguments: the packet, which may be gone, what the driver returned, and the interface. */
SEC("tp_btf/net_dev_xmit")
int kp_request_queue_begin(const __u64 *context)
{
    const struct net_device___sender *interface = (void *)context[2];
    struct request_cpu *cpu = interface->flags & IFF_LOOPBACK ? NULL : request_cpu();

    if (!cpu || !cpu->packet || cpu->interface != (__u64)interface)
        return 0;
    cpu->packet = 0;
    if (!cpu->was_consumed && !(int)context[1])
        note_keeper(cpu);
    if (cpu->consumer && queued_bytes(cpu->queue) == cpu->queued_bytes)
        count_drop(KP_DROP_TRANSMIT, interface_name(cpu->interface), SPAN_CONSUMED, cpu->consumer);
    if (is_stopped(cpu->queue))
        begin_stop(cpu->queue, interface);
    return 0;
}

SEC("tp_btf/net_dev_start_xmit")
int kp_request_sending(const __u64 *context)
{
    const struct sk_buff___freed *packet = (void *)context[0];
    const struct net_device___sender *interface = (void *)context[1];
    struct request_cpu *cpu = interface->flags & IFF_LOOPBACK ? NULL : request_cpu();

    if (!cpu)
        return 0;
    cpu->packet = (__u64)packet;
    cpu->interface = (__u64)interface;
    cpu->interface_index = (__u32)interface->ifindex;
    /* The verifier allows no arithmetic on a pointer whose type it knows, but forgets it here. */
    *(volatile __u64 *)&cpu->queue = (__u64)interface->_tx;
    *(volatile __u64 *)&cpu->queue +=
        (__u64)packet->queue_mapping * bpf_core_type_size(struct netdev_queue);
    cpu->queued_bytes = queued_bytes(cpu->queue);
    cpu->was_consumed = cpu->consumer = 0;
    return 0;
}

#endif
