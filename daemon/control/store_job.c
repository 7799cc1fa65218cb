#include "daemon/control/store_job.h"

#include <assert.h>

#include "base/file.h"
#include "cli/command.h"
#include "record/keeping.h"
#include "store/retention/retention_plan.h"
#include "store/session/open_copies.h"

struct kp_error *store_open(struct store *store, const char *path, const struct kp_run *run,
                            uint64_t size_limit)
{
    KP_AUTO(kp_error) error = kp_writer_create(path, &store->writer);

    KP_AUTO_FREE char *stop = kp_cli_daemon_command("kp_stop", path);

    if (error && error->code == EBUSY)
        return kp_error_new("kprofd is already running on %s; to end it: %s", path, stop);
    store->room = UINT64_MAX;
    store->retention = (struct kp_retention){.limit = size_limit, .images_changed = true};
    kp_strings_add(&store->search.releases, run->release);
    KP_EACH(directory, &run->image_paths)
        kp_strings_add(&store->search.directories, *directory);
    return KP_TAKE(error);
}

void store_close(struct store *store)
{
    kp_retention_release(&store->retention);
    kp_writer_destroy(KP_TAKE(store->writer));
    kp_search_release(&store->search);
    free(store->set_aside);
}

/* "before-2027-01-02-14-05-03.120" */
static char *name_by_time(uint64_t now)
{
    char *name = kp_format("before-%s", kp_moment_text(now).text);

    for (char *at = name; (at = strpbrk(at, " :"));)
        *at = '-';
    return name;
}

static struct kp_error *set_aside(struct store *store, uint64_t now, bool automatic)
{
    if (!kp_writer_has_session(store->writer))
        return NULL;
    kp_replace_string(&store->set_aside, name_by_time(now));
    const struct kp_session_change change = {
        .from = KP_CURRENT, .to = store->set_aside, .automatic = automatic};

    KP_TRY(kp_writer_change(store->writer, &change));
    kp_note(store->notes, "the earlier samples are kept as session:%s", store->set_aside);
    return NULL;
}

struct kp_error *store_begin_session(struct store *store, bool fresh, uint64_t now)
{
    store->writer->notes = store->notes;
    KP_TRY(kp_close_open_copies(store->writer->dir));
    if (fresh)
        KP_TRY(set_aside(store, now, true));
    KP_TRY(kp_writer_begin(store->writer));
    /* So that kp_start can tell of the sessions that go. kp_record does that when it ends. */
    if (!fresh)
        kp_prune(store->writer, &(struct kp_prune_options){.limit = store->retention.limit});
    if (store->writer->manifest.expired_before <= now)
        return NULL;
    kp_note(store->notes, "warning: the clock has gone back behind samples that have expired, so a "
                          "new session begins");
    KP_TRY(set_aside(store, now, false));
    return kp_writer_begin(store->writer);
}

/* Without its lock file the directory is open to a second daemon, so this one must keep out. */
static bool is_directory_gone(const struct store *store)
{
    struct stat status;

    return fstat(store->writer->lock, &status) == 0 && !status.st_nlink;
}

static bool do_images_crowd(const struct kp_retention *retention)
{
    return retention->images_size.in_use > retention->limit / 5 * 3;
}

/* They come after the rows that count them, and that keep the builds which name their code. */
static void keep_stalls(struct store_job *job)
{
    struct kp_writer *writer = job->store->writer;
    uint64_t room = kp_stalls_share(job->store->retention.limit);
    size_t retired = writer->manifest.retired.count;
    KP_AUTO(kp_error)
    error =
        kp_stall_files_keep(writer->session, &writer->manifest, &job->commit.batch->stalls, &room);

    if (!error && writer->manifest.retired.count > retired)
        error = kp_writer_publish(writer);
    if (!job->lesser_failure)
        job->lesser_failure = kp_error_prefix(KP_TAKE(error), "cannot keep a stall");
}

static void commit(struct store_job *job)
{
    struct store *store = job->store;

    if (!kp_writer_check_session(store->writer))
        kp_retention_release(&store->retention);
    /* Binaries that keep the session over its limit may have gone out of use. */
    store->retention.images_changed |= do_images_crowd(&store->retention);
    /* Names first: samples that reach the disk must find them there after a crash. */
    job->lesser_failure =
        kp_keep_images(&job->commit.images, (struct kp_shelf){.dir = store->writer->dir},
                       &store->search, &store->retention.images_changed);
    job->commit_failure = kp_writer_commit(store->writer, job->commit.batch);
    if (!job->commit_failure && job->commit.batch->stalls.count)
        keep_stalls(job);
    store->retention.images_changed |=
        kp_manifest_files_size(&store->writer->manifest) > store->room;
}

static void end_session(struct store_job *job)
{
    struct store *store = job->store;

    if (job->end == SESSION_SAVED && job->commit_failure)
        return;
    if (job->end == SESSION_SET_ASIDE)
        job->end_failure = set_aside(store, job->time, false);
    else if (job->end == SESSION_SAVED)
        job->end_failure = kp_writer_save(store->writer, job->name);
    else
        job->end_failure = kp_writer_reset(store->writer);
    job->ended = !job->end_failure;
    if (job->ended)
        kp_retention_release(&store->retention);
}

static void prune(struct store_job *job)
{
    struct store *store = job->store;
    const struct kp_prune_options options = {
        .limit = store->retention.limit, .spared = store->set_aside, .in_use = &job->in_use};
    struct kp_pruned pruned = kp_prune(store->writer, &options);

    store->room = pruned.room;
    store->retention.images_size = pruned.images;
    store->retention.images_changed = false;
    job->images_crowd = do_images_crowd(&store->retention);
}

void store_job_run(struct store_job *job)
{
    struct store *store = job->store;

    assert(job->end != SESSION_SAVED || job->name);
    job->directory_gone = is_directory_gone(store);
    if (job->directory_gone)
        return;
    if (job->spends_reserve)
        kp_writer_spend_reserve(store->writer);
    if (job->commit.batch)
        commit(job);
    if (job->end != SESSION_GOES_ON)
        end_session(job);
    if (job->saved_session)
        job->end_failure =
            kp_writer_change(store->writer, &(struct kp_session_change){.from = job->saved_session,
                                                                        .to = job->name});
    if (job->in_use.list.count)
        prune(job);
    if (job->shrinks && kp_retention_is_due(&store->retention, store->writer))
        job->lesser_failure = kp_retention_step(&store->retention, store->writer);
    job->wants_pruning = store->retention.images_changed;
    job->wants_shrinking = kp_retention_is_due(&store->retention, store->writer);
}

void store_job_release(struct store_job *job)
{
    kp_commit_release(&job->commit);
    kp_names_release(&job->in_use);
    kp_error_destroy(job->commit_failure);
    kp_error_destroy(job->end_failure);
    kp_error_destroy(job->lesser_failure);
    free(job->name);
    free(job->saved_session);
    *job = (struct store_job){0};
}
