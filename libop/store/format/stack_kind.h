/*
 * The kinds of record that a session holds, and the one descriptor of each.
 *
 * Code that stores, merges, drops, repairs or reads records asks the descriptor what to do, and
 * never asks which kind it has. So a new kind is a number in enum kp_stack_kind and an entry in
 * stack_kind.c:
 *
 *     const struct kp_kind *kind = &kp_kinds[block->kind];
 *
 *     run->recorded |= kind->recorded;
 *     printf("%s: %s\n", kind->noun, kind->details[group->detail].name);
 *
 * The rows of all kinds have the fields of struct kp_sample; the enum says what those mean for
 * each, and span.h what a span's add. The numbers of all enums in this header are stored in files.
 */
#ifndef KP_STORE_FORMAT_STACK_KIND_H
#define KP_STORE_FORMAT_STACK_KIND_H

#include "store/format/run.h"
#include "store/format/stretch_event.h"

enum kp_stack_kind {
    /* count: samples. weight: the sum of their periods. detail: enum kp_sample_detail. */
    KP_STACK_SAMPLES,
    /*
     * Time that a task spent off the CPU, at the stack where it left. detail: enum kp_wait_reason.
     * weight: nanoseconds, of which `runnable` were spent ready to run. waker: the stack that woke
     * it, if known. A wait is cut up among the slices that it spans, and counted in one of them,
     * so a row's count may be 0; `longest` is of whole waits. What a flush has stored of an open
     * wait has no waker, and is stored again once that is known: see wait_chain.h.
     * Where short waits were sampled,
     * count and weight are estimates, and the event's period is the length from which all were
     * kept; it is 0 in exact rows.
     */
    KP_STACK_WAITS,
    /* A span, from being queued to starting to run. detail: enum kp_queue. */
    KP_STACK_QUEUE_DELAYS,
    /*
     * count: allocations. weight: bytes. detail: enum kp_allocation_state. A row has the stack,
     * task, CPU and slice of the allocation, also when it tells of a free that came much later.
     */
    KP_STACK_ALLOCATIONS,
    /*
     * A span: a run of a handler, less the handlers that interrupted it. detail: enum
     * kp_handler_type. runnable: the packets that a poll has received.
     */
    KP_STACK_HANDLERS,
    /* As allocations. longest: the device's DMA mask, in a row of KP_BOUNCED. */
    KP_STACK_MAPPINGS,
    /*
     * A span, from being made until it is complete. detail: enum kp_operation. runnable: the time
     * before the driver got it. The stack goes on from its owner to the code that began it, if that
     * is known. waker: the stack that ended it, for the slow ones and a few others.
     */
    KP_STACK_REQUESTS,
    /* count and weight: packets. detail: enum kp_drop_stage. waker: the label of its reason. */
    KP_STACK_DROPS,
    /*
     * count: stalls. weight: their nanoseconds. detail: enum kp_trigger or kp_stall_detail. The
     * stack is the function that it is about. The worst also have their events kept: see
     * stall_file.h.
     */
    KP_STACK_STALLS,
    KP_STACK_KINDS
};

enum kp_sample_detail {
    KP_SAMPLE_RUNNING,
    /*
     * The timer fell due with interrupts off. The innermost frame is the code that turned them on
     * again. count: windows, each of which gave one sample. weight: the periods that fell due in
     * them. longest: how late the latest sample was, and so the least that its window lasted.
     */
    KP_SAMPLE_IRQS_OFF,
    /* The timer fell due in a hard handler, at no known line. The stack is the handler's start. */
    KP_SAMPLE_IN_HANDLER,
    /* The same as KP_SAMPLE_IRQS_OFF, for samples that came at least KP_LONG_WINDOW late. */
    KP_SAMPLE_LONG_IRQS_OFF,
    /* Of a tracepoint. waker: a label for each of its fields, as "reason=NO_SOCKET". */
    KP_SAMPLE_WITH_FIELDS,
    KP_SAMPLE_DETAILS
};

