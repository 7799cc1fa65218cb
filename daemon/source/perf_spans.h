/* The source of spans without BPF: the tracepoints of events/spans.def, through perf's rings. */
#ifndef KP_DAEMON_SOURCE_PERF_SPANS_H
#define KP_DAEMON_SOURCE_PERF_SPANS_H

#include "daemon/source/source.h"

/* Adds itself to the sources if it works, for every kind of span that the options ask for. */
KP_RESULT perf_spans_add(const struct source_request *request);

#endif
