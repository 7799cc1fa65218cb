#include "store/retention/retention.h"

#include "base/dir.h"
#include "store/format/calls_file.h"
#include "store/format/file_reader.h"
#include "store/retention/retention_plan.h"
#include "store/retention/rewrite.h"
#include "store/retention/rollup_writer.h"
#include "store/session/cleanup.h"

#define STEP_TIME (200 * KP_MILLISECOND)
#define MEASURE_INTERVAL (60 * KP_SECOND)
#define CLEAN_INTERVAL KP_SECOND
enum {
    COMMITS_TO_REST_AFTER_FAILURE = 16,
    SMALLEST_EVENT_BUDGET = 1024
};

static uint64_t images_total(const struct kp_retention *retention)
{
    return retention->images_size.in_use + retention->images_size.others;
}

static struct kp_retention_plan plan_next(const struct kp_retention *retention,
                                          const struct kp_manifest *manifest)
{
    uint64_t images = images_total(retention);
    struct kp_retention_state state = {.limit = retention->limit,
                                       .images = retention->images_size,
                                       .new_images = images - KP_MIN(images, retention->old_images),
                                       .calls_size = retention->calls_size,
                                       .failures = retention->failures,
                                       .least_rolled_up = retention->least_rolled_up};

    if (manifest->sequence < retention->rest_until)
        return (struct kp_retention_plan){.action = KP_RETAIN_ALL};
    if (!state.least_rolled_up)
        state.least_rolled_up = KP_LEAST_ROLLED_UP;
    return kp_retention_plan(&state, manifest);
}

/* A kind that gives way has a horizon of its own. The others move that of the whole session. */
static void record_expiry(struct kp_manifest *manifest, enum kp_stack_kind kind, uint64_t count,
                          uint64_t timebase, uint64_t until)
{
    struct kp_loss *loss = &manifest->losses[kind];

    loss->expired += count;
    if (!kp_kinds[kind].gives_way) {
        manifest->expired_before = KP_MAX(manifest->expired_before, until);
        kp_manifest_limit_expiry(manifest);
    } else if (count) {
        if (loss->expired_timebase != timebase || loss->expired_before < until)
            loss->expired_before = until;
        loss->expired_timebase = timebase;
    }
}

/* Returns the sum of their counts. */
static uint64_t retire_files(struct kp_manifest *manifest, const struct kp_session_segment *segment,
                             const struct kp_image *image, struct kp_stored_files *files)
{
    uint64_t count = 0;
    size_t kept = 0;

    KP_EACH(file, files) {
        if (kp_segment_has(segment, file)) {
            kp_manifest_retire(manifest, kp_stored_file_name(image, file));
            count += file->count;
        } else {
            files->at[kept++] = *file;
        }
    }
    files->count = kept;
    return count;
}

static void drop_kind(struct kp_manifest *manifest, struct kp_session_segment *segment,
                      enum kp_stack_kind kind)
{
    uint64_t count = 0;

    kp_segment_retire_rollup(manifest, segment);
    KP_EACH(entry, &manifest->entries)
        if (kp_stack_kind_of(&entry->image) == kind)
            count += retire_files(manifest, segment, &entry->image, &entry->files);
    record_expiry(manifest, kind, count, segment->timebase, segment->span.end);
}

/* Forgets the builds that nothing mentions any more, so that their kept files can go. */
static void forget_entries(struct kp_retention *retention, struct kp_writer *writer)
{
    struct kp_manifest *manifest = &writer->manifest;
    const struct kp_session_segment *oldest = &manifest->segments.at[0];
    size_t kept = 0;

    KP_EACH(entry, &manifest->entries) {
        if (entry->files.count || entry->last_segment > oldest->last ||
            (entry->last_segment >= oldest->first && entry->last_seen > manifest->expired_before)) {
            manifest->entries.at[kept++] = *entry;
            continue;
        }
        kp_image_release(&entry->image);
        free(entry->files.at);
        writer->forgot_at = manifest->sequence + 1;
        retention->images_changed = true;
    }
    manifest->entries.count = kept;
    kp_manifest_reindex(manifest);
}

