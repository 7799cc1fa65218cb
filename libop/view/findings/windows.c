#include "view/findings/windows.h"

#include <math.h>

#include "view/findings/finding.h"

/* How unlikely chance must be to give that many long windows, or one so long. */
#define CHANCE_OF_MANY 1e-4
#define CHANCE_OF_LONGEST 1e-2
/* Stalls are not quite even: an emulator leaves a CPU more readily where it touches a device. */
#define UNEVENNESS 4

/* A counter's changes with the clock, so this is only good enough for weighing chances. */
static uint64_t usual_duration(const struct kp_event_info *event, const struct kp_run *run)
{
    if (event->unit == KP_UNIT_TIME)
        return event->period;
    if (!(event->flags & KP_EVENT_CLOCKED))
        return 0;
    return KP_SECOND /
           KP_MAX(kp_event_expected_rate(&(struct kp_event){.info = *event}, run->mhz), 1U);
}

uint64_t kp_windows_period(const struct kp_profile *profile)
{
    uint64_t period = 0;

    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            KP_EACH(event, &run->events)
                if (run->recorded & KP_RECORDED_IRQS_OFF)
                    period = KP_MAX(period, usual_duration(event, run));
    return period;
}

bool kp_windows_are_long(const struct kp_profile *profile, const struct kp_cell *cell)
{
    if (kp_detail_of(cell->kind, cell->detail)->is_long)
        return true;
    /* Format 2 kept long and short windows in one row, of which only the mean is known. */
    return cell->amount.weight >= 2 * cell->amount.count * kp_windows_period(profile) &&
           cell->longest >= KP_LONG_WINDOW;
}

void kp_windows_add(struct kp_windows *windows, const struct kp_profile *profile,
                    const struct kp_cell *cell)
{
    windows->count += cell->amount.count;
    if (!kp_windows_are_long(profile, cell))
        return;
    windows->long_ones += cell->amount.count;
    windows->longest = KP_MAX(windows->longest, cell->longest);
}

static double busy_samples(const struct kp_profile *profile)
{
    uint64_t busy = kp_profile_counter(profile, KP_BUSY_SAMPLES);

    return (double)(busy ? busy : kp_profile_counter(profile, KP_RECEIVED)) + 1;
}

/* If each of n is late with a chance of p, k or more are with at most (n choose k) p^k. */
static bool are_too_many(const struct kp_windows *windows, const struct kp_profile *profile)
{
    double rate =
        ((double)kp_profile_counter(profile, KP_LATE_SAMPLES) + 1) / busy_samples(profile);
    double chance = KP_MAX(rate, KP_MIN(UNEVENNESS * rate, 0.25));
    double all = (double)windows->count, seen = (double)windows->long_ones;

    return lgamma(all + 1) - lgamma(seen + 1) - lgamma(all - seen + 1) + seen * log(chance) <
           log(CHANCE_OF_MANY);
}

/* All the time that went to stalls bounds how many can have been that long. One more may be unseen.
 */
static bool is_too_long(const struct kp_windows *windows, const struct kp_profile *profile)
{
    double stalls =
        (double)kp_profile_counter(profile, KP_UNEXPLAINED_TIME) / (double)windows->longest;
    double unseen =
        (double)kp_windows_period(profile) / (double)KP_MAX(profile->journals.duration, 1U);

    return (double)windows->as_rare * stalls / busy_samples(profile) +
               (double)windows->count * unseen <
           CHANCE_OF_LONGEST;
}

bool kp_windows_are_real(const struct kp_windows *windows, const struct kp_profile *profile)
{
    return windows->long_ones &&
           (are_too_many(windows, profile) ||
            (windows->longest >= KP_LONG_STALL && is_too_long(windows, profile)));
}
