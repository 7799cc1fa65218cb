/*
 * A group of neighbouring CPUs whose rings one thread reads: steps 1 and 2 of perf_drain.h. While
 * it takes them, that thread owns the group and its CPUs, and touches nothing else but its shard.
 */
#ifndef KP_DAEMON_SOURCE_PERF_GROUP_H
#define KP_DAEMON_SOURCE_PERF_GROUP_H

#include "daemon/source/perf_events.h"
#include "record/recorder.h"

/* What the draining has seen, by which the rates are controlled. */
struct perf_drain_findings {
    uint64_t lost, received[KP_MOST_EVENTS], throttles[KP_MOST_EVENTS];
    uint64_t stalled_at; /* when a counter last stalled */
    bool mappings_lost;
};

/* Set the first three, and `until` for each round. The rest starts zeroed. */
struct perf_group {
    const struct perf_events *perf;
    struct kp_shard *shard;
    struct {
        struct perf_cpu **at; /* a part of perf->cpus */
        size_t count;
    } cpus;
    uint64_t until;

    /* What a round leaves for the recorder, besides each CPU's `set_aside`. The owner clears it. */
    KP_VEC(struct kp_map_change) changes;
    uint64_t counters[KP_NAMED_COUNTERS];
    struct perf_drain_findings findings;

    uint64_t kept_near; /* a hash of the CPUs that its thread is confined to */
    struct perf_record_copy spare;
};

void perf_group_look_ahead(struct perf_group *group);
void perf_group_take_samples(struct perf_group *group);
/* Confines the calling thread to the group's CPUs, whose node has their rings. */
void perf_group_keep_near(struct perf_group *group);
/* Decodes a sample that was set aside, and gives it to the recorder. */
void perf_group_give_sample(const struct perf_events *perf, struct perf_cpu *cpu,
                            const struct perf_event_header *header, uint64_t lateness,
                            struct kp_recorder *recorder);

#endif
