/*
 * The time axis of the page: the recorded slices joined into a bounded number of steps, and
 * what happened meanwhile. No step spans a mark, and a slice belongs to the step that has its
 * middle, so a run of steps holds exactly what --since and --until select between its edges.
 */
#ifndef KP_VIEW_PAGE_TIME_AXIS_H
#define KP_VIEW_PAGE_TIME_AXIS_H

#include "profile/profile.h"

struct kp_moment {
    uint64_t time;    /* since the epoch */
    const char *kind; /* "mark", "load", "unload", "pause" or "resume" */
    char *text;       /* a mark's label or a module's name */
};

/* It owns its text. */
struct kp_time_axis {
    struct kp_steps steps;
    KP_VEC(struct kp_moment) moments; /* in order of time */
};

/* Fills a zeroed one. Queries that are then given its steps add up each step as they read. */
KP_RESULT kp_time_axis_read(struct kp_time_axis *timeline, const struct kp_reading *reading);
/* Joins steps, which about halves their number, unless few are left. */
void kp_time_axis_coarsen(struct kp_time_axis *timeline);
void kp_time_axis_release(struct kp_time_axis *timeline);

#endif
