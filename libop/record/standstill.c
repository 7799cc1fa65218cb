#include "record/standstill.h"

#include "base/clock.h"

/* The CPU may have stopped this long before the timer fell due, at the usual rate of samples. */
#define UNSEEN_START KP_MILLISECOND

static uint64_t sum_delays(const kp_ring_events *events, const struct kp_ring_event *late,
                           uint64_t from)
{
    uint64_t sum = 0;

    for (const struct kp_ring_event *event = late; event-- > events->at && event->time >= from;)
        if (event->type == KP_DELAY && event->cpu == late->cpu)
            sum += event->key;
    return sum;
}

static void join(kp_standstills *standstills, struct kp_slice latest)
{
    for (; standstills->count && kp_vec_last(standstills)->end >= latest.start;
         standstills->count--)
        latest.start = KP_MIN(latest.start, kp_vec_last(standstills)->start);
    kp_vec_push(standstills, latest);
}

void kp_standstills_find(kp_standstills *standstills, const kp_ring_events *events)
{
    KP_EACH(event, events) {
        if (event->type != KP_LATE)
            continue;
        uint64_t from = event->time - KP_MIN(event->time, event->key + UNSEEN_START);

        from += sum_delays(events, event, from);
        if (from < event->time)
            join(standstills, (struct kp_slice){.start = from, .end = event->time});
    }
}

uint64_t kp_standstills_within(const kp_standstills *standstills, struct kp_slice window)
{
    uint64_t sum = 0;

    KP_EACH(part, standstills)
        if (part->start < window.end && part->end > window.start)
            sum += KP_MIN(part->end, window.end) - KP_MAX(part->start, window.start);
    return sum;
}
