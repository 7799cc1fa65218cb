#include "store/format/rollup.h"

#include <assert.h>
#include <zlib.h>

#include "base/dir.h"
#include "store/format/block_codec.h"
#include "store/format/file_reader.h"

enum {
    CHUNK = 1 << 16,
    FIRST_LEVELS = 3 /* these stand with each file; the others come last, and may be absent */
};

_Static_assert(KP_ROLLUP_LEVELS == 6, "further levels must follow in a list of their own");

static void encode_levels(const struct kp_rollup_item *item, size_t first, size_t end,
                          struct kp_buf *body)
{
    for (const struct kp_rollup_extent *level = item->levels + first; level < item->levels + end;
         level++)
        KP_PUT_NUMBERS(body, level->offset, level->size, level->checksum);
}

void kp_rollup_encode(const struct kp_rollup *rollup, struct kp_buf *body)
{
    assert(rollup->files.list.count == rollup->items.count);
    kp_buf_varint(body, rollup->items.count);
    KP_EACH(item, &rollup->items) {
        kp_buf_string(body, rollup->files.list.at[item - rollup->items.at]);
        KP_PUT_NUMBERS(body, item->length, item->count, item->span.start, item->span.end);
        encode_levels(item, 0, FIRST_LEVELS, body);
    }
    KP_EACH(item, &rollup->items)
        encode_levels(item, FIRST_LEVELS, KP_ROLLUP_LEVELS, body);
}

/* The extents must end by `limit`. */
static void decode_levels(struct kp_rollup_item *item, size_t first, size_t end,
                          struct kp_cursor *cursor, uint64_t limit)
{
    for (struct kp_rollup_extent *level = item->levels + first; level < item->levels + end;
         level++) {
        KP_GET_NUMBERS(cursor, &level->offset, &level->size, &level->checksum);
        if (level->offset > limit || level->size > limit - level->offset)
            kp_cursor_fail(cursor);
    }
}

static void decode_item(struct kp_rollup *rollup, struct kp_cursor *cursor, uint64_t end)
{
    KP_AUTO_FREE char *name = kp_cursor_string(cursor);
    struct kp_rollup_item *item = kp_vec_add(&rollup->items);

    KP_GET_NUMBERS(cursor, &item->length, &item->count, &item->span.start, &item->span.end);
    decode_levels(item, 0, FIRST_LEVELS, cursor, end);
    if (kp_names_add(&rollup->files, name) != rollup->items.count - 1)
        kp_cursor_fail(cursor);
}

bool kp_rollup_decode(struct kp_rollup *rollup, const struct kp_buf *body, uint64_t end)
{
    struct kp_cursor cursor = kp_cursor_over(body->data, body->size);

    for (uint32_t left = kp_cursor_count(&cursor, KP_MANIFEST_RECORD_LIMIT); left && !cursor.failed;
         left--)
        decode_item(rollup, &cursor, end);
    if (cursor.left)
        KP_EACH(item, &rollup->items)
            decode_levels(item, FIRST_LEVELS, KP_ROLLUP_LEVELS, &cursor, end);
    return !cursor.failed;
}

static struct kp_error *open_file(struct kp_rollup_reader *reader, int session,
                                  const struct kp_session_segment *segment)
{
    assert(segment->rollup.length);
    reader->name = kp_rollup_name(segment);
    reader->container.fd = kp_dir_open(session, reader->name, O_RDONLY);
    if (reader->container.fd < 0 && errno == ENOENT)
        return kp_error_with_code(kp_error_new("it is missing"), KP_DAMAGED);
    if (reader->container.fd < 0)
        return kp_error_os(errno, "cannot open it");
    return kp_container_open(&reader->container, reader->container.fd, KP_FILE_ROLLUP,
                             segment->rollup.length);
}

static struct kp_error *read_contents(struct kp_rollup *rollup,
                                      struct kp_container_reader *container, uint64_t start)
{
    container->position = start;
    KP_TRY(kp_container_next(container));
    KP_TRY(kp_container_read_body(container));
    if (!kp_rollup_decode(rollup, &container->body, start))
        return kp_container_damage(container, "its contents make no sense");
    return NULL;
}

struct kp_error *kp_rollup_load(struct kp_rollup *rollup, int session,
                                const struct kp_session_segment *segment)
{
    KP_AUTO_ROLLUP_READER struct kp_rollup_reader reader = {0};
    struct kp_error *error = open_file(&reader, session, segment);

    if (!error)
        error = read_contents(rollup, &reader.container, segment->rollup.contents);
    if (error)
        kp_rollup_release(rollup);
    return kp_error_prefix(error, "%s", reader.name);
}

