#include "store/retention/rewrite.h"

#include <assert.h>

#include "base/dir.h"
#include "store/format/block_codec.h"
#include "store/format/block_projection.h"
#include "store/format/file_reader.h"
#include "store/retention/journal_merge.h"

enum {
    JOURNAL_BLOCK_SIZE = 1 << 20,
    MOST_SLICES_IN_BLOCK = 256
};

/* The journal's or one image's files, and the one that they become. */
struct job {
    struct kp_image image; /* zeroed for the journal */
    struct kp_stored_files sources;
    struct kp_stored_file target;
};

struct kp_rewrite {
    int session; /* borrowed from the writer */
    struct kp_session_segment range;
    uint64_t expire_before;
    bool was_merged; /* so a block that loses no row can be copied as it is */
    struct kp_journal_merge journal;
    KP_VEC(struct job) jobs; /* the journal's is first, since the others follow its slices */
    uint64_t expired[KP_STACK_KINDS];

    /* The job in progress. */
    size_t next_job, next_source;
    struct kp_file_reader reader;
    struct kp_staged staged;
    struct kp_block *merged;
};

static const struct kp_image *image_of(const struct job *job)
{
    return job->image.name ? &job->image : NULL;
}

static void add_job(struct kp_rewrite *rewrite, struct kp_manifest *manifest,
                    const struct kp_image *image, const struct kp_stored_files *files)
{
    struct job job = {.target = {.first = rewrite->range.first,
                                 .last = rewrite->range.last,
                                 .generation = manifest->sequence + 1}};

    KP_EACH(file, files) {
        if (kp_segment_has(&rewrite->range, file)) {
            kp_vec_push(&job.sources, *file);
            job.target.count += file->count;
        }
    }
    if (image && !job.sources.count)
        return;
    if (image)
        job.image = kp_image_copy(image);
    kp_manifest_retire(manifest, kp_stored_file_name(image, &job.target));
    kp_vec_push(&rewrite->jobs, job);
}

struct kp_error *kp_rewrite_create(struct kp_writer *writer,
                                   const struct kp_rewrite_options *options,
                                   struct kp_rewrite **result)
{
    struct kp_manifest *manifest = &writer->manifest;
    const struct kp_session_segment *first = kp_manifest_segment(manifest, options->first),
                                    *last = kp_manifest_segment(manifest, options->last);
    KP_AUTO(kp_rewrite) rewrite = KP_NEW(struct kp_rewrite);

    assert(first && last && (last->flags & KP_SEGMENT_CLOSED));
    *rewrite =
        (struct kp_rewrite){.session = writer->session,
                            .range = {.first = options->first, .last = options->last},
                            .expire_before = options->expire_before,
                            .was_merged = first == last && (first->flags & KP_SEGMENT_MERGED),
                            .journal = {.expire_before = options->expire_before,
                                        .event_budget = options->event_budget}};
    add_job(rewrite, manifest, NULL, &manifest->journal);
    KP_EACH(entry, &manifest->entries)
        add_job(rewrite, manifest, &entry->image, &entry->files);
    KP_TRY(kp_writer_publish(writer));
    *result = KP_TAKE(rewrite);
    return NULL;
}

void kp_rewrite_destroy(struct kp_rewrite *rewrite)
{
    if (!rewrite)
        return;
    KP_EACH(job, &rewrite->jobs) {
        kp_image_release(&job->image);
        free(job->sources.at);
    }
    free(rewrite->jobs.at);
    kp_journal_merge_release(&rewrite->journal);
    kp_file_reader_release(&rewrite->reader);
    kp_staged_release(&rewrite->staged);
    kp_block_destroy(rewrite->merged);
    free(rewrite);
}

static struct kp_error *open_target(struct kp_rewrite *rewrite, struct job *job)
{
    KP_AUTO_FREE char *name = kp_stored_file_name(image_of(job), &job->target);
    KP_AUTO_BUF struct kp_buf header = {0};

    KP_TRY(kp_staged_open(&rewrite->staged, rewrite->session, name));
    kp_container_put_file_header(&header, image_of(job) ? KP_FILE_SAMPLES : KP_FILE_JOURNAL);
    job->target.length = header.size;
    if (!kp_write_all(rewrite->staged.fd, header.data, header.size))
        return kp_error_os(errno, "cannot write %s", name);
    return NULL;
}

static struct kp_error *put(struct kp_rewrite *rewrite, const struct kp_buf *bytes)
{
    struct job *job = &rewrite->jobs.at[rewrite->next_job];

