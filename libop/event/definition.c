#include "event/definition.h"

#include <assert.h>

#define SHORTEST_FALLBACK_PERIOD 100000
#define ASSUMED_MHZ 2000

bool kp_event_same(const struct kp_event_info *a, const struct kp_event_info *b)
{
    return kp_equal(a->name, b->name) && a->unit == b->unit && a->unit_mask == b->unit_mask;
}

bool kp_event_is_hardware(const struct kp_event *event)
{
    return event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT;
}

static uint64_t mhz_or_assumed(uint64_t mhz)
{
    return mhz ? mhz : ASSUMED_MHZ;
}

void kp_event_fall_back(struct kp_event *event, uint64_t mhz)
{
    assert(event->info.period || event->info.rate);
    struct kp_event_info info = event->info;
    double period = (double)info.period * 1000 / (double)mhz_or_assumed(mhz);

    if (info.rate)
        period = 1e9 / (double)info.rate;
    info.period = (uint64_t)KP_MIN(KP_MAX(period, SHORTEST_FALLBACK_PERIOD), 1e18);
    info.rate = KP_MIN(info.rate, KP_SECOND / SHORTEST_FALLBACK_PERIOD);
    info.unit = KP_UNIT_TIME;
    info.flags = (info.flags & ~(uint32_t)KP_EVENT_PRECISE) | KP_EVENT_FALLBACK;
    *event = (struct kp_event){
        .info = info, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
}

uint64_t kp_event_period_at(uint64_t rate, uint64_t mhz)
{
    return KP_MAX(mhz_or_assumed(mhz) * 1000000 / rate, 1U);
}

void kp_event_back_off(struct kp_event *event)
{
    if (event->info.period < INT64_MAX / 2)
        event->info.period *= 2;
    event->info.rate -= event->info.rate / 2;
}

uint64_t kp_event_expected_rate(const struct kp_event *event, uint64_t mhz)
{
    const struct kp_event_info *info = &event->info;

    if (info->rate || !info->period)
        return info->rate;
    if (info->unit == KP_UNIT_TIME)
        return KP_SECOND / info->period;
    if (kp_event_is_hardware(event))
        return mhz_or_assumed(mhz) * 1000000 / info->period;
    return 200000 / info->period;
}

const char *kp_unit_name(uint32_t unit)
{
    if (unit == KP_UNIT_TIME)
        return "nanoseconds";
    if (unit == KP_UNIT_CYCLES)
        return "cycles";
    return "events";
}
