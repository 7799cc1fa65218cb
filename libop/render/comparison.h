/* A table of changes, under what is to be said of its two sides. */
#ifndef KP_RENDER_COMPARISON_H
#define KP_RENDER_COMPARISON_H

#include "render/report.h"
#include "view/diff/comparison.h"

void kp_comparison_write_markdown(FILE *out, const struct kp_comparison *comparison);
void kp_comparison_write(FILE *out, const struct kp_comparison *comparison,
                         const struct kp_report_options *options);
/* Opens the output, writes the comparison and closes it. */
KP_RESULT kp_comparison_deliver(const struct kp_comparison *comparison,
                                const struct kp_report_options *options);

#endif
