#include "store/format/container.h"

#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/dir.h"
#include "base/file.h"

#define BLOCK_MAGIC "KPBK"
enum {
    BLOCK_HEADER_SIZE = 24,
    CHECKED_SIZE = 20,
    COMPRESSION_LEVEL = 1,
    READ_AHEAD = 1 << 14
};

static uint32_t checksum(uint32_t so_far, const uint8_t *bytes, size_t size)
{
    return size ? (uint32_t)crc32_z(so_far, bytes, size) : so_far;
}

bool kp_error_is_damage(const struct kp_error *error)
{
    /* ELOOP and EINVAL are kp_dir_open()'s answers to a link, and to what is no regular file. */
    static const int codes[] = {KP_DAMAGED, ENOENT, ENOTDIR, ELOOP, EINVAL, EIO};

    for (size_t i = 0; error && i < KP_COUNT(codes); i++)
        if (error->code == codes[i])
            return true;
    return false;
}

bool kp_container_has_header(int dir, const char *name)
{
    KP_AUTO_FD int fd = kp_dir_open(dir, name, O_RDONLY);
    char start[8];

    return fd >= 0 && kp_read_at(fd, start, sizeof start, 0) && memcmp(start, "KPROF", 5) == 0 &&
           memcmp(start + 6, "\r\n", 2) == 0;
}

void kp_container_put_file_header(struct kp_buf *out, enum kp_file_kind kind)
{
    size_t start = out->size;

    kp_buf_printf(out, "KPROF%c\r\n", kind);
    kp_buf_u32(out, KP_FORMAT_VERSION);
    kp_buf_u32(out, 0); /* compatible features */
    kp_buf_u32(out, 0); /* incompatible features */
    kp_buf_u32(out, checksum(0, out->data + start, CHECKED_SIZE));
}

void kp_container_put_block(struct kp_buf *out, const struct kp_buf *head,
                            const struct kp_buf *body)
{
    static const struct kp_buf no_head;
    size_t bound = ZSTD_compressBound(body->size), start = out->size;
    KP_AUTO_FREE uint8_t *packed = kp_resize(NULL, bound, 1);
    size_t size = ZSTD_compress(packed, bound, body->data, body->size, COMPRESSION_LEVEL);

    if (ZSTD_isError(size)) /* with room enough, only memory can run out */
        kp_allocated(NULL);
    if (!head)
        head = &no_head;
    kp_buf_puts(out, BLOCK_MAGIC);
    kp_buf_u32(out, (uint32_t)head->size);
    kp_buf_u32(out, (uint32_t)size);
    kp_buf_u32(out, (uint32_t)body->size);
    kp_buf_u32(out, checksum(0, packed, size));
    kp_buf_u32(out, checksum(checksum(0, out->data + start, CHECKED_SIZE), head->data, head->size));
    kp_buf_append(out, head->data, head->size);
    kp_buf_append(out, packed, size);
}

struct kp_error *kp_container_damage(const struct kp_container_reader *reader, const char *what)
{
    if (reader->failure)
        return kp_error_os(reader->failure, "cannot read the block at byte %" PRIu64,
                           reader->start);
    return kp_error_with_code(
        kp_error_new("damaged block at byte %" PRIu64 " (%s)", reader->start, what), KP_DAMAGED);
}

static bool is_read_ahead(const struct kp_container_reader *reader, size_t size, uint64_t offset)
{
    return offset >= reader->ahead_start &&
           offset + size <= reader->ahead_start + reader->ahead.size;
}

/* It stays within `end`, as what lies behind that may still change. */
static void read_ahead(struct kp_container_reader *reader, uint64_t offset)
{
    size_t size = (size_t)KP_MIN(reader->end - offset, (uint64_t)READ_AHEAD);

    reader->ahead.size = 0;
    ssize_t got = pread(reader->fd, kp_buf_reserve(&reader->ahead, size), size, (off_t)offset);

    reader->ahead_start = offset;
    reader->ahead.size = (size_t)KP_MAX(got, 0);
}

static bool read_at(struct kp_container_reader *reader, void *bytes, size_t size, uint64_t offset)
{
    if (size < READ_AHEAD && offset && offset < reader->end && !is_read_ahead(reader, size, offset))
        read_ahead(reader, offset);
    if (size && is_read_ahead(reader, size, offset)) {
        memcpy(bytes, reader->ahead.data + (offset - reader->ahead_start), size);
        return true;
    }
    bool whole = kp_read_at(reader->fd, bytes, size, offset);

    if (!whole && errno != ENODATA)
        reader->failure = errno;
    return whole;
}

