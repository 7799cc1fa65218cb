#include "daemon/source/perf_drain.h"

#include "daemon/source/perf_decode.h"

/*
 * A longer round has more samples of one task in a row, and starts the threads less often. But once
 * a task has changed, all its samples in the rest of the round are left to one thread. So a round
 * takes some fifty samples of the busiest CPU.
 */
#define SHORTEST_ROUND KP_MILLISECOND
#define LONGEST_ROUND (10 * KP_MILLISECOND)
enum {
    RING_BYTES_IN_A_ROUND = 8192
};

static uint64_t newly_lost(int fd, uint64_t *known)
{
    uint64_t before = *known;
    struct perf_totals totals;

    if (perf_events_read(fd, &totals))
        *known = totals.lost;
    return *known - before;
}

/*
 * The kernel reports a loss only with the next record that fits, and lumps all kinds together, so
 * each event is asked. If a record of a process is among the lost, no user map can be trusted.
 */
static void count_losses(struct perf_drain *drain, struct perf_cpu *cpu, uint64_t reported)
{
    uint64_t samples = reported, mappings = 0;
    bool exact = drain->perf->with_lost_counts;

    if (exact) {
        samples = 0;
        mappings = newly_lost(cpu->fd, &cpu->lost);
        KP_EACH(counter, &cpu->counters)
            samples += newly_lost(counter->fd, &counter->lost);
    }
    drain->findings.lost += samples;
    kp_recorder_count(drain->recorder, KP_LOST_SAMPLES, samples);
    kp_recorder_count(drain->recorder, KP_LOST_MAPPINGS, mappings);
    if (mappings || !exact) {
        kp_recorder_mappings_lost(drain->recorder);
        drain->findings.mappings_lost = true;
    }
}

static void give_record(struct perf_drain *drain, struct perf_cpu *cpu,
                        const struct perf_set_aside *aside)
{
    struct perf_ring ring = cpu->ring;

    ring.tail = aside->position;
    const struct perf_event_header *header = perf_ring_take(&ring, &drain->groups.at[0]->spare);
    uint32_t type = header->type;
    struct kp_mapping_record mapping;
    struct kp_task_record task;
    struct kp_generated_record generated;

    if (type == PERF_RECORD_SAMPLE)
        perf_group_give_sample(drain->perf, cpu, header, aside->lateness, drain->recorder);
    else if (type == PERF_RECORD_MMAP2 &&
             perf_decode_mapping(header, drain->perf->with_build_ids, &mapping))
        kp_recorder_mapping(drain->recorder, &mapping);
    else if (perf_is_task_record(header) && perf_decode_task(header, &task))
        kp_recorder_task(drain->recorder, &task);
    else if (type == PERF_RECORD_KSYMBOL && perf_decode_generated(header, &generated))
        kp_recorder_generated(drain->recorder, &generated);
    else if (type == PERF_RECORD_LOST)
        count_losses(drain, cpu, perf_decode_lost(header));
}

static uint64_t next_set_aside(const struct perf_cpu *cpu)
{
    if (cpu->given >= cpu->set_aside.count)
        return KP_FOREVER;
    return cpu->set_aside.at[cpu->given].time;
}

static void give_set_aside(struct perf_drain *drain, uint64_t until)
{
    struct perf_cpu *cpu;

    while ((cpu = kp_merge_first(&drain->set_aside, until))) {
        const struct perf_set_aside *aside = &cpu->set_aside.at[cpu->given++];

        if (aside->position == PERF_NO_RECORD)
            count_losses(drain, cpu, 0);
        else
            give_record(drain, cpu, aside);
        kp_merge_advance(&drain->set_aside, next_set_aside(cpu));
    }
}

static void take_in(struct perf_drain *drain, struct perf_group *group)
{
    struct perf_drain_findings *all = &drain->findings;

    for (size_t i = 0; i < KP_NAMED_COUNTERS; i++)
        kp_recorder_count(drain->recorder, (enum kp_counter)i, group->counters[i]);
    for (size_t i = 0; i < KP_MOST_EVENTS; i++) {
        all->received[i] += group->findings.received[i];
        all->throttles[i] += group->findings.throttles[i];
    }
    all->stalled_at = KP_MAX(all->stalled_at, group->findings.stalled_at);
    memset(group->counters, 0, sizeof group->counters);
    group->findings = (struct perf_drain_findings){0};
    group->changes.count = 0;
}

