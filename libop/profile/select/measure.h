/* What a profile's weights measure, and the options that choose it. A profile has one measure. */
#ifndef KP_PROFILE_SELECT_MEASURE_H
#define KP_PROFILE_SELECT_MEASURE_H

#include "cli/options.h"
#include "store/format/manifest.h"
#include "store/format/stack_kind.h"

enum kp_measure {
    KP_MEASURE_RUNNING, /* the sampled events, a column each; every other measure has one column */
    KP_MEASURE_WAITS,
    KP_MEASURE_WALL, /* running and waiting together */
    KP_MEASURE_IRQS_OFF,
    KP_MEASURE_MEMORY,
    KP_MEASURE_QUEUE_DELAYS, /* waits have these too, as cells that are no cost */
    KP_MEASURE_CPU_TIME,     /* the running part of wall time: in nanoseconds, whatever the event */
    KP_MEASURES
};

struct kp_measure_info {
    const char *name;      /* of its column, and of the option that asks for it */
    const char *described; /* its weight, in words */
    const char *counted;   /* what an amount counts, as JSON names it; NULL if that is a mixture */
    const char *option;    /* what records it; NULL if every recording does */
    uint64_t recorded;     /* the KP_RECORDED_* bit of the runs that have it */
    unsigned kinds;        /* 1 << each kp_stack_kind that it reads */
    bool sampled;          /* its counts vary by chance alone */
};

const struct kp_measure_info *kp_measure_info(enum kp_measure measure);

static inline bool kp_measure_reads(enum kp_measure measure, enum kp_stack_kind kind)
{
    return kp_measure_info(measure)->kinds >> kind & 1;
}

/* The kind without which it would mean nothing. */
static inline enum kp_stack_kind kp_measure_main_kind(enum kp_measure measure)
{
    unsigned others = kp_measure_info(measure)->kinds & ~(1U << KP_STACK_SAMPLES);

    return others ? (enum kp_stack_kind)__builtin_ctz(others) : KP_STACK_SAMPLES;
}

static inline bool kp_run_has_measure(const struct kp_run *run, enum kp_measure measure)
{
    return (run->recorded & kp_measure_info(measure)->recorded) ==
           kp_measure_info(measure)->recorded;
}

struct kp_measure_options {
    bool given[KP_MEASURES];
    bool idle_waits;
};

extern const struct kp_option kp_measure_option_table[];

/* "mutex", "wait queue" and so on. */
const char *kp_wait_reason_name(enum kp_wait_reason reason);
const char *kp_queue_name(enum kp_queue queue);

#endif
