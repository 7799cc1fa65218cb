/*
 * How BPF programs pair events and sum spans: see spans.h. The programs are in spans.bpf.c.
 *
 * It also finds the samples that a timer cannot take: see record/claims.h. Each time that the
 * daemon's timer has fired, `due` is set to its next expiry. A span that runs with interrupts off
 * claims the expiries that pass while it runs. So little crosses the ring: one record a sample at
 * most, however many interrupts there are.
 */
#ifndef KP_DAEMON_SOURCE_SPANS_BPF_H
#define KP_DAEMON_SOURCE_SPANS_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "daemon/source/cpu_state.bpf.h"
#include "daemon/source/event_ring.bpf.h"

/* include/uapi/asm-generic/errno-base.h */
#define EEXIST 17

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct span_setup setup;
struct span_shared shared;

struct span_result {
    enum kp_outcome outcome;
    __u64 work;
};

struct open_key {
    __u64 key, name;
};

struct open_span {
    __u64 start;
    /* For what a task runs: */
    __u64 stolen, switches;
    __u64 action, is_forced; /* an interrupt thread's */
};

/* The daemon sets the sizes of these three. A span that never ends stays until it is crowded out.
 */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, struct open_key);
    __type(value, struct open_span);
} open_spans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct span_key);
    __type(value, struct span_sum);
} sums SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1);
} claims SEC(".maps");

static __always_inline bool is_recorded(enum span_name name)
{
    return setup.recorded >> name & 1;
}

static __always_inline bool is_wanted(enum span_name name, __u64 owner)
{
#define SPAN(name, kind, detail, context, pairing, owners, ...) | SPAN_OF_##owners << SPAN_##name
    const __u32 of_modules = 0
#include "events/spans.def"
        ;
#undef SPAN

    return is_recorded(name) && (!(of_modules >> name & 1) || span_owner_is_driver(&setup, owner));
}

static __always_inline void read_device(struct kp_device *device, __u64 name)
{
    if (name)
        bpf_probe_read_kernel_str(device->name, sizeof device->name, (void *)name);
}

static __always_inline struct span_sum *make_sum(const struct span_key *key, __u64 now)
{
    struct span_sum empty = {.first = now};

    read_device(&empty.device, key->device);
    bpf_map_update_elem(&sums, key, &empty, BPF_NOEXIST);
    return bpf_map_lookup_elem(&sums, key);
}

/* A sum is of one CPU and one span, and a program does not interrupt itself, so nothing is atomic.
 */
static __always_inline void add_to_key(struct span_key *key, __u64 count, __u64 length, __u64 work,
                                       __u64 now)
{
    if (shared.paused)
        return;
    key->cpu = (__u16)bpf_get_smp_processor_id();
    key->epoch = (__u16)shared.epoch;
    key->unloads = (__u16)shared.unloads;
    struct span_sum *sum = bpf_map_lookup_elem(&sums, key);
    __u32 name = *(volatile __u8 *)&key->name;

    if (!sum)
        sum = make_sum(key, now);
    if (!sum) {
        /* clang turns adding 0 into an instruction that Linux 5.10 lacks. */
        if (name < SPAN_NAMES && count)
            __sync_fetch_and_add(&shared.lost[name], count);
        return;
    }
    sum->count += count;
    sum->total += length;
    sum->work += work;
    if (length > sum->longest)
        sum->longest = length;
}

static __always_inline void add_to_sum(const struct span *span, __u64 length,
                                       struct span_result result, __u64 now)
{
    struct span_key key = {
        .owner = span->owner,
        .device = span->device,
        .class = {.irq = span->irq, .outcome = result.outcome, .bucket = kp_span_bucket(length)},
        .name = (__u8)span->name};

    add_to_key(&key, 1, length, result.work, now);
}

