/*
 * What a command asks of an open selection: one measure, and the dimensions to tell apart. All else
 * is added up as it is read, so a flat report needs little memory however long the recording is.
 *
 *     (struct kp_query){.by = KP_BY(SYMBOL) | KP_BY(CPU)}               samples, by function and
 * CPU (struct kp_query){.measure = KP_MEASURE_WAITS, .by = KP_BY(WAKER)}  waits, and who ended them
 */
#ifndef KP_PROFILE_SELECT_QUERY_H
#define KP_PROFILE_SELECT_QUERY_H

#include "profile/select/steps.h"

enum kp_dimension {
    KP_BY_TIME,
    KP_BY_CPU,
    KP_BY_CONTEXT,
    KP_BY_TASK,
    KP_BY_APP,
    KP_BY_DEVICE,
    KP_BY_FIELD,
    KP_BY_SOURCE,
    KP_BY_LINE,
    KP_BY_IMAGE,
    KP_BY_SYMBOL,
    KP_BY_ADDRESS,
    KP_DIMENSIONS, /* that a table can be split by */
    /* It also selects the stacks that only pass through a selected image. */
    KP_BY_STACK = KP_DIMENSIONS,
    KP_BY_WAKER,
    KP_BY_SPAN_CLASS
};

#define KP_BY(dimension) (1U << KP_BY_##dimension)

/* What the costs will be divided by time or traffic for: see profile/load/rate_steps.h. */
enum kp_rates {
    KP_NO_RATES,
    KP_MEAN_RATES,
    KP_RATES_IN_BURSTS /* of binaries that are picked by name; else the same as the mean */
};

/* A plain value. */
struct kp_query {
    enum kp_measure measure;
    unsigned by;
    const char *field; /* borrowed: the tracepoint's field that KP_BY(FIELD) goes by */
    bool idle_waits;   /* waiting for work counts as a cost */
    bool non_costs;    /* keep the rows that are no cost too: see kp_cell_is_cost() */
    bool bystanders;   /* keep the other binaries' rows too, where they share a block of one file */
    bool all_blocks;   /* and in the blocks of that file that mention no selected binary */
    bool all_causes; /* with no binary picked, keep what each would get by profile/load/causes.h */
    bool kernel_stacks; /* unless a program is picked, its frames are of no use as callers */
    enum kp_rates rates;
    const struct kp_steps
        *steps; /* borrowed. If set, it tells time apart by these, not by slices */
};

/* For the measure that the command line chose. */
static inline struct kp_query kp_query_make(const struct kp_selection *selection, unsigned by)
{
    return (struct kp_query){
        .measure = selection->measure, .by = by, .idle_waits = selection->idle_waits};
}

/* Every measure but running is credited to a caller, so it has stacks whether asked or not. */
static inline bool kp_query_has_stacks(const struct kp_query *query)
{
    return (query->by & KP_BY(STACK)) || !kp_measure_info(query->measure)->by_event;
}

#endif
