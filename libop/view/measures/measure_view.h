/*
 * What views do differently for one measure: the columns of its table of places, its notes and its
 * findings. A measure needs none of this, as plain.c works from its descriptor alone. One that
 * wants more gets a file in this folder, which fills in only the hooks that differ, and a line in
 * measure_view.c:
 *
 *     const struct kp_measure_view kp_memory_view = {.find = find_leak};
 *
 * The findings in samples look at whole stacks and not at places: see view/findings/running.h.
 */
#ifndef KP_VIEW_MEASURES_MEASURE_VIEW_H
#define KP_VIEW_MEASURES_MEASURE_VIEW_H

#include "view/columns.h"
#include "view/findings/finding.h"

struct kp_measure_view {
    /* Makes a table of its own, which stands in for that of places. It may be NULL. */
    struct kp_error *(*fill_table)(const struct kp_view *view);
    /* What follows the weight and its share in a table of places. */
    void (*add_columns)(const struct kp_view *view, const struct kp_measure_info *measure);
    void (*add_cells)(const struct kp_view *view, const struct kp_measure_info *measure,
                      const struct kp_place *place);
    /* Adds sentences on how its figures can mislead. It may be NULL. */
    void (*list_caveats)(const struct kp_profile *profile, struct kp_strings *lines);
    /* Adds sentences on the records of its kind that are missing. */
    void (*list_losses)(const struct kp_profile *profile, enum kp_stack_kind kind,
                        struct kp_strings *lines);
    /* Adds a finding if the place deserves one. */
    void (*find)(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                 const struct kp_place *place);
    /* Stands in for that, where one place is too little to go by. It may be NULL. */
    struct kp_error *(*find_in_all)(struct kp_findings *findings, struct kp_reading *reading);
    bool has_histograms; /* its table heeds --histogram */
};

/* With the plain hooks in place of those that it lacks. */
struct kp_measure_view kp_measure_view_of(enum kp_measure measure);

#endif