static void drop_oldest(struct kp_retention *retention, struct kp_writer *writer)
{
    struct kp_manifest *manifest = &writer->manifest;
    struct kp_session_segment oldest = manifest->segments.at[0];

    kp_vec_erase(&manifest->segments, 0, 1);
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        drop_kind(manifest, &oldest, kind);
    retire_files(manifest, &oldest, NULL, &manifest->journal);
    kp_cleanup_retire_leftovers(writer->session, manifest, &oldest);
    manifest->expired_time += oldest.sampled_time;
    forget_entries(retention, writer);
}

/*
 * Returns the bytes of all result files but the newest of kp_calls, which always stays. The stalls
 * that have no room in half of `room` go, and then the results of kp_calls past it.
 */
static uint64_t limit_calls(struct kp_writer *writer, uint64_t room)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    uint64_t size = room / 2;

    /* With none to add it cannot fail. */
    kp_error_destroy(
        kp_stall_files_keep(writer->session, &writer->manifest, &(kp_stall_files){0}, &size));
    uint64_t kept = size;

    kp_dir_list(writer->session, KP_CALLS_FOLDER, &names);
    for (size_t i = names.count ? names.count - 1 : 0; i--;) {
        KP_AUTO_FREE char *name = kp_format(KP_CALLS_FOLDER "/%s", names.at[i]);

        if (!kp_ends_with(name, ".kpc") || kp_manifest_is_retired(&writer->manifest, name))
            continue;
        size += kp_dir_size(writer->session, name);
        if (size <= room) {
            kept = size;
            continue;
        }
        kp_manifest_retire(&writer->manifest, KP_TAKE(name));
        writer->manifest.expired_calls++;
    }
    return kept;
}

struct block_size {
    struct kp_slice span;
    double bytes;
};
typedef KP_VEC(struct block_size) block_sizes;

static struct kp_error *list_blocks(int session, const struct kp_image *image,
                                    const struct kp_stored_file *file, block_sizes *blocks)
{
    KP_AUTO_FILE_READER struct kp_file_reader reader = {0};

    KP_TRY(kp_file_reader_open(&reader, session, image, file));
    while (kp_file_reader_more(&reader)) {
        KP_AUTO(kp_block) block = kp_block_create();

        if (!kp_file_reader_head(&reader, block))
            continue;
        uint64_t bytes = reader.container.position - reader.container.start;

        kp_vec_push(blocks, (struct block_size){.span = block->span, .bytes = (double)bytes});
    }
    return NULL;
}

/* A block's bytes count as spread evenly over its time. */
static double bytes_before(const block_sizes *blocks, uint64_t time)
{
    double sum = 0;

    KP_EACH(block, blocks) {
        if (time >= block->span.end)
            sum += block->bytes;
        else if (time > block->span.start)
            sum += block->bytes * (double)(time - block->span.start) /
                   (double)(block->span.end - block->span.start);
    }
    return sum;
}

/* The time that has `fraction` of the oldest segment's bytes before it, by the blocks' heads. */
static struct kp_error *find_cut(const struct kp_writer *writer, double fraction, uint64_t *cut)
{
    const struct kp_session_segment *oldest = &writer->manifest.segments.at[0];
    KP_AUTO_VEC block_sizes blocks = {0};
    struct kp_slice range = oldest->span;

    KP_EACH(entry, &writer->manifest.entries)
        if (entry->files.count && kp_segment_has(oldest, &entry->files.at[0]))
            KP_TRY(list_blocks(writer->session, &entry->image, &entry->files.at[0], &blocks));
    for (double wanted = fraction * bytes_before(&blocks, KP_FOREVER);
         range.start + 1 < range.end;) {
        uint64_t middle = range.start + (range.end - range.start) / 2;

        if (bytes_before(&blocks, middle) < wanted)
            range.start = middle;
        else
            range.end = middle;
    }
    *cut = range.end;
    return NULL;
}

