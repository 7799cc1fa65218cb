/* The programs for block requests. See requests.bpf.h. */
#ifndef KP_DAEMON_SOURCE_REQUESTS_BLOCK_BPF_H
#define KP_DAEMON_SOURCE_REQUESTS_BLOCK_BPF_H

#include "daemon/source/requests.bpf.h"

/* include/linux/blk_types.h. The later operations are renumbered between kernels. */
#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define REQ_OP_DISCARD 3

#define CALL_FRAMES 8
#define CALL_WORDS 40

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *next;
};

struct gendisk {
    char disk_name[32];
};

struct blk_mq_ops {
    void *queue_rq, *complete;
};

struct blk_mq_tag_set {
    void *driver_data;
};

struct request_queue {
    const struct blk_mq_ops *mq_ops;
    struct blk_mq_tag_set *tag_set;
    struct gendisk *disk;
};

struct sbitmap_queue {
    atomic_t ws_active;
};

struct blk_mq_tags {
    unsigned int nr_tags, nr_reserved_tags;
    struct sbitmap_queue bitmap_tags; /* a pointer before Linux 5.16 */
};

struct blk_mq_hw_ctx {
    struct list_head dispatch;
    struct blk_mq_tags *tags;
};

struct request {
    struct request_queue *q;
    struct blk_mq_hw_ctx *mq_hctx;
    unsigned int cmd_flags;
    unsigned int __data_len; /* NOLINT(bugprone-reserved-identifier) */
    struct gendisk *rq_disk; /* before Linux 5.17 */
    __u64 start_time_ns;
};
#pragma clang attribute pop

static __always_inline enum kp_operation operation_of(const struct request *request)
{
    switch (request->cmd_flags & REQ_OP_MASK) {
    case REQ_OP_READ:
        return KP_REQUEST_READ;
    case REQ_OP_WRITE:
        return KP_REQUEST_WRITE;
    case REQ_OP_FLUSH:
        return KP_REQUEST_FLUSH;
    case REQ_OP_DISCARD:
        return KP_REQUEST_DISCARD;
    default:
        return KP_REQUEST_COMMAND;
    }
}

/* An admin queue has no disk. */
static __always_inline __u64 disk_name_of(const struct request *request)
{
    const struct gendisk *disk =
        bpf_core_field_exists(request->rq_disk) ? request->rq_disk : request->q->disk;

    return disk ? (__u64)disk->disk_name : 0;
}

/* All SCSI hosts have one queue_rq(), so theirs is queuecommand(). A host holds its tag set. */
static __always_inline __u64 block_owner_of(const struct request_queue *queue)
{
    __u64 host = (__u64)queue->tag_set->driver_data;

    if (!host || host + shared.layout[SPAN_HOST_TAG_SET] != (__u64)queue->tag_set ||
        !shared.layout[SPAN_HOST_TAG_SET])
        return (__u64)queue->mq_ops->queue_rq;
    return member(member(host, SPAN_HOST_TEMPLATE), SPAN_TEMPLATE_QUEUECOMMAND);
}

/* Whether another is waiting for its place: refused by the driver, or asleep for want of a tag. */
static __always_inline bool is_crowded(const struct blk_mq_hw_ctx *queue)
{
    if (queue->dispatch.next != &queue->dispatch)
        return true;
    return bpf_core_field_exists(queue->tags->bitmap_tags.ws_active.counter) &&
           queue->tags->bitmap_tags.ws_active.counter > 0;
}

/* The arguments: the request, its status, and how many of its bytes are done. */
SEC("tp_btf/block_rq_complete")
int kp_request_block_end(__u64 *context)
{
    const struct request *request = (void *)context[0];
    bool failed = (__u8)context[1];

    if (!failed && (__u32)context[2] < request->__data_len)
        return 0;
    return end_request(context, SPAN_BLOCK, (__u64)request,
                       (struct request_end){.complete = (__u64)request->q->mq_ops->complete,
                                            .failed = failed,
                                            .crowded = is_crowded(request->mq_hctx),
                                            .is_reused = true});
}

