/*
 * Before and after, row by row. Costs are rates: weight for each second, packet, byte or request.
 * This matches the rows of two profiles by name and cuts their time into stretches;
 * profile/compare/statistics.h judges each change.
 */
#ifndef KP_VIEW_DIFF_DIFFERENCE_H
#define KP_VIEW_DIFF_DIFFERENCE_H

#include "profile/compare/denominator.h"
#include "profile/compare/statistics.h"
#include "profile/query/totals.h"

/* One side of a row. Amount and share are of all the time compared, outliers included. */
struct kp_estimate {
    struct kp_amount amount;
    double share;
};

struct kp_change {
    char *image, *symbol, *line; /* "" where rows are not matched by it; NULL in the total */
    struct kp_estimate sides[2];
    struct kp_judgement judgement;
};

struct kp_extent_compared {
    size_t runs, trials;
    double seconds, percent; /* the time that counts, and its share of the selected cost */
    double size;             /* of that time, in the divisor's unit */
    uint32_t column;
};

/* What is compared of a measure's records. The last two need its rows that are no cost too. */
enum kp_aspect {
    KP_ASPECT_WEIGHT,
    KP_ASPECT_COUNT,
    KP_ASPECT_FAILED, /* the number of those with KP_OUTCOME_FAILED */
    KP_ASPECT_NOT_FREED,
    KP_ASPECT_LEAKED
};

static inline bool kp_aspect_is_count(enum kp_aspect aspect)
{
    return aspect == KP_ASPECT_COUNT || aspect == KP_ASPECT_FAILED;
}

/* The old side is the first of each pair. */
struct kp_difference {
    /* Set by the caller, and borrowed. */
    struct kp_symbolizer *const *symbolizers;
    bool whole;                            /* count all slices, also where images are picked */
    bool inclusive;                        /* a row has what it called; this needs stacks */
    const struct kp_symbol_filter *filter; /* what it leaves out is in no row, nor in the total */
    bool by_place; /* a stack is in one row, that of KP_CREDIT_PLACE; this needs stacks */
    enum kp_aspect aspect;
    /*
     * A guide is a difference of running time, queried for mean rates. Others of the same readings
     * take its time and trials, as a run with no wait, say, must count too.
     */
    bool is_guide;
    const struct kp_difference *guide;

    struct kp_event_info event;
    struct kp_extent_compared sides[2];
    KP_VEC(struct kp_change) rows; /* largest change first */
    struct kp_change total;
    struct kp_change elapsed;              /* the nanoseconds that passed for each unit */
    bool paired;                           /* the sides' runs took turns */
    struct kp_denominator guided_steps[2]; /* of a guide */
    struct kp_strings warnings;            /* of what makes the sides unlike */
    kp_slice_set counted[2];               /* the time that counts */
};

/* What both profiles must be queried for. With `whole`, mean rates will do. */
static inline enum kp_rates kp_rates_for_difference(const struct kp_divisor *divisor)
{
    return divisor->unit == KP_PER_SECOND ? KP_RATES_IN_BURSTS : KP_MEAN_RATES;
}

/* Lines are those of the selected code alone. */
static inline enum kp_credit kp_inclusive_credit(unsigned by)
{
    return by & KP_BY(LINE) ? KP_CREDIT_SELECTED : KP_CREDIT_WITH_CALLEES;
}

/* `by` has IMAGE, SYMBOL or LINE. */
KP_RESULT kp_difference_compute(struct kp_difference *difference, unsigned by,
                                const struct kp_divisor *divisor);
void kp_difference_release(struct kp_difference *difference);
/* That of an amount of a cell. A free's may be negative. */
double kp_aspect_of(enum kp_aspect aspect, const struct kp_profile *profile,
                    const struct kp_cell *cell, struct kp_amount amount);
/* What rows are matched by: "f.isra.0.cold" is "f.cold", and "f.part.3" is "f.part". Free it. */
char *kp_stable_name(const char *name);

static inline bool kp_difference_is_judged(const struct kp_difference *difference)
{
    return difference->sides[0].trials > 1 && difference->sides[1].trials > 1;
}

static inline double kp_change_rate(const struct kp_change *change, int side)
{
    return change->judgement.rates[side].value;
}

#endif
