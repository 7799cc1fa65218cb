#include "record/round.h"

bool kp_map_change_of_task(const struct kp_task_record *record, struct kp_map_change *change)
{
    /* A new thread leaves the others of its process as they were. A new process has one number. */
    *change = (struct kp_map_change){.time = record->time, .task = record->tid};
    if (record->change == KP_TASK_EXECUTED)
        change->task = record->tgid;
    return record->change != KP_TASK_EXITED;
}

KP_DEFINE_MAP_FUNCTIONS_BY(kp_map_changes, struct kp_map_change, task)

void kp_round_announce(struct kp_round *round, struct kp_map_change change)
{
    struct kp_map_change *first = kp_map_changes_get(&round->changes, &change);

    first->time = KP_MIN(first->time, change.time);
}

uint64_t kp_round_first_change(const struct kp_round *round, uint32_t tgid, uint32_t tid)
{
    const uint32_t tasks[] = {KP_EVERY_TASK, tgid, tid};
    uint64_t first = KP_FOREVER;

    for (size_t i = 0; i < KP_COUNT(tasks) && round->changes.count; i++) {
        const struct kp_map_change *change =
            kp_map_changes_lookup(&round->changes, &(struct kp_map_change){.task = tasks[i]});

        if (change)
            first = KP_MIN(first, change->time);
    }
    return first;
}

void kp_round_release(struct kp_round *round)
{
    kp_map_changes_release(&round->changes);
}
