/*
 * The source of waits where BPF cannot be used. perf samples the stack at each switch of tasks and
 * at each wake-up, and the daemon pairs them, so it is exact but costs far more. It knows only of
 * the waits that began after its start.
 */
#ifndef KP_DAEMON_SOURCE_PERF_WAITS_H
#define KP_DAEMON_SOURCE_PERF_WAITS_H

#include "daemon/source/source.h"

/* Adds itself to the sources if it works. */
KP_RESULT perf_waits_add(const struct source_request *request);

#endif
