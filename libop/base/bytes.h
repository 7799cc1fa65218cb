/*
 * Writing and reading bytes. Fixed-width numbers are little-endian, varints are LEB128, and a blob
 * or a string is a varint length and its bytes. These forms are part of the file format.
 *
 * Stored files and the kernel's binary records are read through a kp_cursor. A read past the end
 * returns zero and sets `failed`, which stays set, so a decoder checks once after a group of reads.
 */
#ifndef KP_BASE_BYTES_H
#define KP_BASE_BYTES_H

#include <endian.h>

#include "base/memory.h"

/*
 * Bytes that it owns, and that move as it grows. A zeroed one is empty. Setting `size` to less cuts
 * it short and keeps the memory.
 */
struct kp_buf {
    uint8_t *data;
    size_t size, capacity;
};

#define KP_AUTO_BUF KP_CLEANUP(kp_cleanup_free)

void kp_buf_release(struct kp_buf *buf);
/*
 * Makes room for `more` bytes and a terminator, and returns where they go. The caller adds what it
 * wrote there to `size`.
 */
KP_NEVER_NULL uint8_t *kp_buf_reserve(struct kp_buf *buf, size_t more);
void kp_buf_append(struct kp_buf *buf, const void *bytes, size_t size);
void kp_buf_puts(struct kp_buf *buf, const char *text);
KP_PRINTF(2, 3) void kp_buf_printf(struct kp_buf *buf, const char *format, ...);
/*
 * The contents as a C string, until the next change. It is `data`, so a function may return it in
 * place of releasing the buffer.
 */
KP_NEVER_NULL char *kp_buf_text(struct kp_buf *buf);
void kp_buf_u8(struct kp_buf *buf, uint8_t value);
void kp_buf_u32(struct kp_buf *buf, uint32_t value);
void kp_buf_u64(struct kp_buf *buf, uint64_t value);
void kp_buf_blob(struct kp_buf *buf, const void *bytes, size_t size);
/* NULL is written as the empty string. */
void kp_buf_string(struct kp_buf *buf, const char *text);

/* What goes before the next item of a list in `buf`: nothing before the first. */
static inline const char *kp_buf_separator(const struct kp_buf *buf, const char *separator)
{
    return buf->size ? separator : "";
}

static inline void kp_buf_varint(struct kp_buf *buf, uint64_t value)
{
    uint8_t *at = buf->capacity - buf->size > 10 ? buf->data + buf->size : kp_buf_reserve(buf, 10);

    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    buf->size = (size_t)(at - buf->data);
}

/* A difference, wrapping, written so that small ones of either sign are short. */
static inline void kp_buf_delta(struct kp_buf *buf, uint64_t difference)
{
    kp_buf_varint(buf, difference << 1 ^ (0 - (difference >> 63)));
}

/*
 * A place in bytes that it borrows. A copy reads on by itself. Once it has failed, `left` is 0, so
 * a loop on that ends.
 */
struct kp_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct kp_cursor kp_cursor_over(const void *bytes, size_t size)
{
    return (struct kp_cursor){.at = bytes, .left = size};
}

static inline void kp_cursor_fail(struct kp_cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* The next `size` bytes, at any alignment. NULL if it fails, and perhaps if `size` is 0. */
static inline const uint8_t *kp_cursor_take(struct kp_cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor->at;

    if (size > cursor->left || !bytes) {
        if (size)
            kp_cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    cursor->left -= (size_t)size;
    return bytes;
}

/* Fills `to` with zeros if it fails. This is the way to read the kernel's native byte order. */
static inline void kp_cursor_copy(struct kp_cursor *cursor, void *to, size_t size)
{
    const uint8_t *bytes = kp_cursor_take(cursor, size);

    if (bytes)
        memcpy(to, bytes, size);
    else
        memset(to, 0, size);
}

static inline uint8_t kp_cursor_u8(struct kp_cursor *cursor)
{
    const uint8_t *byte = kp_cursor_take(cursor, 1);

    return byte ? *byte : 0;
}

static inline uint32_t kp_cursor_u32(struct kp_cursor *cursor)
{
    uint32_t value;

    kp_cursor_copy(cursor, &value, sizeof value);
    return le32toh(value);
}

static inline uint64_t kp_cursor_u64(struct kp_cursor *cursor)
{
    uint64_t value;

    kp_cursor_copy(cursor, &value, sizeof value);
    return le64toh(value);
}

static inline uint64_t kp_cursor_varint(struct kp_cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    kp_cursor_fail(cursor);
    return 0;
}

static inline uint64_t kp_cursor_delta(struct kp_cursor *cursor)
{
    uint64_t value = kp_cursor_varint(cursor);

    return value >> 1 ^ (0 - (value & 1));
}

/* A varint that must be below `limit`: an index into a table of that size. */
static inline uint32_t kp_cursor_below(struct kp_cursor *cursor, uint64_t limit)
{
    uint64_t value = kp_cursor_varint(cursor);

    if (value < limit && value <= UINT32_MAX)
        return (uint32_t)value;
    kp_cursor_fail(cursor);
    return 0;
}

/* How many items follow. Each takes a byte at least, so a false count cannot cause a long loop. */
static inline uint32_t kp_cursor_count(struct kp_cursor *cursor, uint64_t most)
{
    return kp_cursor_below(cursor, KP_MIN((uint64_t)cursor->left, most + 1));
}

/* A cursor over the next length-prefixed run of bytes. */
struct kp_cursor kp_cursor_blob(struct kp_cursor *cursor);
/* A copy of the next string, up to any NUL in it, which the caller frees. "" if it fails. */
KP_NEVER_NULL char *kp_cursor_string(struct kp_cursor *cursor);
/* The next string, which must fit `to` with its terminator. */
void kp_cursor_string_into(struct kp_cursor *cursor, char *to, size_t size);

#endif