static uint64_t oldest_segment_size(const struct kp_manifest *manifest)
{
    const struct kp_session_segment *oldest = &manifest->segments.at[0];
    uint64_t size = 0;

    KP_EACH(file, &manifest->journal)
        if (kp_segment_has(oldest, file))
            size += file->length;
    KP_EACH(entry, &manifest->entries)
        KP_EACH(file, &entry->files)
            if (kp_segment_has(oldest, file))
                size += file->length;
    return size;
}

static struct kp_error *begin_rewrite(struct kp_retention *retention, struct kp_writer *writer,
                                      const struct kp_retention_plan *plan)
{
    const struct kp_session_segment *segments = writer->manifest.segments.at;
    /* With some 40 merged segments, a flood then fills a quarter of the journal's share. */
    struct kp_rewrite_options options = {
        .first = segments[plan->first].first,
        .last = segments[plan->last].last,
        .event_budget = KP_MAX(retention->limit / 1600, (uint64_t)SMALLEST_EVENT_BUDGET)};

    retention->trimmed_bytes = 0;
    if (plan->action == KP_RETAIN_TRIM) {
        KP_TRY(find_cut(writer, plan->fraction, &options.expire_before));
        retention->trimmed_bytes = oldest_segment_size(&writer->manifest);
    }
    retention->session = writer->sessions_begun;
    return kp_rewrite_create(writer, &options, &retention->rewrite);
}

static struct kp_error *continue_rewrite(struct kp_retention *retention, struct kp_writer *writer)
{
    struct kp_manifest *manifest = &writer->manifest;
    struct kp_rewrite_result result;

    KP_TRY(kp_rewrite_step(retention->rewrite, kp_monotonic() + STEP_TIME));
    if (!kp_rewrite_is_done(retention->rewrite))
        return NULL;
    KP_AUTO(kp_rewrite) rewrite = KP_TAKE(retention->rewrite);
    struct kp_session_segment *segment = kp_rewrite_apply(rewrite, manifest, &result);

    if (retention->trimmed_bytes) {
        for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
            record_expiry(manifest, kind, result.expired[kind], segment->timebase,
                          result.expired_until);
        if (oldest_segment_size(manifest) >
            retention->trimmed_bytes - retention->trimmed_bytes / 20)
            segment->flags |= KP_SEGMENT_STUCK;
        forget_entries(retention, writer);
    }
    KP_TRY(kp_writer_publish(writer));
    retention->failures = 0;
    return NULL;
}

static struct kp_error *begin_rollup(struct kp_retention *retention, struct kp_writer *writer,
                                     const struct kp_session_segment *segment)
{
    retention->session = writer->sessions_begun;
    retention->rollup = kp_rollup_writer_create(writer->session, &writer->manifest, segment);
    return kp_writer_publish(writer);
}

static struct kp_error *continue_rollup(struct kp_retention *retention, struct kp_writer *writer)
{
    KP_TRY(kp_rollup_writer_step(retention->rollup, kp_monotonic() + STEP_TIME));
    if (!kp_rollup_writer_is_done(retention->rollup))
        return NULL;
    kp_rollup_writer_apply(retention->rollup, &writer->manifest);
    KP_TRY(kp_writer_publish(writer));
    kp_rollup_writer_destroy(KP_TAKE(retention->rollup));
    return NULL;
}

/* Nothing is lost without a rollup, so one that fails is given up and shrinking goes on. */
static struct kp_error *abandon_rollup(struct kp_retention *retention, struct kp_writer *writer,
                                       struct kp_error *error)
{
    KP_AUTO(kp_rollup_writer) rollup = KP_TAKE(retention->rollup);

    if (!writer->stale)
        kp_rollup_writer_apply(rollup, &writer->manifest);
    return kp_error_prefix(error, "cannot sum up a segment, so reports on it will be slower");
}

