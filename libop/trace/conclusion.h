/* Judges a trace that has stopped: whether its counts are exact, and what the user must be told. */
#ifndef KP_TRACE_CONCLUSION_H
#define KP_TRACE_CONCLUSION_H

#include "trace/trace.h"

/* Completes its `result`. It fails only if no module was ever loaded. */
KP_RESULT kp_trace_conclude(struct kp_trace *trace);

#endif
