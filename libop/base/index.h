/*
 * The hash table under map.h and kp_names, which are what other code should use. It maps hashes to
 * positions in an array that it never sees, so its user compares the candidates:
 *
 *     uint32_t slot = hash, i;
 *
 *     while ((i = kp_index_next(&index, hash, &slot)) != KP_NONE)
 *         if (same(&items.at[i], key))
 *             return i;
 *
 * A zeroed index is empty.
 */
#ifndef KP_BASE_INDEX_H
#define KP_BASE_INDEX_H

#include "base/string_list.h"
#include "base/vec.h"

struct kp_index_slot {
    uint32_t hash;
    uint32_t item; /* plus one; zero is a free slot */
};

/*
 * Linear probing in `mask` + 1 slots, a power of two. At most two thirds are used, so every search
 * meets a free one. It knows nothing of the array: an item that moves or changes its key must be
 * removed and added again.
 */
struct kp_index {
    struct kp_index_slot *slots;
    uint32_t mask, used;
};

#define KP_AUTO_INDEX KP_CLEANUP(kp_cleanup_free)

/*
 * These hashes are stored, in made-up build ids and in summaries of symbols, so their results must
 * never change. They are fast, and no defence against keys that are chosen to collide.
 */
static inline uint64_t kp_hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

static inline uint64_t kp_hash_pair(uint32_t high, uint32_t low)
{
    return kp_hash_mix(1, (uint64_t)high << 32 | low);
}

uint64_t kp_hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t kp_hash_string(uint64_t hash, const char *text);

/* The next item with this hash, or KP_NONE. *position starts as the hash, and is moved on. */
static inline uint32_t kp_index_next(const struct kp_index *index, uint32_t hash,
                                     uint32_t *position)
{
    while (index->slots) {
        struct kp_index_slot slot = index->slots[(*position)++ & index->mask];
        if (!slot.item || slot.hash == hash)
            return slot.item - 1;
    }
    return KP_NONE;
}

static inline uint32_t kp_index_first(const struct kp_index *index, uint64_t hash)
{
    return kp_index_next(index, (uint32_t)hash, &(uint32_t){(uint32_t)hash});
}

KP_PREFETCHER kp_index_prefetch(const struct kp_index *index, uint64_t hash)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[hash & index->mask]);
}

/* Returns `item`. It does not look for an equal one. */
uint32_t kp_index_add(struct kp_index *index, uint64_t hash, uint32_t item);
/* `hash` is the one that it was added with. An item that is not there is passed over. */
void kp_index_remove(struct kp_index *index, uint64_t hash, uint32_t item);
void kp_index_release(struct kp_index *index);

/*
 * Distinct strings, numbered from 0 in order of arrival. It owns its copies, and their addresses
 * never change, so two of its names are equal if their pointers are. A zeroed one is empty.
 */
struct kp_names {
    struct kp_strings list;
    struct kp_index index;
};

/* KP_NONE if it is not there. */
uint32_t kp_names_find(const struct kp_names *names, const char *text);
/* These two add the text unless it is there, and give its number or the lasting copy. */
uint32_t kp_names_add(struct kp_names *names, const char *text);
KP_NEVER_NULL const char *kp_names_keep(struct kp_names *names, const char *text);
void kp_names_release(struct kp_names *names);
#define KP_AUTO_NAMES KP_CLEANUP(kp_names_release)

#endif
