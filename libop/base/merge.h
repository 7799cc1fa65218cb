/*
 * The one merge by time. A stream is anything that gives records in order of time: a CPU's ring, a
 * trace buffer, a source of the daemon. The merge never looks into one. It is told the time of each
 * stream's next record, and says whose turn it is.
 *
 *     struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};
 *     struct ring *ring;
 *
 *     KP_EACH(each, &rings)
 *         kp_merge_add(&merge, each, next_time(each));
 *     while ((ring = kp_merge_first(&merge, until))) {
 *         take_record(ring);
 *         kp_merge_advance(&merge, next_time(ring));
 *     }
 *
 * A stream with no record has the time KP_FOREVER, and is out of the merge. Of records with equal
 * times, those of the stream that was added first come first.
 */
#ifndef KP_BASE_MERGE_H
#define KP_BASE_MERGE_H

#include "base/clock.h"
#include "base/vec.h"

struct kp_merge_entry {
    uint64_t time;
    size_t rank; /* how many streams were added before it */
    void *stream;
};

/* A zeroed one is empty. */
struct kp_merge {
    KP_VEC(struct kp_merge_entry) heap; /* the earliest first */
    size_t added;
};

void kp_merge_add(struct kp_merge *merge, void *stream, uint64_t time);
/* The time of the earliest record, or KP_FOREVER. */
uint64_t kp_merge_time(const struct kp_merge *merge);
/* The stream with the earliest record, or NULL if there is none up to `until`. */
void *kp_merge_first(const struct kp_merge *merge, uint64_t until);
/* Up to which time the first stream keeps its turn, for a caller that takes many records at once.
 */
uint64_t kp_merge_turn_end(const struct kp_merge *merge);
/* Tells the time of the first stream's next record. */
void kp_merge_advance(struct kp_merge *merge, uint64_t time);
/* Leaves it empty. */
void kp_merge_release(struct kp_merge *merge);

#endif
