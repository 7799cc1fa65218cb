#include "store/session/append.h"

#include "base/dir.h"
#include "base/thread_pool.h"
#include "store/format/block_codec.h"
#include "store/format/block_projection.h"
#include "store/format/file_names.h"
#include "store/format/file_reader.h"

enum {
    MOST_UNSYNCED = 64
};

/* A file whose new block is on its way to the disk. */
struct unsynced {
    int fd;
    char *name;
    bool fresh;
};

/* All files are written before any is synced, so that a journalling file system commits once. */
struct appending {
    int session;
    struct kp_manifest *manifest;
    struct kp_session_segment *segment;
    uint64_t now;
    KP_VEC(struct unsynced) files;
};

static void close_files(struct appending *appending)
{
    KP_EACH(file, &appending->files) {
        kp_close(&file->fd);
        free(file->name);
    }
    kp_vec_release(&appending->files);
}

static struct kp_error *sync_files(struct appending *appending)
{
    KP_EACH(file, &appending->files)
        if (fdatasync(file->fd) != 0 ||
            (file->fresh && !kp_dir_sync_parent(appending->session, file->name)))
            return kp_error_os(errno, "cannot write %s", file->name);
    close_files(appending);
    return NULL;
}

/* The open segment, or a new one if there is none or the clock has gone back. */
static struct kp_session_segment *segment_for(struct kp_manifest *manifest,
                                              const struct kp_run *run)
{
    uint64_t timebase = run->start;

    if (manifest->segments.count) {
        struct kp_session_segment *last = kp_vec_last(&manifest->segments);
        bool new_run = !manifest->runs.count || kp_vec_last(&manifest->runs)->start != run->start;
        bool went_back = new_run && run->start < last->span.end;

        if (!went_back && !(last->flags & KP_SEGMENT_CLOSED))
            return last;
        if (!went_back)
            timebase = last->timebase;
        last->flags |= KP_SEGMENT_CLOSED;
    }
    uint64_t number = manifest->next_segment++;

    kp_vec_push(&manifest->segments,
                (struct kp_session_segment){.first = number, .last = number, .timebase = timebase});
    return kp_vec_last(&manifest->segments);
}

static struct kp_stored_file *file_for(const struct appending *appending,
                                       struct kp_stored_files *files)
{
    uint64_t number = appending->segment->first;

    if (!files->count || kp_vec_last(files)->first != number)
        kp_vec_push(files, (struct kp_stored_file){.first = number, .last = number});
    return kp_vec_last(files);
}

/* Leaves `*fd` at the committed length, with what a failed commit wrote behind that cut off. */
static struct kp_error *open_at_end(int session, const char *name, uint64_t length, int *fd)
{
    struct stat status;

    *fd = kp_dir_open(session, name, length ? O_WRONLY : O_WRONLY | O_CREAT);
    if (*fd < 0 && length && (errno == ENOENT || errno == ELOOP || errno == EINVAL))
        return kp_error_with_code(kp_error_new("%s is missing", name), KP_DAMAGED);
    if (*fd < 0 || fstat(*fd, &status) != 0)
        return kp_error_os(errno, "cannot write %s", name);
    if ((uint64_t)status.st_size < length)
        return kp_error_with_code(kp_error_new("%s has been cut short", name), KP_DAMAGED);
    if (!length && status.st_size && !kp_container_has_header(session, name))
        return kp_error_with_code(kp_error_new("%s is there already, and is not kprof's", name),
                                  KP_DAMAGED);
    if (((uint64_t)status.st_size != length && ftruncate(*fd, (off_t)length) != 0) ||
        lseek(*fd, (off_t)length, SEEK_SET) < 0)
        return kp_error_os(errno, "cannot write %s", name);
    return NULL;
}

static struct kp_error *append(struct appending *appending, const struct kp_image *image,
                               struct kp_stored_file *file, const struct kp_buf *block)
{
    KP_AUTO_FREE char *name = kp_stored_file_name(image, file);
    KP_AUTO_BUF struct kp_buf header = {0};
    KP_AUTO_FD int fd = -1;