struct kp_error *kp_container_open(struct kp_container_reader *reader, int fd,
                                   enum kp_file_kind kind, uint64_t length)
{
    uint8_t header[KP_FILE_HEADER_SIZE] = {0};

    reader->fd = fd;
    reader->position = sizeof header;
    reader->end = length;
    reader->ahead.size = 0;
    bool whole = read_at(reader, header, sizeof header, 0);
    struct kp_cursor cursor = kp_cursor_over(header + 8, sizeof header - 8);
    uint32_t version = kp_cursor_u32(&cursor);
    kp_cursor_u32(&cursor);
    uint32_t incompatible = kp_cursor_u32(&cursor);
    if (!whole || memcmp(header, "KPROF", 5) != 0 || header[5] != kind ||
        kp_cursor_u32(&cursor) != checksum(0, header, CHECKED_SIZE))
        return kp_container_damage(reader, "bad file header");
    if (version > KP_FORMAT_VERSION || incompatible)
        return kp_error_with_code(
            kp_error_new("written by a newer kprof (format %u, features %#x; this one "
                         "reads format %d); upgrade kprof to read it",
                         version, incompatible, KP_FORMAT_VERSION),
            KP_TOO_NEW);
    return NULL;
}

/* Reads the head of the block at `start`. `available` is where the readable bytes end. */
static bool read_head(struct kp_container_reader *reader, uint64_t start, uint64_t available)
{
    uint8_t header[BLOCK_HEADER_SIZE];

    if (!read_at(reader, header, sizeof header, start) || memcmp(header, BLOCK_MAGIC, 4) != 0)
        return false;
    struct kp_cursor cursor = kp_cursor_over(header + 4, sizeof header - 4);
    uint32_t head_size = kp_cursor_u32(&cursor);
    reader->packed_size = kp_cursor_u32(&cursor);
    reader->body_size = kp_cursor_u32(&cursor);
    reader->body_checksum = kp_cursor_u32(&cursor);
    uint64_t end = start + sizeof header + head_size + reader->packed_size;
    reader->head.size = 0;
    if (head_size > KP_HEAD_LIMIT || end > available ||
        !read_at(reader, kp_buf_reserve(&reader->head, head_size), head_size,
                 start + sizeof header))
        return false;
    reader->head.size = head_size;
    reader->position = end;
    return kp_cursor_u32(&cursor) ==
           checksum(checksum(0, header, CHECKED_SIZE), reader->head.data, head_size);
}

/* Where the first sound block after the current one starts. It gives up after 64 false starts. */
static uint64_t find_next_block(struct kp_container_reader *reader)
{
    uint8_t window[1 << 14];
    uint64_t available = reader->end;
    unsigned false_starts = 0;

    for (uint64_t at = reader->start + 1;
         at + BLOCK_HEADER_SIZE <= available && false_starts < 64;) {
        size_t size = (size_t)KP_MIN(sizeof window, available - at);
        ssize_t got = pread(reader->fd, window, size, (off_t)at);
        if (got < 0)
            reader->failure = errno;
        if (got < BLOCK_HEADER_SIZE)
            break;
        size = (size_t)got;
        const uint8_t *magic = memmem(window, size, BLOCK_MAGIC, 4);
        at += magic ? (size_t)(magic - window) : size - 4;
        if (magic && read_head(reader, at, available))
            return at;
        false_starts += magic != NULL;
        at++;
    }
    return reader->end;
}

struct kp_error *kp_container_next(struct kp_container_reader *reader)
{
    reader->start = reader->position;
    if (read_head(reader, reader->start, reader->end))
        return NULL;
    reader->position = find_next_block(reader);
    return kp_container_damage(reader, "bad or missing header");
}

struct kp_error *kp_container_read_body(struct kp_container_reader *reader)
{
    if (reader->body_size > KP_BODY_LIMIT ||
        reader->packed_size > ZSTD_compressBound(KP_BODY_LIMIT))
        return kp_container_damage(reader, "over the limit of 128 MiB");
    KP_AUTO_FREE uint8_t *packed = kp_resize(NULL, reader->packed_size, 1);
    if (!read_at(reader, packed, reader->packed_size, reader->position - reader->packed_size))
        return kp_container_damage(reader, "cut short");
    if (checksum(0, packed, reader->packed_size) != reader->body_checksum)
        return kp_container_damage(reader, "wrong checksum");
    reader->body.size = 0;
    if (!reader->unpacker)
        reader->unpacker = kp_allocated(ZSTD_createDCtx());
    size_t size =
        ZSTD_decompressDCtx(reader->unpacker, kp_buf_reserve(&reader->body, reader->body_size),
                            reader->body_size, packed, reader->packed_size);

    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        kp_allocated(NULL);
    if (size != reader->body_size)
        return kp_container_damage(reader, "does not unpack");
    reader->body.size = reader->body_size;
    return NULL;
}

