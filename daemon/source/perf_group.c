#include "daemon/source/perf_group.h"

#include <sched.h>

#include "daemon/source/perf_decode.h"

enum {
    FEWEST_INTERRUPT_SAMPLES = 8
};

static void note_change(struct perf_group *group, const struct perf_event_header *header,
                        uint64_t time)
{
    uint32_t type = header->type;
    struct kp_mapping_record mapping;
    struct kp_task_record task;
    struct kp_map_change change;

    if (type == PERF_RECORD_MMAP2 && perf_decode_mapping(header, false, &mapping))
        kp_vec_push(&group->changes, (struct kp_map_change){.time = time, .task = mapping.tgid});
    else if (perf_is_task_record(header) && perf_decode_task(header, &task) &&
             kp_map_change_of_task(&task, &change))
        kp_vec_push(&group->changes, change);
    else if (type == PERF_RECORD_KSYMBOL || type == PERF_RECORD_LOST)
        kp_vec_push(&group->changes, (struct kp_map_change){.time = time, .task = KP_EVERY_TASK});
}

static void look_ahead(struct perf_group *group, const struct perf_cpu *cpu)
{
    struct perf_ring ring = cpu->ring;
    uint64_t time, last = 0;

    for (; (time = perf_ring_next_time(&ring)) <= group->until; last = time) {
        const struct perf_event_header *header = perf_ring_take(&ring, &group->spare);

        if (header->type != PERF_RECORD_SAMPLE)
            note_change(group, header, time);
    }
    /* Records may have been lost behind the last, of which the kernel has not told yet. */
    if (cpu->crowded && last && time == KP_FOREVER)
        kp_vec_push(&group->changes, (struct kp_map_change){.time = last, .task = KP_EVERY_TASK});
}

void perf_group_look_ahead(struct perf_group *group)
{
    KP_EACH(cpu, &group->cpus)
        look_ahead(group, *cpu);
}

static bool decode_sample(const struct perf_events *perf, const struct perf_counter *counter,
                          const struct perf_event_header *header, struct kp_sample_record *record)
{
    if (!perf_decode_sample(header, counter->sample_type, perf_events_depth(perf, counter->event),
                            record))
        return false;
    record->event = &counter->info;
    if (counter->info.period)
        record->period = counter->info.period;
    if (counter->scale > 1)
        record->period = (uint64_t)((double)record->period * counter->scale + 0.5);
    record->duration =
        KP_MAX((uint64_t)((double)record->period * counter->clock.measured.ns_per_cycle + 0.5), 1U);
    if (counter->info.flags & KP_EVENT_TRACEPOINT)
        perf_tracepoint_trim(&perf->tracepoints[counter->event], record);
    if (!perf->depth_limit)
        record->chain = (struct kp_call_chain){.cut = true};
    return true;
}

static void time_sample(struct perf_counter *counter, struct kp_sample_record *record)
{
    /* The ring may still hold samples from before the pause, which keep their steps. */
    if (counter->grid.due < counter->enabled_at && record->origin.time >= counter->enabled_at)
        counter->grid = (struct kp_timer_grid){0};
    record->timed = true;
    if (record->event->flags & KP_EVENT_CLOCKED)
        record->lateness = kp_counter_lateness(&counter->grid, record, counter->scale,
                                               counter->clock.measured.ns_per_cycle);
    else
        record->lateness =
            kp_timer_grid_lateness(&counter->grid, record->origin.time, record->period);
}

static void count_sample(struct perf_cpu *cpu, const struct kp_sample_record *record,
                         enum kp_context context)
{
    cpu->samples++;
    cpu->interrupt_samples +=
        !record->origin.tid && (context == KP_CONTEXT_SOFTIRQ || context == KP_CONTEXT_HARDIRQ);
}

/* Returns false if the shard turns it down. */
static bool take_sample(struct perf_group *group, struct perf_cpu *cpu,
                        const struct perf_event_header *header, uint64_t *lateness)
{
    struct perf_counter *counter = perf_cpu_counter_of(cpu, header);
    struct kp_sample_record record = {.origin.cpu = cpu->number};
    bool sound = counter && decode_sample(group->perf, counter, header, &record);
    bool unwanted =
        sound && (counter->unwanted & (record.in_user ? KP_EVENT_USER : KP_EVENT_KERNEL));
    enum kp_context context;

    cpu->idle = sound && record.origin.tid == 0;
    if (sound && counter->timed)
        time_sample(counter, &record);
    if (unwanted && counter->hides_unwanted)
        return true;
    group->counters[KP_RECEIVED]++;
    if (!sound || unwanted) {
        group->counters[sound ? KP_DROPPED_FILTERED : KP_DROPPED_MALFORMED]++;
        return true;
    }
    group->findings.received[counter->event]++;
    *lateness = record.lateness;
    if (!kp_shard_sample(group->shard, &record, &context))
        return false;
    count_sample(cpu, &record, context);
    return true;
}

