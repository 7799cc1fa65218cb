/*
 * Slow calls in the JSON of the Chrome Trace Event Format, which Perfetto and chrome://tracing
 * open. Each task is a track, on which a slow call is a slice with its callees and its waits
 * beneath it.
 */
#ifndef KP_RENDER_CHROME_TRACE_H
#define KP_RENDER_CHROME_TRACE_H

#include "render/output.h"
#include "trace/result/stored.h"

void kp_chrome_trace_write(FILE *out, const struct kp_stored_slow_calls *slow);

#endif