/* Its owner is a host's queuecommand(), and its queue's functions are those of scsi_mod. */
static __always_inline bool is_of_scsi(const struct request *request, __u64 owner)
{
    return owner != (__u64)request->q->mq_ops->queue_rq;
}

/* One handler or task gives a driver's requests back by one way, so a stack a slice is enough. */
static __always_inline __u32 find_hand(__u64 *context, struct cpu_state *cpu, __u64 owner)
{
    return unwind_unless_known(context, 0,
                               mix(owner, handler_on(cpu) ?: bpf_get_current_pid_tgid()), 0);
}

/* The block layer may finish it in a softirq or on another CPU, with no driver on the stack. */
static __always_inline int hand_back(__u64 *context)
{
    struct cpu_state *state = this_cpu();
    struct request_cpu *cpu = request_cpu();

    if (!state || !cpu)
        return 0;
    __u64 now = bpf_ktime_get_ns(), began = begin_probe(state, now);
    struct request_span *request = find_request(SPAN_BLOCK, context[0]);

    if (!request)
        return 0;
    note_ender(context, cpu, request, 0, now);
    tell_ring(context, request, context[0], now);
    if (is_of_scsi((void *)context[0], request->owner))
        request->handed_by = request->ender ?: find_hand(context, state, request->owner);
    end_probe(state, began);
    return 0;
}

SEC("fentry/blk_mq_complete_request")
int kp_request_handed_back(__u64 *context)
{
    return hand_back(context);
}

SEC("fentry/blk_mq_complete_request_remote")
int kp_request_handed_over(__u64 *context)
{
    return hand_back(context);
}

/* These two are global, so that each is verified once. */
__noinline int is_drivers(__u64 address)
{
    return address && span_owner_is_driver(&setup, address);
}

/* How far above `base` that word lies, or 0. */
__noinline int find_on_stack(__u64 base, __u64 wanted)
{
    for (int distance = 8; distance < 8 * CALL_WORDS; distance += 8)
        if (word_at(base + distance) == wanted)
            return distance;
    return 0;
}

/* The innermost return address in a driver, or 0. The first two frames may be this program's. */
static __always_inline __u64 unwind_to_driver(__u64 *context)
{
    __u64 frames[CALL_FRAMES];

    bpf_get_stack(context, frames, sizeof frames, 0);
    for (int i = 2; i < CALL_FRAMES; i++)
        if (is_drivers(frames[i]))
            return frames[i];
    return 0;
}

/*
 * Where the driver has called blk_mq_start_request(). A tracepoint's arguments lie on the stack,
 * and the frames from there to the driver's are the same each time. So one unwinding a slice tells
 * where its return address is.
 */
static __always_inline __u64 find_call(__u64 *context, __u64 owner)
{
    struct request_cpu *cpu = request_cpu();
    /* The verifier allows no such arithmetic on the context, but forgets here what it is. */
    __u64 base = word_at((__u64)&context);

    if (!cpu || !span_owner_is_driver(&setup, owner))
        return owner;
    if (cpu->call_epoch != shared.epoch + 1) {
        __u64 call = unwind_to_driver(context);

        cpu->call_distance = call ? find_on_stack(base, call) : 0;
        cpu->call_epoch = shared.epoch + 1;
    }
    return cpu->call_distance ? word_at(base + cpu->call_distance) - 1 : owner;
}

/* One that is requeued comes again, and has then been queued until the last time. */
SEC("tp_btf/block_rq_issue")
int kp_request_block_begin(__u64 *context)
{
    const struct request *request = (void *)context[0];
    const struct blk_mq_tags *tags = request->mq_hctx->tags;
    __u64 owner = block_owner_of(request->q);
    __u64 code = is_of_scsi(request, owner) ? owner : find_call(context, owner);

    return begin_request_at((__u64)request,
                            &(struct request_span){.start = request->start_time_ns,
                                                   .owner = owner,
                                                   .device = disk_name_of(request),
                                                   .depth = tags->nr_tags - tags->nr_reserved_tags,
                                                   .name = SPAN_BLOCK,
                                                   .detail = operation_of(request)},
                            code);
}

#endif
