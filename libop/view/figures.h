/* Shares, costs and source positions in the words that every view uses. */
#ifndef KP_VIEW_FIGURES_H
#define KP_VIEW_FIGURES_H

#include "profile/query/places.h"

/* opreport's percentage: 7 characters wide. */
struct kp_short_text kp_percent_text(double percent);
/* A weight in a kp_unit, as "1.25ms" or a count. It has no space, so that awk sees one field. */
struct kp_short_text kp_cost_text(double weight, uint32_t unit);
/* The same, for where no column's head names the unit: "5.00ms", "1200 cycles". */
struct kp_short_text kp_cost_with_unit(uint64_t weight, uint32_t unit);
/* A weight for a sentence: "1.25 ms", "4.0 KiB" or a count. */
struct kp_short_text kp_weight_text(uint64_t weight, const struct kp_weight_info *unit);
/* What follows a noun in the singular: " was" or "s were". */
const char *kp_plural_were(uint64_t count);
/* "dpNic.c:12", or opreport's words for no position. The caller frees it. */
char *kp_position_text(const struct kp_position *position, bool long_names);
/* What was inlined at a line, and where that line was; "" if neither. The caller frees it. */
char *kp_inlining_text(const struct kp_line *line, bool long_names);
/* "dp_xmit (dpNic.c:12)", or the name alone. The caller frees it. */
char *kp_site_text(const struct kp_symbolizer *symbolizer, struct kp_site site);
/* "nanoseconds", "cycles", "events" or "bytes". */
const char *kp_column_unit_name(const struct kp_profile *profile, const struct kp_column *column);

#endif
