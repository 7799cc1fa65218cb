/*
 * The one writer of a session directory. A commit appends behind each file's committed length,
 * syncs, and then replaces the manifest; a crash at any point leaves the last commit whole. It
 * never writes to a file that is not as the manifest says, and leaves all that is not
 * kprof's (own_files.h) where it is.
 */
#ifndef KP_STORE_SESSION_WRITER_H
#define KP_STORE_SESSION_WRITER_H

#include "store/format/batch.h"
#include "store/format/file_names.h"
#include "store/session/inventory.h"

/* One thread at a time may use it. */
struct kp_writer {
    char *path;
    int dir, lock;
    int session; /* samples/current; -1 until kp_writer_begin() */
    struct kp_manifest manifest;
    const struct kp_notes *notes; /* told of damage; the owner may set it */
    bool stale;                   /* the manifest in memory may differ from the one on disk */
    uint64_t sessions_begun;      /* tells work in progress that its session is another */

    /* For store/session/cleanup.h. */
    uint64_t forgot_at;     /* the commit that last left out an image's entry */
    uint64_t prune_put_off; /* since when readers have kept unused images from being deleted */
    bool discarded_remain;  /* a session that was reset is still being read */
};

/*
 * From here on, this process's files are for their owner and the kprof group only. Returns whether
 * it has taken on that group.
 */
bool kp_restrict_new_files(void);

/* Makes the directory if need be, and locks it. The code is EBUSY if another process has it. */
KP_RESULT kp_writer_create(const char *path, struct kp_writer **result);
void kp_writer_destroy(struct kp_writer *writer);
KP_DEFINE_AUTO(kp_writer)

/* Whether there is a current session on the disk, even one that has lost its manifest. */
bool kp_writer_has_session(const struct kp_writer *writer);
/* Opens the current session, or starts it. A manifest that is missing or damaged is rebuilt. */
KP_RESULT kp_writer_begin(struct kp_writer *writer);
/* False if someone has moved or removed the current session. The next commit then begins one. */
bool kp_writer_check_session(struct kp_writer *writer);
/* All of the batch is stored, or none of it. */
KP_RESULT kp_writer_commit(struct kp_writer *writer, const struct kp_batch *batch);
/* Saves the changed manifest. On failure it is as on disk again. */
KP_RESULT kp_writer_publish(struct kp_writer *writer);
/* Gives up the space that is set aside so that a last commit can count what a full disk cost. */
void kp_writer_spend_reserve(struct kp_writer *writer);

/*
 * Renames or deletes a session. If that is the current one and the writer had begun it, an empty
 * one takes its place in the same moment.
 */
struct kp_session_change {
    const char *from;
    const char *to; /* NULL deletes it */
    bool automatic; /* --max-size may drop it from then on: see inventory.h */
};

KP_RESULT kp_writer_change(struct kp_writer *writer, const struct kp_session_change *change);
/* The same, for short. */
KP_RESULT kp_writer_reset(struct kp_writer *writer);
KP_RESULT kp_writer_save(struct kp_writer *writer, const char *name);
KP_RESULT kp_check_session_name(const char *name);

#endif
