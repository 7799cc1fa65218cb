#include "daemon/source/cycle_clock.h"

#include "base/clock.h"
#include "base/memory.h"

enum {
    ENOUGH_SAMPLES = 100, /* the idle loop's share then puts it out by a tenth at most */
    ENOUGH_STEPS = 20,    /* of the busy time's resolution; idle and iowait are both rounded */
};
#define ENOUGH_WORK (10 * KP_MILLISECOND)
#define LONGEST_STRETCH (KP_SECOND * 9 / 10)

static uint64_t minus(uint64_t a, uint64_t b)
{
    return a - KP_MIN(a, b);
}

static struct cycle_reading between(const struct cycle_reading *from,
                                    const struct cycle_reading *to)
{
    return (struct cycle_reading){.cycles = minus(to->cycles, from->cycles),
                                  .running = minus(to->running, from->running),
                                  .time = minus(to->time, from->time),
                                  .busy = minus(to->busy, from->busy),
                                  .sampled = to->sampled - from->sampled,
                                  .sampled_idle = to->sampled_idle - from->sampled_idle,
                                  .busy_samples = to->busy_samples - from->busy_samples,
                                  .throttled = to->throttled - from->throttled,
                                  .throttled_busy = to->throttled_busy - from->throttled_busy};
}

/*
 * A throttled counter stands still. Sampling itself keeps an idle CPU busy, with no samples to show
 * for it; so where cycles go on in idle, it matters that no clock is slower than their average.
 */
static double ns_per_cycle_in(const struct cycle_reading *stretch, uint64_t resolution)
{
    double counted = (double)minus(stretch->time, stretch->throttled);
    double busy = (double)KP_MAX(minus(stretch->busy, stretch->throttled_busy), resolution / 2 + 1);
    double cycles = (double)stretch->cycles * (double)stretch->time / (double)stretch->running;
    double busy_share = 1 - (double)stretch->sampled_idle / (double)stretch->sampled;

    return KP_MIN(busy / (cycles * busy_share), counted / cycles);
}

void cycle_clock_measure(struct cycle_clock *clock, const struct cycle_reading *now,
                         uint64_t resolution)
{
    struct cycle_reading stretch = between(&clock->from, now);
    bool is_precise = stretch.busy >= ENOUGH_STEPS * resolution;

    if (!stretch.cycles || !stretch.running || stretch.time <= stretch.throttled ||
        stretch.sampled == stretch.sampled_idle || (clock->settled && !is_precise))
        return;
    clock->ns_per_cycle = ns_per_cycle_in(&stretch, resolution);
    clock->settled =
        is_precise && stretch.busy_samples >= ENOUGH_SAMPLES && stretch.busy >= ENOUGH_WORK;
    if (clock->settled || (is_precise && stretch.time >= LONGEST_STRETCH))
        clock->from = *now;
}
