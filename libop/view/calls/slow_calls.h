/* Slow calls as tables: a list of them, and one of them as a tree beside the typical call. */
#ifndef KP_VIEW_CALLS_SLOW_CALLS_H
#define KP_VIEW_CALLS_SLOW_CALLS_H

#include "trace/result/result.h"
#include "view/table.h"

/* "asleep in dp_wait_link (98%)": its longest part. The caller frees it. */
char *kp_slow_call_cause(const struct kp_slow_call *call);
/* Adds a line on each function that had a threshold, and on the calls that were not kept. */
void kp_slow_calls_describe(const struct kp_calls_result *result, struct kp_strings *lines);
/* A row for each call. The table must be empty. */
void kp_slow_calls_table(struct kp_table *table, const struct kp_slow_call *const *calls,
                         size_t count);
/* The tree of one of a result's calls, and the lines that introduce it. The table must be empty. */
void kp_slow_call_tree(struct kp_table *table, struct kp_strings *lines,
                       const struct kp_calls_result *result, const struct kp_slow_call *call);

#endif
