/*
 * The groups of columns that views share, in opreport's widths. Each group has one function that
 * adds its columns, and one that adds a row's cells for them. How many those are depends on the
 * options and the measure, so a view calls both or neither, and in the same order for every row.
 *
 * Here a `column` is one of the profile's, which is an event. A `prefix` goes before the keys, to
 * tell several events apart in JSON and CSV.
 */
#ifndef KP_VIEW_COLUMNS_H
#define KP_VIEW_COLUMNS_H

#include "profile/query/places.h"
#include "view/options.h"
#include "view/table.h"

/* A table that a view is filling. It borrows all three. */
struct kp_view {
    struct kp_table *table;
    struct kp_symbolizer *symbolizer;
    const struct kp_view_options *options;
};

static inline const struct kp_measure_info *kp_view_measure(const struct kp_view *view)
{
    return kp_measure_info(view->symbolizer->profile->selection->measure);
}

/* What the amounts of one event are shown against. */
struct kp_scale {
    uint64_t whole; /* the weight that is 100% */
    uint32_t unit;  /* of weights: an enum kp_unit */
    double divisor; /* of costs: 1 without --per, and 0 if there was nothing to divide by */
    struct kp_amount so_far; /* the running total for -a, to which each row's cells add */
    bool exact;              /* every event gave a sample, so counts have no error */
};

/*
 * Sets all but `whole` and `so_far`, which are the caller's. With --per, `by_slice` gets each
 * slice's own divisor, and the caller frees them; it may be NULL.
 */
KP_RESULT kp_scale_prepare(struct kp_scale *scale, const struct kp_view *view, uint32_t column,
                           double **by_slice);

/* Count and share; with -a their running totals; with --cost the cost and its error. */
void kp_add_amount_columns(const struct kp_view *view, const char *prefix, uint32_t unit);
void kp_add_amount_cells(const struct kp_view *view, struct kp_amount amount,
                         struct kp_scale *scale);
/* The part of an inclusive amount that is the row's own. `title` may be NULL, to hide its count. */
void kp_add_self_columns(const struct kp_view *view, const char *prefix, const char *title);
void kp_add_self_cells(const struct kp_view *view, struct kp_amount self, uint64_t whole);
/* A function's position (with -g), image and name. `shown` may stand for the name in text. */
void kp_add_function_columns(const struct kp_view *view);
void kp_add_function_cells(const struct kp_view *view, uint32_t function, const char *shown);
/* The line, the image and the function of a place. */
void kp_add_site_columns(const struct kp_view *view);
void kp_add_site_cells(const struct kp_view *view, struct kp_site site);
/* What was inlined at a row's line, or where that line was. In text it is a comment at the end. */
void kp_add_inlining_columns(const struct kp_view *view);
void kp_add_inlining_cells(const struct kp_view *view, const struct kp_totals *totals,
                           const struct kp_total *row);
/* How much of a row ran with interrupts off: also a comment, and only if the profile has any. */
void kp_add_irqs_off_columns(const struct kp_view *view);
void kp_add_irqs_off_cells(const struct kp_view *view, const struct kp_sum *sums);

/* These three fill one cell each, of a column that the view adds itself. */
void kp_add_weight_cell(const struct kp_view *view, uint64_t weight);
void kp_add_address_cell(const struct kp_view *view, uint32_t image, uint64_t offset);
void kp_add_position_cell(const struct kp_view *view, struct kp_position position);
/* Its label or, with -f, its path. The profile owns it. */
const char *kp_view_image_name(const struct kp_view *view, uint32_t image);
/* Says so for each of the heaviest images that has no debug info. */
void kp_explain_missing_lines(struct kp_symbolizer *symbolizer, enum kp_credit credit);

#endif
