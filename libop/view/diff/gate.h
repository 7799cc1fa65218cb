/*
 * kp_diff --summary: all that both sides recorded, and one verdict on it.
 *
 * A figure is one thing that is compared, such as time with callees or the number of allocations.
 * The figures follow from the measures' descriptors, so a new kind of record brings its own. Each
 * is a difference (difference.h) over the same stretches of time, with a total and a row for each
 * place. profile/compare/gate_rule.h rules on each of those, and the worst ruling is the verdict.
 */
#ifndef KP_VIEW_DIFF_GATE_H
#define KP_VIEW_DIFF_GATE_H

#include "profile/compare/gate_rule.h"
#include "profile/compare/sides.h"
#include "view/diff/comparison.h"

enum kp_gate_verdict {
    KP_GATE_PASS,
    KP_GATE_UNSURE,   /* nothing is surely worse, but a rise could hide in the noise */
    KP_GATE_UNJUDGED, /* a side is too short to tell noise, or a large rise is in doubt */
    KP_GATE_FAIL
};

/* It borrows the profiles of its sides. A zeroed one is empty. */
struct kp_gate {
    enum kp_gate_verdict verdict;
    char *conclusion;                /* a sentence, with no full stop */
    struct kp_comparison comparison; /* its table has what got worse first, and then every total */
};

/* Loads the sides, whose selections are set. `limit` is in percent. */
KP_RESULT kp_gate_compute(struct kp_gate *gate, struct kp_sides *sides,
                          const struct kp_view_options *options, double limit);
void kp_gate_release(struct kp_gate *gate);

/* "pass", "unsure", "unjudged" or "fail". */
const char *kp_gate_verdict_name(enum kp_gate_verdict verdict);

#endif
