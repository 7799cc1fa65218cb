/* A difference as a table: opreport's changes in share, or kp_diff's costs and verdicts. */
#ifndef KP_VIEW_DIFF_COMPARISON_H
#define KP_VIEW_DIFF_COMPARISON_H

#include "view/diff/difference.h"
#include "view/header.h"
#include "view/options.h"
#include "view/table.h"

struct kp_comparison_side {
    struct kp_header header;
    struct kp_extent_compared extent;
    char *summary;
    struct kp_strings builds;
};

/* It borrows the difference's profiles. The old side is the first. */
struct kp_comparison {
    struct kp_comparison_side sides[2];
    const char *unit, *per;
    struct kp_strings notes;    /* those of the old side that the new one lacks */
    struct kp_strings lines;    /* what text says under the new side's header */
    struct kp_strings warnings; /* why the table may mislead */
    struct kp_table table;
    const char *verdict, *conclusion; /* borrowed from a gate; or NULL */
};

/* All but the lines and the table. */
void kp_comparison_describe(struct kp_comparison *comparison,
                            const struct kp_difference *difference,
                            const struct kp_divisor *divisor);
/* A cell with the change in percent, or "+++" or "---" where a side has nothing. */
void kp_add_relative_change(struct kp_table *table, double before, double after, int decimals);

/* opreport's differential layout. It reorders the difference's rows. */
KP_RESULT kp_comparison_of_shares(struct kp_comparison *comparison,
                                  struct kp_difference *difference,
                                  const struct kp_view_options *options);
/* Costs before and after, with what is within noise marked. */
KP_RESULT kp_comparison_of_costs(struct kp_comparison *comparison,
                                 const struct kp_difference *difference,
                                 const struct kp_view_options *options);
/*
 * Warns if the total with callees does not move as that of the code's own instructions does. To
 * know that, it loads both sides again, with their stacks.
 */
void kp_comparison_check_callees(struct kp_comparison *comparison, const struct kp_difference *own,
                                 const struct kp_view_options *options);
void kp_comparison_release(struct kp_comparison *comparison);

/* --fail-over: an error unless it is sure that nothing that matters costs over `percent` more. */
KP_RESULT kp_comparison_check_limit(const struct kp_difference *difference,
                                    const struct kp_view_options *options, double percent);

#endif
