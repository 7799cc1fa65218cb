#include "scribe.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

static void *work(void *context)
{
    struct scribe *scribe = context;
    if (scribe->batch) {
        /* Names first: samples that reach the disk must find them there after a crash. */
        scribe->retention.images_changed |= scribe->due.count > 0;
        scribe->lesser_failure =
            keepsakes_store(&scribe->due, scribe->writer->dir, &scribe->search);
        scribe->failure = kp_writer_commit(scribe->writer, scribe->batch);
    } else {
        scribe->lesser_failure = kp_retention_step(&scribe->retention, scribe->writer);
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

void scribe_begin(struct scribe *scribe)
{
    scribe->busy = true;
    scribe->threaded = pthread_create(&scribe->thread, NULL, work_in_background, scribe) == 0;
    if (!scribe->threaded)
        work(scribe);
}

bool scribe_collect(struct scribe *scribe)
{
    eventfd_t count;
    if (!scribe->busy || eventfd_read(scribe->done_fd, &count) != 0)
        return false;
    if (scribe->threaded)
        pthread_join(scribe->thread, NULL);
    scribe->busy = false;
    return true;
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
    kp_error_destroy(scribe->failure);
    kp_error_destroy(scribe->lesser_failure);
    kp_close(&scribe->done_fd);
}
