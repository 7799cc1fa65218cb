#include "store/retention/rollup_writer.h"

#include <assert.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/dir.h"
#include "store/format/block_codec.h"
#include "store/format/block_projection.h"
#include "store/format/file_reader.h"

/* These bound the daemon's memory. Stacks that are in two blocks of sums are stored twice. */
enum {
    MOST_ITEMS = 1 << 16,
    MOST_EVENTS = 256,
    MOST_BYTES = 8 << 20,
    ITEM_SIZE = 160 /* of a file's line in the table of contents, at most */
};

/* All slices become one, which gets its times when the block of sums ends. */
static struct kp_slice one_slice(void *context __attribute__((unused)),
                                 struct kp_slice slice __attribute__((unused)))
{
    return (struct kp_slice){0};
}

struct level_rules {
    struct kp_block_key key;
    /* A level takes room from history, so it is kept only if the file is this many times as large.
     */
    unsigned least_saving;
};

static const struct level_rules level_rules[KP_ROLLUP_LEVELS] = {
    [KP_ROLLUP_LEAVES] = {.key = {.drops_callers = true, .drops_tasks = true, .slice = one_slice},
                          .least_saving = 4},
    [KP_ROLLUP_TASKS] = {.key = {.drops_callers = true, .slice = one_slice}, .least_saving = 8},
    [KP_ROLLUP_STACKS] = {.key = {.drops_tasks = true, .slice = one_slice}, .least_saving = 4},
    [KP_ROLLUP_LEAVES_IN_TIME] = {.key = {.drops_callers = true, .drops_tasks = true},
                                  .least_saving = 8},
    [KP_ROLLUP_WHOLE] = {.least_saving = 4},
    [KP_ROLLUP_KERNEL_STACKS] = {.key = {.drops_user_callers = true,
                                         .drops_tasks = true,
                                         .slice = one_slice},
                                 .least_saving = 8},
};

struct source {
    struct kp_image image;
    struct kp_stored_file file;
};

struct level {
    enum kp_rollup_level number;
    struct kp_block *sum; /* NULL while there is nothing to add to `bytes` */
    struct kp_slice span; /* of all that is in `sum` */
    struct kp_buf bytes;
    bool wanted;
};

struct kp_rollup_writer {
    int session; /* borrowed */
    struct kp_session_segment segment;
    KP_VEC(struct source) sources;
    struct kp_staged staged;
    struct kp_rollup contents;
    bool done;

    /* The file in progress, which is the one before `next_source`. */
    size_t next_source;
    struct kp_file_reader reader;
    struct kp_rollup_item item;
    struct level levels[KP_ROLLUP_LEVELS];
};

uint64_t kp_rollup_largest_size(uint64_t bytes)
{
    uint64_t size = 0;

    for (size_t i = 0; i < KP_ROLLUP_LEVELS; i++)
        size += bytes / level_rules[i].least_saving;
    return size;
}

struct kp_rollup_writer *kp_rollup_writer_create(int session, struct kp_manifest *manifest,
                                                 const struct kp_session_segment *segment)
{
    struct kp_rollup_writer *writer = KP_NEW(struct kp_rollup_writer);

    assert((segment->flags & KP_SEGMENT_CLOSED) && !segment->rollup.length);
    writer->session = session;
    writer->segment = *segment;
    writer->segment.rollup = (struct kp_rollup_file){.generation = manifest->sequence + 1};
    KP_EACH(entry, &manifest->entries)
        KP_EACH(file, &entry->files)
            if (kp_segment_has(segment, file) && file->length)
                kp_vec_push(&writer->sources,
                            (struct source){.image = kp_image_copy(&entry->image), .file = *file});
    kp_manifest_retire(manifest, kp_rollup_name(&writer->segment));
    return writer;
}

static void give_up(struct level *level)
{
    kp_block_destroy(KP_TAKE(level->sum));
    kp_buf_release(&level->bytes);
    level->wanted = false;
}

void kp_rollup_writer_destroy(struct kp_rollup_writer *writer)
{
    if (!writer)
        return;
    KP_EACH(source, &writer->sources)
        kp_image_release(&source->image);
    for (size_t i = 0; i < KP_ROLLUP_LEVELS; i++)
        give_up(&writer->levels[i]);
    free(writer->sources.at);
    kp_file_reader_release(&writer->reader);
    kp_staged_release(&writer->staged);
    kp_rollup_release(&writer->contents);
    free(writer);
}

static struct kp_error *put(struct kp_rollup_writer *writer, const struct kp_buf *bytes)
{
    writer->segment.rollup.length += bytes->size;
    if (!kp_write_all(writer->staged.fd, bytes->data, bytes->size))
        return kp_error_os(errno, "cannot write %s", writer->staged.name);
    return NULL;
}

static struct kp_error *open_target(struct kp_rollup_writer *writer)
{
    KP_AUTO_FREE char *name = kp_rollup_name(&writer->segment);
    KP_AUTO_BUF struct kp_buf header = {0};

    KP_TRY(kp_staged_open(&writer->staged, writer->session, name));
    kp_container_put_file_header(&header, KP_FILE_ROLLUP);
    return put(writer, &header);
}

/* A level that has not paid for the `read` bytes so far is given up, which saves the time too. */
static void end_block(struct level *level, uint64_t read)
{
    KP_AUTO(kp_block) sum = KP_TAKE(level->sum);

    if (sum && sum->rows.count) {
        if (!kp_rollup_keeps_time(level->number))
            sum->slices.at[0] = level->span;
        kp_block_encode(sum, &level->bytes);
    }
    level->span = (struct kp_slice){0};
    if (level->bytes.size > MOST_BYTES ||
        (level->bytes.size + ITEM_SIZE) * level_rules[level->number].least_saving > read)
        give_up(level);
}

