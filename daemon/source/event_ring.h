/*
 * The rings of recent events, a flight recorder, as the BPF programs and the daemon both see them.
 *
 * Each CPU has a ring, which the probes of handlers, waits and requests write in passing and which
 * nobody reads: new events overwrite old ones. Only when something is slow does a program send a
 * trigger, and the daemon (bpf_stalls.h) then copies that stretch out. event_ring.bpf.h has the
 * functions that programs call.
 */
#ifndef KP_DAEMON_SOURCE_EVENT_RING_H
#define KP_DAEMON_SOURCE_EVENT_RING_H

#include "libop/record/usual.h"
#include "libop/store/format/span.h"
#include "libop/store/format/stretch_event.h"

#define RING_STACK_DEPTH 32
#define RING_LATE 500000 /* nanoseconds: from when a timer counts as late */
#define RING_DETAIL_SHIFT 5
#define RING_OTHER_SHIFT 10 /* a thread's number has 22 bits at most: PID_MAX_LIMIT */

/* In the order of kp_handler_type. */
enum ring_handler {
    RING_HARDIRQ,
    RING_THREADED,
    RING_NAPI,
    RING_TASKLET,
    RING_TIMER,
    RING_WORK
};

struct ring_event {
    __u64 time;
    /* At a switch, these two hold the name of the task that leaves. */
    __u64 key;  /* the request or work item; the address of a device's name; or nanoseconds */
    __u64 code; /* an address */
    __u32 tid;
    __u32 what; /* an enum kp_happening, its detail, and the other task */
};

/* It fills a cache line. */
struct ring_cpu {
    __u64 head;                      /* how many events have been written */
    __u32 first;                     /* the ring's place in the array of all events */
    __u32 mask;                      /* its size less one; 0 while nothing is recorded */
    __u64 limit;                     /* --stall, or 0 */
    __u64 second, triggers, longest; /* what the present second has had */
    __u64 lost;                      /* triggers that found their own ring full */
    __u64 due;                       /* the next expiry of the timer that samples, or 0 */
};

/* What a span's time is compared among. */
struct ring_class {
    __u64 owner, device;
    __u32 trigger, operation;
};

struct ring_usual {
    struct kp_usual time;
    struct kp_device device;
};

struct ring_trigger {
    struct ring_class class;
    __u64 start, end; /* `start` is 0 if only the events can tell it */
    __u64 key;        /* as its events have it */
    __u64 usual;      /* 0 if that is not known */
    __u64 limit;      /* from which it counted as slow; 0 if it is a stall at any length */
    __u32 cpu, tgid, tid, depth;
    struct kp_device device;
    __u64 frames[RING_STACK_DEPTH]; /* where it ended */
};

#endif