    if (bytes->size && !job->target.length)
        KP_TRY(open_target(rewrite, job));
    job->target.length += bytes->size;
    if (!kp_write_all(rewrite->staged.fd, bytes->data, bytes->size))
        return kp_error_os(errno, "cannot write %s", rewrite->staged.name);
    return NULL;
}

/* Writes what has been merged so far as a block. */
static struct kp_error *put_merged(struct kp_rewrite *rewrite)
{
    KP_AUTO(kp_block) block = KP_TAKE(rewrite->merged);
    KP_AUTO_BUF struct kp_buf bytes = {0};

    if (block)
        kp_block_encode(block, &bytes);
    if (rewrite->journal.body.size)
        kp_container_put_block(&bytes, NULL, &rewrite->journal.body);
    rewrite->journal.body.size = 0;
    return put(rewrite, &bytes);
}

static struct kp_error *copy_block(struct kp_rewrite *rewrite)
{
    KP_AUTO_BUF struct kp_buf bytes = {0};

    KP_TRY(put_merged(rewrite));
    kp_file_reader_copy(&rewrite->reader, &bytes);
    return put(rewrite, &bytes);
}

static void expire(struct kp_rewrite *rewrite, enum kp_stack_kind kind, uint64_t count)
{
    struct kp_stored_file *target = &rewrite->jobs.at[rewrite->next_job].target;

    count = KP_MIN(count, target->count);
    target->count -= count;
    rewrite->expired[kind] += count;
}

static struct kp_slice minute_of(void *journal, struct kp_slice slice)
{
    return kp_journal_merge_slice(journal, slice);
}

static struct kp_error *merge_rows(struct kp_rewrite *rewrite, const struct kp_block *block)
{
    const struct kp_block_key key = {.slice = minute_of, .context = &rewrite->journal};
    KP_AUTO(kp_projection) projection = kp_projection_create(block, &key);

    if (rewrite->merged)
        kp_projection_aim(projection, rewrite->merged, 0);
    KP_EACH(row, &block->rows) {
        if (kp_block_slice_of(block, row).start < rewrite->expire_before) {
            expire(rewrite, block->kind, row->count);
            continue;
        }
        if (!rewrite->merged) {
            rewrite->merged = kp_block_create();
            kp_projection_aim(projection, rewrite->merged, 0);
        }
        kp_projection_add(projection, row);
        if (kp_block_is_full(rewrite->merged) ||
            rewrite->merged->slices.count >= MOST_SLICES_IN_BLOCK)
            KP_TRY(put_merged(rewrite));
    }
    return NULL;
}

static struct kp_error *rewrite_block(struct kp_rewrite *rewrite)
{
    KP_AUTO(kp_block) block = kp_block_create();

    if (!kp_file_reader_head(&rewrite->reader, block))
        return copy_block(rewrite);
    if (kp_kinds[block->kind].counts_samples && block->span.end <= rewrite->expire_before) {
        expire(rewrite, block->kind, block->samples);
        return NULL;
    }
    if ((rewrite->was_merged && block->span.start >= rewrite->expire_before) ||
        !kp_file_reader_body(&rewrite->reader, block))
        return copy_block(rewrite);
    return merge_rows(rewrite, block);
}

static struct kp_error *rewrite_journal_block(struct kp_rewrite *rewrite)
{
    if (!kp_file_reader_journal(&rewrite->reader, kp_journal_merge_add, &rewrite->journal))
        return copy_block(rewrite);
    if (rewrite->journal.body.size >= JOURNAL_BLOCK_SIZE)
        return put_merged(rewrite);
    return NULL;
}

static struct kp_error *survey_journal(struct kp_rewrite *rewrite, const struct job *job)
{
    KP_EACH(source, &job->sources) {
        KP_AUTO_FILE_READER struct kp_file_reader reader = {0};

        KP_TRY(kp_file_reader_open(&reader, rewrite->session, NULL, source));
        while (kp_file_reader_more(&reader))
            kp_file_reader_journal(&reader, kp_journal_merge_survey, &rewrite->journal);
        KP_TRY(kp_file_reader_failure(&reader));
    }
    return NULL;
}

/* What a missing file held stays in the count, so that reports go on saying that it is missing. */
static struct kp_error *finish_job(struct kp_rewrite *rewrite, struct job *job)
{
    if (!image_of(job)) {
        kp_journal_merge_finish(&rewrite->journal);
        job->target.count -= KP_MIN(job->target.count, rewrite->journal.expired_time);
        rewrite->expire_before = KP_MAX(rewrite->expire_before, rewrite->journal.expired_until);
    }
    KP_TRY(put_merged(rewrite));
    if (job->target.count && !job->target.length)
        KP_TRY(open_target(rewrite, job));
    if (job->target.length)
        KP_TRY(kp_staged_commit(&rewrite->staged));
    kp_staged_release(&rewrite->staged);
    rewrite->next_job++;
    rewrite->next_source = 0;
    return NULL;
}

