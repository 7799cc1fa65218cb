/* The few functions that lead a recording, for kp_record to end with. */
#ifndef KP_VIEW_REPORT_LEADERS_H
#define KP_VIEW_REPORT_LEADERS_H

#include "profile/query/symbolizer.h"
#include "view/table.h"

/* Fills an empty table, which is for text alone and has no titles. */
void kp_leaders_view(struct kp_table *table, struct kp_symbolizer *symbolizer);

#endif
