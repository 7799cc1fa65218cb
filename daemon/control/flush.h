/*
 * Gets batches to the disk, as a state machine that the event loop steps and that never waits:
 *
 *     IDLE -> AWAITING_NAMES -> COMMITTING [-> FOLLOWING_UP] -> IDLE
 *       \___> TIDYING -> IDLE
 *
 * Requests are served in order, each by a commit that begins after it was made. With none waiting,
 * it commits at each flush interval, and keeps the session under its size limit in between.
 */
#ifndef KP_DAEMON_CONTROL_FLUSH_H
#define KP_DAEMON_CONTROL_FLUSH_H

#include "daemon/control/recent_batches.h"
#include "daemon/control/store_job.h"
#include "daemon/source/source.h"
#include "daemon/worker.h"

enum flush_reason {
    FLUSH_PERIODIC,
    FLUSH_DUMP,
    FLUSH_SAVE,
    FLUSH_RESET,
    FLUSH_CHANGE_SAVED,   /* deletes the session "NAME", or renames it for "NAME/NEW-NAME" */
    FLUSH_CLOCK_SET_BACK, /* times never go back within a session, so a new one begins */
    FLUSH_STOP
};

/* Called once, when a request has ended. `error` is borrowed, and NULL if it worked. */
struct flush_reply {
    void (*send)(void *context, const struct kp_error *error); /* may be NULL */
    void *context;
};

struct flush_request {
    enum flush_reason reason;
    char *name; /* to save under */
    struct flush_reply reply;
    struct kp_error *failure; /* of any commit since it was made */
};

enum flush_state {
    FLUSH_IDLE,
    FLUSH_AWAITING_NAMES, /* programs and module files that the samples need are being read */
    FLUSH_COMMITTING,
    FLUSH_FOLLOWING_UP, /* a new session's first commit, or the books of a last one that failed */
    FLUSH_TIDYING,      /* pruning and retention */
    FLUSH_STOPPED
};

/* It belongs to the loop's thread, but for `job` while that is with the writer. */
struct flush {
    struct kp_work work;

    /* Set by the owner. */
    const struct sources *sources;
    struct worker *lookups, *writer;
    struct store *store;
    const char *directory;
    uint64_t interval;

    enum flush_state state;
    KP_VEC(struct flush_request)
    requests; /* the first is being served, unless it is idle or tidying */
    struct store_job job;
    bool job_done;
    uint64_t due_at, ticket, give_up_at;
    uint64_t hung_at; /* in a stop: when the job with the writer counts as hung; else 0 */
    bool wants_pruning, wants_shrinking;
    bool tidied; /* since the last commit: however often those are due, tidying gets its turn */
    bool stopping, disk_failing, told_of_crowding;
    uint64_t last_warning; /* a hash of its text */
    /* The books of this session's commits, with the one under way. */
    uint64_t counters[KP_COUNTERS];
    struct recent_batches recent;
    struct kp_error *verdict; /* once it has stopped: why the daemon should exit 1, or NULL */
};

/* `name` is for FLUSH_SAVE and FLUSH_CHANGE_SAVED. FLUSH_STOP also ends sampling, and later
 * requests are refused. */
void flush_request(struct flush *flush, enum flush_reason reason, const char *name,
                   struct flush_reply reply);
/* Call right after the sources have caught up. Returns when to call again at the latest. */
uint64_t flush_step(struct flush *flush);
/* Answers the requests that are left. The writer must have been destroyed. */
void flush_release(struct flush *flush);

#endif