    KP_TRY(open_at_end(appending->session, name, file->length, &fd));
    if (!file->length)
        kp_container_put_file_header(&header, image ? KP_FILE_SAMPLES : KP_FILE_JOURNAL);
    if (!kp_write_all(fd, header.data, header.size) || !kp_write_all(fd, block->data, block->size))
        return kp_error_os(errno, "cannot write %s", name);
    file->length += header.size + block->size;
    /* Only a head start; the sync reports errors. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    kp_vec_push(
        &appending->files,
        (struct unsynced){.fd = kp_take_fd(&fd), .name = KP_TAKE(name), .fresh = header.size > 0});
    if (appending->files.count >= MOST_UNSYNCED)
        return sync_files(appending);
    return NULL;
}

static struct kp_entry *mention(const struct appending *appending, const struct kp_image *image)
{
    struct kp_entry *entry = kp_manifest_entry(appending->manifest, image);

    entry->last_seen = appending->now;
    entry->last_segment = appending->segment->first;
    return entry;
}

/* One file's part of a block. */
struct encoded_part {
    KP_VEC(struct kp_image) images;
    uint64_t samples, count;
    struct kp_buf bytes;
};

typedef KP_VEC(struct encoded_part) encoded_parts;

/* Each thread takes the next block that no other has. */
struct encoding {
    const struct kp_batch *batch;
    encoded_parts *blocks;
    size_t next;
};

static void encode_part(void *parts, const struct kp_block *block)
{
    struct encoded_part *part = kp_vec_add((encoded_parts *)parts);

    KP_EACH(image, &block->images)
        kp_vec_push(&part->images, kp_image_copy(image));
    part->samples = block->samples;
    part->count = kp_block_count(block);
    kp_block_encode(block, &part->bytes);
}

static void encode_blocks(void *context, size_t thread __attribute__((unused)))
{
    struct encoding *encoding = context;

    for (size_t i; (i = __atomic_fetch_add(&encoding->next, 1, __ATOMIC_RELAXED)) <
                   encoding->batch->blocks.count;) {
        const struct kp_block *block = encoding->batch->blocks.at[i];

        kp_block_split(block, block->rows.at, block->rows.count, encode_part, &encoding->blocks[i]);
    }
}

static struct encoding encode(const struct kp_batch *batch)
{
    struct encoding encoding = {.batch = batch,
                                .blocks = KP_NEW_ARRAY(encoded_parts, batch->blocks.count)};
    KP_AUTO(kp_thread_pool) pool = kp_thread_pool_create(batch->threads);

    kp_thread_pool_run(pool, encode_blocks, &encoding);
    return encoding;
}

static void release_encoding(struct encoding *encoding)
{
    for (size_t i = 0; i < encoding->batch->blocks.count; i++) {
        KP_EACH(part, &encoding->blocks[i]) {
            KP_EACH(image, &part->images)
                kp_image_release(image);
            kp_vec_release(&part->images);
            kp_buf_release(&part->bytes);
        }
        kp_vec_release(&encoding->blocks[i]);
    }
    free(encoding->blocks);
}

static struct kp_error *append_part(struct appending *appending, const struct encoded_part *part)
{
    KP_EACH(image, &part->images)
        mention(appending, image);
    struct kp_entry *entry = mention(appending, &part->images.at[0]);
    struct kp_stored_file *file = file_for(appending, &entry->files);

    entry->samples += part->samples;
    file->count += part->count;
    return append(appending, &entry->image, file, &part->bytes);
}

static struct kp_error *append_block(struct appending *appending, const struct kp_block *block,
                                     const encoded_parts *parts)
{
    if (!kp_kinds[block->kind].is_backdated)
        KP_EACH(slice, &block->slices)
            kp_span_cover(&appending->segment->span, *slice);
    KP_EACH(part, parts)
        KP_TRY(append_part(appending, part));
    return NULL;
}

/* Until it has samples no reader opens the file, so nothing here need be synced, or even work. */
static void add_load(const struct appending *appending, const struct kp_load *load)
{
    struct kp_entry *entry = mention(appending, &load->image);

    entry->last_load = KP_MAX(entry->last_load, load->time);
    if (entry->files.count)
        return;
    KP_AUTO_FREE char *name =
        kp_stored_file_name(&entry->image, file_for(appending, &entry->files));
    int fd = kp_dir_open(appending->session, name, O_WRONLY | O_CREAT);

    kp_close(&fd);
}

static void add_slice(void *context, const struct kp_journal_entry *entry)
{
    struct kp_session_segment *segment = context;

    if (entry->type != KP_JOURNAL_SLICE)
        return;
    segment->sampled_time += entry->duration;
    kp_span_cover(&segment->span,
                  (struct kp_slice){.start = entry->time, .end = entry->time + entry->duration});
}

static struct kp_error *append_journal(struct appending *appending, const struct kp_buf *journal)
{
    struct kp_stored_file *file = file_for(appending, &appending->manifest->journal);
    KP_AUTO_BUF struct kp_buf bytes = {0};

    kp_journal_decode(journal, add_slice, appending->segment);
    file->count = appending->segment->sampled_time;
    kp_container_put_block(&bytes, NULL, journal);
    return append(appending, NULL, file, &bytes);
}

struct kp_error *kp_append_batch(int session, struct kp_manifest *manifest,
                                 const struct kp_batch *batch)
{
    const struct kp_run *run = &batch->run;
    KP_CLEANUP(close_files)
    struct appending appending = {.session = session,
                                  .manifest = manifest,
                                  .segment = segment_for(manifest, run),
                                  .now = run->end};
    KP_CLEANUP(release_encoding) struct encoding encoded = encode(batch);

    KP_EACH(load, &batch->loads)
        add_load(&appending, load);
    for (size_t i = 0; i < batch->blocks.count; i++)
        KP_TRY(append_block(&appending, batch->blocks.at[i], &encoded.blocks[i]));
    if (batch->journal.size)
        KP_TRY(append_journal(&appending, &batch->journal));
    kp_span_cover(&appending.segment->span, (struct kp_slice){.start = run->end, .end = run->end});
    kp_manifest_limit_expiry(manifest);
    kp_manifest_add_run(manifest, run);
    return sync_files(&appending);
}