static struct kp_error *carry_out(struct kp_retention *retention, struct kp_writer *writer,
                                  const struct kp_retention_plan *plan)
{
    struct kp_manifest *manifest = &writer->manifest;

    switch (plan->action) {
    case KP_RETAIN_ALL:
        return NULL;
    case KP_RETAIN_CLOSE: /* the next commit saves that */
        kp_vec_last(&manifest->segments)->flags |= KP_SEGMENT_CLOSED;
        retention->old_images = images_total(retention);
        return NULL;
    case KP_RETAIN_MERGE:
    case KP_RETAIN_TRIM:
        return begin_rewrite(retention, writer, plan);
    case KP_RETAIN_ROLL_UP:
        return begin_rollup(retention, writer, &manifest->segments.at[plan->first]);
    case KP_RETAIN_SKIP_MERGE:
        manifest->segments.at[plan->first].flags |= KP_SEGMENT_MERGED;
        break;
    case KP_RETAIN_DROP:
        drop_oldest(retention, writer);
        break;
    case KP_RETAIN_DROP_KIND:
        drop_kind(manifest, &manifest->segments.at[plan->first], plan->kind);
        break;
    case KP_RETAIN_DROP_CALLS:
        retention->calls_size = limit_calls(writer, kp_calls_share(retention->limit));
        break;
    }
    retention->failures = 0;
    return kp_writer_publish(writer);
}

static bool is_cleaning_owed(const struct kp_writer *writer)
{
    return writer->manifest.retired.count || writer->discarded_remain || writer->prune_put_off;
}

static bool is_working(const struct kp_retention *retention)
{
    return retention->rewrite || retention->rollup;
}

/* Not while it is working, since the new files are listed as retired. */
static void clean(struct kp_retention *retention, struct kp_writer *writer)
{
    kp_cleanup_retired(writer->session, &writer->manifest);
    if (writer->discarded_remain)
        writer->discarded_remain = !kp_succeeded(kp_cleanup_discarded(writer->dir));
    if (writer->prune_put_off && !writer->discarded_remain && !writer->manifest.retired.count)
        retention->images_changed = true;
    retention->clean_at = is_cleaning_owed(writer) ? kp_monotonic() + CLEAN_INTERVAL : 0;
}

static struct kp_error *step(struct kp_retention *retention, struct kp_writer *writer)
{
    if (is_working(retention) && retention->session != writer->sessions_begun)
        kp_retention_release(retention);
    if (retention->rewrite)
        return continue_rewrite(retention, writer);
    if (retention->rollup)
        return continue_rollup(retention, writer);
    if (kp_monotonic() >= retention->measure_at) {
        retention->calls_size = limit_calls(writer, UINT64_MAX);
        retention->measure_at = kp_monotonic() + MEASURE_INTERVAL;
    }
    retention->old_images = KP_MIN(retention->old_images, images_total(retention));
    struct kp_retention_plan plan = plan_next(retention, &writer->manifest);

    return carry_out(retention, writer, &plan);
}

struct kp_error *kp_retention_step(struct kp_retention *retention, struct kp_writer *writer)
{
    if (writer->stale || writer->session < 0)
        return NULL;
    struct kp_error *error = step(retention, writer);

    if (error && retention->rollup) {
        error = abandon_rollup(retention, writer, error);
    } else if (error) {
        kp_rewrite_destroy(KP_TAKE(retention->rewrite));
        retention->failures++;
        retention->rest_until = writer->manifest.sequence + COMMITS_TO_REST_AFTER_FAILURE;
        error = kp_error_prefix(error, "cannot shrink the session");
    }
    if (!is_working(retention) && !writer->stale)
        clean(retention, writer);
    return error;
}

bool kp_retention_is_due(const struct kp_retention *retention, const struct kp_writer *writer)
{
    uint64_t now = kp_monotonic();

    if (writer->stale || writer->session < 0)
        return false;
    return is_working(retention) || now >= retention->measure_at ||
           (is_cleaning_owed(writer) && now >= retention->clean_at) ||
           images_total(retention) < retention->old_images ||
           plan_next(retention, &writer->manifest).action != KP_RETAIN_ALL;
}

void kp_retention_release(struct kp_retention *retention)
{
    kp_rewrite_destroy(retention->rewrite);
    kp_rollup_writer_destroy(retention->rollup);
    *retention = (struct kp_retention){.limit = retention->limit,
                                       .images_size = retention->images_size,
                                       .images_changed = retention->images_changed,
                                       .least_rolled_up = retention->least_rolled_up};
}
