/* Makes the result of a trace that has stopped: names for numbers, and figures for sums. */
#ifndef KP_TRACE_SUMMARY_H
#define KP_TRACE_SUMMARY_H

#include "trace/trace.h"

/* Fills in all of its `result` but the remarks and `exact`, which conclusion.h sees to. */
void kp_calls_summarize(struct kp_trace *trace);

#endif
