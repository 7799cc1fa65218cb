/*
 * Finds who a task really waited for, where tasks queue for a lock.
 *
 * A wait ends with the unlock of the task before it in the queue, which may have held the lock for
 * no time at all. So the last hand-overs of locks are remembered, and a wait goes to whoever held
 * the lock for the largest part of it:
 *
 *     hog holds |--------------------|            A is woken by hog
 *     A waits       .................|-|          B is woken by A, and is given hog as well
 *     B waits          ................|-|
 */
#ifndef KP_RECORD_HOLDERS_H
#define KP_RECORD_HOLDERS_H

#include "record/records.h"

#define KP_HAND_OVERS 256
#define KP_HOLDER_DEPTH 48

/* An unlock that woke a task. */
struct kp_hand_over {
    uint64_t lock, time;
    uint64_t frames[KP_HOLDER_DEPTH];
    struct kp_known_call call;
    struct kp_call_chain chain; /* points to those two */
};

/* It starts zeroed, and must not move. */
struct kp_holders {
    struct kp_hand_over recent[KP_HAND_OVERS]; /* a ring */
    size_t count;
};

/*
 * Notes the unlock that ended a wait whose lock and waker are known, and returns that of the
 * longest holder, until the next call.
 */
const struct kp_hand_over *kp_holders_find(struct kp_holders *holders,
                                           const struct kp_wait_record *wait);

#endif