void kp_rollup_release(struct kp_rollup *rollup)
{
    kp_names_release(&rollup->files);
    kp_vec_release(&rollup->items);
}

const struct kp_rollup_item *kp_rollup_find(const struct kp_rollup *rollup,
                                            const struct kp_image *image,
                                            const struct kp_stored_file *file)
{
    KP_AUTO_FREE char *name = kp_stored_file_name(image, file);
    uint32_t position = kp_names_find(&rollup->files, name);

    if (position >= rollup->items.count)
        return NULL;
    const struct kp_rollup_item *item = &rollup->items.at[position];

    if (item->length != file->length || item->count != file->count)
        return NULL;
    return item;
}

static struct kp_error *check_extent(struct kp_container_reader *container,
                                     const struct kp_rollup_extent *extent)
{
    KP_AUTO_FREE uint8_t *chunk = kp_resize(NULL, CHUNK, 1);
    uLong checksum = 0;

    container->position = container->start = extent->offset;
    container->end = extent->offset + extent->size;
    for (uint64_t at = extent->offset; at < container->end; at += CHUNK) {
        size_t size = (size_t)KP_MIN(container->end - at, (uint64_t)CHUNK);
        bool whole = kp_read_at(container->fd, chunk, size, at);

        if (!whole && errno == ENODATA)
            return kp_container_damage(container, "cut short");
        if (!whole)
            return kp_error_os(errno, "cannot read it");
        checksum = crc32_z(checksum, chunk, size);
    }
    if (checksum != extent->checksum)
        return kp_container_damage(container, "wrong checksum");
    return NULL;
}

struct kp_error *kp_rollup_reader_open(struct kp_rollup_reader *reader, int session,
                                       const struct kp_session_segment *segment,
                                       const struct kp_rollup_extent *extent)
{
    struct kp_error *error = open_file(reader, session, segment);

    if (!error)
        error = check_extent(&reader->container, extent);
    return kp_error_prefix(error, "%s", reader->name);
}

struct kp_error *kp_rollup_reader_next(struct kp_rollup_reader *reader,
                                       const struct kp_image *image, struct kp_block *block)
{
    struct kp_error *error = kp_block_read_head(block, &reader->container);

    if (!error && !kp_image_same(&block->images.at[0], image))
        error = kp_container_damage(&reader->container, "it belongs to another file");
    if (!error)
        error = kp_block_read_body(block, &reader->container);
    return kp_error_prefix(error, "%s", reader->name);
}

void kp_rollup_reader_release(struct kp_rollup_reader *reader)
{
    if (reader->name)
        kp_close(&reader->container.fd);
    kp_container_release(&reader->container);
    kp_replace_string(&reader->name, NULL);
}

static struct kp_error *verify_extent(int session, const struct kp_session_segment *segment,
                                      const struct kp_rollup_extent *extent,
                                      const struct kp_image *image, uint64_t count)
{
    KP_AUTO_ROLLUP_READER struct kp_rollup_reader reader = {0};

    KP_TRY(kp_rollup_reader_open(&reader, session, segment, extent));
    while (kp_container_more(&reader.container)) {
        KP_AUTO(kp_block) block = kp_block_create();

        KP_TRY(kp_rollup_reader_next(&reader, image, block));
        count -= kp_block_count(block);
    }
    if (count)
        return kp_error_prefix(kp_container_damage(&reader.container, "its counts are wrong"), "%s",
                               reader.name);
    return NULL;
}

struct kp_error *kp_rollup_verify(int session, const struct kp_manifest *manifest,
                                  const struct kp_session_segment *segment)
{
    KP_AUTO_ROLLUP struct kp_rollup rollup = {0};

    KP_TRY(kp_rollup_load(&rollup, session, segment));
    KP_EACH(entry, &manifest->entries) {
        KP_EACH(file, &entry->files) {
            if (!kp_segment_has(segment, file))
                continue;
            const struct kp_rollup_item *item = kp_rollup_find(&rollup, &entry->image, file);

            for (size_t i = 0; item && i < KP_ROLLUP_LEVELS; i++)
                if (item->levels[i].size)
                    KP_TRY(verify_extent(session, segment, &item->levels[i], &entry->image,
                                         file->count));
        }
    }
    return NULL;
}
