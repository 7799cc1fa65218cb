/* The source of waits with BPF: waits.bpf.c. */
#ifndef KP_DAEMON_SOURCE_BPF_WAITS_H
#define KP_DAEMON_SOURCE_BPF_WAITS_H

#include "daemon/source/source.h"

/* Adds itself to the sources if it works. */
KP_RESULT bpf_waits_add(const struct source_request *request);

#endif
