/*
 * What the writing thread does to the session directory, one job at a time. A sync can take
 * seconds on a busy disk, and the rings must be drained meanwhile.
 */
#ifndef KP_DAEMON_CONTROL_STORE_JOB_H
#define KP_DAEMON_CONTROL_STORE_JOB_H

#include "record/recorder.h"
#include "store/retention/retention.h"

/* The loop opens it, and once the worker has started touches it only through jobs. */
struct store {
    struct kp_writer *writer;
    struct kp_link *desktop; /* on a board, in place of the writer: see board/remote_store.h */
    struct kp_search search; /* for the files of modules that the watcher did not keep */
    struct kp_retention retention;
    uint64_t room;   /* see struct kp_pruned */
    char *set_aside; /* the session that this daemon's start saved, which it never drops; or NULL */
    const struct kp_notes *notes;
};

enum session_end {
    SESSION_GOES_ON,
    SESSION_SAVED,
    SESSION_SET_ASIDE, /* saved under a name that tells the time */
    SESSION_DELETED
};

/*
 * Its steps are taken in the order of its fields. It owns all that it points to but the store. The
 * loop fills it in, the writing thread runs it, and the loop reads how it went: never both at once.
 */
struct store_job {
    struct store *store;
    bool spends_reserve;     /* frees the disk space that was set aside for a last commit */
    struct kp_commit commit; /* may have no batch */
    enum session_end end;
    char *name;             /* to save under */
    uint64_t time;          /* to set aside under */
    char *saved_session;    /* to rename as `name`, or to delete if that is NULL */
    struct kp_names in_use; /* if there are any, it prunes: see store/retention/prune.h */
    bool shrinks;           /* takes a step of retention */

    /* How it went. */
    bool directory_gone; /* and so it did nothing */
    struct kp_error *commit_failure, *end_failure;
    struct kp_error *lesser_failure; /* of keeping binaries or of retention: no sample is lost */
    bool ended;                      /* the session */
    bool images_crowd;               /* those in use take most of the size limit */
    bool wants_pruning, wants_shrinking; /* a later job should have `in_use`, or `shrinks` */
};

/*
 * Locks the directory, and makes it if need be. Set `notes` first, and close it after an error too.
 */
KP_RESULT store_open(struct store *store, const char *path, const struct kp_run *run,
                     uint64_t size_limit);
/*
 * Opens the current session. If it must be `fresh`, one that is there is set aside first. `now`
 * counts from the epoch, as a job's `time` does.
 */
KP_RESULT store_begin_session(struct store *store, bool fresh, uint64_t now);
void store_close(struct store *store);

/* The only one of these that is called on the writing thread. */
void store_job_run(struct store_job *job);
void store_job_release(struct store_job *job);

#endif
