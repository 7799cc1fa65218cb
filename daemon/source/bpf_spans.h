/* The source of spans with BPF: spans.bpf.c. */
#ifndef KP_DAEMON_SOURCE_BPF_SPANS_H
#define KP_DAEMON_SOURCE_BPF_SPANS_H

#include "daemon/source/source.h"

/* Adds itself to the sources if it works, for every kind of span that the options ask for. */
KP_RESULT bpf_spans_add(const struct source_request *request);

#endif
