/* A profile's cells summed by any combination of dimensions, with a sum for each event. */
#ifndef KP_PROFILE_QUERY_TOTALS_H
#define KP_PROFILE_QUERY_TOTALS_H

#include "profile/query/attribution.h"
#include "profile/select/symbol_filter.h"

/* What one row has of one event. The other fields are parts of `all`. */
struct kp_sum {
    struct kp_amount all;
    struct kp_amount self;      /* by kp_own_credit(); of an event, less that with interrupts off */
    uint64_t irqs_off, waiting; /* weights */
};

struct kp_total {
    /* Positions in the profile's and the symbolizer's tables, or the CPU or context itself. */
    uint32_t key[KP_DIMENSIONS]; /* 0 where not summed by */
    uint32_t sums;               /* where its sums start */
    uint64_t part_samples;       /* see kp_totals_merge_lines() */
};

KP_DEFINE_MAP_TYPE(kp_total_rows, struct kp_total)

/* It borrows its symbolizer. */
struct kp_totals {
    struct kp_symbolizer *symbolizer;
    const struct kp_profile *profile;
    unsigned by;
    struct kp_names apps, sources; /* what KP_BY_APP and KP_BY_SOURCE number */
    struct kp_total_rows rows;
    KP_VEC(struct kp_sum) sums;
    /* Each stack that was credited, once. Where callers are credited, the rows add up to more. */
    struct kp_amount whole[KP_MOST_COLUMNS];
};

/* The rows come heaviest first. A line or an address implies its symbol, and that its image. */
void kp_totals_compute_credited(struct kp_totals *totals, struct kp_symbolizer *symbolizer,
                                unsigned by, enum kp_credit credit);
/* The same with kp_own_credit(). */
void kp_totals_compute(struct kp_totals *totals, struct kp_symbolizer *symbolizer, unsigned by);
/*
 * Merges the rows of one source line, which differ in what was inlined there or in where it was.
 * A row keeps the line of its heaviest inlined part, and that part's samples.
 */
void kp_totals_merge_lines(struct kp_totals *totals);
/* Removes the rows that the filter leaves out. If it is set, they must be summed by symbol. */
void kp_totals_filter(struct kp_totals *totals, const struct kp_symbol_filter *filter);
/* Heaviest first, and then by name, so that equal rows come in the same order everywhere. */
int kp_totals_compare(const struct kp_totals *totals, const struct kp_total *a,
                      const struct kp_total *b);
void kp_totals_release(struct kp_totals *totals);
#define KP_AUTO_TOTALS KP_CLEANUP(kp_totals_release)

/* One for each of the profile's columns. */
static inline const struct kp_sum *kp_total_sums(const struct kp_totals *totals,
                                                 const struct kp_total *row)
{
    return &totals->sums.at[row->sums];
}

/* The largest share of the whole, over the events, that the row has. */
double kp_total_share(const struct kp_totals *totals, const struct kp_total *row);
void kp_sum_add(struct kp_sum *sum, const struct kp_sum *more);

#endif
