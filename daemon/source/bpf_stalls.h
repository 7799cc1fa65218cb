/*
 * The daemon's side of the rings of recent events (event_ring.h). It owns their maps, passes the
 * triggers on to record/stalls.h, and reads the rings when that asks. It has no program of its own:
 * the sources that have the probes lend them.
 *
 *     bpf_stalls_share(request, bpf->obj);
 *     ... load and attach ...
 *     bpf_stalls_begin(request);
 */
#ifndef KP_DAEMON_SOURCE_BPF_STALLS_H
#define KP_DAEMON_SOURCE_BPF_STALLS_H

#include "daemon/source/source.h"

struct bpf_object;

/* Gives an object that is yet to be loaded the rings. False if stalls are not being recorded. */
bool bpf_stalls_share(const struct source_request *request, struct bpf_object *object);
/* The probes of handlers are attached, so from here on stalls are recorded if they are wanted. */
void bpf_stalls_begin(const struct source_request *request);

#endif
