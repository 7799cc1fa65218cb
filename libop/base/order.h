/*
 * Orders the items of a table by a number, in linear time, and leaves the table as it is.
 *
 *     for (uint32_t i = 0; i < count; i++)
 *         ranks[i] = (struct kp_rank){.key = rows[i].group, .position = i};
 *     kp_sort_ranks(ranks, count);
 *     first = &rows[ranks[0].position];
 *
 * Equal keys keep their order. So to sort by several keys, sort by the least significant first, set
 * the next key, and sort again.
 *
 * Use kp_vec_sort() unless a benchmark asks for this. With qsort() in its place, the replay of
 * 256 CPUs (tests/bench/run) takes 24% more CPU time.
 */
#ifndef KP_BASE_ORDER_H
#define KP_BASE_ORDER_H

#include "base/memory.h"

struct kp_rank {
    uint32_t key, position;
};

void kp_sort_ranks(struct kp_rank *ranks, size_t count);

#endif
