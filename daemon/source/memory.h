/* What memory.bpf.c and the daemon share. memory.bpf.c explains lines and lots. */
#ifndef KP_DAEMON_SOURCE_MEMORY_H
#define KP_DAEMON_SOURCE_MEMORY_H

#include "daemon/source/traced.h"

enum memory_family {
    MEMORY_SLAB,
    MEMORY_PAGES,
    MEMORY_VMALLOC,
    MEMORY_PER_CPU,
    MEMORY_POOL_PAGE,
    MEMORY_COHERENT,
    MEMORY_DMA_POOL,
    /* These come with every packet, so their line is the module's call alone. That of
     * the others also has the caller of the module's function. */
    MEMORY_FIRST_HOT,
    MEMORY_SKB = MEMORY_FIRST_HOT,
    MEMORY_FRAGMENT,
    MEMORY_MAPPING
};

/* What a piece of the kernel's text means to the search for a module: see kernel/allocators.h. */
enum {
    MEMORY_IN_SLAB = 1,
    MEMORY_IN_VMALLOC = 2,
    MEMORY_IN_WRAPPER = 4,
    MEMORY_ENDS_SEARCH = 8,
    MEMORY_IN_PLUMBING = 16,
    MEMORY_IN_TRACER = 32,
    MEMORY_RETURN_HOOK = 64
};
/* The map `roles` has a byte of those for each step of the text. */
#define MEMORY_ROLE_STEP 16

#define MEMORY_MOST_LOTS (1U << 16)

/* Of the table of what is live: see memory_table.bpf.h. */
struct memory_slot {
    __u64 key, value, passed;
};

/* The counts only grow, until the daemon zeroes it for its next use. */
struct memory_lot {
    __u64 line; /* 0 while it is not in use */
    __u64 allocated, allocated_bytes, freed, freed_bytes;
    __u64 bounced, bounced_bytes, dma_mask;
    __u64 freers; /* a Bloom filter of the call sites that have freed from it */
    __u32 epoch;
    __u16 family, number;
    __u64 home_in; /* the generation in which its line falls back on it, or 0 */
};

struct memory_setup {
    __u32 slots, lot_mask;
    __u32 cpus;
    __u16 is_x86;
    __u16 has_cast; /* bpf_rdonly_cast(), which came in Linux 6.2 */
};

struct memory_shared {
    __u64 generation;      /* grows as modules come and go */
    __u32 epoch;           /* the daemon moves it on with each slice */
    __u32 lots_are_scarce; /* the daemon sets it */
    __u64 stood_in[TRACED_LOSSES];
};

enum memory_record_type {
    MEMORY_NEW_LOT,
    MEMORY_FREER
};

struct memory_record {
    struct traced_origin origin;
    __u32 lot, family;
    struct traced_stack stack;
};

#endif
