/*
 * The aggregate for allocations. It remembers each one that is live, so that its free, whoever
 * does that and whenever, is booked under the stack and the slice of the allocation.
 */
#ifndef KP_RECORD_ALLOCATIONS_H
#define KP_RECORD_ALLOCATIONS_H

#include "record/aggregate.h"

/* More live allocations than this are counted as lost. */
#define KP_MOST_LIVE_ALLOCATIONS (1U << 18)

extern const struct kp_aggregate_type kp_allocations_type;

void kp_allocations_add(struct kp_aggregate *aggregate, const struct kp_allocation_record *record);
/* An address that it does not know is passed over. */
void kp_allocations_free(struct kp_aggregate *aggregate, uint64_t address);

#endif
