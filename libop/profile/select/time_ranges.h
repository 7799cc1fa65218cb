/*
 * The time that --since and --until select of each session. Each session has marks and days of its
 * own, and so a range of its own. One that lacks the mark, or was not recording at that time of
 * day, goes by the others.
 */
#ifndef KP_PROFILE_SELECT_TIME_RANGES_H
#define KP_PROFILE_SELECT_TIME_RANGES_H

#include "profile/select/time_of_day.h"

static inline bool kp_selection_has_range(const struct kp_selection *selection)
{
    return selection->values[KP_TAG_SINCE].count || selection->values[KP_TAG_UNTIL].count;
}

/* Adds a range for each session, and dates the selection's times. For `near` see time_of_day.h. */
KP_RESULT kp_time_ranges_resolve(kp_slices *ranges, const struct kp_session_set *sessions,
                                 struct kp_selection *selection, uint64_t near);
/* "from 2026-03-01 14:05:00.000 +0100 to ...". The caller frees it. */
char *kp_time_range_text(struct kp_slice range);

/* A slice is in a time range if its middle is. */
static inline uint64_t kp_slice_middle(struct kp_slice slice)
{
    return slice.start + (slice.end - slice.start) / 2;
}

static inline bool kp_slice_in_range(struct kp_slice slice, struct kp_slice range)
{
    return kp_slice_middle(slice) >= range.start && kp_slice_middle(slice) < range.end;
}

#endif