#define KP_LONG_WINDOW 500000 /* nanoseconds */

enum kp_wait_reason {
    KP_WAIT_OTHER,
    KP_WAIT_MUTEX,
    KP_WAIT_RWSEM,
    KP_WAIT_COMPLETION,
    KP_WAIT_QUEUE,
    KP_WAIT_SLEEP,
    KP_WAIT_IO,
    KP_WAIT_PREEMPTED,
    KP_WAIT_FOR_WORK, /* a kernel thread that has nothing to do */
    KP_WAIT_RCU,
    KP_WAIT_FLUSH_WORK,
    KP_WAIT_FLUSH_QUEUE,
    KP_WAIT_TAG,    /* of a block queue */
    KP_WAIT_PACKET, /* on a wait queue, until one was received */
    KP_WAIT_REASONS,
    /* Readers add these to a reason, and no writer stores the sums: see profile/load/causes.h. */
    KP_WAIT_OF_OTHERS = KP_WAIT_REASONS,
    KP_WAIT_RESTATED = 2 * KP_WAIT_REASONS,
    KP_WAIT_DETAILS = 3 * KP_WAIT_REASONS
};

enum kp_queue {
    KP_QUEUE_WORK,
    KP_QUEUE_TASKLET,
    KP_QUEUE_IRQ_THREAD,
    KP_QUEUE_NAPI,
    KP_QUEUES
};

enum kp_handler_type {
    KP_HANDLER_HARDIRQ,
    KP_HANDLER_THREADED,
    KP_HANDLER_NAPI,
    KP_HANDLER_TASKLET,
    KP_HANDLER_TIMER,
    KP_HANDLER_WORK,
    KP_HANDLER_TYPES
};

enum kp_stall_detail {
    KP_STALL_OF_HOST = KP_TRIGGERS, /* it was slow only while a virtual machine stood still */
    KP_STALL_MENTION,               /* no stall: a binary that a kept one's events refer to */
    KP_STALL_DETAILS
};

/* Live = ALLOCATED - FREED. Left behind by rmmod = OUTLIVED - OUTLIVED_FREED, a part of that. */
enum kp_allocation_state {
    KP_ALLOCATED,
    KP_FREED,
    KP_OUTLIVED,       /* still live when the innermost module of its stack was unloaded */
    KP_OUTLIVED_FREED, /* and freed afterwards, which has a KP_FREED row too */
    /*
     * A free once more, in the slice in which it happened. A row with a waker has no amounts, and
     * only tells of a stack that frees.
     */
    KP_RELEASED,
    KP_INHERITED, /* live, but counted as allocated in an earlier session or under another stack */
    KP_BOUNCED,   /* those of the mappings that went through swiotlb */
    /* What readers make of those in a run that another has followed. No writer stores them. */
    KP_PAST_ALLOCATED,
    KP_PAST_FREED,
    KP_PAST_OUTLIVED,
    KP_PAST_OUTLIVED_FREED,
    KP_PAST_RELEASED,
    KP_PAST_INHERITED,
    KP_ALLOCATION_STATES
};

/* What the sums in a rollup (rollup.h) tell apart, besides event, context and detail. */
enum kp_rollup_level {
    KP_ROLLUP_LEAVES, /* the innermost frame */
    KP_ROLLUP_TASKS,  /* that, the task and the CPU */
    KP_ROLLUP_STACKS, /* the whole stack, and its waker */
    /* These two keep each slice, and gain by their large blocks alone. */
    KP_ROLLUP_LEAVES_IN_TIME,
    KP_ROLLUP_WHOLE,         /* all that the file tells apart */
    KP_ROLLUP_KERNEL_STACKS, /* the stack without the programs' frames that call it */
    KP_ROLLUP_LEVELS
};

enum kp_weight_unit {
    KP_WEIGHT_OF_EVENT, /* that of the row's event, which is one of those that the run lists */
    KP_WEIGHT_NANOSECONDS,
    KP_WEIGHT_BYTES,
    KP_WEIGHT_EVENTS, /* it only counts, and the weight is the count */
};

