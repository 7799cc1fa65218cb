/* The sources of waits and of queue delays: waits.bpf.c and queues.bpf.c. */
#ifndef KP_DAEMON_SOURCE_BPF_WAITS_H
#define KP_DAEMON_SOURCE_BPF_WAITS_H

#include "daemon/source/source.h"

/* Each adds itself to the sources if it works. */
KP_RESULT bpf_waits_add(const struct source_request *request);
KP_RESULT bpf_queues_add(const struct source_request *request);

#endif
