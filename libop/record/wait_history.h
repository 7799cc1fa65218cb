/*
 * Remembers the latest waits, to find what a task really waited for.
 *
 * Its waker may have had little part in that. Where tasks queue for a lock, the one before it may
 * have held the lock for no time at all. And a holder may itself have been waiting:
 *
 *     worker         |zzzzzzzzzzzz|               sleeps in a work item
 *     H holds    |--..............-|              flushes that item
 *     A waits      .................|--|
 *     B waits         ..................|-|       woken by A
 *
 * So a wait is shared among its *causes*. B's are: H, which waited for the worker, which slept; H
 * alone, while it ran; and A. A task runs before it wakes another, so the records of all causes
 * have come by the time of the wait's own. store/format/wait_chain.h says how a cause is stored.
 *
 * Short waits are kept only if they include a tick of a clock that all tasks share. So the causes
 * of such a wait are those at its tick, and they were kept as well.
 */
#ifndef KP_RECORD_WAIT_HISTORY_H
#define KP_RECORD_WAIT_HISTORY_H

#include "base/map.h"
#include "record/records.h"
#include "store/format/wait_chain.h"

#define KP_KEPT_DEPTH 48
#define KP_WAIT_LISTS 1024

/* A copy of the kernel's part of a stack. All that it does not use is zero. */
struct kp_kept_chain {
    uint64_t depth, work, skips_scheduler;
    struct kp_known_call call;
    uint8_t code_before[KP_CODE_BEFORE];
    uint64_t frames[KP_KEPT_DEPTH];
};

/* What the owner says of a wait. */
struct kp_wait_traits {
    uint8_t reason;  /* an enum kp_wait_reason */
    bool in_module;  /* its stack has a module's frame */
    bool is_nap;     /* it seems idle, but only its timer ended it, so work may have been pending */
    bool was_served; /* it had asked for something, which a task's code in a module then did */
    uint32_t waker;  /* that task; 0 for an interrupt, or if it is not known */
};

struct kp_past_wait {
    uint64_t began, woken_at; /* for one that was preempted, the latter is when it ran again */
    uint64_t sampled_at, stands_for, lock;
    uint64_t needed_from; /* of a nap: since when a task had waited for this one, or KP_FOREVER */
    uint64_t before_in_task, before_at_lock; /* the numbers of earlier ones in two lists */
    uint32_t tid, chain, waker_chain;        /* the last is known only for a lock */
    struct kp_wait_traits traits;
};

struct kp_wait_cause {
    const struct kp_past_wait *woken; /* whose waker stands first; for a lock, that is the holder */
    const struct kp_past_wait *links[KP_MOST_LINKS];
    size_t link_count;
    uint64_t time;
};

KP_DEFINE_MAP_TYPE(kp_kept_chains, struct kp_kept_chain)

/* It starts zeroed. */
struct kp_wait_history {
    /* Those of the wait that was last added, the latest first. They hold until the next. */
    KP_VEC(struct kp_wait_cause) causes;

    /* Private. */
    struct kp_past_wait *ring;
    uint64_t count, forgotten; /* waits are numbered from 1 */
    uint64_t by_task[KP_WAIT_LISTS], by_lock[KP_WAIT_LISTS];
    struct kp_kept_chains chains;
    size_t steps_left;
};

/*
 * Takes a wait that has been woken, and returns its number. It finds at least one cause, and their
 * times add up to that until the wake-up. For a short wait that stands for others it finds one.
 */
uint64_t kp_wait_history_add(struct kp_wait_history *history, const struct kp_wait_record *record,
                             struct kp_wait_traits traits);
/* NULL if it has been forgotten. */
const struct kp_past_wait *kp_wait_history_find(const struct kp_wait_history *history,
                                                uint64_t number);
/* As much of it as its stacks are resolved from. It holds until the next is added. */
struct kp_wait_record kp_wait_history_recall(const struct kp_wait_history *history,
                                             const struct kp_past_wait *wait);
void kp_wait_history_release(struct kp_wait_history *history);

struct kp_kept_chain kp_chain_keep(const struct kp_call_chain *chain, const uint8_t *code_before,
                                   uint64_t work);
/* Makes the record's stack point into the copy, and its waker too unless that is NULL. */
void kp_wait_record_use_kept(struct kp_wait_record *record, const struct kp_kept_chain *chain,
                             const struct kp_kept_chain *waker);

#endif
