/*
 * Resolves the two stacks of a wait, and puts back what tail calls have taken off them. A work item
 * that ends in "msleep(10); }" sleeps with no frame of its own:
 *
 *     msleep < process_one_work < ...      becomes      msleep < dp_work < process_one_work < ...
 *
 * A direct call tells its target by its instruction. For a call through a pointer the source must
 * say what the kernel was calling, which it does for work items, timers, tasklets and block
 * drivers' completions.
 */
#ifndef KP_RECORD_WAIT_STACKS_H
#define KP_RECORD_WAIT_STACKS_H

#include "record/live_code.h"

void kp_wait_resolve_sleeper(struct kp_live_code *live, struct kp_stack *stack,
                             const struct kp_wait_record *record);
/* Its depth is 0 if there is none. Returns false if the function that woke may be missing. */
bool kp_wait_resolve_waker(struct kp_live_code *live, struct kp_stack *waker,
                           const struct kp_wait_record *record);
/* The chain's outermost call in the module that has the address `driver`, or 0. */
uint64_t kp_wait_find_entry(struct kp_live_code *live, const struct kp_call_chain *chain,
                            uint64_t driver, uint64_t time);
/* A flush is ended by the worker, once the item has run. This makes that item the waker. */
void kp_wait_name_work_item(struct kp_live_code *live, struct kp_stack *waker,
                            const struct kp_wait_record *record);

static inline bool kp_stack_has_module(const struct kp_stack *stack)
{
    return kp_stack_first_in_module(stack) < stack->depth;
}

#endif
