/* The source of allocations and frees: memory.bpf.c. */
#ifndef KP_DAEMON_SOURCE_BPF_MEMORY_H
#define KP_DAEMON_SOURCE_BPF_MEMORY_H

#include "daemon/source/source.h"

/* Adds itself to the sources if it works. */
KP_RESULT bpf_memory_add(const struct source_request *request);

#endif
