/* A counting sort, for keys that are small numbers, such as a table's positions. */
#ifndef KP_BASE_ORDER_H
#define KP_BASE_ORDER_H

#include "base/memory.h"

/* The positions whose key is k end at items[ends[k]], and keep their order. */
struct kp_order {
    uint32_t *items, *ends;
};

/* Each of the `count` keys is below `limit`. */
struct kp_order kp_order_by_key(const uint32_t *keys, size_t count, size_t limit);
void kp_order_release(struct kp_order *order);

struct kp_rank {
    uint32_t key;
    uint32_t position;
};

void kp_sort_ranks(struct kp_rank *ranks, size_t count);

#endif
