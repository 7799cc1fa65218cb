#include "scribe.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

static void *work(void *context)
{
    struct scribe *scribe = context;

    if (scribe->batch) {
        if (!kp_writer_check_session(scribe->writer))
            kp_retention_release(&scribe->retention);
        /* Names first: samples that reach the disk must find them there after a crash. */
        scribe->retention.images_changed |= scribe->due.count > 0;
        scribe->outcome.lesser_failure =
            keepsakes_store(&scribe->due, scribe->writer->dir, &scribe->search);
        scribe->outcome.failure = kp_writer_commit(scribe->writer, scribe->batch);
    } else {
        scribe->outcome.lesser_failure = kp_retention_step(&scribe->retention, scribe->writer);
    }
    eventfd_write(scribe->done_fd, 1);
    return NULL;
}

/* Only the draining of the rings is urgent. */
static void *work_in_background(void *scribe)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
    return work(scribe);
}

static void begin(struct scribe *scribe)
{
    scribe->busy = true;
    scribe->threaded = pthread_create(&scribe->thread, NULL, work_in_background, scribe) == 0;
    if (!scribe->threaded)
        work(scribe);
}

void scribe_begin_commit(struct scribe *scribe, struct recorder *recorder, bool everything)
{
    scribe->batch = recorder_seal(recorder, everything, &scribe->due);
    scribe->outcome.was_commit = true;
    begin(scribe);
}

bool scribe_begin_retention(struct scribe *scribe)
{
    bool due = kp_retention_is_due(&scribe->retention, scribe->writer);

    if (due)
        begin(scribe);
    return due;
}

static void finish_commit(struct scribe *scribe, struct recorder *recorder)
{
    KP_AUTO(kp_batch) batch = KP_TAKE(scribe->batch);
    bool stored = !scribe->outcome.failure;

    keeper_return(&recorder->keeper, &scribe->due, stored);
    if (!stored)
        kp_batch_inherit(recorder->batch, batch);
    for (size_t i = 0; i < KP_COUNTERS && stored; i++)
        scribe->written[i] += batch->run.counters[i];
}

bool scribe_collect(struct scribe *scribe, struct recorder *recorder, struct outcome *outcome)
{
    eventfd_t count;

    if (!scribe->busy || eventfd_read(scribe->done_fd, &count) != 0)
        return false;
    if (scribe->threaded)
        pthread_join(scribe->thread, NULL);
    scribe->busy = false;
    if (scribe->batch)
        finish_commit(scribe, recorder);
    *outcome = scribe->outcome;
    scribe->outcome = (struct outcome){0};
    return true;
}

void outcome_release(struct outcome *outcome)
{
    kp_error_destroy(outcome->failure);
    kp_error_destroy(outcome->lesser_failure);
}

void scribe_release(struct scribe *scribe)
{
    if (scribe->busy && scribe->threaded)
        pthread_join(scribe->thread, NULL);
    kp_retention_release(&scribe->retention);
    kp_writer_destroy(scribe->writer);
    kp_search_release(&scribe->search);
    kp_batch_destroy(scribe->batch);
    keepsakes_release(&scribe->due);
    outcome_release(&scribe->outcome);
    kp_close(&scribe->done_fd);
}
