/*
 * A measure says which records a profile takes, and what its weights are. A profile has one.
 *
 * Each kind of record (store/format/stack_kind.h) has a measure of its own, with the same number.
 * Its descriptor follows from the kind's, so a kind called "drops" gets the option --drops, a
 * table, a comparison, the exports and a tab in the page. measure.c lists only what differs from
 * that, and the few measures that cut or mix kinds. Code asks the descriptor, and not which measure
 * it has:
 *
 *     const struct kp_measure_info *measure = kp_measure_info(selection->measure);
 *
 *     kp_table_column(table, measure->unit->key, measure->unit->title, 0);
 *     if (measure->has_longest)
 *         kp_table_column(table, "max_ns", "longest", 0);
 *
 * Columns and findings that only one measure has are in view/measures.
 */
#ifndef KP_PROFILE_SELECT_MEASURE_H
#define KP_PROFILE_SELECT_MEASURE_H

#include "cli/options.h"
#include "store/format/manifest.h"
#include "store/format/stack_kind.h"

enum kp_measure {
    KP_MEASURE_RUNNING = KP_STACK_SAMPLES,
    KP_MEASURE_WAITS = KP_STACK_WAITS,
    KP_MEASURE_QUEUE_DELAYS = KP_STACK_QUEUE_DELAYS,
    KP_MEASURE_MEMORY = KP_STACK_ALLOCATIONS,
    KP_MEASURE_INTERRUPTS = KP_STACK_HANDLERS,
    KP_MEASURE_MAPPINGS = KP_STACK_MAPPINGS,
    KP_MEASURE_REQUESTS = KP_STACK_REQUESTS,
    KP_MEASURE_DROPS = KP_STACK_DROPS,
    KP_MEASURE_STALLS = KP_STACK_STALLS,
    KP_MEASURE_IRQS_OFF = KP_STACK_KINDS,
    KP_MEASURE_WALL,     /* running and waiting together */
    KP_MEASURE_CPU_TIME, /* the running part of wall time: in nanoseconds, whatever the event */
    KP_MEASURES
};

/* The measure of a command that was given none. */
#define KP_DEFAULT_MEASURE KP_MEASURE_RUNNING

/* How the weights of one enum kp_weight_unit are shown. */
struct kp_weight_info {
    const char *name;           /* "nanoseconds" */
    const char *key, *self_key; /* in JSON and CSV: of a row's weight, and of its own part */
    const char *title;          /* of the column of weights */
    const char *cost_title;     /* "time", as in "time/packet" */
    const char *pprof_name;
    bool is_time, is_bytes;
};

struct kp_measure_info {
    const char *name;      /* of its column, and of the option that asks for it */
    const char *key;       /* the same in JSON */
    const char *title;     /* of its tab in the page, and in kp_top */
    const char *described; /* its weight, in words */
    const char *counted;   /* what an amount counts, in the plural; NULL if that is a mixture */
    const char *count_key; /* the same in JSON, CSV and exports */
    const char *help;      /* of its option */
    const struct kp_weight_info *unit;
    /* pprof's names for the count and the weight; with balances, then those of what is live. */
    const char *pprof_types[4];

    enum kp_stack_kind main_kind; /* without which it would mean nothing */
    unsigned kinds;               /* 1 << each kind that it reads */
    unsigned kinds_beside;        /* those of them that are no cost, and get a table of their own */
    const char *option;           /* what records it; NULL if no option does */
    const char *needs;            /* what else a recording needs to have it, or NULL */
    const char *field;            /* the tracepoint's field that tells its rows apart, or NULL */
    uint64_t recorded;            /* the KP_RECORDED_* bit of the runs that have it */

    /*
     * It has a column for each sampled event, in that event's unit, and a stack's cost is that of
     * its innermost frame. Any other has one column, and credits the place: see attribution.h.
     */
    bool by_event;
    bool sampled;       /* its counts vary by chance alone */
    bool only_irqs_off; /* it takes no other details */
    bool mixes_waiting; /* it has time both on and off the CPU, which views tell apart */
    bool has_longest;   /* the longest of its records means something */
    bool can_fail;      /* its spans may have KP_OUTCOME_FAILED */
    bool has_places;    /* kp_report shows it by place */
    bool has_stories;   /* kp_report tells each, and its time is in other measures too */
    bool is_internal;   /* it has no option */
    bool has_tab;       /* every page has it, and kp_top can show it */
    char top_key;       /* switches to it in kp_top, or 0 */
};

const struct kp_measure_info *kp_measure_info(enum kp_measure measure);

static inline enum kp_measure kp_measure_of_kind(enum kp_stack_kind kind)
{
    return (enum kp_measure)kind;
}

static inline bool kp_measure_reads(enum kp_measure measure, enum kp_stack_kind kind)
{
    return kp_measure_info(measure)->kinds >> kind & 1;
}

static inline enum kp_stack_kind kp_measure_main_kind(enum kp_measure measure)
{
    return kp_measure_info(measure)->main_kind;
}

static inline bool kp_measure_has_beside(enum kp_measure measure, enum kp_stack_kind kind)
{
    return kp_measure_info(measure)->kinds_beside >> kind & 1;
}

/* Whether --idle-waits changes it. */
bool kp_measure_has_idle(enum kp_measure measure);

static inline bool kp_run_has_measure(const struct kp_run *run, enum kp_measure measure)
{
    uint64_t needed = kp_measure_info(measure)->recorded;

    return (run->recorded & needed) == needed;
}

struct kp_measure_options {
    bool given[KP_MEASURES];
    bool idle_waits;
};

/* An option for each measure, and --idle-waits. It is filled before main() runs. */
extern struct kp_option kp_measure_option_table[];

/* Fails if the options name two measures, or --idle-waits has no use. */
KP_RESULT kp_measure_choose(const struct kp_measure_options *options, enum kp_measure *chosen);

/* "mutex", "wait queue" and so on. */
const char *kp_wait_reason_name(enum kp_wait_reason reason);

#endif