void kp_container_release(struct kp_container_reader *reader)
{
    kp_buf_release(&reader->head);
    kp_buf_release(&reader->body);
    kp_buf_release(&reader->ahead);
    ZSTD_freeDCtx(KP_TAKE(reader->unpacker));
}

void kp_container_put_file(struct kp_buf *out, enum kp_file_kind kind, const struct kp_buf *body)
{
    kp_container_put_file_header(out, kind);
    kp_container_put_block(out, NULL, body);
}

struct kp_error *kp_container_save(int dir, const char *name, enum kp_file_kind kind,
                                   const struct kp_buf *body)
{
    KP_AUTO_BUF struct kp_buf file = {0};

    if (body->size > KP_BODY_LIMIT)
        return kp_error_os(EFBIG, "%s would be over the limit of 128 MiB", name);
    kp_container_put_file(&file, kind, body);
    return kp_dir_replace(dir, name, file.data, file.size);
}

struct kp_error *kp_container_load(int dir, const char *name, enum kp_file_kind kind,
                                   struct kp_buf *body)
{
    KP_AUTO_FD int fd = kp_dir_open(dir, name, O_RDONLY);
    KP_AUTO_CONTAINER struct kp_container_reader reader = {0};

    if (fd < 0)
        return kp_error_os(errno, "cannot open %s", name);
    KP_TRY(kp_error_prefix(kp_container_open(&reader, fd, kind, INT64_MAX), "%s", name));
    KP_TRY(kp_error_prefix(kp_container_next(&reader), "%s", name));
    KP_TRY(kp_error_prefix(kp_container_read_body(&reader), "%s", name));
    *body = reader.body;
    reader.body = (struct kp_buf){0};
    return NULL;
}

void kp_put_numbers(struct kp_buf *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        kp_buf_varint(out, numbers[i]);
}

void kp_get_numbers(struct kp_cursor *cursor, uint64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *numbers[i] = kp_cursor_varint(cursor);
}

void kp_put_record(struct kp_buf *out, unsigned type, struct kp_buf *record)
{
    kp_buf_varint(out, type);
    kp_buf_blob(out, record->data, record->size);
    record->size = 0;
}

void kp_put_build_id(struct kp_buf *out, const struct kp_build_id *id)
{
    kp_build_id_put(out, id);
}

struct kp_build_id kp_get_build_id(struct kp_cursor *cursor)
{
    return kp_build_id_get(cursor);
}

void kp_put_image(struct kp_buf *out, const struct kp_image *image)
{
    kp_buf_varint(out, image->kind);
    kp_put_build_id(out, &image->id);
    kp_buf_string(out, image->name);
    kp_buf_string(out, image->path);
}

struct kp_image kp_get_image(struct kp_cursor *cursor)
{
    struct kp_image image = {.kind = (enum kp_image_kind)kp_cursor_below(cursor, KP_IMAGE_KINDS)};

    image.id = kp_get_build_id(cursor);
    image.name = kp_cursor_string(cursor);
    image.path = kp_cursor_string(cursor);
    return image;
}

void kp_put_event(struct kp_buf *out, const struct kp_event_info *event)
{
    const uint64_t numbers[] = {event->unit,  event->flags,  event->unit_mask,
                                event->count, event->period, event->rate};

    kp_buf_string(out, event->name);
    for (size_t i = 0; i < KP_COUNT(numbers); i++)
        kp_buf_varint(out, numbers[i]);
}

struct kp_event_info kp_get_event(struct kp_cursor *cursor)
{
    struct kp_event_info event = {0};

    kp_cursor_string_into(cursor, event.name, sizeof event.name);
    event.unit = kp_cursor_below(cursor, KP_UNITS);
    event.flags = kp_cursor_below(cursor, UINT32_MAX);
    event.unit_mask = kp_cursor_varint(cursor);
    event.count = kp_cursor_varint(cursor);
    event.period = kp_cursor_varint(cursor);
    event.rate = kp_cursor_varint(cursor);
    return event;
}
