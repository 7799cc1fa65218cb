/*
 * What the sessions' journals say of the selected time: how long it is, and what happened in it.
 */
#ifndef KP_PROFILE_SELECT_JOURNALS_H
#define KP_PROFILE_SELECT_JOURNALS_H

#include "profile/select/time_ranges.h"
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
    kp_slices ranges; /* for each session: the selected time that still has the measure */
    struct kp_session_slices merged;         /* the minutes that --max-size made of seconds */
    KP_VEC(struct kp_session_entry) entries; /* the other records in the ranges, if asked for */
    kp_slices spans;   /* what the slices cover; a new one begins wherever time goes back */
    uint64_t duration; /* the time sampled within the ranges */
};

/* It reads no file unless the selection has a range or `keep_entries` is set. */
KP_RESULT kp_journals_read(struct kp_journals *journals, const struct kp_session_set *sessions,
                           const kp_slices *ranges, const struct kp_selection *selection,
                           bool keep_entries, const struct kp_notes *damage);
/* Reads one session's journal again, and visits all its records that are within its range. */
KP_RESULT kp_journals_visit(const struct kp_journals *journals,
                            const struct kp_session_set *sessions, uint32_t session,
                            kp_journal_visitor *visit, void *context);
void kp_journals_release(struct kp_journals *journals);

/*
 * What a slice has been merged into, or else the slice. A sample file follows the
 * journal's merging only later, if the daemon is not stopped first.
 */
struct kp_slice kp_journals_merged_slice(const struct kp_journals *journals, uint32_t session,
                                         struct kp_slice slice);

static inline struct kp_slice kp_journal_entry_time(const struct kp_journal_entry *entry)
{
    return (struct kp_slice){.start = entry->time, .end = entry->time + entry->duration};
}

#endif
