/*
 * Copies of stacks that outlast the modules and programs of the code map, for rows that are stored
 * long after their stack was taken. Equal ones are shared.
 *
 *     struct kp_kept_stack *kept = kp_kept_stacks_take(&stacks, &sample);
 *     ...
 *     struct kp_sample later = kept->sample;
 *     kp_kept_stacks_put(&stacks, kept);
 */
#ifndef KP_RECORD_KEPT_STACKS_H
#define KP_RECORD_KEPT_STACKS_H

#include "base/map.h"
#include "store/format/block.h"

struct kp_owned_region;

/* It owns all that its sample points to. */
struct kp_kept_stack {
    struct kp_sample sample; /* has the frames, task, CPU and context */

    /* Private. */
    uint64_t hash;
    uint32_t references;
    struct kp_task task;
    KP_VEC(struct kp_owned_region *) regions;
    struct kp_frame frames[];
};

struct kp_known_stack {
    uint64_t hash; /* stands for the stack */
    struct kp_kept_stack *stack;
};

KP_DEFINE_MAP_TYPE(kp_kept_stacks, struct kp_known_stack)

/* The sample's frames must be finished. */
struct kp_kept_stack *kp_kept_stacks_take(struct kp_kept_stacks *stacks,
                                          const struct kp_sample *sample);
/* Accepts NULL. The map has no memory left once all its stacks have been put. */
void kp_kept_stacks_put(struct kp_kept_stacks *stacks, struct kp_kept_stack *stack);

#endif
