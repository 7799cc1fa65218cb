/*
 * The aggregate for allocations. It remembers each one that is live, so that its free, whoever
 * does that and whenever, is booked under the stack and the slice of the allocation.
 */
#ifndef KP_RECORD_ALLOCATIONS_H
#define KP_RECORD_ALLOCATIONS_H

#include "record/collector.h"
#include "record/live_code.h"

/* More live allocations than this are counted as lost. */
#define KP_MOST_LIVE_ALLOCATIONS (1U << 18)

struct kp_allocation_site;

struct kp_live_allocation {
    uint64_t address, bytes, time;
    uint64_t module; /* the handle of the innermost one on its stack; 0 once that has gone */
    struct kp_slice slice;
    struct kp_allocation_site *site;
};

struct kp_module_unload {
    uint64_t module, time;
};

struct kp_known_site {
    uint64_t hash; /* stands for the site */
    struct kp_allocation_site *site;
};

KP_DEFINE_MAP_TYPE(kp_live_allocations, struct kp_live_allocation)
KP_DEFINE_MAP_TYPE(kp_allocation_sites, struct kp_known_site)

/* Set `collector` and `live`; the rest starts zeroed. It belongs to the recorder's thread. */
struct kp_allocations {
    struct kp_collector *collector;
    struct kp_live_code *live;
    struct kp_live_allocations table; /* by address */
    /* The distinct stacks and tasks of those, which outlast the code map's modules. */
    struct kp_allocation_sites sites;
    uint64_t batch_start; /* those made since may have a slice that was still open */
    KP_VEC(struct kp_module_unload) unloads; /* told, but ahead of the allocations' own records */
};

void kp_allocations_add(struct kp_allocations *allocations,
                        const struct kp_allocation_record *record);
/* An address that it does not know is passed over. */
void kp_allocations_free(struct kp_allocations *allocations, uint64_t address);
void kp_allocations_module_unloaded(struct kp_allocations *allocations, uint64_t module,
                                    uint64_t time);
/* All records up to `time` have been given. Books what the modules unloaded by then left behind. */
void kp_allocations_caught_up(struct kp_allocations *allocations, uint64_t time);
/* Call when the timeline has been cut for a flush. */
void kp_allocations_end_batch(struct kp_allocations *allocations);
/* Forgets those made before `time`, which belong to a session that has ended. */
void kp_allocations_forget_before(struct kp_allocations *allocations, uint64_t time);
void kp_allocations_release(struct kp_allocations *allocations);

#endif
