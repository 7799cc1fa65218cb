#include "profile/load/old_slices.h"

#define HOUR (3600 * KP_SECOND)
#define DAY (24 * HOUR)

struct joiner {
    struct kp_session_slices joined;
    uint64_t length; /* from which on a joined slice takes no more */
    /* Of the session being read. */
    uint32_t session;
    uint64_t reached, whole_until;
};

static struct kp_slice *last_joined(const struct joiner *joiner)
{
    return joiner->joined.count && kp_vec_last(&joiner->joined)->session == joiner->session
               ? &kp_vec_last(&joiner->joined)->slice
               : NULL;
}

static void add_slice(struct joiner *joiner, struct kp_slice slice)
{
    struct kp_slice *last = last_joined(joiner);

    if (last && last->end == slice.start && last->end - last->start < joiner->length)
        last->end = slice.end;
    else
        kp_vec_push(&joiner->joined, (struct kp_session_slice){slice, joiner->session});
}

static void take_entry(void *context, const struct kp_journal_entry *entry)
{
    struct joiner *joiner = context;
    struct kp_slice time = {entry->time, entry->time + entry->duration};

    if (kp_journal_is_device_work(entry))
        return;
    /* An event is late, or the clock was set back and two runs share their time. */
    while (last_joined(joiner) && last_joined(joiner)->end > time.start)
        joiner->joined.count--;
    if (entry->type != KP_JOURNAL_SLICE) {
        joiner->whole_until = time.start + HOUR;
        return;
    }
    if (time.start >= KP_MAX(joiner->reached, joiner->whole_until))
        add_slice(joiner, time);
    joiner->reached = KP_MAX(joiner->reached, time.end);
}

struct kp_error *kp_join_old_slices(struct kp_journals *journals,
                                    const struct kp_session_set *sessions)
{
    if (journals->duration <= KP_LONGEST_UNJOINED)
        return NULL;
    struct joiner joiner = {.length = journals->duration / (DAY / KP_SECOND)};
    struct kp_error *error = NULL;

    for (; joiner.session < sessions->count && !error; joiner.session++) {
        joiner.reached = joiner.whole_until = 0;
        error = kp_journals_visit(journals, sessions, joiner.session, take_entry, &joiner);
    }
    journals->joined = joiner.joined;
    return error;
}
