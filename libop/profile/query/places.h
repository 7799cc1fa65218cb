/*
 * Records summed by their kind, their detail and their place: the function and source line that
 * KP_CREDIT_PLACE gives them. The profile must keep its stacks.
 */
#ifndef KP_PROFILE_QUERY_PLACES_H
#define KP_PROFILE_QUERY_PLACES_H

#include "profile/select/symbol_filter.h"

/* Positions in the symbolizer's tables. The line is KP_NONE where it was not looked up. */
struct kp_site {
    uint32_t function, line;
};

/* The credited frame of the stacks that ended some waits. For a lock, that is its holder. */
struct kp_waker {
    struct kp_site site;
    uint64_t waits; /* a wait that several holders share counts for the longest */
    uint64_t time;  /* its share of the waits for a lock; else 0 */
};

struct kp_place {
    struct kp_site site;
    enum kp_stack_kind kind;
    uint32_t detail;            /* such as a wait's reason; 0 for a kind with balances */
    struct kp_amount amount;    /* for allocations, all that were made */
    uint64_t longest, runnable; /* in nanoseconds; the latter is a part of the weight */
    struct kp_amount live;      /* the allocations that have not been freed */
    struct kp_amount leaked;    /* those of them that were live at rmmod */
    struct kp_amount bounced;   /* the DMA mappings that went through swiotlb, */
    uint64_t dma_mask;          /* and their device's mask */
    /* Most time, then most waits first; needs KP_BY(WAKER). For allocations, those that have freed
     * them. */
    KP_VEC(struct kp_waker) wakers;
};

/* Laid out as a KP_VEC. The heaviest comes first; for allocations, the one with most live bytes. */
struct kp_places {
    struct kp_place *at;
    size_t count, capacity;
};

/* Lines are looked up in modules and in binaries that were picked, or with `all_lines` in all. */
void kp_places_compute(struct kp_places *places, struct kp_symbolizer *symbolizer,
                       const struct kp_symbol_filter *filter, bool all_lines);
void kp_places_release(struct kp_places *places);
#define KP_AUTO_PLACES KP_CLEANUP(kp_places_release)

/* The site's line in its function's own file. The file is "" if it is not known. */
struct kp_position kp_site_position(const struct kp_symbolizer *symbolizer, struct kp_site site);

#endif
