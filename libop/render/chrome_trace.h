/*
 * Stalls and slow calls in the JSON of the Chrome Trace Event Format, which Perfetto and
 * chrome://tracing open. Each lane (view/stalls/lanes.h) is a track, each bar a slice, and each
 * arrow a flow. A stall is a process of its own, with a track for its story. The slow calls share
 * one.
 */
#ifndef KP_RENDER_CHROME_TRACE_H
#define KP_RENDER_CHROME_TRACE_H

#include "render/output.h"
#include "trace/result/stored.h"
#include "view/stalls/stalls.h"

/* Either may be empty. */
void kp_chrome_trace_write(FILE *out, const struct kp_stored_slow_calls *slow,
                           const struct kp_stalls *stalls);

#endif
