/*
 * The one map from slices to steps, for readers that cannot afford to hold something of every
 * second. A step is a stretch of wall time, and a slice belongs to the step that has its middle.
 *
 * Neighbouring slices are joined until a step has the wanted length, but never across a gap in the
 * recording or a stretch that is protected. A slice in such a stretch has no step, and stands for
 * itself. With a length of 3, a mark at 5, and 9 to 11 protected:
 *
 *     slices   0 1 2 3 4 5 6 7 8 9 10 11 12 13
 *     steps    [-----[---[-----[-.  .  [-------
 *
 * Nothing stored changes. store/retention/journal_merge.h is what makes time coarser on disk.
 */
#ifndef KP_PROFILE_SELECT_STEPS_H
#define KP_PROFILE_SELECT_STEPS_H

#include "profile/select/journals.h"

/* Laid out as a KP_VEC, in order of time. No step is empty, and none overlap. Zeroed, it has none.
 */
struct kp_steps {
    struct kp_slice *at;
    size_t count, capacity;
    uint64_t length;
    kp_slices protected;
};

/* Before reading. A stretch of no length, such as a mark, only keeps its two sides apart. */
void kp_steps_protect(struct kp_steps *steps, uint64_t start, uint64_t end);
/* Makes the steps of the slices that the journals have in their ranges. */
KP_RESULT kp_steps_read(struct kp_steps *steps, uint64_t length, const struct kp_journals *journals,
                        const struct kp_session_set *sessions);
/* Doubles the length, which about halves their number. */
void kp_steps_coarsen(struct kp_steps *steps);
/* Gives a slice a step if it has none, as when a journal is damaged. */
void kp_steps_cover(struct kp_steps *steps, struct kp_slice slice);
void kp_steps_release(struct kp_steps *steps);

/* The position of a slice's step, or KP_NONE. */
uint32_t kp_steps_find(const struct kp_steps *steps, struct kp_slice slice);
/* The slice's step, or else the slice. Slices come in order, so it tries step `*latest` first. */
struct kp_slice kp_steps_map(const struct kp_steps *steps, struct kp_slice slice, uint32_t *latest);

#endif
