/*
 * How BPF programs write the rings of recent events, and tell of what is slow: see event_ring.h.
 *
 *     ring_note(KP_SUBMIT, now, request, 0);
 *     ring_note(KP_ISSUE, now, request, queue_rq);
 *     ring_end_request(context, &(struct ring_span){.class = {.owner = queue_rq, .device = disk},
 *                                                   .key = request, .name = disk->disk_name,
 *                                                   .start = start, .end = now});
 *
 * The daemon gives every object that includes this the same maps, with bpf_stalls_share(). Without
 * that they are empty, and these functions do nothing.
 */
#ifndef KP_DAEMON_SOURCE_EVENT_RING_BPF_H
#define KP_DAEMON_SOURCE_EVENT_RING_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include "daemon/source/event_ring.h"

#define RING_STACKS_A_SECOND 32

#define RING_ARRAY(name, type_of_value)                                                            \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, BPF_F_MMAPABLE);                                                         \
        __uint(max_entries, 1);                                                                    \
        __type(key, __u32);                                                                        \
        __type(value, type_of_value);                                                              \
    } name SEC(".maps")

RING_ARRAY(ring_events, struct ring_event);
RING_ARRAY(ring_cpus, struct ring_cpu);

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, struct ring_class);
    __type(value, struct ring_usual);
} ring_usuals SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16); /* a whole page on any machine */
} ring_triggers SEC(".maps");

/* It is never written. A program has no room for one on its stack. */
static struct ring_usual ring_nothing_usual;

struct ring_span {
    struct ring_class class; /* `device` is any number that stands for it */
    __u64 key, start, end;
    bool is_seldom_slow; /* so that the first few count as stalls before anything is usual */
    const void *name;    /* the device's, in the kernel's memory or the program's; or NULL */
};

/* NULL while nothing is recorded. */
static __always_inline struct ring_cpu *ring_here(void)
{
    __u32 number = bpf_get_smp_processor_id();
    struct ring_cpu *cpu = bpf_map_lookup_elem(&ring_cpus, &number);

    return cpu && cpu->mask ? cpu : NULL;
}

/*
 * An interrupt between the two instructions that move the head would lose its events. That is
 * cheaper than a locked instruction, and Linux 5.10 has none that returns the old value.
 */
static __always_inline void ring_write(__u32 what, __u64 time, __u64 key, __u64 code)
{
    struct ring_cpu *cpu = ring_here();

    if (!cpu)
        return;
    __u32 place = (__u32)cpu->head++ & cpu->mask;

    place += cpu->first;
    struct ring_event *event = bpf_map_lookup_elem(&ring_events, &place);

    if (!event)
        return;
    event->key = key;
    event->code = code;
    event->what = what;
    event->tid = (__u32)bpf_get_current_pid_tgid();
    /* The daemon takes it for whole once it has its time. */
    asm volatile("" ::: "memory");
    event->time = time;
}

static __always_inline __u32 ring_what(enum kp_happening type, __u32 detail, __u32 other)
{
    return type | detail << RING_DETAIL_SHIFT | other << RING_OTHER_SHIFT;
}

/* `code` is the function that it is about, or 0. */
static __always_inline void ring_note(enum kp_happening type, __u64 time, __u64 key, __u64 code)
{
    ring_write(type, time, key, code);
}

/* `device` is the address of its name, or else the work item or the timer. */
static __always_inline void ring_note_handler(enum kp_happening type, enum ring_handler handler,
                                              __u64 time, __u64 device, __u64 function)
{
    ring_write(ring_what(type, handler, 0), time, device, function);
}

/* In a flood of triggers, only a second's first few and its longest are worth a stack. */
static __always_inline bool ring_wants_stack(struct ring_cpu *cpu, const struct ring_span *span)
{
    __u64 length = span->end - span->start;

    if (cpu->second != span->end >> 30) {
        cpu->second = span->end >> 30;
        cpu->triggers = cpu->longest = 0;
    }
    if (cpu->triggers++ >= RING_STACKS_A_SECOND && length <= cpu->longest)
        return false;
    if (length > cpu->longest)
        cpu->longest = length;
    return true;
}

