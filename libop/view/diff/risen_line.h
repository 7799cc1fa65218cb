/*
 * The line at which a function's cost rose. Line numbers move with every edit, so the two builds
 * are matched by what the function called: if most of the rise is in udelay(), the answer is the
 * new build's heaviest line that calls it.
 */
#ifndef KP_VIEW_DIFF_RISEN_LINE_H
#define KP_VIEW_DIFF_RISEN_LINE_H

#include "view/diff/difference.h"

/* Both are "" if they are not known, and the callee also for the function's own instructions. */
struct kp_risen_line {
    char *line, *callee;
};

/* For a row of a difference that is `by_place`. */
struct kp_risen_line kp_risen_line_find(const struct kp_difference *difference,
                                        const struct kp_change *row);
void kp_risen_line_release(struct kp_risen_line *risen);

#endif
