/*
 * The container that every stored file shares: a file header, then blocks. doc/format.md has the
 * layout. A block is a plain head and a compressed body, each with its own checksum, so a reader
 * can pass over a block by its head and find the next one after damage.
 *
 *     KP_AUTO_CONTAINER struct kp_container_reader reader = {0};
 *
 *     KP_TRY(kp_container_open(&reader, fd, KP_FILE_JOURNAL, length));
 *     while (kp_container_more(&reader)) {
 *         KP_TRY(kp_container_next(&reader));      // fills reader.head
 *         KP_TRY(kp_container_read_body(&reader)); // fills reader.body
 *     }
 */
#ifndef KP_STORE_FORMAT_CONTAINER_H
#define KP_STORE_FORMAT_CONTAINER_H

#include <errno.h>

#include "base/bytes.h"
#include "base/error.h"
#include "event/event.h"
#include "image/image.h"

#define KP_FORMAT_VERSION 3
#define KP_FILE_HEADER_SIZE 24
#define KP_HEAD_LIMIT (16U << 20)
#define KP_BODY_LIMIT (128U << 20)

enum kp_file_kind {
    KP_FILE_MANIFEST = 'M',
    KP_FILE_JOURNAL = 'J',
    KP_FILE_SAMPLES = 'S',
    KP_FILE_SYMBOLS = 'Y',
    KP_FILE_RESULT = 'C',
    KP_FILE_CHECKSUM = 'K',
    KP_FILE_ROLLUP = 'R',
    KP_FILE_AUTOMATIC = 'A',
    KP_FILE_CACHED = 'U', /* in no session: see symbols/cache.h */
};

/* Errors carry these codes: damage, which a reader may go on from, and a format that is too new. */
#define KP_DAMAGED EBADMSG
#define KP_TOO_NEW EPROTONOSUPPORT

/* Whether the fault lies in the file, rather than in this process's rights or resources. */
bool kp_error_is_damage(const struct kp_error *error);

/* Whether a file begins as those of kprof do, in any version. */
bool kp_container_has_header(int dir, const char *name);
void kp_container_put_file_header(struct kp_buf *out, enum kp_file_kind kind);
/* Appends a block. `head` may be NULL. */
void kp_container_put_block(struct kp_buf *out, const struct kp_buf *head,
                            const struct kp_buf *body);

/* Start with a zeroed one. It belongs to one thread, which may set `position` and `end`. */
struct kp_container_reader {
    int fd;
    int failure; /* the errno of a read that failed, after which "damage" may be no damage */
    uint64_t position, end;
    uint64_t start; /* of the current block */
    struct kp_buf head, body;
    uint32_t packed_size, body_size, body_checksum;

    /* Private. A quiet machine's blocks are some 200 bytes, too few for a system call each. */
    struct kp_buf ahead;
    uint64_t ahead_start;
    struct ZSTD_DCtx_s *unpacker;
};

/*
 * Checks the file header. The reader covers the first `length` bytes and does not own `fd`. If the
 * code is KP_DAMAGED the blocks can still be read, since each has checksums of its own.
 */
KP_RESULT kp_container_open(struct kp_container_reader *reader, int fd, enum kp_file_kind kind,
                            uint64_t length);
/* Reads the next block's head. After damage the reader stands at the next sound block. */
KP_RESULT kp_container_next(struct kp_container_reader *reader);
KP_RESULT kp_container_read_body(struct kp_container_reader *reader);
/* Names the current block as damaged. */
KP_RESULT kp_container_damage(const struct kp_container_reader *reader, const char *what);
void kp_container_release(struct kp_container_reader *reader);
#define KP_AUTO_CONTAINER KP_CLEANUP(kp_container_release)

static inline bool kp_container_more(const struct kp_container_reader *reader)
{
    return reader->position < reader->end;
}

/* Files of one block, replaced whole. */
void kp_container_put_file(struct kp_buf *out, enum kp_file_kind kind, const struct kp_buf *body);
KP_RESULT kp_container_save(int dir, const char *name, enum kp_file_kind kind,
                            const struct kp_buf *body);
KP_RESULT kp_container_load(int dir, const char *name, enum kp_file_kind kind, struct kp_buf *body);

void kp_put_numbers(struct kp_buf *out, const uint64_t *numbers, size_t count);
void kp_get_numbers(struct kp_cursor *cursor, uint64_t *const *numbers, size_t count);
#define KP_PUT_NUMBERS(out, ...)                                                                   \
    kp_put_numbers(out, (const uint64_t[]){__VA_ARGS__}, KP_COUNT(((uint64_t[]){__VA_ARGS__})))
#define KP_GET_NUMBERS(cursor, ...)                                                                \
    kp_get_numbers(cursor, (uint64_t *[]){__VA_ARGS__}, KP_COUNT(((uint64_t *[]){__VA_ARGS__})))

/* Appends `record` with its type and length, and empties it. Readers skip what they do not know. */
void kp_put_record(struct kp_buf *out, unsigned type, struct kp_buf *record);
void kp_put_build_id(struct kp_buf *out, const struct kp_build_id *id);
struct kp_build_id kp_get_build_id(struct kp_cursor *cursor);
void kp_put_image(struct kp_buf *out, const struct kp_image *image);
struct kp_image kp_get_image(struct kp_cursor *cursor);
void kp_put_event(struct kp_buf *out, const struct kp_event_info *event);
struct kp_event_info kp_get_event(struct kp_cursor *cursor);

#endif
