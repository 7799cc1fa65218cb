/*
 * Pairs tracepoints into spans and sums those, as spans.bpf.h does in the kernel. It goes by the
 * definitions alone, and is given the events of all CPUs in order of time.
 */
#ifndef KP_DAEMON_SOURCE_SPAN_PAIRING_H
#define KP_DAEMON_SOURCE_SPAN_PAIRING_H

#include "daemon/source/span_owners.h"
#include "event/tracepoint.h"
#include "record/claims.h"

/* What spans need of one tracepoint. Those that it lacks are NULL. */
struct span_fields {
    const struct kp_tracepoint_field *key, *owner, *device, *flags, *result, *work, *budget;
};

/* One hit of a tracepoint. */
struct span_event {
    struct kp_origin origin;
    const struct kp_tracepoint *tracepoint;
    const struct span_fields *fields;
    struct kp_cursor raw;
};

struct open_span {
    enum span_name name;
    uint64_t key, start, end, stolen;
    uint64_t owner, device; /* the latter is a hash, by which span_owners.h knows it */
    struct kp_device device_name;
    struct kp_origin origin;
};

struct paired_cpu {
    KP_VEC(struct open_span) open; /* the innermost is last */
    KP_VEC(struct open_span) hard; /* the last few that have ended since the sampling timer fired */
    struct span_flood flood;
    uint64_t next_handler; /* as the kprobe has told it, or 0 */
    uint64_t stolen;       /* the own time of all that have ended */
};

struct paired_sum {
    struct span_key key;
    struct span_sum sum;
};

KP_DEFINE_MAP_TYPE(open_span_map, struct open_span)
KP_DEFINE_MAP_TYPE(paired_sum_map, struct paired_sum)

/* Set `sources` and `setup`, and initialize `owners`; the rest starts zeroed. */
struct span_pairing_table {
    const struct sources *sources;
    struct span_setup setup;
    struct span_owners owners;
    KP_VEC(struct paired_cpu) cpus;
    struct open_span_map keyed;
    struct paired_sum_map sums;
    KP_VEC(struct open_span) suspects; /* in which the sampling timer may have fallen due */
    uint16_t epoch;
    bool flooded; /* as in struct span_shared */
};

struct span_fields span_fields_find(const struct kp_tracepoint *tracepoint, enum span_name name);

void span_pairing_begin(struct span_pairing_table *table, enum span_name name,
                        const struct span_event *event);
void span_pairing_end(struct span_pairing_table *table, enum span_name name,
                      const struct span_event *event);
void span_pairing_witness(struct span_pairing_table *table, uint32_t cpu,
                          const struct kp_call_chain *chain);
void span_pairing_announce(struct span_pairing_table *table, const struct span_event *probe);
void span_pairing_module_changed(struct span_pairing_table *table);
/* Events of this CPU were lost, or not recorded, so none of its open spans can be trusted. */
void span_pairing_break(struct span_pairing_table *table, uint32_t cpu);

/* Gives the recorder its claims. Call it before the samples of that time. */
void span_pairing_give_claims(struct span_pairing_table *table);
/* Gives it the sums; unless `all`, only those whose owner is no longer being looked for. */
void span_pairing_give_sums(struct span_pairing_table *table, uint64_t now, bool all);
void span_pairing_release(struct span_pairing_table *table);

#endif
