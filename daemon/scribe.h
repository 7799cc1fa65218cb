/*
 * The thread that writes. A sync can take seconds on a busy disk, and the rings must be drained
 * meanwhile. It does one job at a time; while it is busy, only it touches the other fields.
 */
#ifndef KP_DAEMON_SCRIBE_H
#define KP_DAEMON_SCRIBE_H

#include <pthread.h>

#include "recorder.h"
#include "store/retention.h"

/* How a job went. */
struct outcome {
    bool was_commit;
    struct kp_error *failure, *lesser_failure; /* of the commit; of anything else */
};

struct scribe {
    struct kp_writer *writer;
    struct kp_search search;
    struct kp_retention retention;
    struct kp_batch *batch; /* to commit; without one, the job is a step of retention */
    struct keepsakes due;
    struct outcome outcome;
    uint64_t written[KP_COUNTERS]; /* the books of the batches that it has committed */

    int done_fd; /* readable when the job is done */
    bool busy, threaded;
    pthread_t thread;
};

/* Seals the recorder's batch and starts to commit it. With `everything`, no sample is held back. */
void scribe_begin_commit(struct scribe *scribe, struct recorder *recorder, bool everything);
/* Starts a step of retention, if one is due, and returns whether it was. */
bool scribe_begin_retention(struct scribe *scribe);
/*
 * Returns whether a job has just ended, and then hands over its outcome. The recorder gets back
 * the books of a batch that could not be written, and the keepsakes that could not be stored.
 */
bool scribe_collect(struct scribe *scribe, struct recorder *recorder, struct outcome *outcome);
void outcome_release(struct outcome *outcome);
void scribe_release(struct scribe *scribe);

#endif
