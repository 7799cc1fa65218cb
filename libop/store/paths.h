/*
 * Finds a stack's node in a block's tree by a hash of its whole path. Nearly every look at a large
 * tree misses the caches, so a slot holds all that is compared: 96 bits of hash. Even in the
 * largest block, the chance that two paths share them is below 1 in 10^16.
 */
#ifndef KP_STORE_PATHS_H
#define KP_STORE_PATHS_H

#include "base/index.h"

struct kp_path_hash {
    uint64_t first, second;
};

struct kp_path_slot {
    uint64_t first;
    uint32_t second;
    uint32_t node; /* plus one; zero is a free slot */
};

/* A zeroed table is empty. */
struct kp_paths {
    struct kp_path_slot *slots;
    uint32_t mask, used;
};

/* The hash of the path that goes on from `outer` to a place. The root's is zero. */
static inline struct kp_path_hash kp_path_extend(struct kp_path_hash outer, uint64_t region,
                                                 uint64_t offset)
{
    uint64_t second = (outer.second + offset + 1) * 0xd6e8feb86659fd93ULL ^ region;

    return (struct kp_path_hash){kp_hash_mix(outer.first + region, offset),
                                 second << 31 | second >> 33};
}

static inline void kp_paths_prefetch(const struct kp_paths *paths, struct kp_path_hash hash)
{
    if (paths->slots)
        __builtin_prefetch(&paths->slots[hash.first & paths->mask]);
}

/* The node, or KP_NONE. */
static inline uint32_t kp_paths_find(const struct kp_paths *paths, struct kp_path_hash hash)
{
    for (uint64_t position = hash.first; paths->slots; position++) {
        const struct kp_path_slot *slot = &paths->slots[position & paths->mask];
        if (!slot->node || (slot->first == hash.first && slot->second == (uint32_t)hash.second))
            return slot->node - 1;
    }
    return KP_NONE;
}

void kp_paths_add(struct kp_paths *paths, struct kp_path_hash hash, uint32_t node);
void kp_paths_release(struct kp_paths *paths);

#endif