/* One value of a row's `detail`. */
struct kp_detail {
    const char *name;
    const char *family;   /* its name together with the next ones, which one source records */
    uint64_t recorded;    /* the KP_RECORDED_* bit that a run needs for it, besides its kind's */
    enum kp_counter lost; /* counts those that are missing; 0 for the line in the kind's books */
    bool is_plain;        /* its rows have a count and a weight, and nothing else */

    /* For readers. A detail with none of these is a plain cost. */
    bool is_idle;      /* a cost only with --idle-waits */
    bool is_sequel;    /* no cost: it tells what became of an earlier row, as a free does */
    bool is_irqs_off;  /* it ran with interrupts off */
    bool is_long;      /* for long at a time */
    bool has_no_line;  /* it is known of its function only, and stands at the start of that */
    bool is_lock;      /* its waker held what it waited for */
    bool has_no_usual; /* it waits for something to happen, or is rare, so no length is late */
    bool is_bounce;    /* its `longest` is a DMA mask */

    /* With `is_off_cpu`: see profile/load/causes.h. The numbers are those of details. */
    unsigned reason;         /* what it is to the task that waited */
    unsigned of_others;      /* what it is to the code that ended it; 0 if it is nothing to that */
    unsigned restated;       /* what it is in a row that only adds a waker */
    const char *others_part; /* "ended" or "held" in a detail that is `of_others`, else NULL */

    /* With `has_balances`: 1 if it adds to that sum, and -1 if it takes away. */
    int live, leaked;
    int unknown;        /* it was live when the daemon stopped, and may have been freed since */
    int held;           /* as `live`, but in the slice of the change and not of the allocation */
    unsigned once_past; /* the detail that it is read as once a later run has begun, or 0 */
};

struct kp_kind {
    const char *name;  /* "queue-delays" */
    const char *noun;  /* what a count of 1 is: "queue delay". The plural adds an s */
    uint64_t recorded; /* the KP_RECORDED_* bit of the runs that have it, or 0 if all do */
    enum kp_weight_unit unit;
    const char *option; /* what records it, as "--waits"; NULL if every recording does */
    const char *help;   /* for that option, in one of the kinds that share it */
    const struct kp_detail *details;
    unsigned detail_count;

    /*
     * The label whose file holds all rows, and which is in no stack. If it is NULL, each row goes
     * to the file of its innermost frame's image.
     */
    const struct kp_image *file;
    /* Its counts are summed in each block's head and in each manifest entry. */
    bool counts_samples;
    /* A row's slice may be older than the segment that stores it, as that of a free is. */
    bool is_backdated;
    /* 1 << each kp_rollup_level at which its sums mean something. */
    unsigned rollups;
    /* --max-size may drop it from a segment and keep the rest. If not, it goes with the journal. */
    bool gives_way;

    /* Its time passes off the CPU. So an interrupt in its stack is a preemption of the code there.
     */
    bool is_off_cpu;
    /* Its details are no rows of their own, but add up to what is live and what has leaked. */
    bool has_balances;
    /* Its rows are sums of spans, and have no task: see span.h. */
    bool is_span;
};

extern const struct kp_kind kp_kinds[KP_STACK_KINDS];

/* What the file of this image holds. */
enum kp_stack_kind kp_stack_kind_of(const struct kp_image *image);

static inline const struct kp_kind *kp_kind_of_file(const struct kp_image *image)
{
    return &kp_kinds[kp_stack_kind_of(image)];
}

/* Whether reports tell its details apart, as they do the reasons of waits. */
static inline bool kp_kind_shows_details(enum kp_stack_kind kind)
{
    return kp_kinds[kind].detail_count > 1 && !kp_kinds[kind].has_balances &&
           !kp_kinds[kind].counts_samples;
}

static inline const struct kp_detail *kp_detail_of(enum kp_stack_kind kind, unsigned detail)
{
    return &kp_kinds[kind].details[detail];
}

#endif
