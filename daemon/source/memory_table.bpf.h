/*
 * What is live, and the lot that each free is to be counted in.
 *
 * Every free in the machine looks here, so this is a hash table in a plain array, with no lock and
 * no helper. A key has a sequence of slots, and its entry lies in the first that was empty. Each
 * slot counts the entries that have passed it, so nearly every search ends at its first slot. Only
 * that case is inline: a call costs as much as all of it.
 *
 * No two CPUs can allocate or free one object at once, so they race only for empty slots, and for
 * a DMA address that is mapped more than once.
 */
#ifndef KP_DAEMON_SOURCE_MEMORY_TABLE_BPF_H
#define KP_DAEMON_SOURCE_MEMORY_TABLE_BPF_H

#include "daemon/source/memory.h"
#include "daemon/source/traced.bpf.h"

#define MOST_TRIES 48
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* An entry's value, from the top: bytes, copies, whether it counts as an allocation, its lot. */
#define BYTES_SHIFT 31
#define MOST_BYTES ((1ULL << (64 - BYTES_SHIFT)) - 1)
#define ONE_COPY (1ULL << 17)
#define COPIES ((1ULL << BYTES_SHIFT) - ONE_COPY)
#define COUNTS (1ULL << 16)

#define ARRAY_OF(name, value_type, count, flags)                                                   \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(max_entries, count);                                                                \
        __uint(map_flags, flags);                                                                  \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* The daemon sets their sizes. Lots are numbered from 1, so that 0 is none. */
ARRAY_OF(live, struct memory_slot, 1, 0);
ARRAY_OF(lots, struct memory_lot, 1, BPF_F_MMAPABLE);

const volatile struct memory_setup memory_setup;
struct memory_shared memory;

static __always_inline void *element(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * GOLDEN_RATIO;
    return hash ^ hash >> 29;
}

/*
 * Slab objects, skbs and vmalloc areas go by their addresses, and pages by their struct page's.
 * Other families could have the same ones, so their keys differ in the top byte.
 */
static __always_inline __u64 key_in(enum memory_family family, __u64 address)
{
    return address ^ (__u64)family << 56;
}

static __always_inline struct memory_lot *lot_in(__u64 value)
{
    return element(&lots, (__u32)value & (MEMORY_MOST_LOTS - 1));
}

static __always_inline struct memory_slot *slot_of(__u64 key, __u32 try)
{
    __u64 hash = (try ? mix(key, try) : key) * GOLDEN_RATIO >> 32;

    return element(&live, (__u32)(hash * memory_setup.slots >> 32));
}

/*
 * A function that is not static is verified once for each program, and not at each of its calls.
 * This one returns the try at which the key is found, or -1.
 */
__noinline int find_entry(__u64 key)
{
#pragma nounroll
    for (int try = 0; try < MOST_TRIES; try++) {
        const struct memory_slot *slot = slot_of(key, try);

        if (slot && slot->key == key)
            return try;
        if (!slot || !slot->passed)
            break;
    }
    return -1;
}

/* 0 if the key is not live. */
static __always_inline __u64 bytes_of(__u64 key)
{
    int try = find_entry(key);
    const struct memory_slot *slot = try < 0 ? NULL : slot_of(key, try);

    return slot ? slot->value >> BYTES_SHIFT : 0;
}

__noinline int count_passes(__u64 key, __u32 tries, __s64 change)
{
#pragma nounroll
    for (__u32 try = 0; try < MOST_TRIES && try < tries; try++) {
        struct memory_slot *slot = slot_of(key, try);

        if (slot)
            __sync_fetch_and_add(&slot->passed, change);
    }
    return 0;
}

/* Adding. */

static __always_inline bool claim_slot(struct memory_slot *slot, __u64 key, __u64 value)
{
    if (!slot || __sync_val_compare_and_swap(&slot->key, 0, key))
        return false;
    slot->value = value;
    return true;
}

