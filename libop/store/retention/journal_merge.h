/*
 * Turns a journal into a smaller one. Slices that follow each other become minutes, split only at
 * marks, and a flood of marks or other events is thinned to its first and its last ones.
 */
#ifndef KP_STORE_RETENTION_JOURNAL_MERGE_H
#define KP_STORE_RETENTION_JOURNAL_MERGE_H

#include "base/clock.h"
#include "store/format/journal.h"

#define KP_COARSE_SLICE (60 * KP_SECOND)

/* Zero it and set the first two fields. Visit the journal with _survey(), and again with _add(). */
struct kp_journal_merge {
    uint64_t expire_before; /* records before this are dropped */
    uint64_t event_budget;  /* about how many bytes of each type of event are kept */

    struct kp_buf body;             /* the new records, for the caller to take at any time */
    KP_VEC(struct kp_slice) slices; /* the new slices, sorted once it is finished */
    uint64_t expired_time, expired_until;
    uint64_t dropped_marks, dropped_events;

    /* Private. */
    uint64_t total[KP_JOURNAL_TYPES], passed[KP_JOURNAL_TYPES];
    KP_VEC(struct kp_journal_entry) open; /* a slice that is being added to, and its devices */
};

/* Both are kp_journal_visitors. */
void kp_journal_merge_survey(void *merge, const struct kp_journal_entry *entry);
void kp_journal_merge_add(void *merge, const struct kp_journal_entry *entry);
void kp_journal_merge_finish(struct kp_journal_merge *merge);
/* The new slice that an old one has become part of, or else the old one. */
struct kp_slice kp_journal_merge_slice(const struct kp_journal_merge *merge, struct kp_slice old);
void kp_journal_merge_release(struct kp_journal_merge *merge);

#endif