static void look_ahead(void *context, size_t thread)
{
    struct perf_group *group = ((struct perf_drain *)context)->groups.at[thread];

    if (thread) /* The first is the event loop's, which has more to do, and may run anywhere. */
        perf_group_keep_near(group);
    perf_group_look_ahead(group);
}

static void take_samples(void *context, size_t thread)
{
    perf_group_take_samples(((struct perf_drain *)context)->groups.at[thread]);
}

static uint64_t earliest_time(const struct perf_events *perf)
{
    uint64_t earliest = KP_FOREVER;

    KP_EACH(cpu, &perf->cpus)
        earliest = KP_MIN(earliest, (*cpu)->next_time);
    return earliest;
}

static void begin_round(struct perf_drain *drain)
{
    uint64_t from = drain->next_round, until = KP_MIN(drain->until, from + drain->round_length);

    until = kp_recorder_begin_round(drain->recorder, from, until);
    KP_EACH(group, &drain->groups)
        (*group)->until = until;
    kp_thread_pool_run(drain->pool, look_ahead, drain);
    KP_EACH(group, &drain->groups)
        KP_EACH(change, &(*group)->changes)
            kp_recorder_announce(drain->recorder, *change);
    kp_thread_pool_run(drain->pool, take_samples, drain);
    kp_recorder_end_round(drain->recorder);
    KP_EACH(group, &drain->groups)
        take_in(drain, *group);
    KP_EACH(cpu, &drain->perf->cpus)
        kp_merge_add(&drain->set_aside, *cpu, next_set_aside(*cpu));
    drain->next_round = earliest_time(drain->perf);
}

static void end_round(struct perf_drain *drain)
{
    kp_merge_release(&drain->set_aside);
    KP_EACH(cpu, &drain->perf->cpus) {
        (*cpu)->given = (*cpu)->set_aside.count = 0;
        perf_ring_commit(&(*cpu)->ring);
    }
}

/* The CPUs are in order of their nodes, and may have changed since the last time. */
static void share_out_cpus(struct perf_drain *drain)
{
    size_t cpus = drain->perf->cpus.count;

    if (!drain->pool)
        drain->pool = kp_thread_pool_create(drain->threads);
    for (size_t i = 0, groups = kp_thread_pool_size(drain->pool); i < groups; i++) {
        if (i == drain->groups.count)
            kp_vec_push(&drain->groups, KP_NEW(struct perf_group));
        struct perf_group *group = drain->groups.at[i];

        group->perf = drain->perf;
        group->shard = kp_recorder_shard(drain->recorder, i);
        group->cpus.at = drain->perf->cpus.at + cpus * i / groups;
        group->cpus.count = cpus * (i + 1) / groups - cpus * i / groups;
    }
}

static uint64_t round_length(const struct perf_events *perf, uint64_t until)
{
    uint64_t span = until - KP_MIN(until, earliest_time(perf)), bytes = 0;

    KP_EACH(cpu, &perf->cpus)
        bytes = KP_MAX(bytes, (*cpu)->ring.head - (*cpu)->ring.tail);
    return KP_MAX(SHORTEST_ROUND,
                  KP_MIN(LONGEST_ROUND, span / (1 + bytes / RING_BYTES_IN_A_ROUND)));
}

uint64_t perf_drain_begin(struct perf_drain *drain, uint64_t until)
{
    share_out_cpus(drain);
    KP_EACH(cpu, &drain->perf->cpus) {
        (*cpu)->crowded = perf_ring_refresh(&(*cpu)->ring);
        (*cpu)->next_time = perf_ring_next_time(&(*cpu)->ring);
    }
    drain->until = until;
    drain->round_length = round_length(drain->perf, until);
    drain->next_round = earliest_time(drain->perf);
    return drain->next_round;
}

uint64_t perf_drain_take(struct perf_drain *drain, uint64_t until)
{
    assert(until <= drain->until);
    for (;;) {
        bool in_round = kp_merge_time(&drain->set_aside) != KP_FOREVER;

        if (!in_round && drain->next_round > until)
            return drain->next_round;
        if (!in_round)
            begin_round(drain);
        give_set_aside(drain, until);
        if (kp_merge_time(&drain->set_aside) != KP_FOREVER)
            return kp_merge_time(&drain->set_aside);
        end_round(drain);
    }
}

void perf_drain_release(struct perf_drain *drain)
{
    kp_thread_pool_destroy(KP_TAKE(drain->pool));
    KP_EACH(group, &drain->groups) {
        free((*group)->changes.at);
        free(*group);
    }
    kp_vec_release(&drain->groups);
    kp_merge_release(&drain->set_aside);
}
