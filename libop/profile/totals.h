/* A profile's samples summed by any combination of dimensions, with an amount for each event. */
#ifndef KP_PROFILE_TOTALS_H
#define KP_PROFILE_TOTALS_H

#include "profile/profile.h"

enum kp_dimension {
    KP_BY_TIME,
    KP_BY_CPU,
    KP_BY_CONTEXT,
    KP_BY_TASK,
    KP_BY_APP,
    KP_BY_LINE,
    KP_BY_IMAGE,
    KP_BY_SYMBOL,
    KP_BY_ADDRESS,
    KP_DIMENSIONS
};

#define KP_BY(dimension) (1U << KP_BY_##dimension)

struct kp_total {
    /* Numbers in the profile's tables, or the CPU or context itself; 0 where not summed by. */
    uint32_t key[KP_DIMENSIONS];
    uint32_t amounts;      /* where its amounts start */
    uint64_t part_samples; /* see kp_totals_merge_lines() */
};

struct kp_totals {
    struct kp_profile *profile;
    unsigned by;
    KP_VEC(struct kp_total) rows;
    KP_VEC(struct kp_amount) amounts;
};

/* What a profile must keep to be summed by these dimensions. */
unsigned kp_keep_for(unsigned by);
/* Sums by innermost frame. The rows come heaviest first. A symbol implies its image. */
void kp_totals_compute(struct kp_totals *totals, struct kp_profile *profile, unsigned by);
/*
 * Merges the rows of one source line, which differ in what was inlined there or in where it was.
 * A row keeps the line of its heaviest inlined part, and that part's samples.
 */
void kp_totals_merge_lines(struct kp_totals *totals);
/* Heaviest first, and then by name, so that equal rows come in the same order everywhere. */
int kp_totals_compare(const struct kp_totals *totals, const struct kp_total *a,
                      const struct kp_total *b);
void kp_totals_release(struct kp_totals *totals);
#define KP_AUTO_TOTALS KP_CLEANUP(kp_totals_release)

static inline const struct kp_amount *kp_total_amounts(const struct kp_totals *totals,
                                                       const struct kp_total *row)
{
    return &totals->amounts.at[row->amounts];
}

/* The largest share, over the events, that the row has. */
double kp_total_share(const struct kp_totals *totals, const struct kp_total *row);
int kp_function_compare(const struct kp_profile *profile, uint32_t a, uint32_t b);

/* Lists of names or patterns: -i and -e. */
struct kp_symbol_filter {
    struct kp_strings include, exclude;
};

extern const struct kp_option kp_symbol_filter_option_table[];

static inline bool kp_symbol_filter_is_set(const struct kp_symbol_filter *filter)
{
    return filter->include.count || filter->exclude.count;
}

/* Removes the rows that the filter leaves out. If it is set, they must be summed by symbol. */
void kp_totals_filter(struct kp_totals *totals, const struct kp_symbol_filter *filter);
bool kp_symbol_filter_takes(const struct kp_symbol_filter *filter,
                            const struct kp_function *function);

#endif
