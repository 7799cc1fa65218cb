/*
 * Tells from a wait's stack, and from its waker's, what it waited for.
 *
 *     schedule < wait_for_completion < dp_send                     a completion
 *     schedule < wait_for_completion < __flush_work < dp_stop      a work item
 *     schedule < dp_thread < kthread                               work, so the thread is idle
 */
#ifndef KP_RECORD_WAIT_REASONS_H
#define KP_RECORD_WAIT_REASONS_H

#include "base/map.h"
#include "record/stack.h"

/* A module's thread that has been seen to wait for work to be given to it. */
struct kp_served_thread {
    uint32_t tid;
};

KP_DEFINE_MAP_TYPE(kp_served_threads, struct kp_served_thread)

/* A record with its stacks resolved. It borrows everything. */
struct kp_resolved_wait {
    const struct kp_wait_record *record;
    const struct kp_code_map *code;
    struct kp_stack *stack, *waker;
};

/* `threads` starts zeroed, and is what this remembers from one wait to the next. */
enum kp_wait_reason kp_wait_classify(const struct kp_resolved_wait *wait,
                                     struct kp_served_threads *threads);
void kp_served_threads_free(struct kp_served_threads *threads);
/* Whether it ended because its time was up. */
bool kp_wait_has_run_out(const struct kp_resolved_wait *wait);

static inline bool kp_wait_is_for_lock(enum kp_wait_reason reason)
{
    return kp_detail_of(KP_STACK_WAITS, reason)->is_lock;
}

static inline bool kp_wait_is_flush(enum kp_wait_reason reason)
{
    return reason == KP_WAIT_FLUSH_WORK || reason == KP_WAIT_FLUSH_QUEUE;
}

#endif
