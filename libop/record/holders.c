#include "record/holders.h"

#include "base/vec.h"

static const struct kp_hand_over *note(struct kp_holders *holders,
                                       const struct kp_wait_record *wait)
{
    struct kp_hand_over *slot = &holders->recent[holders->count++ % KP_HAND_OVERS];

    *slot = (struct kp_hand_over){.lock = wait->lock, .time = wait->woken_at, .chain = wait->waker};
    slot->chain.kernel_depth = KP_MIN(wait->waker.kernel_depth, (size_t)KP_HOLDER_DEPTH);
    slot->chain.kernel =
        memcpy(slot->frames, wait->waker.kernel, slot->chain.kernel_depth * sizeof *slot->frames);
    if (wait->waker.call) {
        slot->call = *wait->waker.call;
        slot->chain.call = &slot->call;
    }
    return slot;
}

/* A task runs before it unlocks, so the records of one lock come in the order of its hand-overs. */
const struct kp_hand_over *kp_holders_find(struct kp_holders *holders,
                                           const struct kp_wait_record *wait)
{
    const struct kp_hand_over *later = note(holders, wait), *longest = later;
    uint64_t most = 0;

    for (size_t back = 2; back <= KP_MIN(holders->count, (size_t)KP_HAND_OVERS); back++) {
        const struct kp_hand_over *earlier =
            &holders->recent[(holders->count - back) % KP_HAND_OVERS];

        if (earlier->lock != wait->lock || earlier->time > later->time)
            continue;
        if (earlier->time <= wait->began)
            break;
        if (later->time - earlier->time > most) {
            most = later->time - earlier->time;
            longest = later;
        }
        later = earlier;
    }
    return later->time - wait->began > most ? later : longest;
}
