#include "profile/load/rate_steps.h"

#define MINUTE (60 * KP_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define LONGEST_UNJOINED (2 * DAY)
/* A hundred for each stretch that a comparison cuts a run into. */
#define EVEN_STEPS 2000

/* From a minute earlier, as the slice that has `start` may be that long. */
static void protect(struct kp_profile *profile, uint64_t start, uint64_t end)
{
    kp_steps_protect(&profile->steps, start - KP_MIN(start, MINUTE), end);
}

/* Two machines recorded it, or the clock was set back. A step there would mix two runs. */
static void protect_time_recorded_twice(struct kp_profile *profile)
{
    const kp_slices *spans = &profile->journals.spans;

    KP_EACH(span, spans)
        for (const struct kp_slice *other = spans->at; other < span; other++)
            if (span->start < other->end && other->start < span->end)
                protect(profile, KP_MAX(span->start, other->start),
                        KP_MIN(span->end, other->end) + MINUTE);
}

static struct kp_error *join(struct kp_profile *profile, uint64_t length)
{
    KP_EACH(event, &profile->journals.entries)
        protect(profile, event->entry.time, event->entry.time + HOUR);
    protect_time_recorded_twice(profile);
    return kp_steps_read(&profile->steps, length, &profile->journals, &profile->sessions);
}

struct kp_error *kp_profile_join_evenly(struct kp_profile *profile)
{
    if (profile->journals.duration <= LONGEST_UNJOINED)
        return NULL;
    return join(profile, profile->journals.duration / EVEN_STEPS);
}

struct kp_error *kp_profile_join_pauses(struct kp_profile *profile)
{
    if (profile->journals.duration <= LONGEST_UNJOINED)
        return NULL;
    KP_EACH(busy, &profile->slices)
        kp_steps_protect(&profile->steps, busy->slice.start,
                         busy->slice.end + KP_PAUSE_BETWEEN_BURSTS);
    return join(profile, HOUR);
}