/* The caller submits it with ring_send(). It is about the present task, and has no stack yet. */
static __always_inline struct ring_trigger *ring_reserve(struct ring_cpu *cpu,
                                                         const struct ring_span *span)
{
    struct ring_trigger *trigger = bpf_ringbuf_reserve(&ring_triggers, sizeof *trigger, 0);
    __u64 ids = bpf_get_current_pid_tgid();

    if (!trigger) {
        cpu->lost++;
        return NULL;
    }
    trigger->class = span->class;
    trigger->start = span->start;
    trigger->end = span->end;
    trigger->key = span->key;
    trigger->usual = trigger->limit = trigger->depth = 0;
    trigger->cpu = bpf_get_smp_processor_id();
    trigger->tgid = (__u32)(ids >> 32);
    trigger->tid = (__u32)ids;
    trigger->device.name[0] = 0;
    if (span->name)
        bpf_probe_read_kernel_str(trigger->device.name, sizeof trigger->device.name, span->name);
    return trigger;
}

/* `size` is what bpf_get_stack() has returned. */
static __always_inline void ring_send(struct ring_trigger *trigger, long size)
{
    trigger->depth = size > 0 ? (__u32)size / sizeof *trigger->frames : 0;
    bpf_ringbuf_submit(trigger, size ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Has the stretch kept. With the program's `context`, it gets the stack where the span ended. */
static __always_inline void ring_trigger(void *context, struct ring_cpu *cpu,
                                         const struct ring_span *span, __u64 usual, __u64 limit)
{
    struct ring_trigger *trigger = ring_reserve(cpu, span);
    long size = 0;

    if (!trigger)
        return;
    trigger->usual = usual;
    trigger->limit = limit;
    if (ring_wants_stack(cpu, span))
        size = context ? bpf_get_stack(context, trigger->frames, sizeof trigger->frames, 0) : -1;
    ring_send(trigger, size);
}

static __always_inline struct ring_usual *ring_usual_of(const struct ring_span *span)
{
    const struct ring_class class = span->class; /* so that only this needs to be on the stack */
    struct ring_usual *usual = bpf_map_lookup_elem(&ring_usuals, &class);

    if (usual)
        return usual;
    bpf_map_update_elem(&ring_usuals, &class, &ring_nothing_usual, BPF_NOEXIST);
    usual = bpf_map_lookup_elem(&ring_usuals, &class);
    if (usual && span->name)
        bpf_probe_read_kernel_str(usual->device.name, sizeof usual->device.name, span->name);
    return usual;
}

/* Compares a span with the others of its class. Nothing under `shortest` is far above them. */
static __always_inline void ring_review(void *context, const struct ring_span *span, __u64 shortest)
{
    struct ring_cpu *cpu = ring_here();
    struct ring_usual *usual = cpu ? ring_usual_of(span) : NULL;
    __u64 length = span->end - span->start;

    if (!cpu || !usual)
        return;
    __u64 limit = cpu->limit ? cpu->limit : kp_usual_limit(&usual->time, shortest);

    if (!limit && span->is_seldom_slow)
        limit = shortest;
    if (limit && length >= limit)
        ring_trigger(context, cpu, span, kp_usual_median(&usual->time), limit);
    /* All CPUs share the estimates, so once those have settled only one span in eight writes. */
    if (usual->time.count < 256 || !(span->end * 0x9e3779b97f4a7c15 >> 61))
        kp_usual_add(&usual->time, length);
}

/* The class's `trigger` may be left out. Its `operation` is the request's detail. */
static __always_inline void ring_end_request(void *context, const struct ring_span *span)
{
    ring_note(KP_COMPLETE, span->end, span->key, span->class.owner);
    ring_review(context, span, KP_SHORTEST_STALL);
}

#endif
