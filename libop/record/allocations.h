/*
 * The aggregate for allocations and DMA mappings. The kernel counts those in lots, each of which
 * has one stack (daemon/source/memory.bpf.c). A source tells of a new lot once, and then of its
 * counts:
 *
 *     kp_allocations_open(aggregate, &record);
 *     kp_allocations_count(aggregate, record.lot, &counts, now);   // in each slice
 *     kp_allocations_close(aggregate, record.lot);                 // once all of it is freed
 *
 * What the counts have grown by becomes rows. A free is booked under the stack and the slice of its
 * lot, whoever does it and whenever. What a lot has live when its module has been gone for a while
 * is booked as outlived, and what it has live when a session ends is inherited by the next.
 */
#ifndef KP_RECORD_ALLOCATIONS_H
#define KP_RECORD_ALLOCATIONS_H

#include "record/aggregate.h"

struct kp_lot_sum {
    uint64_t count, bytes;
};

/* Since the lot was opened. */
struct kp_lot_counts {
    struct kp_lot_sum allocated, freed, bounced;
    uint64_t dma_mask;
};

extern const struct kp_aggregate_type kp_allocations_type;

/* For how long after rmmod its frees may still come, from RCU and from work items. At first 0. */
void kp_allocations_set_grace(struct kp_aggregate *aggregate, uint64_t grace);

void kp_allocations_open(struct kp_aggregate *aggregate, const struct kp_lot_record *record);
/* Tells of a stack that has freed something of the record's lot. */
void kp_allocations_add_freer(struct kp_aggregate *aggregate, const struct kp_lot_record *record);
/* The lot must be open. Returns whether its counts are as they were, with nothing live. */
bool kp_allocations_count(struct kp_aggregate *aggregate, uint32_t lot,
                          const struct kp_lot_counts *counts, uint64_t time);
void kp_allocations_close(struct kp_aggregate *aggregate, uint32_t lot);

/* The numbers of the open lots. Closing one moves the last into its place. */
size_t kp_allocations_lots(const struct kp_aggregate *aggregate);
uint32_t kp_allocations_lot_at(const struct kp_aggregate *aggregate, size_t position);
/* When it will next call something outlived, by the counts that it has then; or KP_FOREVER. */
uint64_t kp_allocations_next_verdict(const struct kp_aggregate *aggregate);

#endif
