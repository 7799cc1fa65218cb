/*
 * Grafana Pyroscope's push API: pprof profiles in JSON requests, within the server's default limits
 * (its pkg/validation/limits.go). A request is at most 2 MiB unpacked, with its labels, and they
 * are spaced to stay under 4 MiB a second.
 */
#ifndef KP_ACTION_PYROSCOPE_H
#define KP_ACTION_PYROSCOPE_H

#include "action/http.h"
#include "profile/query/symbolizer.h"

/* Borrows all that it points to. */
struct kp_pyroscope {
    struct kp_http *http;
    const struct kp_strings *labels; /* checked with kp_pyroscope_check_label() */
    const char *service;
    /* If set, a profile that the server refuses is noted here and left out. Else it is an error. */
    const struct kp_notes *refusals;

    uint64_t samples_sent;
    uint64_t last_request; /* when it was answered, by kp_clock(CLOCK_MONOTONIC); at first 0 */
};

/* The URL to post to, from the server's. The caller frees it. */
char *kp_pyroscope_endpoint(const char *url);
KP_RESULT kp_pyroscope_check_label(const char *label);
/*
 * Sends cells as the profiles of one window of time, one for each event, host and kernel. They must
 * have their stacks, slices and contexts, and are left in no useful state.
 */
KP_RESULT kp_pyroscope_send(struct kp_pyroscope *server, struct kp_symbolizer *symbolizer,
                            struct kp_cell *cells, size_t count, struct kp_slice time);

#endif
