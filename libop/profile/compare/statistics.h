/*
 * Whether a cost has changed, as arithmetic on plain numbers.
 *
 * A side of a comparison is a series of stretches of time, each with a size (seconds, packets or
 * requests) and a cost. Its trials are its runs, or with one run its stretches. The rate is all the
 * cost over all the size, and its variance is that of a ratio over the trials. Two rates are held
 * against each other by Welch's test. doc/comparing.md has the rules in words, and how they do.
 */
#ifndef KP_PROFILE_COMPARE_STATISTICS_H
#define KP_PROFILE_COMPARE_STATISTICS_H

#include "base/memory.h"

#define KP_MOST_STRETCHES 20 /* of one run */

struct kp_series_stretch {
    double size;  /* above 0 */
    uint32_t run; /* counts up from 0 */
};

/* It borrows its arrays. */
struct kp_series {
    const struct kp_series_stretch *stretches;
    size_t count;
    const double *costs; /* one for each stretch; NULL if all are 0 */
    double each;         /* the cost of one sample, or of one wait or allocation */
    bool sampled;        /* otherwise all were counted, and counting adds no error */
    bool paired;         /* each run was made right beside the other side's of the same number */
};

/* Cost for each unit of size. The variance is that of this estimate, and not of one trial. */
struct kp_rate {
    double value, variance;
    double least_variance; /* what counting alone gives */
    size_t trials;
    size_t outliers; /* the stretches that were left out */
    bool recurring;  /* they are no single episode in each run, so may be how the code behaves */
};

enum kp_verdict {
    KP_NOISE,
    KP_UNSURE, /* the data cannot tell */
    KP_LESS,
    KP_MORE
};

/* How well a change is known. It has no degrees of freedom if a side has one trial. */
struct kp_doubt {
    double variance;       /* of the difference of the rates */
    double ratio_variance; /* of the logarithm of their ratio, where both are above 0 */
    double degrees;
    /* Of pairs only: the same without the fifths of them that differ most in either direction. */
    struct kp_trimmed_change {
        double value, variance, degrees;
    } trimmed;
};

struct kp_judgement {
    struct kp_doubt doubt;
    enum kp_verdict verdict;
    struct kp_rate rates[2]; /* those that the verdict rests on */
    double plain[2];         /* the rates with no outlier left out */
};

/*
 * A `major` row is a large part of the cost, and is called noise less readily. `tests` is how many
 * rows of the comparison are `testable`, that is have enough samples, and is at least 1.
 */
struct kp_judgement kp_judge_change(const struct kp_series sides[2], bool major, bool testable,
                                    size_t tests);
/* "noise", "unsure", "less" or "more". */
const char *kp_verdict_name(enum kp_verdict verdict);
/* The chance of a Student's t at least this far from 0. */
double kp_t_test(double t, double degrees);

#endif
