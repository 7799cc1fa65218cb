/*
 * A queue of slow work, and the thread that runs it in order. The event loop submits work and
 * later collects it, so results are taken in on the loop's thread and need no locks of their own.
 * Only that thread calls these functions.
 */
#ifndef KP_DAEMON_WORKER_H
#define KP_DAEMON_WORKER_H

#include "daemon/poller.h"
#include "kernel/host.h"

struct worker;

/* On the loop's thread. *result is to be destroyed after an error too. */
KP_RESULT worker_create(const struct poller *poller, struct worker **result);
/*
 * Starts the thread. Capabilities belong to a thread, so this comes after they have been dropped.
 * Until then work only waits, or is run by worker_run_here().
 */
KP_RESULT worker_start(struct worker *worker);
/*
 * Takes a struct worker, in the form that kp_host wants. The work is the queue's until its `done`.
 */
void worker_submit(void *worker, struct kp_work *work);
/* Calls `done` for all work that has run, in order. That may submit more. */
void worker_collect(struct worker *worker);
/* While it is `hurried`, even unhurried work wakes the loop as soon as it has run. */
void worker_hurry(struct worker *worker, bool hurried);
/* Runs and collects all work on the calling thread. Only before the start. */
void worker_run_here(struct worker *worker);

/* Names all the work that has been submitted so far, and tells whether that has been collected. */
uint64_t worker_ticket(const struct worker *worker);
bool worker_is_past(const struct worker *worker, uint64_t ticket);

/*
 * Ends the thread, calls `done` for all work whether it has run or not, and frees the worker.
 * Returns false if the thread is stuck, as on a hung file system: then nothing that its work
 * refers to may be freed. Accepts NULL.
 */
bool worker_destroy(struct worker *worker);

#endif
