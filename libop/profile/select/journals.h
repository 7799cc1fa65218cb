/*
 * The selected time of each session, and what its journal says of that time. --since and --until
 * may name marks, and each session has marks of its own, so each has a range of its own.
 */
#ifndef KP_PROFILE_SELECT_JOURNALS_H
#define KP_PROFILE_SELECT_JOURNALS_H

#include "profile/select/session_set.h"
#include "store/format/journal.h"

/* `session` is a position in the session set. */
struct kp_session_slice {
    struct kp_slice slice;
    uint32_t session;
};

/* In order of session and time, and laid out as a KP_VEC. */
struct kp_session_slices {
    struct kp_session_slice *at;
    size_t count, capacity;
};

struct kp_session_entry {
    struct kp_journal_entry entry;
    uint32_t session;
};

/*
 * Its lists are in order of session, and then in the journal's order. It owns them, and belongs to
 * its profile's thread. Slices and devices' work, which come every second, are not kept.
 */
struct kp_journals {
    KP_VEC(struct kp_slice) ranges;          /* one for each session */
    struct kp_session_slices merged;         /* the minutes that --max-size made of seconds */
    struct kp_session_slices joined;         /* by old_slices.h, for this reader alone */
    KP_VEC(struct kp_session_entry) entries; /* the other records in the ranges, if asked for */
    uint64_t duration;                       /* the time sampled within the ranges */
};

/* It reads no file unless the selection has a range or `keep_entries` is set. */
KP_RESULT kp_journals_read(struct kp_journals *journals, const struct kp_session_set *sessions,
                           const struct kp_selection *selection, bool keep_entries,
                           const struct kp_notes *damage);
/*
 * Reads one session's journal again, and visits all its records that are within its range. Slices
 * that are joined come as one.
 */
KP_RESULT kp_journals_visit(const struct kp_journals *journals,
                            const struct kp_session_set *sessions, uint32_t session,
                            kp_journal_visitor *visit, void *context);
void kp_journals_release(struct kp_journals *journals);

/*
 * What a slice has been merged or joined into, or else the slice. A sample file follows the
 * journal's merging only later, if the daemon is not stopped first.
 */
struct kp_slice kp_journals_merged_slice(const struct kp_journals *journals, uint32_t session,
                                         struct kp_slice slice);

/* A slice is in a time range if its middle is. */
static inline bool kp_slice_in_range(struct kp_slice slice, struct kp_slice range)
{
    uint64_t middle = slice.start + (slice.end - slice.start) / 2;

    return middle >= range.start && middle < range.end;
}

#endif
