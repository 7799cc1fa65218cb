/*
 * The lengths of a row's spans, for --histogram. JSON has them as a list in the row, with all four
 * bars for each power of two. Text has a table below, with one:
 *
 *     read on nvme0n1:
 *     from      to        count  total
 *     131 us    262 us    8114   1.46 s   ########################################
 *     262 us    524 us    310    98.1 ms  ##
 *     ...
 *     33.6 ms   67.1 ms   8      402 ms   #
 */
#ifndef KP_VIEW_REPORT_HISTOGRAM_H
#define KP_VIEW_REPORT_HISTOGRAM_H

#include "profile/query/spans.h"
#include "view/columns.h"

/* Fills the row's next cell, that of a JSON column. `device` may be "". */
void kp_add_histogram_cell(const struct kp_view *view, const struct kp_span *span, const char *name,
                           const char *device);

#endif
