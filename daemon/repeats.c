#include "repeats.h"

const struct kp_stored_row *repeats_find(const struct repeats *repeats,
                                         const struct sample_record *record, struct kp_slice slice)
{
    if (record->tid || record->in_guest || record->cpu >= repeats->cpus.count)
        return NULL;
    const struct repeat *last = &repeats->cpus.at[record->cpu];
    bool same = last->row.block && last->slice_start == slice.start && last->ip == record->ip &&
                last->depth == record->depth &&
                (!last->depth ||
                 memcmp(last->chain, record->chain, last->depth * sizeof *last->chain) == 0) &&
                memcmp(&last->event, record->event, sizeof last->event) == 0;

    return same ? &last->row : NULL;
}

void repeats_note(struct repeats *repeats, const struct sample_record *record,
                  struct kp_slice slice, struct kp_stored_row row)
{
    if (record->depth > KP_COUNT(repeats->cpus.at->chain))
        return;
    while (repeats->cpus.count <= record->cpu)
        kp_vec_add(&repeats->cpus);
    struct repeat *last = &repeats->cpus.at[record->cpu];

    *last = (struct repeat){row, slice.start, record->ip, *record->event, record->depth};
    for (size_t i = 0; i < record->depth; i++)
        last->chain[i] = record->chain[i];
}

void repeats_forget(struct repeats *repeats)
{
    kp_vec_release(&repeats->cpus);
}
