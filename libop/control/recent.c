#include "control/recent.h"

#include <inttypes.h>

#include "base/file.h"
#include "store/format/block_codec.h"
#include "store/session/kept.h"

void kp_recent_put_image(struct kp_buf *unsaved, const struct kp_image *image,
                         const struct kp_symtab *symbols)
{
    KP_AUTO_BUF struct kp_buf snapshot = {0};

    if (symbols->symbols.count)
        kp_snapshot_encode(symbols, &snapshot);
    kp_put_image(unsaved, image);
    kp_buf_blob(unsaved, snapshot.data, snapshot.size);
}

void kp_recent_put_start(struct kp_buf *out, const struct kp_recent_state *state,
                         const struct kp_buf *unsaved, size_t batches)
{
    KP_PUT_NUMBERS(out, KP_FORMAT_VERSION, state->daemon, state->since, state->commits,
                   state->paused, batches);
    kp_buf_blob(out, unsaved->data, unsaved->size);
}

void kp_recent_put_block(struct kp_buf *blocks, const struct kp_block *block)
{
    KP_AUTO_BUF struct kp_buf head = {0}, body = {0};

    kp_block_encode_parts(block, &head, &body);
    kp_buf_blob(blocks, head.data, head.size);
    kp_buf_blob(blocks, body.data, body.size);
}

struct journal_filter {
    struct kp_buf kept;
    uint64_t since;
};

static void keep_entry(void *context, const struct kp_journal_entry *entry)
{
    struct journal_filter *filter = context;

    if (entry->time >= filter->since && !kp_journal_is_device_work(entry))
        kp_journal_put(&filter->kept, entry);
}

void kp_recent_put_batch(struct kp_buf *out, uint64_t number, const struct kp_run *run,
                         const struct kp_buf *journal, uint64_t since, const struct kp_buf *blocks)
{
    KP_AUTO_BUF struct kp_buf described = {0};
    struct journal_filter filter = {.since = since};

    kp_journal_decode(journal, keep_entry, &filter);
    kp_run_encode(&described, run);
    kp_buf_varint(out, number);
    kp_buf_blob(out, described.data, described.size);
    kp_buf_blob(out, filter.kept.data, filter.kept.size);
    kp_buf_blob(out, blocks->data, blocks->size);
    kp_buf_release(&filter.kept);
}

char *kp_recent_request(const struct kp_recent *recent, uint64_t window)
{
    uint64_t last = 0;

    KP_EACH(batch, &recent->batches)
        last = KP_MAX(last, batch->number);
    return kp_format("%" PRIu64 " %" PRIu64 " %" PRIu64, window, recent->state.daemon, last);
}

static void release_batch(struct kp_recent_batch *batch)
{
    KP_EACH(block, &batch->blocks)
        kp_block_destroy(*block);
    kp_vec_release(&batch->blocks);
    kp_vec_release(&batch->journal);
    kp_run_release(&batch->run);
}

/* Keeps the numbered batches that end after `since`. */
static void forget(struct kp_recent *recent, uint64_t since)
{
    size_t kept = 0;

    KP_EACH(batch, &recent->batches) {
        if (batch->number && batch->run.end > since)
            recent->batches.at[kept++] = *batch;
        else
            release_batch(batch);
    }
    recent->batches.count = kept;
    KP_EACH(unsaved, &recent->unsaved) {
        kp_image_release(&unsaved->image);
        kp_buf_release(&unsaved->snapshot);
    }
    recent->unsaved.count = 0;
}

static void copy_blob(struct kp_cursor *cursor, struct kp_buf *copy)
{
    struct kp_cursor blob = kp_cursor_blob(cursor);

    kp_buf_append(copy, blob.at, blob.left);
}

static bool read_start(struct kp_recent *recent, struct kp_cursor *reply, uint64_t *batches)
{
    struct kp_recent_state state, before = recent->state;
    uint64_t version;

    KP_GET_NUMBERS(reply, &version, &state.daemon, &state.since, &state.commits, &state.paused,
                   batches);
    struct kp_cursor images = kp_cursor_blob(reply);
    bool clock_set_back = state.since + KP_SECOND < before.since;

    if (state.daemon != before.daemon || clock_set_back)
        forget(recent, KP_FOREVER);
    else
        forget(recent, state.since);
    recent->state = state;
    while (version == KP_FORMAT_VERSION && images.left) {
        struct kp_unsaved_image *unsaved = kp_vec_add(&recent->unsaved);

        unsaved->image = kp_get_image(&images);
        copy_blob(&images, &unsaved->snapshot);
    }
    return version == KP_FORMAT_VERSION && !reply->failed && !images.failed;
}

static void add_entry(void *context, const struct kp_journal_entry *entry)
{
    kp_vec_push(&((struct kp_recent_batch *)context)->journal, *entry);
}

bool kp_recent_get_block(struct kp_cursor *blocks, struct kp_block *block)
{
    KP_AUTO_BUF struct kp_buf head = {0}, body = {0};

    copy_blob(blocks, &head);
    copy_blob(blocks, &body);
    return kp_block_decode_head(block, &head) && kp_block_decode_body(block, &body);
}

static bool read_batch(struct kp_recent_batch *batch, struct kp_cursor *reply)
{
    KP_AUTO_BUF struct kp_buf journal = {0};

    batch->number = kp_cursor_varint(reply);
    struct kp_cursor run = kp_cursor_blob(reply);

    batch->run = kp_run_decode(&run);
    copy_blob(reply, &journal);
    struct kp_cursor blocks = kp_cursor_blob(reply);
    bool sound = !reply->failed && !run.failed && kp_journal_decode(&journal, add_entry, batch) &&
                 (batch->number || !blocks.left);

    while (sound && blocks.left) {
        kp_vec_push(&batch->blocks, kp_block_create());
        sound = kp_recent_get_block(&blocks, *kp_vec_last(&batch->blocks));
    }
    return sound;
}

static struct kp_error *read_reply(struct kp_recent *recent, int fd)
{
    size_t size = (size_t)kp_file_size(fd);
    KP_AUTO_FREE uint8_t *bytes = kp_resize(NULL, size, 1);
    struct kp_cursor reply = kp_cursor_over(bytes, size);
    uint64_t batches = 0;
    bool sound = kp_read_at(fd, bytes, size, 0) && read_start(recent, &reply, &batches);

    for (; sound && batches; batches--)
        sound = read_batch(kp_vec_add(&recent->batches), &reply);
    if (!sound)
        return kp_error_new("its contents make no sense");
    return NULL;
}

struct kp_error *kp_recent_read(struct kp_recent *recent, int fd)
{
    struct kp_error *error = read_reply(recent, fd);

    if (error)
        kp_recent_release(recent);
    return kp_error_advise(kp_error_prefix(error, "cannot read the daemon's reply"),
                           "it may be of another version, so restart it");
}

void kp_recent_release(struct kp_recent *recent)
{
    forget(recent, KP_FOREVER);
    free(recent->batches.at);
    free(recent->unsaved.at);
    *recent = (struct kp_recent){0};
}
