/*
 * What runs on each CPU. The programs for spans and those for waits share this map.
 *
 * A probe that ends a request or notes a wake-up runs inside a driver's handler. It takes its time
 * off that handler, as a nested interrupt does:
 *
 *     __u64 began = begin_probe(cpu, bpf_ktime_get_ns());
 *     ...
 *     end_probe(cpu, began);
 *
 * The kernel's way from the tracepoint to the program cannot be timed, and stays the handler's.
 */
#ifndef KP_DAEMON_SOURCE_CPU_STATE_BPF_H
#define KP_DAEMON_SOURCE_CPU_STATE_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include "daemon/source/spans.h"

struct span {
    __u64 key;    /* 0 while its place is free */
    __u64 start;  /* 0 if it is not known, and then the span is only counted */
    __u64 stolen; /* the CPU's, at the start */
    __u64 owner, device;
    __u32 irq, tid;
    __u16 name;
    __u16 irqs_off; /* no bool, as older verifiers refuse to copy padding */
};

/* A span that ran with interrupts off, and may have held up a counter's sample. */
struct ended_span {
    __u64 start, end, owner, device;
};
#define ENDED_SPANS 4

/* The block request that a CPU has last ended. Its driver may be in no frame of the wake-up. */
struct completion_seen {
    __u64 function;  /* its queue's .complete; or with `handed_by`, any of its driver's */
    __u64 handed_by; /* the number of the stack in which a SCSI host's driver gave it back, or 0 */
    __u64 time;
    __u64 other_time; /* of the last that had another function */
};

/* A request whose waiter has yet to run. */
struct ended_request {
    __u64 time; /* 0 if there is none */
    __u64 tid;
    struct span_key key;
};

struct cpu_state {
    __u64 stolen; /* the own time of all spans, and of the probes in them, that have ended here */
    __u64 in_probes; /* their part of the span that now runs with interrupts off */
    struct span softirq, hrtimer, nested[SPAN_NESTING];
    __u64 depth;                /* of `nested` */
    __u64 sampler, due, period; /* the timer, its next expiry that is not claimed, and its step */
    __u64 polls_from, polls_stolen; /* where a poll's own start cannot be seen */
    __u64 sampled_at;
    struct span_flood flood;
    struct ended_span ended[ENDED_SPANS]; /* a ring; `end` is 0 once one has been sent */
    __u64 ended_count;
    struct completion_seen completion;
    struct ended_request ended_request;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpus SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline struct span *innermost_nested(struct cpu_state *cpu)
{
    __u64 top = cpu->depth - 1;

    if (top >= SPAN_NESTING)
        return NULL;
    /* The compiler would work the address out before the test, where the verifier has no bound. */
    asm volatile("" : "+r"(top));
    return &cpu->nested[top % SPAN_NESTING];
}

/* Under PREEMPT_RT a softirq can be preempted, and is then not what runs. */
static __always_inline struct span *running_softirq(struct cpu_state *cpu)
{
    if (cpu->softirq.key && cpu->softirq.tid == (__u32)bpf_get_current_pid_tgid())
        return &cpu->softirq;
    return NULL;
}

/* The innermost span that is open on this CPU, or NULL. */
static __always_inline struct span *innermost(struct cpu_state *cpu)
{
    if (cpu->hrtimer.key)
        return &cpu->hrtimer;
    if (cpu->depth)
        return innermost_nested(cpu);
    return running_softirq(cpu);
}

static __always_inline __u64 handler_on(struct cpu_state *cpu)
{
    const struct span *span = cpu ? innermost(cpu) : NULL;

    return span ? span->owner : 0;
}

/* It is on a clock that stands still in whatever interrupts the probe, or is timed within it. */
static __always_inline __u64 begin_probe(const struct cpu_state *cpu, __u64 now)
{
    return now - cpu->stolen;
}

static __always_inline void end_probe(struct cpu_state *cpu, __u64 began)
{
    if (!(cpu->depth | cpu->hrtimer.key | cpu->softirq.key | cpu->polls_from))
        return;
    __u64 now = bpf_ktime_get_ns();
    __s64 own = (__s64)(now - cpu->stolen - began);

    if (own <= 0)
        return;
    __sync_fetch_and_add(&cpu->stolen, own);
    if (cpu->depth || (cpu->hrtimer.key && cpu->hrtimer.irqs_off))
        cpu->in_probes += own;
}

#endif
