/*
 * Settles which moments --since and --until mean, where a clock has shown them more than once.
 *
 * A time of day goes by the days of the recording, not by the day on which it is read. One that was
 * recorded is preferred to one that was not, and of several the latest. With both ends, the range
 * is chosen as a whole, and may cross midnight. For a recording from Monday 12:00 to Tuesday 15:00:
 *
 *     --since=14:05                 from Tuesday 14:05, where --until=14:05 ends
 *     --since=16:00                 from Monday 16:00
 *     --since=23:00 --until=01:00   from Monday 23:00 to Tuesday 01:00
 */
#ifndef KP_PROFILE_SELECT_TIME_OF_DAY_H
#define KP_PROFILE_SELECT_TIME_OF_DAY_H

#include "profile/select/session_set.h"

typedef KP_VEC(struct kp_slice) kp_slices;

/* One end of a range: a text that kp_parse_moment() takes, or else a moment that is settled. */
struct kp_range_end {
    const char *text;
    uint64_t moment; /* 0 and KP_FOREVER leave the range open */
};

struct kp_typed_range {
    struct kp_range_end since, until;
    uint64_t now;
    uint64_t near; /* of equally good ranges, the one nearest to this; 0 for the latest */
};

/*
 * Sets `range`, and returns whether that falls in one of the runs, of which there must be some. If
 * the ends are in the wrong order, so are those of `range`.
 */
bool kp_typed_range_settle(const struct kp_typed_range *typed, const kp_slices *runs,
                           struct kp_slice *range);

#endif
