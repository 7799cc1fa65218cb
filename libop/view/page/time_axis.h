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

/* Both lists are in order of time. No step is empty, and none overlap. It owns its text. */
struct kp_time_axis {
    KP_VEC(struct kp_slice) steps;
    KP_VEC(struct kp_moment) moments;
    uint64_t step_length; /* a step takes in the next slice while it is shorter than this */
};

/*
 * Fills a zeroed one from the journals of the selected sessions. Do it before the profile is
 * loaded, so that the loader can add up each step's slices as it reads them.
 */
KP_RESULT kp_time_axis_read(struct kp_time_axis *timeline, const struct kp_selection *selection);
/*
 * For a selection's `join_slice`, with the axis as its context: the slice's step, or else itself.
 */
struct kp_slice kp_time_axis_join_slice(const void *context, struct kp_slice slice);
/* Joins steps, which about halves their number, unless few are left. */
void kp_time_axis_coarsen(struct kp_time_axis *timeline);
/* Adds steps for the profile's slices that a journal lacks, or has gained since it was read. */
void kp_time_axis_cover(struct kp_time_axis *timeline, const struct kp_profile *profile);
/* KP_NONE if it is in no step. */
uint32_t kp_time_axis_step_of(const struct kp_time_axis *timeline, struct kp_slice slice);
void kp_time_axis_release(struct kp_time_axis *timeline);

#endif