/* Fills in who it is of. The daemon looks once a second anyway, so it is seldom woken. */
static __always_inline void send_claim(struct span_claim *claim, __u64 device, __u32 size)
{
    __u64 ids = bpf_get_current_pid_tgid();
    bool crowded = bpf_ringbuf_query(&claims, BPF_RB_AVAIL_DATA) >
                   bpf_ringbuf_query(&claims, BPF_RB_RING_SIZE) / 2;

    claim->cpu = bpf_get_smp_processor_id();
    claim->tgid = (__u32)(ids >> 32);
    claim->tid = (__u32)ids;
    read_device(&claim->device, device);
    if (!shared.paused &&
        bpf_ringbuf_output(&claims, claim, size, crowded ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&shared.lost_claims, 1);
}

/* Tells which device the sample that is taken from `from` to `until` is for. */
static __always_inline void send_device(__u64 device, __u64 from, __u64 until, __u64 period)
{
    if (!device)
        return;
    struct span_claim claim = {.time = from, .until = until, .period = period};

    send_claim(&claim, device, sizeof claim);
}

/*
 * Moves `due` past `until`, and returns how many expiries lay in the span. A timer that is a whole
 * period overdue as a span starts has been stopped, as the kernel does to throttle it.
 */
static __always_inline __u64 take_expiries(struct cpu_state *cpu, const struct span *span,
                                           __u64 until, __u64 *first)
{
    *first = cpu->due < span->start ? cpu->due + cpu->period : cpu->due;
    if (*first < span->start)
        cpu->due = 0;
    if (!cpu->due || !cpu->period || *first >= until)
        return 0;
    __u64 count = (until - 1 - *first) / cpu->period + 1;

    cpu->due = *first + count * cpu->period;
    return count;
}

static __always_inline bool is_due_before(const struct cpu_state *cpu, __u64 time)
{
    return cpu->due && cpu->due < time;
}

static __always_inline void send_with_stack(const struct span_claim *claim, __u64 device,
                                            void *registers, __u64 caller)
{
    struct span_claim_with_stack whole = {.claim = *claim, .caller = caller};
    long size = bpf_get_stack(registers, whole.frames, sizeof whole.frames, 0);

    whole.claim.depth = size > 0 ? (__u32)size / sizeof *whole.frames : 0;
    send_claim(&whole.claim, device, sizeof whole);
}

/* With `registers`, the claim has their stack. */
static __always_inline void claim_expiries(struct cpu_state *cpu, const struct span *span,
                                           __u64 until, void *registers, __u64 caller)
{
    if (!is_due_before(cpu, until) || !span->irqs_off)
        return;
    struct span_claim claim = {.period = cpu->period, .owner = span->owner};

    claim.periods = take_expiries(cpu, span, until, &claim.time);
    if (!claim.periods)
        return;
    if (!registers) {
        send_claim(&claim, span->device, sizeof claim);
        return;
    }
    send_with_stack(&claim, span->device, registers, caller);
}

/* No one knows when a counter falls due, so its claims wait until its interrupt has come. */
static __always_inline void remember_for_counter(struct cpu_state *cpu, const struct span *span,
                                                 __u64 now)
{
    if (!setup.counter_handler || !span->start || span->owner == setup.counter_handler)
        return;
    cpu->ended[cpu->ended_count++ % ENDED_SPANS] = (struct ended_span){
        .start = span->start, .end = now, .owner = span->owner, .device = span->device};
}

static __always_inline void claim_for_counter(struct cpu_state *cpu, __u64 now)
{
    if (cpu->ended[(cpu->ended_count - 1) % ENDED_SPANS].end + SPAN_LONGEST_WAY_OUT < now)
        return;
#pragma unroll
    for (__u64 i = 0; i < ENDED_SPANS; i++) {
        struct ended_span *span = &cpu->ended[(cpu->ended_count + i) % ENDED_SPANS];
        struct span_claim claim = {.time = span->start, .until = span->end, .owner = span->owner};

        if (span->end)
            send_claim(&claim, span->device, sizeof claim);
        span->end = 0;
    }
}

/* The rings of recent events. */

static __always_inline enum ring_handler ring_handler_of(enum span_name name)
{
    if (name == SPAN_HARDIRQ)
        return RING_HARDIRQ;
    if (name == SPAN_THREAD)
        return RING_THREADED;
    if (name == SPAN_POLL)
        return RING_NAPI;
    if (name == SPAN_WORK)
        return RING_WORK;
    /* A BH work item runs as a tasklet does. */
    return name == SPAN_TASKLET || name == SPAN_BH_WORK ? RING_TASKLET : RING_TIMER;
}

/* The kernel's own handlers are there too, as a wake-up in one is not the interrupted task's. */
static __always_inline void note_handler(enum kp_happening type, const struct span *span,
                                         __u64 time)
{
    ring_note_handler(type, ring_handler_of(span->name), time,
                      span->name == SPAN_WORK ? span->key : span->device, span->owner);
}

static __always_inline void review_handler(const struct span *span, __u64 now, __u64 shortest)
{
    if (span->start)
        ring_review(NULL,
                    &(struct ring_span){.class = {.owner = span->owner,
                                                  .device = span->device,
                                                  .trigger = KP_TRIGGER_HANDLER,
                                                  .operation = ring_handler_of(span->name)},
                                        .start = span->start,
                                        .end = now,
                                        .name = (void *)span->device},
                    shortest);
}

/* Spans that a CPU has a place for. */

static __always_inline void begin_on_cpu(struct cpu_state *cpu, struct span *place,
                                         struct span span)
{
    *place = span;
    place->stolen = cpu->stolen;
    place->start = bpf_ktime_get_ns();
    if (span.owner != setup.sampler)
        note_handler(KP_ENTER, place, place->start);
}

/* Returns its own time, and takes that from the spans around it. */
static __always_inline __u64 close_on_cpu(struct cpu_state *cpu, struct span *span, __u64 now)
{
    __u64 elapsed = now - span->start, stolen = cpu->stolen - span->stolen;
    __u64 own = span->start && elapsed > stolen ? elapsed - stolen : 0;

    /* An interrupt may come in the middle of this. */
    __sync_fetch_and_add(&cpu->stolen, own);
    span->key = 0;
    return own;
}

/* The timer keeps no step with the probes, so it is fair to take their time for the span's last. */
static __always_inline void claim_at_end(struct cpu_state *cpu, struct span *span, __u64 now)
{
    if (!span->irqs_off)
        return;
    __u64 own_end = now - cpu->in_probes;

    cpu->in_probes = 0;
    remember_for_counter(cpu, span, own_end);
    claim_expiries(cpu, span, own_end, NULL, 0);
    if (!is_due_before(cpu, now))
        return;
    struct span_claim claim = {.period = cpu->period, .owner = SPAN_OWN_PROBES};

    claim.periods = take_expiries(cpu, span, now, &claim.time);
    if (claim.periods)
        send_claim(&claim, 0, sizeof claim);
}

static __always_inline void end_on_cpu(struct cpu_state *cpu, struct span *span,
                                       struct span_result result)
{
    __u64 now = bpf_ktime_get_ns(), own = close_on_cpu(cpu, span, now);

    claim_at_end(cpu, span, now);
    note_handler(KP_LEAVE, span, now);
    if (!is_wanted(span->name, span->owner))
        return;
    add_to_sum(span, own, result, now);
    review_handler(span, now, span->irqs_off ? KP_SHORTEST_ATOMIC_STALL : KP_SHORTEST_STALL);
}

/* Spans in the table. */

/* Its few keys come again and again, so an entry stays, with no start. */
static __always_inline bool is_reused(enum span_name name)
{
    return name == SPAN_POLL_DELAY || name == SPAN_THREAD_DELAY || name == SPAN_TASKLET_DELAY;
}

static __always_inline void begin_keyed(enum span_name name, __u64 key, struct open_span open,
                                        __u64 flags)
{
    /* Until then its end might go unseen. */
    if (!shared.attached)
        return;
    const struct open_key place = {.key = key, .name = name};
    struct open_span *entry = is_reused(name) ? bpf_map_lookup_elem(&open_spans, &place) : NULL;

    if (entry) {
        if (!entry->start || flags == BPF_ANY)
            entry->start = open.start;
        return;
    }
    int error = (int)bpf_map_update_elem(&open_spans, &place, &open, flags);

    if (error && error != -EEXIST && !shared.paused)
        __sync_fetch_and_add(&shared.lost[name], 1);
}

/* Takes the span out of the table. False if it is not there, or began after `time`. */
static __always_inline bool take_keyed(const struct span *span, __u64 time, struct open_span *open)
{
    const struct open_key key = {.key = span->key, .name = span->name};
    struct open_span *found = bpf_map_lookup_elem(&open_spans, &key);

    if (!found || !found->start || found->start > time)
        return false;
    *open = *found;
    if (is_reused(span->name))
        found->start = 0;
    else
        bpf_map_delete_elem(&open_spans, &key);
    return true;
}

static __always_inline void end_keyed(const struct span *span, __u64 time)
{
    struct open_span open;

    if (take_keyed(span, time, &open))
        add_to_sum(span, time - open.start, (struct span_result){0}, time);
}

#endif
