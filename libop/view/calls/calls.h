/* What kp_calls shows of a result: a heading, and tables that any renderer can write. */
#ifndef KP_VIEW_CALLS_CALLS_H
#define KP_VIEW_CALLS_CALLS_H

#include "trace/result/result.h"
#include "view/table.h"

/* A table with the lines that lead up to it. Either may be empty. */
struct kp_calls_section {
    struct kp_strings lines;
    struct kp_table table;
};

/* It owns all that it holds, and a zeroed one is empty. */
struct kp_calls_view {
    struct kp_strings heading, notes, warnings;
    struct kp_table figures; /* a row for each function and context, the costliest first */
    KP_VEC(struct kp_calls_section) sections;
};

void kp_calls_view_build(struct kp_calls_view *view, const struct kp_calls_result *result,
                         bool histograms);
void kp_calls_view_release(struct kp_calls_view *view);
#define KP_AUTO_CALLS_VIEW KP_CLEANUP(kp_calls_view_release)

#endif
