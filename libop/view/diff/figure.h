/*
 * The figures of gate.h: which there are, what each is called, and how large a rise of it matters.
 */
#ifndef KP_VIEW_DIFF_FIGURE_H
#define KP_VIEW_DIFF_FIGURE_H

#include "profile/compare/sides.h"
#include "view/diff/difference.h"
#include "view/options.h"

struct kp_figure {
    char *key, *title; /* "waits.count" and "number of waits" */
    const char *per;   /* "packet" */
    struct kp_difference difference;
    bool is_elapsed;   /* it is the difference's `elapsed` alone */
    bool is_main;      /* it is what a slower driver always shows in */
    bool is_exact;     /* a row that was 0 needs no statistics to be worse */
    double least_rise; /* that matters */
};

/* It must not move. A zeroed one is empty. */
struct kp_figures {
    KP_VEC(struct kp_figure *) list; /* the first is running time */
    struct kp_divisor divisor;       /* the one that was given, or else chosen */
    struct kp_strings warnings;
    struct kp_sides measures[KP_MEASURES]; /* private */
};

KP_RESULT kp_figures_compute(struct kp_figures *figures, struct kp_sides *sides,
                             const struct kp_view_options *options);
void kp_figures_release(struct kp_figures *figures);

static inline const struct kp_change *kp_figure_total(const struct kp_figure *figure)
{
    return figure->is_elapsed ? &figure->difference.elapsed : &figure->difference.total;
}

#endif