static bool is_full(const struct kp_block *block)
{
    return KP_MAX(block->nodes.count, block->rows.count) >= MOST_ITEMS ||
           block->events.count >= MOST_EVENTS;
}

static bool wants_any(const struct kp_rollup_writer *writer)
{
    for (size_t i = 0; i < KP_ROLLUP_LEVELS; i++)
        if (writer->levels[i].wanted)
            return true;
    return false;
}

static void add_to_level(struct level *level, const struct kp_block *block)
{
    if (!level->sum)
        level->sum = kp_block_create();
    kp_block_project(level->sum, block, &level_rules[level->number].key);
    KP_EACH(slice, &block->slices)
        kp_span_cover(&level->span, *slice);
}

static void sum_next_block(struct kp_rollup_writer *writer)
{
    KP_AUTO(kp_block) block = kp_block_create();
    bool sound =
        kp_file_reader_head(&writer->reader, block) && kp_file_reader_body(&writer->reader, block);

    for (struct level *level = writer->levels; level < writer->levels + KP_ROLLUP_LEVELS; level++) {
        if (!sound || !level->wanted) {
            give_up(level);
            continue;
        }
        add_to_level(level, block);
        if (is_full(level->sum))
            end_block(level, writer->reader.container.position);
    }
    if (sound)
        writer->item.count += kp_block_count(block);
    KP_EACH(slice, &block->slices)
        kp_span_cover(&writer->item.span, *slice);
}

static struct kp_error *put_level(struct kp_rollup_writer *writer, const struct level *level)
{
    if (!writer->staged.name)
        KP_TRY(open_target(writer));
    writer->item.levels[level->number] =
        (struct kp_rollup_extent){.offset = writer->segment.rollup.length,
                                  .size = level->bytes.size,
                                  .checksum = crc32_z(0, level->bytes.data, level->bytes.size)};
    return put(writer, &level->bytes);
}

static struct kp_error *end_source(struct kp_rollup_writer *writer)
{
    const struct kp_stored_file *file = &writer->sources.at[writer->next_source - 1].file;
    bool whole = !writer->reader.damage && writer->item.count == file->count, any = false;

    KP_TRY(kp_file_reader_failure(&writer->reader));
    for (struct level *level = writer->levels; level < writer->levels + KP_ROLLUP_LEVELS; level++) {
        if (whole)
            end_block(level, file->length);
        else
            give_up(level);
        if (level->bytes.size)
            KP_TRY(put_level(writer, level));
        any |= level->bytes.size > 0;
        give_up(level);
    }
    /* In a forged manifest, two entries might share a file name. */
    if (any &&
        kp_names_add(&writer->contents.files, writer->reader.name) == writer->contents.items.count)
        kp_vec_push(&writer->contents.items, writer->item);
    kp_file_reader_release(&writer->reader);
    return NULL;
}

static struct kp_error *begin_source(struct kp_rollup_writer *writer)
{
    const struct source *source = &writer->sources.at[writer->next_source++];
    unsigned wanted = kp_kind_of_file(&source->image)->rollups;

    writer->item = (struct kp_rollup_item){.length = source->file.length};
    for (enum kp_rollup_level i = 0; i < KP_ROLLUP_LEVELS; i++)
        writer->levels[i] = (struct level){.number = i, .wanted = wanted >> i & 1};
    return kp_file_reader_open(&writer->reader, writer->session, &source->image, &source->file);
}

static struct kp_error *finish(struct kp_rollup_writer *writer)
{
    KP_AUTO_BUF struct kp_buf body = {0}, block = {0};

    if (writer->staged.name) {
        writer->segment.rollup.contents = writer->segment.rollup.length;
        kp_rollup_encode(&writer->contents, &body);
        kp_container_put_block(&block, NULL, &body);
        KP_TRY(put(writer, &block));
        KP_TRY(kp_staged_commit(&writer->staged));
    }
    writer->done = true;
    return NULL;
}

static struct kp_error *advance(struct kp_rollup_writer *writer)
{
    if (!writer->reader.name && writer->next_source == writer->sources.count)
        return finish(writer);
    if (!writer->reader.name)
        return begin_source(writer);
    if (!kp_file_reader_more(&writer->reader) || !wants_any(writer))
        return end_source(writer);
    sum_next_block(writer);
    return NULL;
}

struct kp_error *kp_rollup_writer_step(struct kp_rollup_writer *writer, uint64_t deadline)
{
    do
        KP_TRY(advance(writer));
    while (!writer->done && kp_monotonic() < deadline);
    return NULL;
}

bool kp_rollup_writer_is_done(const struct kp_rollup_writer *writer)
{
    return writer->done;
}

void kp_rollup_writer_apply(const struct kp_rollup_writer *writer, struct kp_manifest *manifest)
{
    struct kp_session_segment *segment = kp_manifest_segment(manifest, writer->segment.first);
    KP_AUTO_FREE char *name = kp_rollup_name(&writer->segment);

    if (!segment || segment->first != writer->segment.first ||
        segment->last != writer->segment.last)
        return; /* a manifest that was lost meanwhile has been rebuilt */
    segment->rollup = (struct kp_rollup_file){.generation = writer->segment.rollup.generation};
    if (writer->done)
        segment->rollup = writer->segment.rollup;
    for (size_t i = manifest->retired.count; segment->rollup.length && i--;) {
        if (!kp_equal(manifest->retired.at[i].name, name))
            continue;
        free(manifest->retired.at[i].name);
        kp_vec_erase(&manifest->retired, i, 1);
    }
}
