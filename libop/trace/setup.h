/* Readies a trace: finds the modules, chooses their functions and attaches the tracer. */
#ifndef KP_TRACE_SETUP_H
#define KP_TRACE_SETUP_H

#include "trace/trace.h"

/*
 * `modules` is a comma list as the user typed it, and `command` what will be run meanwhile. The
 * code is EINTR if the host says that the user has interrupted it.
 */
KP_RESULT kp_trace_set_up(struct kp_trace *trace, const char *modules,
                          const struct kp_strings *command);

/*
 * Remarks on each name that the user gave and that matches nothing traced. Set-up does this unless
 * a module is awaited. It is an error if that leaves --flow, --slow or the whole trace with
 * nothing.
 */
KP_RESULT kp_trace_check_names(struct kp_trace *trace);
bool kp_trace_awaits_module(const struct kp_trace *trace);

#endif