void perf_group_give_sample(const struct perf_events *perf, struct perf_cpu *cpu,
                            const struct perf_event_header *header, uint64_t lateness,
                            struct kp_recorder *recorder)
{
    const struct perf_counter *counter = perf_cpu_counter_of(cpu, header);
    struct kp_sample_record record = {.origin.cpu = cpu->number, .lateness = lateness};

    if (!counter || !decode_sample(perf, counter, header, &record))
        return;
    record.timed = counter->timed;
    count_sample(cpu, &record, kp_recorder_sample(recorder, &record));
}

/*
 * __perf_event_account_interrupt() allows so many samples between two ticks. An idle CPU stops its
 * tick and so gets throttled at any rate, which is no reason to sample less. It is a loss only if
 * that CPU is serving interrupts, and then the event is started again by hand.
 */
static void take_throttle(struct perf_group *group, struct perf_cpu *cpu,
                          const struct perf_event_header *header)
{
    struct perf_counter *counter = perf_cpu_counter_of(cpu, header);
    bool throttled = header->type == PERF_RECORD_THROTTLE;

    if (!counter)
        return;
    counter->grid = (struct kp_timer_grid){0};
    counter->stalled =
        throttled && cpu->idle &&
        cpu->interrupt_samples >= KP_MAX(FEWEST_INTERRUPT_SAMPLES, cpu->samples / 50);
    if (counter->stalled)
        group->findings.stalled_at = cpu->next_time;
    group->findings.throttles[counter->event] += throttled && !cpu->idle;
    if (!throttled && counter->throttled_at)
        group->counters[KP_THROTTLED_TIME] += cpu->next_time - counter->throttled_at;
    counter->throttled_at = 0;
    if (throttled && (!cpu->idle || counter->stalled))
        counter->throttled_at = cpu->next_time;
    cpu->samples = cpu->interrupt_samples = 0;
}

static void forget_grids(struct perf_cpu *cpu)
{
    KP_EACH(counter, &cpu->counters)
        counter->grid = (struct kp_timer_grid){0};
}

static void take_record(struct perf_group *group, struct perf_cpu *cpu)
{
    struct perf_set_aside aside = {.time = cpu->next_time, .position = cpu->ring.tail};
    const struct perf_event_header *header = perf_ring_take(&cpu->ring, &group->spare);
    uint32_t type = header->type;

    if (type == PERF_RECORD_LOST)
        forget_grids(cpu);
    if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
        take_throttle(group, cpu, header);
    else if (type != PERF_RECORD_SAMPLE || !take_sample(group, cpu, header, &aside.lateness))
        kp_vec_push(&cpu->set_aside, aside);
    cpu->next_time = perf_ring_next_time(&cpu->ring);
    if (cpu->crowded && cpu->next_time == KP_FOREVER) {
        forget_grids(cpu);
        kp_vec_push(&cpu->set_aside,
                    (struct perf_set_aside){.time = aside.time, .position = PERF_NO_RECORD});
    }
}

void perf_group_take_samples(struct perf_group *group)
{
    KP_EACH(cpu, &group->cpus)
        while ((*cpu)->next_time <= group->until)
            take_record(group, *cpu);
    kp_shard_finish(group->shard);
}

/* If the CPUs are not all allowed, as in a cpuset, the kernel takes those that are, or refuses. */
void perf_group_keep_near(struct perf_group *group)
{
    uint64_t hash = 1;
    unsigned highest = 0;

    KP_EACH(cpu, &group->cpus) {
        hash = kp_hash_mix(hash, (*cpu)->number);
        highest = KP_MAX(highest, (*cpu)->number);
    }
    if (hash == group->kept_near)
        return;
    size_t size = CPU_ALLOC_SIZE(highest + 1);
    KP_AUTO_FREE cpu_set_t *set = kp_alloc(1, size);

    KP_EACH(cpu, &group->cpus)
        CPU_SET_S((*cpu)->number, size, set);
    sched_setaffinity(0, size, set);
    group->kept_near = hash;
}
