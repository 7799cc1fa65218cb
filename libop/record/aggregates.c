#include "record/aggregates.h"

#include "record/allocations.h"
#include "record/stalls.h"
#include "record/waits.h"

/* Only the kinds that remember something between records have one. */
static const struct kp_aggregate_type *const types[KP_STACK_KINDS] = {
    [KP_STACK_WAITS] = &kp_waits_type,
    [KP_STACK_ALLOCATIONS] = &kp_allocations_type,
    [KP_STACK_STALLS] = &kp_stalls_type,
};

void kp_aggregates_init(struct kp_aggregates *aggregates, struct kp_collector *collector,
                        struct kp_live_code *live)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        aggregates->of[kind] =
            kp_alloc(1, types[kind] ? types[kind]->size : sizeof(struct kp_aggregate));
        *aggregates->of[kind] =
            (struct kp_aggregate){.collector = collector, .live = live, .all = aggregates->of};
    }
}

void kp_aggregates_tell(struct kp_aggregates *aggregates, struct kp_occasion occasion)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (types[kind] && types[kind]->tell)
            types[kind]->tell(aggregates->of[kind], &occasion);
}

void kp_aggregates_release(struct kp_aggregates *aggregates)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        if (types[kind])
            types[kind]->release(aggregates->of[kind]);
        free(KP_TAKE(aggregates->of[kind]));
    }
}
