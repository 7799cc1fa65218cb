/*
 * Time, always in nanoseconds: clocks, and durations and moments as people write them.
 *
 * There are two scales. The kernel stamps its records with monotonic time, which the daemon works
 * in. What is stored and shown is a "moment", counted from the epoch.
 */
#ifndef KP_BASE_CLOCK_H
#define KP_BASE_CLOCK_H

#include <time.h>

#include "base/text.h"
#include "base/vec.h"

#define KP_MILLISECOND UINT64_C(1000000)
#define KP_SECOND UINT64_C(1000000000)
/* Later than any time: the end of what has not ended, or no deadline. Add nothing to it. */
#define KP_FOREVER UINT64_MAX

uint64_t kp_clock(clockid_t clock);

/*
 * CLOCK_MONOTONIC as the kernel's own records have it, also inside a time namespace. There it
 * differs from kp_clock(CLOCK_MONOTONIC), which is the one for absolute timeouts.
 */
uint64_t kp_monotonic(void);

/*
 * The time of day as it is stored: CLOCK_REALTIME, unless this process has set its own. A board
 * takes the desktop's, before it starts any thread, and from then on ignores the system's.
 */
uint64_t kp_wall_clock(void);
void kp_wall_clock_set(uint64_t now);
/* How far that is ahead of the clock that stamps files, wrapping. */
uint64_t kp_wall_clock_lead(void);

static inline double kp_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

/* "5" (seconds), "250ms", "1.5 hours", "1h30m". */
bool kp_parse_duration(const char *text, uint64_t *duration);

typedef KP_VEC(uint64_t) kp_moments;

/*
 * Adds what a time can mean: one moment, or two in the hour that the clock repeats in autumn.
 *
 *     now, 10m ago             counted from `now`
 *     14:05[:30.5]             on the same day as the moment `day`
 *     2026-03-01[ 14:05[:30]]  these two in local time, unless Z or +01:00 follows
 *     @SECONDS                 since the epoch
 */
bool kp_parse_moment(const char *text, uint64_t now, uint64_t day, kp_moments *moments);

/* "1.25 ms" */
struct kp_short_text kp_duration_text(double nanoseconds);
/* "2026-03-01 14:05:30.500", in local time. */
struct kp_short_text kp_moment_text(uint64_t moment);
/* "2026-03-01 14:05:30.500 +0100", which can mean no other moment. */
struct kp_short_text kp_zoned_moment_text(uint64_t moment);

#endif
