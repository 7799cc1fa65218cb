#include "daemon/control/flush.h"

#include <assert.h>

#include "daemon/board/remote_store.h"

/* A hung file system must not hold a dump up for good. What is unnamed by then stays so. */
#define LONGEST_WAIT_FOR_NAMES (10 * KP_SECOND)
#define LONGEST_WAIT_FOR_DISK (20 * KP_SECOND)
/* A smaller step only leaves the times that much ahead, which is not worth a new session. */
#define LARGEST_LEAD (60 * KP_SECOND)
enum {
    MOST_REQUESTS = 64
};

static void send_reply(struct flush_reply reply, const struct kp_error *error)
{
    if (reply.send)
        reply.send(reply.context, error);
}

void flush_request(struct flush *flush, enum flush_reason reason, const char *name,
                   struct flush_reply reply)
{
    const struct sources *sources = flush->sources;

    if (reason != FLUSH_STOP && (flush->stopping || flush->requests.count >= MOST_REQUESTS)) {
        KP_AUTO(kp_error)
        error = kp_error_new(
            flush->stopping ? "the daemon is stopping, and writes all samples as it does"
                            : "the daemon has too many requests waiting for the disk; try again");
        send_reply(reply, error);
        return;
    }
    if (reason == FLUSH_STOP && !flush->stopping) {
        flush->stopping = true;
        sources_enable(sources, false);
        kp_recorder_schedule(sources->recorder, KP_JOURNAL_STOP, kp_host_now(sources->host), NULL);
    }
    kp_vec_push(&flush->requests, (struct flush_request){.reason = reason,
                                                         .name = name ? kp_strdup(name) : NULL,
                                                         .reply = reply});
}

static void answer_first(struct flush *flush, const struct kp_error *error)
{
    assert(flush->requests.count);
    struct flush_request request = flush->requests.at[0];

    kp_vec_erase(&flush->requests, 0, 1);
    send_reply(request.reply, error ? error : request.failure);
    kp_error_destroy(request.failure);
    free(request.name);
}

static void run_job(struct kp_work *work)
{
    struct store_job *job = &((struct flush *)work)->job;

    if (job->store->desktop)
        remote_store_run(job);
    else
        store_job_run(job);
}

static void note_job_done(struct kp_work *work)
{
    ((struct flush *)work)->job_done = true;
}

static void submit_job(struct flush *flush, enum flush_state state)
{
    assert(!flush->job_done);
    flush->state = state;
    flush->hung_at = 0;
    flush->tidied = state == FLUSH_TIDYING;
    flush->job.store = flush->store;
    flush->work = (struct kp_work){.run = run_job, .done = note_job_done};
    worker_submit(flush->writer, &flush->work);
}

static void seal(struct flush *flush, bool everything)
{
    struct kp_recorder *recorder = flush->sources->recorder;

    flush->job.commit = kp_recorder_seal(recorder, everything);
    recent_batches_add(&flush->recent, flush->sources, &flush->job.commit);
    flush->due_at = kp_recorder_state(recorder).now + flush->interval;
    for (size_t i = 0; i < KP_COUNTERS; i++)
        flush->counters[i] += flush->job.commit.batch->run.counters[i];
}

static void follow_clock(struct flush *flush)
{
    const struct sources *sources = flush->sources;
    uint64_t step = kp_recorder_follow_clock(sources->recorder);

    kp_warn(sources->notes, "the clock was set back by %s, so a new session begins",
            kp_duration_text((double)step).text);
    flush->job.time = kp_recorder_run(sources->recorder)->end;
}

static void begin_commit(struct flush *flush)
{
    static const enum session_end ends[FLUSH_STOP + 1] = {[FLUSH_SAVE] = SESSION_SAVED,
                                                          [FLUSH_RESET] = SESSION_DELETED,
                                                          [FLUSH_CLOCK_SET_BACK] =
                                                              SESSION_SET_ASIDE};
    struct flush_request *request = &flush->requests.at[0];

    seal(flush, request->reason != FLUSH_PERIODIC);
    if (request->reason == FLUSH_CLOCK_SET_BACK)
        follow_clock(flush);
    flush->job.end = ends[request->reason];
    if (flush->job.end == SESSION_GOES_ON && !flush->stopping)
        flush->job.commit.batch->run.recorded |= KP_RUN_GOES_ON;
    flush->job.name = KP_TAKE(request->name);
    if (request->reason == FLUSH_CHANGE_SAVED) {
        char *names = flush->job.name;

        flush->job.saved_session = strsep(&names, "/");
        flush->job.name = names ? kp_strdup(names) : NULL;
    }
    if (request->reason != FLUSH_PERIODIC && request->reason != FLUSH_DUMP)
        kp_recorder_list_builds(flush->sources->recorder, &flush->job.in_use);
    submit_job(flush, FLUSH_COMMITTING);
}

