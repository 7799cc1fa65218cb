/*
 * Spans, as the BPF programs and the daemon both see them.
 *
 * A span is the time from one kernel event to another with the same key. events/spans.def lists
 * them. Either spans.bpf.c pairs the events and sums the spans in the kernel, or perf_spans.c does
 * so from perf's rings. Both leave a table of sums, which span_sums.h hands to the recorder once a
 * slice. A span's time is less that of the handlers that interrupted it, so that times add up.
 *
 * A new span needs a line in events/spans.def and a program for each of its events: see
 * spans.bpf.c for handlers, and requests.bpf.h for requests.
 */
#ifndef KP_DAEMON_SOURCE_SPANS_H
#define KP_DAEMON_SOURCE_SPANS_H

#include "libop/image/driver_ranges.h"
#include "libop/store/format/span.h"

enum span_name {
#define SPAN(name, ...) SPAN_##name,
#include "events/spans.def"
#undef SPAN
    SPAN_NAMES
};

/* Where an open span is kept. A CPU has a place for each of the first three. */
enum span_pairing {
    SPAN_BY_SOFTIRQ, /* these do not interrupt each other */
    SPAN_BY_HRTIMER,
    SPAN_BY_NESTED,  /* a stack, as a GPIO controller's handler calls those of its lines */
    SPAN_BY_KEY,     /* a table, as it may sleep or end on another CPU */
    SPAN_BY_REQUEST, /* the same, with more to remember: see requests.bpf.h */
};

enum span_scope {
    SPAN_OF_ANY,
    SPAN_OF_MODULES
};

#define SPAN_NESTING 4
#define SPAN_CLAIM_DEPTH 24
#define SPAN_STACK_DEPTH 24
#define SPAN_ENTRIES 3
#define SPAN_BUSES 10

/* A drop's `class.irq` is the kernel's reason, or one of these. */
#define SPAN_CONSUMED 0xffffffffU
#define SPAN_NO_REASON 0xfffffffeU
#define SPAN_OWN_PROBES (~0ULL) /* as KP_CLAIM_OF_PROBES */
/* Nanoseconds. A handler that ended longer before a sample's interrupt has not held it up. */
#define SPAN_LONGEST_WAY_OUT 300000

/* What tells sums apart. */
struct span_key {
    __u64 owner;
    __u64 device; /* the address of its name, or any number that stands for it */
    struct kp_span_class class;
    __u32 caller, ender; /* the numbers of a request's stacks, or 0 */
    __u8 name;
    __u8 detail; /* for SPAN_BY_REQUEST; the others have their definition's */
    __u16 cpu;
    __u16 epoch;   /* the daemon counts it up, and then takes the sums of the earlier ones */
    __u16 unloads; /* so far, as the next module may get the same addresses */
};

struct span_sum {
    __u64 count, total, longest;
    __u64 work;  /* packets */
    __u64 first; /* when the first of them ended */
    struct kp_device device;
};

struct span_stack {
    __u64 handler; /* that was running, or 0. After a tail call it is in no frame */
    __u64 depth, frames[SPAN_STACK_DEPTH];
};

/* As struct kp_claim. */
struct span_claim {
    __u64 time, until, period, periods, owner;
    __u32 cpu, tgid, tid, depth;
    struct kp_device device;
};

struct span_claim_with_stack {
    struct span_claim claim;
    __u64 caller; /* where a link register holds what the frames may lack, or 0 */
    __u64 frames[SPAN_CLAIM_DEPTH];
};

/*
 * Where a poll's own start cannot be seen, it is timed from that of its softirq. But loopback has a
 * softirq for each packet, and probes at both its ends slow that by a twentieth. So while a CPU is
 * flooded with softirqs that poll no device, the daemon takes them off, and polls are only counted.
 */
#define SPAN_FLOOD_PAUSE 10000000000ULL

struct span_flood {
    __u64 since, softirqs, polls;
};

/* Counts a softirq, and returns whether it completes a flood: over 20,000 a second. */
static inline __attribute__((always_inline)) int span_flood_count(struct span_flood *flood,
                                                                  __u64 now)
{
    if (++flood->softirqs < 4000)
        return 0;
    int is_flood = now - flood->since < 200000000 && flood->polls < flood->softirqs / 10;

    *flood = (struct span_flood){.since = now};
    return is_flood;
}

/* What the daemon tells the programs before it loads them. */
struct span_setup {
    __u64 text_start, text_size;
    struct kp_driver_ranges drivers;
    __u64 sampler;         /* perf_swevent_hrtimer() */
    __u64 counter_handler; /* armpmu_dispatch_irq(), if that samples in place of a timer; or 0 */
    __u64 default_handler; /* irq_default_primary_handler(), which only wakes a thread */
    __u32 daemon;          /* its process, whose timer is the one that matters */
    __u32 recorded;        /* 1 << each span_name */
    struct {
        __u64 start, size;
    } entries[SPAN_ENTRIES]; /* the functions that run interrupts, timers and softirqs */
};

/* See request_layouts.h. Those for URBs come last. */
enum span_member {
    SPAN_HOST_TAG_SET,
    SPAN_HOST_TEMPLATE,
    SPAN_TEMPLATE_QUEUECOMMAND,
    SPAN_URB_DEVICE,
    SPAN_URB_PIPE,
    SPAN_URB_UNLINKED,
    SPAN_URB_COMPLETE,
    SPAN_USB_DEVICE_BUS,
    SPAN_USB_DEVICE_DEV,
    SPAN_HCD_DRIVER,
    SPAN_HC_DRIVER_ENQUEUE,
    SPAN_MEMBERS
};

struct span_bus {
    __u64 name;     /* its first seven letters */
    __s64 to_probe; /* from a struct device_driver to the pointer to its probe function */
};

/* Whether an owner lies in a module, or in the built-in code that --driver names. */
static inline int span_owner_is_driver(const volatile struct span_setup *setup, __u64 owner)
{
    __u64 offset = owner - setup->text_start;

    return offset >= setup->text_size || kp_driver_ranges_hold(&setup->drivers, offset);
}

/* The memory that they share while they run. */
struct span_shared {
    __u32 attached, paused, epoch; /* the daemon sets these */
    __u32 flooded;                 /* a program sets it, and the daemon clears it */
    __u64 loads, unloads;
    __u64 lost[SPAN_NAMES], lost_claims;
    /* The daemon sets these too. */
    __u32 sees_deferred_frees, layout[SPAN_MEMBERS];
    struct span_bus buses[SPAN_BUSES];
};

#endif
