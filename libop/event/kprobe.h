/* Kprobe events, which tracefs makes tracepoints of: see Documentation/trace/kprobetrace.rst. */
#ifndef KP_EVENT_KPROBE_H
#define KP_EVENT_KPROBE_H

#include "base/error.h"

/* A function's first two arguments. In Linux 6.1, 32-bit ARM has no $argN. */
#ifdef __arm__
#define KP_KPROBE_ARGUMENT_1 "%r0"
#define KP_KPROBE_ARGUMENT_2 "%r1"
#else
#define KP_KPROBE_ARGUMENT_1 "$arg1"
#define KP_KPROBE_ARGUMENT_2 "$arg2"
#endif

/* Defines or removes an event on `function`. One that is defined already is no error. */
KP_RESULT kp_kprobe_command(const char *function, const char *command);

#endif
