#include "daemon/source/perf_clock.h"

#include "daemon/source/perf_decode.h"

/* Reading a counter interrupts its CPU. */
#define SHORTEST_INTERVAL (50 * KP_MILLISECOND)

static bool has_clock(const struct perf_counter *counter)
{
    return counter->fd >= 0 && (counter->info.flags & KP_EVENT_CLOCKED);
}

static void add_sample(struct perf_counter *counter, const struct kp_sample_record *record,
                       const struct kp_recorder *recorder)
{
    struct perf_clock *clock = &counter->clock;
    uint64_t cycles = counter->info.period ? counter->info.period : record->period;

    if (record->count > clock->count)
        cycles = record->count - clock->count;
    clock->count = record->count;
    clock->is_idle = kp_recorder_is_idle(recorder, record);
    clock->now.sampled += cycles;
    if (clock->is_idle) {
        clock->now.sampled_idle += cycles;
        return;
    }
    clock->now.busy_samples++;
    clock->has_news = true;
}

static void add_throttled_time(struct perf_clock *clock, uint64_t until)
{
    if (!clock->throttled_at || until < clock->throttled_at)
        return;
    clock->now.throttled += until - clock->throttled_at;
    if (!clock->is_idle)
        clock->now.throttled_busy += until - clock->throttled_at;
    clock->throttled_at = until;
}

static void add_record(const struct perf_events *perf, const struct perf_cpu *cpu,
                       const struct perf_event_header *header, uint64_t time,
                       const struct kp_recorder *recorder)
{
    struct perf_counter *counter = perf_cpu_counter_of(cpu, header);
    struct kp_sample_record record = {0};

    if (!counter || !has_clock(counter))
        return;
    if (header->type == PERF_RECORD_SAMPLE &&
        perf_decode_sample(header, counter->sample_type, perf_events_depth(perf, counter->event),
                           &record))
        add_sample(counter, &record, recorder);
    /* The kernel writes the throttle, and then the sample that has caused it. */
    if (header->type == PERF_RECORD_THROTTLE)
        counter->clock.throttled_at = time;
    if (header->type == PERF_RECORD_UNTHROTTLE) {
        add_throttled_time(&counter->clock, time);
        counter->clock.throttled_at = 0;
    }
}

static void look_ahead(const struct perf_events *perf, struct perf_cpu *cpu,
                       const struct kp_recorder *recorder, struct perf_record_copy *spare)
{
    struct perf_ring ring = cpu->ring;

    ring.tail = KP_MAX(ring.tail, cpu->clocked_until);
    perf_ring_refresh(&ring);
    for (uint64_t time; (time = perf_ring_next_time(&ring)) != KP_FOREVER;)
        add_record(perf, cpu, perf_ring_take(&ring, spare), time, recorder);
    cpu->clocked_until = ring.tail;
}

/* An event that follows a process runs only while that does, and so never in idle. */
static void read_counter(const struct perf_events *perf, struct perf_counter *counter)
{
    struct perf_clock *clock = &counter->clock;
    struct perf_totals totals;

    clock->read_at = kp_monotonic();
    clock->is_read = perf_events_read(counter->fd, &totals);
    clock->has_news = false;
    clock->now.cycles = totals.count;
    clock->now.running = totals.running;
    clock->now.time = clock->now.busy = perf->pid < 0 ? clock->read_at : totals.running;
    add_throttled_time(clock, clock->read_at);
}

static void use_reading(const struct perf_events *perf, unsigned cpu, struct perf_clock *clock)
{
    if (perf->pid < 0)
        clock->now.busy = idle_times_busy(&perf->idle, cpu, clock->read_at);
    if (clock->started_at) {
        cycle_clock_measure(&clock->measured, &clock->now, KP_MAX(perf->idle.resolution, 1U));
    } else {
        clock->measured.from = clock->now;
        clock->started_at = clock->read_at;
    }
    clock->is_read = false;
}

/* Idle times come second, as reading a CPU's counter has brought its own up to date. */
static void use_readings(struct perf_events *perf)
{
    if (perf->pid < 0)
        idle_times_read(&perf->idle);
    KP_EACH(cpu, &perf->cpus)
        KP_EACH(counter, &(*cpu)->counters)
            if (counter->clock.is_read)
                use_reading(perf, (*cpu)->number, &counter->clock);
}

static bool is_due(const struct perf_clock *clock, uint64_t now)
{
    return !clock->measured.settled || now >= clock->read_at + SHORTEST_INTERVAL;
}

static bool has_any_clock(const struct perf_events *perf)
{
    KP_EACH(event, &perf->events)
        if (event->info.flags & KP_EVENT_CLOCKED)
            return true;
    return false;
}

void perf_clock_measure(struct perf_events *perf, const struct kp_recorder *recorder, bool all)
{
    if (!has_any_clock(perf))
        return;
    KP_AUTO_FREE struct perf_record_copy *spare = kp_resize(NULL, 1, sizeof *spare);
    uint64_t now = kp_monotonic();
    bool any = false;

    KP_EACH(cpu, &perf->cpus) {
        look_ahead(perf, *cpu, recorder, spare);
        KP_EACH(counter, &(*cpu)->counters) {
            if (!perf->enabled || !has_clock(counter) || !counter->clock.has_news ||
                !(all || is_due(&counter->clock, now)))
                continue;
            read_counter(perf, counter);
            any = true;
        }
    }
    if (any)
        use_readings(perf);
}

void perf_clock_start(struct perf_events *perf)
{
    bool any = false;

    KP_EACH(cpu, &perf->cpus) {
        KP_EACH(counter, &(*cpu)->counters) {
            if (!perf->enabled || !has_clock(counter) ||
                counter->clock.started_at > counter->enabled_at)
                continue;
            counter->clock.started_at = counter->clock.throttled_at = 0;
            read_counter(perf, counter);
            any = true;
        }
    }
    if (any)
        use_readings(perf);
}
