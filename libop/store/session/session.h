/*
 * A session as a reader sees it: one manifest, and so one moment. That moment is pinned (pin.h)
 * while the session is open, whatever is merged, dropped, saved or reset meanwhile. A reader needs
 * no write access, and never makes the daemon wait.
 */
#ifndef KP_STORE_SESSION_SESSION_H
#define KP_STORE_SESSION_SESSION_H

#include "store/format/file_names.h"
#include "store/format/journal.h"

/* Never changes once it is open, so any thread may read through it. */
struct kp_session {
    char *path, *name; /* of the session directory; of the session in it */
    int dir, fd;
    struct kp_manifest manifest;
    char *recovery; /* why and how the manifest was rebuilt, or NULL */
    char *repair;   /* the command that mends it */
};

/* Owns the sessions; set a slot to NULL to take one. */
struct kp_sessions {
    struct kp_session **at;
    size_t count, capacity;
};

/* It borrows all that it points to. */
struct kp_block_visitor {
    /* Sees a block with its head only, and says whether to read the rest. May be NULL. */
    bool (*wants)(void *context, const struct kp_block *block);
    void (*visit)(void *context, const struct kp_block *block);
    void *context;
    const struct kp_notes *damage;
    uint64_t since; /* blocks that end before this may be passed over unread */
};

void kp_list_sessions(const char *path, struct kp_strings *names);
/* The code is ENOENT if there is no such session. */
KP_RESULT kp_session_open(const char *path, const char *name, struct kp_session **result);
void kp_session_destroy(struct kp_session *session);
KP_DEFINE_AUTO(kp_session)

/*
 * Opens the sessions that `wants` picks by name, so that a save meanwhile neither hides samples nor
 * shows them twice. One that is too new or beyond reading is left out, with a warning in `notes`,
 * unless it is the only one. A directory that is not there has no sessions.
 */
KP_RESULT kp_sessions_open(const char *path, bool (*wants)(void *context, const char *name),
                           void *context, struct kp_sessions *result, const struct kp_notes *notes);
void kp_sessions_release(struct kp_sessions *sessions);
#define KP_AUTO_SESSIONS KP_CLEANUP(kp_sessions_release)

/*
 * These two visit an entry's blocks, and the journal's records, in the order of recording. Damage
 * is passed over, with one note for each file that says how much is missing. The code is ESTALE if
 * the pin did not hold.
 */
KP_RESULT kp_session_read_file(const struct kp_session *session, const struct kp_entry *entry,
                               const struct kp_block_visitor *visitor);
KP_RESULT kp_session_read_journal(const struct kp_session *session, kp_journal_visitor *visit,
                                  void *context, const struct kp_notes *damage);
/* The same, for one of an entry's files. */
KP_RESULT kp_session_read_blocks(const struct kp_session *session, const struct kp_image *image,
                                 const struct kp_stored_file *file,
                                 const struct kp_block_visitor *visitor);
/* The same, for one of the files in the manifest's `journal`. */
KP_RESULT kp_session_read_journal_file(const struct kp_session *session,
                                       const struct kp_stored_file *file, kp_journal_visitor *visit,
                                       void *context, const struct kp_notes *damage);
/* The same, but records from before `since` may be passed over. */
KP_RESULT kp_session_read_journal_since(const struct kp_session *session,
                                        const struct kp_stored_file *file, uint64_t since,
                                        kp_journal_visitor *visit, void *context,
                                        const struct kp_notes *damage);

/* One counter, summed over the runs. */
uint64_t kp_session_counter(const struct kp_session *session, enum kp_counter counter);
/* Stacks of this kind from before this time were dropped, so that time must not count for them. */
uint64_t kp_session_horizon(const struct kp_session *session, enum kp_stack_kind kind);
/* Adds a line for each thing that --max-size or damage has taken from a report on this kind. */
void kp_session_list_caveats(const struct kp_session *session, enum kp_stack_kind kind,
                             struct kp_strings *lines);

#endif
