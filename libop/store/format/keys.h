/*
 * Finds what a block already has of a sample (its stack's node, its group and its task) by a hash
 * of all that tells it apart. Nearly every look at a large table misses the caches, so a slot holds
 * all that is compared: 96 bits of hash. Even in the largest batch, the chance that two things
 * share them is below 1 in 10^14.
 */
#ifndef KP_STORE_FORMAT_KEYS_H
#define KP_STORE_FORMAT_KEYS_H

#include "base/index.h"

struct kp_key {
    uint64_t first, second;
};

struct kp_key_slot {
    uint64_t first;
    uint32_t second;
    uint32_t item; /* plus one; zero is a free slot */
};

/* A zeroed table is empty. It belongs to one thread. */
struct kp_key_table {
    struct kp_key_slot *slots;
    uint32_t mask, used;
};

/* The key of `number` in the place that `hash` stands for, within what `outer` is the key of. */
static inline struct kp_key kp_key_extend(struct kp_key outer, uint64_t hash, uint64_t number)
{
    uint64_t second = (outer.second + number + 1) * 0xd6e8feb86659fd93ULL ^ hash;

    return (struct kp_key){kp_hash_mix(outer.first + hash, number), second << 31 | second >> 33};
}

/* For a text in an array of `size` bytes, a multiple of 8, whose unused ones are zero. */
struct kp_key kp_key_extend_text(struct kp_key outer, const char *text, size_t size);

static inline bool kp_key_equal(struct kp_key a, struct kp_key b)
{
    return a.first == b.first && a.second == b.second;
}

/* A search starts at the first of the four slots in a cache line, and seldom leaves the next. */
static inline uint32_t kp_key_start(uint64_t first)
{
    return (uint32_t)first & ~3U;
}

KP_PREFETCHER kp_key_table_prefetch(const struct kp_key_table *table, struct kp_key key)
{
    for (uint32_t slot = 0; slot < 8 && table->slots; slot += 4)
        __builtin_prefetch(&table->slots[(kp_key_start(key.first) + slot) & table->mask]);
}

/* The item, or KP_NONE. */
static inline uint32_t kp_key_table_find(const struct kp_key_table *table, struct kp_key key)
{
    for (uint32_t position = kp_key_start(key.first); table->slots; position++) {
        const struct kp_key_slot *slot = &table->slots[position & table->mask];
        if (!slot->item || (slot->first == key.first && slot->second == (uint32_t)key.second))
            return slot->item - 1;
    }
    return KP_NONE;
}

/* Makes room for that many keys in all. */
void kp_key_table_reserve(struct kp_key_table *table, size_t keys);
/* Returns `item`. */
uint32_t kp_key_table_add(struct kp_key_table *table, struct kp_key key, uint32_t item);
void kp_key_table_release(struct kp_key_table *table);

#endif
