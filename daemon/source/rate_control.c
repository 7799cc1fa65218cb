#include "daemon/source/rate_control.h"

/* The longest calm and a step for each of ten halvings take a minute. */
#define SHORTEST_CALM (10 * KP_SECOND)
#define LONGEST_CALM (40 * KP_SECOND)
#define STEP (KP_SECOND * 3 / 2)
enum {
    FEWEST_THROTTLES = 5,
    FEWEST_SAMPLES = 100 /* with fewer, this event is not what causes the trouble */
};

static enum rate_change lower(struct rate_control *control, const struct rate_observation *seen,
                              bool throttled)
{
    bool rise_failed = control->raised_at && seen->now < control->raised_at + SHORTEST_CALM;
    bool in_trouble = control->halvings && control->calm;

    if (rise_failed)
        control->calm = KP_MIN(2 * control->calm, LONGEST_CALM);
    else if (!in_trouble)
        control->calm = SHORTEST_CALM;
    control->raise_at = seen->now + control->calm;
    control->raised_at = 0;
    control->throttled = throttled;
    control->halvings++;
    return throttled ? RATE_THROTTLED : RATE_OVERRAN;
}

/* At its lowest limits the kernel throttles after each sample, and no lower rate would help. */
static bool is_far_below_limit(const struct rate_observation *seen)
{
    return seen->rate && 2 * seen->rate <= seen->highest_rate;
}

enum rate_change rate_control_review(struct rate_control *control,
                                     const struct rate_observation *seen)
{
    bool throttled = seen->throttles >= FEWEST_THROTTLES && !is_far_below_limit(seen);
    bool in_trouble = throttled || seen->overran;

    if (in_trouble && seen->samples < FEWEST_SAMPLES)
        return RATE_KEPT;
    if (in_trouble)
        return lower(control, seen, throttled);
    if (!control->halvings || !seen->headroom || seen->now < control->raise_at)
        return RATE_KEPT;
    control->halvings--;
    control->raised_at = seen->now;
    control->raise_at = seen->now + STEP;
    return RATE_RAISED;
}
