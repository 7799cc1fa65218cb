/*
 * The thread that writes. A sync can take seconds on a busy disk, and the rings must be drained
 * meanwhile. It does one job at a time; while it is busy, only it touches the other fields.
 */
#ifndef KP_DAEMON_SCRIBE_H
#define KP_DAEMON_SCRIBE_H

#include <pthread.h>

#include "keeper.h"
#include "store/retention.h"

struct scribe {
    struct kp_writer *writer;
    struct kp_search search;
    struct kp_retention retention;
    struct kp_batch *batch; /* to commit; without one, the job is a step of retention */
    struct keepsakes due;
    struct kp_error *failure, *lesser_failure; /* of the commit; of anything else */

    int done_fd; /* readable when the job is done */
    bool busy, threaded;
    pthread_t thread;
};

void scribe_begin(struct scribe *scribe);
/* Returns whether a job has just ended. */
bool scribe_collect(struct scribe *scribe);
void scribe_release(struct scribe *scribe);

#endif
