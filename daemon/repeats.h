/*
 * The last sample of each CPU's idle task. An idle CPU gives the same one again and again, and
 * these are most of all samples, so they are counted without being placed again.
 */
#ifndef KP_DAEMON_REPEATS_H
#define KP_DAEMON_REPEATS_H

#include "records.h"
#include "store/batch.h"

struct repeat {
    struct kp_stored_row row; /* its block is NULL if there is nothing to repeat */
    uint64_t slice_start, ip;
    struct kp_event_info event;
    size_t depth;
    uint64_t chain[24];
};

struct repeats {
    KP_VEC(struct repeat) cpus;
};

/* Where an equal sample of this slice was stored, or NULL. */
const struct kp_stored_row *repeats_find(const struct repeats *repeats,
                                         const struct sample_record *record, struct kp_slice slice);
/* For an idle sample whose frames are all in the kernel's own text, which never changes hands. */
void repeats_note(struct repeats *repeats, const struct sample_record *record,
                  struct kp_slice slice, struct kp_stored_row row);
/* Call when the batch ends. */
void repeats_forget(struct repeats *repeats);

#endif