static void begin_tidying(struct flush *flush)
{
    if (flush->wants_pruning)
        kp_recorder_list_builds(flush->sources->recorder, &flush->job.in_use);
    flush->job.shrinks = true;
    submit_job(flush, FLUSH_TIDYING);
}

static struct kp_error *explain_loss(const struct flush *flush, const struct kp_error *failure)
{
    return kp_error_new("%s: %s; the samples since the last flush were dropped; %s",
                        flush->directory, failure->message,
                        failure->code == ENOENT
                            ? "the directory has been removed, so start the daemon again"
                            : "check that disk, and make room on it");
}

static void take_in_commit(struct flush *flush)
{
    const struct kp_error *failure = flush->job.commit_failure;
    struct kp_commit *commit = &flush->job.commit;

    if (failure && !flush->disk_failing)
        kp_warn(flush->sources->notes,
                "%s; samples are counted and dropped until writing works again", failure->message);
    if (!failure && flush->disk_failing)
        kp_note(flush->sources->notes, "writing works again");
    flush->disk_failing = failure;
    kp_recorder_commit_ended(flush->sources->recorder, commit, !failure, flush->job.ended);
    for (size_t i = 0; failure && i < KP_COUNTERS; i++)
        flush->counters[i] -= commit->batch->run.counters[i];
    KP_EACH(request, &flush->requests)
        if (failure && !request->failure)
            request->failure = explain_loss(flush, failure);
}

/* What fails once is tried again with each commit, and is told only the first time. */
static void warn_once(struct flush *flush, const struct kp_error *error)
{
    uint64_t warning = kp_hash_string(0, error->message);

    if (warning != flush->last_warning && !flush->disk_failing)
        kp_warn(flush->sources->notes, "%s", error->message);
    flush->last_warning = warning;
}

static void take_in_job(struct flush *flush)
{
    const struct store_job *job = &flush->job;
    struct kp_recorder *recorder = flush->sources->recorder;

    if (job->commit.batch)
        take_in_commit(flush);
    if (job->lesser_failure)
        warn_once(flush, job->lesser_failure);
    if (job->in_use.list.count)
        kp_recorder_images_pruned(recorder);
    if (job->images_crowd && !flush->told_of_crowding)
        kp_recorder_note(recorder, KP_PLAIN_NOTE(KP_NOTE_IMAGES_CROWD));
    flush->told_of_crowding |= job->images_crowd;
    flush->wants_pruning = job->wants_pruning;
    flush->wants_shrinking = job->wants_shrinking;
}

static void begin_next_session(struct flush *flush)
{
    struct flush_request *request = &flush->requests.at[0];
    struct kp_recorder *recorder = flush->sources->recorder;

    kp_error_destroy(KP_TAKE(request->failure));
    memset(flush->counters, 0, sizeof flush->counters);
    kp_recorder_begin_session(recorder);
    if (request->reason == FLUSH_CLOCK_SET_BACK)
        kp_recorder_note(recorder, KP_PLAIN_NOTE(KP_NOTE_CLOCK_SET_BACK));
}

/* Takes over `verdict`, which is the answer to all requests that are left. */
static void stop(struct flush *flush, struct kp_error *verdict)
{
    bool told = false;

    while (flush->requests.count) {
        told |= flush->requests.at[0].reason == FLUSH_STOP && flush->requests.at[0].reply.send;
        answer_first(flush, verdict);
    }
    if (told)
        kp_error_destroy(KP_TAKE(verdict));
    flush->verdict = verdict;
    flush->stopping = true;
    flush->state = FLUSH_STOPPED;
}

/* Returns whether the first request needs a commit more. */
static bool end_commit(struct flush *flush)
{
    struct flush_request *request = &flush->requests.at[0];
    bool first = flush->state == FLUSH_COMMITTING;

    assert(flush->requests.count && (first || flush->state == FLUSH_FOLLOWING_UP));
    if (flush->job.ended) {
        begin_next_session(flush);
        return true;
    }
    if (request->reason == FLUSH_STOP && first && flush->job.commit_failure)
        return true;
    flush->state = FLUSH_IDLE;
    if (request->reason == FLUSH_CLOCK_SET_BACK && flush->job.end_failure)
        kp_note(flush->sources->notes, "%s", flush->job.end_failure->message);
    if (request->reason == FLUSH_STOP)
        stop(flush, KP_TAKE(request->failure));
    else
        answer_first(flush, flush->job.end_failure);
    return false;
}

