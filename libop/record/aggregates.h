/* The recorder's aggregates (aggregate.h), one for each kind of record. */
#ifndef KP_RECORD_AGGREGATES_H
#define KP_RECORD_AGGREGATES_H

#include "record/aggregate.h"

struct kp_aggregates {
    struct kp_aggregate *of[KP_STACK_KINDS];
};

/* Both must outlive them. */
void kp_aggregates_init(struct kp_aggregates *aggregates, struct kp_collector *collector,
                        struct kp_live_code *live);
void kp_aggregates_tell(struct kp_aggregates *aggregates, struct kp_occasion occasion);
void kp_aggregates_release(struct kp_aggregates *aggregates);

#endif
