/*
 * Decides an event's rate. It is halved when samples are lost or the kernel throttles, and doubled
 * again, up to what was asked, after a calm. A rise that brings the trouble back makes the next
 * calm longer, and none is tried without headroom, so the rate does not swing to and fro.
 */
#ifndef KP_DAEMON_SOURCE_RATE_CONTROL_H
#define KP_DAEMON_SOURCE_RATE_CONTROL_H

#include "base/clock.h"

/* A zeroed one stands at the asked rate. */
struct rate_control {
    unsigned halvings;
    bool throttled; /* was the cause of the last halving */
    uint64_t calm;  /* how long it must be before the first rise */
    uint64_t raise_at, raised_at;
};

/* About a second of one event. */
struct rate_observation {
    uint64_t now, samples, throttles;
    bool overran;  /* the rings lost over 1%, and this event filled them most */
    bool headroom; /* nothing speaks against twice the rate */
    /* Samples a second, or 0 for a fixed period; and the most that the kernel allows. */
    uint64_t rate, highest_rate;
};

enum rate_change {
    RATE_KEPT,
    RATE_THROTTLED, /* and so halved */
    RATE_OVERRAN,   /* likewise */
    RATE_RAISED
};

enum rate_change rate_control_review(struct rate_control *control,
                                     const struct rate_observation *seen);

#endif