__noinline int claim_later_slot(__u64 key, __u64 value)
{
    __u32 try = 1;

#pragma nounroll
    while (try < MOST_TRIES && !claim_slot(slot_of(key, try), key, value))
        try++;
    if (try < MOST_TRIES)
        count_passes(key, try, 1);
    else if (value & COUNTS)
        count_loss(TRACED_LOST_RECORDS, 1);
    return try < MOST_TRIES;
}

static __always_inline void count_allocation(struct memory_lot *lot, __u64 bytes, bool counts)
{
    __sync_fetch_and_add(&lot->allocated_bytes, bytes);
    if (counts)
        __sync_fetch_and_add(&lot->allocated, 1);
}

/* `first` is the key's first slot. Only a part of an allocation has no `counts`. */
static __always_inline void add_entry(struct memory_slot *first, __u64 key, struct memory_lot *lot,
                                      __u64 bytes, bool counts)
{
    bytes &= MOST_BYTES;
    __u64 value = bytes << BYTES_SHIFT | ONE_COPY | (counts ? COUNTS : 0) | lot->number;

    if (claim_slot(first, key, value) || claim_later_slot(key, value))
        count_allocation(lot, bytes, counts);
}

/*
 * Without an IOMMU a buffer has the same DMA address each time that it is mapped, so a missing
 * unmap piles up there. Adds to such an entry if it is of the same line, and returns whether it
 * has.
 */
__noinline int add_copy(__u64 key, __u64 line, __u64 bytes)
{
    int try = find_entry(key);
    struct memory_slot *slot = try < 0 ? NULL : slot_of(key, try);
    __u64 value = slot ? slot->value : 0;
    struct memory_lot *lot = lot_in(value);

    if (!slot || !lot || lot->line != line || value >> BYTES_SHIFT != bytes ||
        (value & COPIES) == COPIES ||
        __sync_val_compare_and_swap(&slot->value, value, value + ONE_COPY) != value)
        return false;
    count_allocation(lot, bytes, true);
    return true;
}

/* Removing. These two return the value that the entry had, or 0. */

__noinline __u64 take_copy(__u64 key)
{
#pragma nounroll
    for (int races = 0; races < 4; races++) {
        int try = find_entry(key);
        struct memory_slot *slot = try < 0 ? NULL : slot_of(key, try);

        if (!slot)
            return 0;
        __u64 value = slot->value, rest = (value & COPIES) > ONE_COPY ? value - ONE_COPY : 0;

        if (!value || __sync_val_compare_and_swap(&slot->value, value, rest) != value)
            continue;
        if (!rest) {
            slot->key = 0;
            count_passes(key, try, -1);
        }
        return value;
    }
    count_loss(TRACED_LOST_FREES, 1);
    return 0;
}

static __always_inline __u64 take_entry(struct memory_slot *first, __u64 key)
{
    if (first->key != key)
        return first->passed ? take_copy(key) : 0;
    __u64 value = first->value;

    if ((value & COPIES) != ONE_COPY ||
        __sync_val_compare_and_swap(&first->value, value, 0) != value)
        return take_copy(key);
    first->key = 0;
    return value;
}

/* Counts a free, if the key is live, and returns its lot. The key must not be 0. */
static __always_inline struct memory_lot *count_free(__u64 key)
{
    struct memory_slot *first = slot_of(key, 0);
    __u64 value = first ? take_entry(first, key) : 0;
    struct memory_lot *lot = value ? lot_in(value) : NULL;

    if (!lot)
        return NULL;
    __sync_fetch_and_add(&lot->freed_bytes, value >> BYTES_SHIFT);
    if (value & COUNTS)
        __sync_fetch_and_add(&lot->freed, 1);
    return lot;
}

/* The same, where speed matters less. Returns whether the key was live. */
__noinline int remove_entry(__u64 key)
{
    return key && count_free(key);
}

#endif