static struct kp_error *advance(struct kp_rewrite *rewrite)
{
    struct job *job = &rewrite->jobs.at[rewrite->next_job];

    if (kp_file_reader_more(&rewrite->reader)) {
        if (image_of(job))
            return rewrite_block(rewrite);
        return rewrite_journal_block(rewrite);
    }
    KP_TRY(kp_file_reader_failure(&rewrite->reader));
    kp_file_reader_release(&rewrite->reader);
    if (!image_of(job) && !rewrite->next_source)
        KP_TRY(survey_journal(rewrite, job));
    if (rewrite->next_source == job->sources.count)
        return finish_job(rewrite, job);
    return kp_file_reader_open(&rewrite->reader, rewrite->session, image_of(job),
                               &job->sources.at[rewrite->next_source++]);
}

struct kp_error *kp_rewrite_step(struct kp_rewrite *rewrite, uint64_t deadline)
{
    do
        KP_TRY(advance(rewrite));
    while (!kp_rewrite_is_done(rewrite) && kp_monotonic() < deadline);
    return NULL;
}

bool kp_rewrite_is_done(const struct kp_rewrite *rewrite)
{
    return rewrite->next_job == rewrite->jobs.count;
}

static void apply_job(const struct job *job, struct kp_manifest *manifest)
{
    const struct kp_image *image = image_of(job);
    struct kp_stored_files *files = kp_manifest_files(manifest, image);
    size_t end = kp_vec_count_up_to(files, first, job->target.last), start = end;

    for (; start && files->at[start - 1].first >= job->target.first; start--)
        kp_manifest_retire(manifest, kp_stored_file_name(image, &files->at[start - 1]));
    kp_vec_erase(files, start, end - start);
    if (job->target.length)
        kp_vec_insert(files, start, job->target);
}

static void unretire_targets(const struct kp_rewrite *rewrite, struct kp_manifest *manifest)
{
    KP_AUTO_NAMES struct kp_names targets = {0};
    size_t kept = 0;

    KP_EACH(job, &rewrite->jobs) {
        KP_AUTO_FREE char *name = kp_stored_file_name(image_of(job), &job->target);

        kp_names_add(&targets, name);
    }
    KP_EACH(retired, &manifest->retired) {
        if (kp_names_find(&targets, retired->name) == KP_NONE)
            manifest->retired.at[kept++] = *retired;
        else
            free(retired->name);
    }
    manifest->retired.count = kept;
}

static struct kp_session_segment *join_segments(struct kp_manifest *manifest,
                                                const struct kp_session_segment *range)
{
    struct kp_session_segment *joined = kp_manifest_segment(manifest, range->first),
                              *last = kp_manifest_segment(manifest, range->last);

    kp_segment_retire_rollup(manifest, joined);
    for (struct kp_session_segment *next = joined + 1; next <= last; next++) {
        kp_segment_retire_rollup(manifest, next);
        kp_span_cover(&joined->span, next->span);
        joined->sampled_time += next->sampled_time;
    }
    joined->last = last->last;
    joined->flags = KP_SEGMENT_CLOSED | KP_SEGMENT_MERGED;
    kp_vec_erase(&manifest->segments, (size_t)(joined - manifest->segments.at) + 1,
                 (size_t)(last - joined));
    return joined;
}

struct kp_session_segment *kp_rewrite_apply(const struct kp_rewrite *rewrite,
                                            struct kp_manifest *manifest,
                                            struct kp_rewrite_result *result)
{
    struct kp_session_segment *segment = join_segments(manifest, &rewrite->range);
    uint64_t expired_time = KP_MIN(segment->sampled_time, rewrite->journal.expired_time);

    assert(kp_rewrite_is_done(rewrite));
    unretire_targets(rewrite, manifest);
    KP_EACH(job, &rewrite->jobs)
        apply_job(job, manifest);
    kp_manifest_reindex(manifest);
    segment->span.start =
        KP_MAX(segment->span.start, KP_MIN(rewrite->expire_before, segment->span.end));
    segment->sampled_time -= expired_time;
    manifest->expired_time += expired_time;
    manifest->expired_marks += rewrite->journal.dropped_marks;
    manifest->expired_events += rewrite->journal.dropped_events;
    manifest->merged_before = KP_MAX(manifest->merged_before, segment->span.end);
    memcpy(result->expired, rewrite->expired, sizeof result->expired);
    result->expired_until = rewrite->expire_before;
    return segment;
}
