#include "daemon/control/recent_batches.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/numbers.h"
#include "control/recent.h"

/* How long after its window a client that has stopped asking is given up. */
#define PATIENCE (10 * KP_SECOND)

struct query {
    uint64_t window, daemon, last_batch;
};

static bool parse_query(const char *argument, struct query *query)
{
    KP_AUTO_FREE char *copy = kp_strdup(argument);
    uint64_t *fields[] = {&query->window, &query->daemon, &query->last_batch};
    char *rest = copy;

    for (size_t i = 0; i < KP_COUNT(fields); i++)
        if (!rest || !kp_parse_number(strsep(&rest, " "), fields[i]))
            return false;
    return query->window <= KP_LONGEST_WINDOW;
}

/* The open slice is not shown, so the window lies up to a second further back. */
static uint64_t start_of_window(const struct sources *sources, uint64_t window)
{
    struct kp_recorder_state state = kp_recorder_state(sources->recorder);
    uint64_t now = state.now + state.lead + sources->host->wall_offset(sources->host->context);

    return now - KP_MIN(now, window + KP_SECOND);
}

static void drop_older(struct recent_batches *recent, uint64_t time)
{
    while (recent->kept.count && recent->kept.at[0].made_at < time) {
        kp_buf_release(&recent->kept.at[0].bytes);
        kp_vec_erase(&recent->kept, 0, 1);
    }
}

static void forget_sent(struct recent_batches *recent)
{
    KP_EACH(rows, &recent->sent)
        kp_vec_release(rows);
    kp_vec_release(&recent->sent);
}

static void forget_all(struct recent_batches *recent)
{
    drop_older(recent, KP_FOREVER);
    forget_sent(recent);
    recent->whole_from = 0;
}

/* A longer window fills up from where the shorter one was, unless the clock has been set back. */
static void move_window(struct recent_batches *recent, const struct sources *sources)
{
    uint64_t now = kp_host_now(sources->host), start = start_of_window(sources, recent->window);

    drop_older(recent, now - KP_MIN(now, recent->window + KP_SECOND));
    if (start > recent->whole_from || start_of_window(sources, 0) < recent->whole_from)
        recent->whole_from = start;
}

/* Keeps what is new in the batch up to `run->end`, and for a sealed batch its journal. */
static void keep_news(struct recent_batches *recent, const struct sources *sources,
                      const struct kp_batch *batch, const struct kp_run *run, bool sealed)
{
    struct encoded_batch news = {.number = recent->numbered + 1,
                                 .made_at = kp_host_now(sources->host)};
    struct kp_slice starts = {.start = recent->whole_from, .end = sealed ? KP_FOREVER : run->end};
    KP_AUTO_BUF struct kp_buf blocks = {0};

    while (recent->sent.count < batch->blocks.count)
        kp_vec_add(&recent->sent);
    for (size_t i = 0; i < batch->blocks.count; i++)
        kp_block_news_put(&blocks, batch->blocks.at[i], starts, &recent->sent.at[i]);
    if (!blocks.size && !sealed)
        return;
    kp_recent_put_batch(&news.bytes, ++recent->numbered, run,
                        sealed ? &batch->journal : &(struct kp_buf){0}, starts.start, &blocks);
    kp_vec_push(&recent->kept, news);
}

void recent_batches_add(struct recent_batches *recent, const struct sources *sources,
                        const struct kp_commit *commit)
{
    recent->sealed++;
    kp_buf_release(&recent->last_images);
    if (kp_host_now(sources->host) >= recent->watched_until) {
        forget_all(recent);
        return;
    }
    move_window(recent, sources);
    keep_news(recent, sources, commit->batch, &commit->batch->run, true);
    forget_sent(recent);
    KP_EACH(pending, &commit->images)
        kp_recent_put_image(&recent->last_images, &pending->image, &pending->symbols);
}

/* A client that comes back after it was given up has nothing left that is in its window. */
static void note_watcher(struct recent_batches *recent, uint64_t window, uint64_t now)
{
    if (!recent->identity)
        recent->identity = kp_clock(CLOCK_REALTIME);
    if (now >= recent->watched_until)
        forget_all(recent);
    else
        window = KP_MAX(window, recent->window);
    recent->window = window;
    recent->watched_until = now + window + PATIENCE;
}

static void put_start(struct kp_buf *out, const struct recent_batches *recent,
                      const struct sources *sources, uint64_t since, bool committing,
                      size_t batches)
{
    struct kp_recent_state state = {.daemon = recent->identity,
                                    .since = since,
                                    .commits = recent->sealed - committing,
                                    .paused = kp_recorder_state(sources->recorder).paused};
    KP_AUTO_BUF struct kp_buf unsaved = {0};

    if (committing)
        kp_buf_append(&unsaved, recent->last_images.data, recent->last_images.size);
    KP_EACH(pending, kp_recorder_pending_images(sources->recorder))
        if (kp_pending_image_is_due(pending, kp_recorder_batch(sources->recorder)))
            kp_recent_put_image(&unsaved, &pending->image, &pending->symbols);
    kp_recent_put_start(out, &state, &unsaved, batches);
}

static void note_slice_end(void *end, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_SLICE)
        *(uint64_t *)end = entry->time + entry->duration;
}

static void keep_ended_slices(struct recent_batches *recent, const struct sources *sources)
{
    const struct kp_batch *batch = kp_recorder_batch(sources->recorder);
    struct kp_run run = *kp_recorder_run(sources->recorder);

    memset(run.counters, 0, sizeof run.counters);
    run.end = 0;
    kp_journal_decode(&batch->journal, note_slice_end, &run.end);
    keep_news(recent, sources, batch, &run, false);
}

static void put_open_batch(struct kp_buf *out, struct kp_recorder *recorder, uint64_t since)
{
    struct kp_run run = *kp_recorder_run(recorder);

    memset(run.counters, 0, sizeof run.counters);
    kp_recorder_add_books(recorder, run.counters);
    kp_recent_put_batch(out, 0, &run, &kp_recorder_batch(recorder)->journal, since,
                        &(struct kp_buf){0});
}

struct kp_error *recent_batches_answer(struct recent_batches *recent, const struct sources *sources,
                                       const char *argument, bool committing, int *file)
{
    KP_AUTO_BUF struct kp_buf reply = {0};
    struct query query;

    if (!parse_query(argument, &query))
        return kp_error_new("'recent' takes a window of up to a minute, a daemon and a batch");
    note_watcher(recent, query.window, kp_host_now(sources->host));
    move_window(recent, sources);
    keep_ended_slices(recent, sources);
    uint64_t since = KP_MAX(start_of_window(sources, query.window), recent->whole_from);
    size_t known = 0;

    if (query.daemon == recent->identity)
        known = kp_vec_count_up_to(&recent->kept, number, query.last_batch);
    put_start(&reply, recent, sources, since, committing, recent->kept.count - known + 1);
    for (size_t i = known; i < recent->kept.count; i++)
        kp_buf_append(&reply, recent->kept.at[i].bytes.data, recent->kept.at[i].bytes.size);
    put_open_batch(&reply, sources->recorder, since);
    *file = memfd_create("kprof-recent", MFD_CLOEXEC);
    if (*file < 0 || !kp_write_all(*file, reply.data, reply.size))
        return kp_error_os(errno, "the daemon cannot hand over its samples");
    return NULL;
}

void recent_batches_release(struct recent_batches *recent)
{
    forget_all(recent);
    kp_vec_release(&recent->kept);
    kp_buf_release(&recent->last_images);
}
