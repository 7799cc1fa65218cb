/*
 * A round is a short stretch of time within one slice, in which most samples need no order.
 *
 * Only a few records change what an address means, and each changes it for one task from its own
 * time on. The source announces those first. Any other sample then has the same frames whether it
 * is resolved before those records or in its turn, so shards (shard.h) take it at once, from maps
 * that nobody changes meanwhile. Modules need no announcing, as their map knows its times.
 */
#ifndef KP_RECORD_ROUND_H
#define KP_RECORD_ROUND_H

#include "base/map.h"
#include "record/records.h"

/* Stands for a change that may bear on any stack, such as a loss of records. */
#define KP_EVERY_TASK UINT32_MAX

/* From `time` on, the stacks of the thread or process `task` may mean something else. */
struct kp_map_change {
    uint64_t time;
    uint32_t task;
};

KP_DEFINE_MAP_TYPE(kp_map_changes, struct kp_map_change)

/* The recorder's thread writes it, and then the shards' threads read it. A zeroed one is empty. */
struct kp_round {
    struct kp_map_changes changes; /* the first of each task */
};

/* The task that a record changes. False if no stack depends on it, as for an exit. */
bool kp_map_change_of_task(const struct kp_task_record *record, struct kp_map_change *change);
void kp_round_announce(struct kp_round *round, struct kp_map_change change);
/* The time of the first change that bears on this thread, or KP_FOREVER. */
uint64_t kp_round_first_change(const struct kp_round *round, uint32_t tgid, uint32_t tid);
/* Leaves it empty. */
void kp_round_release(struct kp_round *round);

#endif
