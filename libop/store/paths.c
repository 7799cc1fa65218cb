#include "store/paths.h"

static void place(struct kp_paths *paths, struct kp_path_slot slot)
{
    uint64_t position = slot.first;

    while (paths->slots[position & paths->mask].node)
        position++;
    paths->slots[position & paths->mask] = slot;
}

static void grow(struct kp_paths *paths)
{
    KP_AUTO_FREE struct kp_path_slot *old = paths->slots;
    size_t old_count = old ? (size_t)paths->mask + 1 : 0, count = old ? old_count * 2 : 64;

    paths->slots = KP_NEW_ARRAY(struct kp_path_slot, count);
    paths->mask = (uint32_t)(count - 1);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].node)
            place(paths, old[i]);
}

void kp_paths_add(struct kp_paths *paths, struct kp_path_hash hash, uint32_t node)
{
    if (!paths->slots || paths->used >= paths->mask - paths->mask / 3)
        grow(paths);
    place(paths, (struct kp_path_slot){hash.first, (uint32_t)hash.second, node + 1});
    paths->used++;
}

void kp_paths_release(struct kp_paths *paths)
{
    free(paths->slots);
    *paths = (struct kp_paths){0};
}