static void end_job(struct flush *flush)
{
    bool follows_up = false;

    flush->job_done = false;
    if (flush->job.directory_gone) {
        stop(flush,
             kp_error_new("%s has been removed, so the daemon has stopped; kp_start begins afresh",
                          flush->directory));
        return;
    }
    take_in_job(flush);
    if (flush->state == FLUSH_TIDYING)
        flush->state = FLUSH_IDLE;
    else
        follows_up = end_commit(flush);
    store_job_release(&flush->job);
    if (!follows_up)
        return;
    flush->job.spends_reserve = flush->requests.at[0].reason == FLUSH_STOP;
    seal(flush, flush->job.spends_reserve);
    submit_job(flush, FLUSH_FOLLOWING_UP);
}

static void find_work(struct flush *flush, const struct kp_recorder_state *recorder)
{
    bool untidy = flush->wants_pruning || flush->wants_shrinking;
    bool due = (recorder->now >= flush->due_at || recorder->is_full) && (flush->tidied || !untidy);

    if (recorder->lead >= LARGEST_LEAD && !flush->disk_failing && !flush->requests.count)
        flush_request(flush, FLUSH_CLOCK_SET_BACK, NULL, (struct flush_reply){0});
    if (due && (!recorder->paused || recorder->has_news) && !flush->requests.count)
        flush_request(flush, FLUSH_PERIODIC, NULL, (struct flush_reply){0});
    if (due)
        flush->due_at = recorder->now + flush->interval;
    if (flush->requests.count) {
        sources_sync(flush->sources);
        flush->ticket = worker_ticket(flush->lookups);
        flush->give_up_at = recorder->now + LONGEST_WAIT_FOR_NAMES;
        flush->state = FLUSH_AWAITING_NAMES;
    } else if (due || untidy) {
        begin_tidying(flush); /* in a pause, this is what notices that the directory has gone */
    }
}

static bool has_names(const struct flush *flush, const struct kp_recorder_state *recorder)
{
    return flush->requests.at[0].reason == FLUSH_PERIODIC || recorder->now >= flush->give_up_at ||
           (worker_is_past(flush->lookups, flush->ticket) && !recorder->awaits_files &&
            !recorder->awaits_frees);
}

/*
 * What is in memory can go nowhere but to that disk, so the daemon stays until the disk answers.
 * Whoever asked it to stop need not wait for that. Returns when to look again.
 */
static uint64_t watch_disk(struct flush *flush, uint64_t now)
{
    if (!flush->hung_at)
        flush->hung_at = now + LONGEST_WAIT_FOR_DISK;
    if (now < flush->hung_at)
        return flush->hung_at;
    KP_AUTO(kp_error)
    error = kp_error_new(
        "the file system of %s does not answer; sampling has ended, and kprofd (process %u) will "
        "write the last samples and exit when it does",
        flush->directory, flush->sources->host->self);

    KP_EACH(request, &flush->requests) {
        send_reply(request->reply, error);
        request->reply.send = NULL;
    }
    return KP_FOREVER;
}

uint64_t flush_step(struct flush *flush)
{
    assert(flush->state != FLUSH_STOPPED);
    if (flush->job_done)
        end_job(flush);
    struct kp_recorder_state recorder = kp_recorder_state(flush->sources->recorder);

    if (flush->state == FLUSH_IDLE)
        find_work(flush, &recorder);
    if (flush->state == FLUSH_AWAITING_NAMES && has_names(flush, &recorder))
        begin_commit(flush);
    worker_hurry(flush->lookups, flush->state == FLUSH_AWAITING_NAMES);
    if (flush->state == FLUSH_IDLE)
        return flush->due_at;
    if (flush->state == FLUSH_AWAITING_NAMES)
        return flush->give_up_at;
    return flush->stopping ? watch_disk(flush, recorder.now) : KP_FOREVER;
}

void flush_release(struct flush *flush)
{
    KP_AUTO(kp_error) error = kp_error_new("the daemon has stopped");

    while (flush->requests.count)
        answer_first(flush, error);
    kp_vec_release(&flush->requests);
    store_job_release(&flush->job);
    recent_batches_release(&flush->recent);
    kp_error_destroy(flush->verdict);
}
