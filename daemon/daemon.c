#include "daemon/daemon.h"

#include <sys/signalfd.h>
#include <unistd.h>

static void take_signal(struct daemon *daemon)
{
    struct signalfd_siginfo signal;

    if (daemon->signalled && read(daemon->signals, &signal, sizeof signal) > 0)
        flush_request(&daemon->flush, FLUSH_STOP, NULL, (struct flush_reply){0});
    daemon->signalled = false;
}

/* One turn. Returns when the next is due, if nothing happens before. */
static uint64_t turn(struct daemon *daemon)
{
    worker_collect(daemon->lookups);
    worker_collect(daemon->writer);
    /*
     * Requests come first. A flush must have all that happened before it was asked for, and the
     * reading of the last samples is then no part of the recording.
     */
    server_handle(&daemon->server);
    take_signal(daemon);
    uint64_t read_at = sources_catch_up(&daemon->sources);
    uint64_t flush_at = flush_step(&daemon->flush);
    struct kp_recorder_state recorder = kp_recorder_state(daemon->sources.recorder);

    return KP_MIN(KP_MIN(read_at, flush_at), KP_MIN(recorder.next, recorder.now + KP_SECOND));
}

void daemon_run(struct daemon *daemon)
{
    for (uint64_t deadline = 0; daemon->flush.state != FLUSH_STOPPED; deadline = turn(daemon))
        poller_wait(&daemon->poller, deadline);
}
