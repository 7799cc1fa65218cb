#include "image/build_id.h"

#include <assert.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/index.h"

enum {
    MADE_UP_SIZE = 9, /* no linker computes ids of this length */
    STORED_TRAILER = 1 + 4 + 8
};

struct kp_build_id kp_build_id_from(const void *bytes, size_t size)
{
    struct kp_build_id id = {.size = (uint8_t)KP_MIN(size, sizeof id.bytes)};

    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct kp_build_id kp_build_id_made_up(uint64_t hash)
{
    uint8_t bytes[MADE_UP_SIZE] = {0};

    hash = htole64(hash);
    memcpy(bytes, &hash, sizeof hash);
    return kp_build_id_from(bytes, sizeof bytes);
}

bool kp_build_id_is_made_up(const struct kp_build_id *id)
{
    return id->size == MADE_UP_SIZE && !id->bytes[MADE_UP_SIZE - 1];
}

struct kp_build_id kp_build_id_in_notes(const void *notes, size_t size)
{
    struct kp_cursor cursor = kp_cursor_over(notes, size);

    while (cursor.left) {
        Elf64_Nhdr note;
        kp_cursor_copy(&cursor, &note, sizeof note);
        const uint8_t *name = kp_cursor_take(&cursor, (note.n_namesz + 3ULL) & ~3ULL);
        const uint8_t *value = kp_cursor_take(&cursor, (note.n_descsz + 3ULL) & ~3ULL);
        if (name && value && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(name, "GNU", 4) == 0)
            return kp_build_id_from(value, note.n_descsz);
    }
    return (struct kp_build_id){0};
}

struct kp_build_id kp_build_id_in_file(const char *path)
{
    KP_AUTO_BUF struct kp_buf notes = {0};

    if (!kp_succeeded(kp_file_read(path, 1 << 20, &notes)))
        return (struct kp_build_id){0};
    return kp_build_id_in_notes(notes.data, notes.size);
}

static bool same_bytes(const struct kp_build_id *a, const struct kp_build_id *b)
{
    size_t common = KP_MIN(a->size, b->size);

    return (a->size == b->size || common == KP_SHORT_BUILD_ID) &&
           memcmp(a->bytes, b->bytes, common) == 0;
}

bool kp_build_id_same_symbols(const struct kp_build_id *a, const struct kp_build_id *b)
{
    return same_bytes(a, b) &&
           (!a->symbol_hash || !b->symbol_hash || a->symbol_hash == b->symbol_hash);
}

/*
 * The id does cover the size of the symbol table. So two files that merely share one have equally
 * many symbols, while stripping a file changes their number.
 */
bool kp_build_id_equal(const struct kp_build_id *a, const struct kp_build_id *b)
{
    if (a->symbol_count && a->symbol_count == b->symbol_count)
        return kp_build_id_same_symbols(a, b);
    return same_bytes(a, b);
}

uint64_t kp_build_id_hash(uint64_t seed, const struct kp_build_id *id)
{
    return kp_hash_bytes(seed, id->bytes, KP_MIN(id->size, (size_t)KP_SHORT_BUILD_ID));
}

struct kp_build_id_full_text kp_build_id_full_text(const struct kp_build_id *id)
{
    struct kp_build_id_full_text result = {""};

    assert(id->size <= KP_LONGEST_BUILD_ID);
    for (size_t i = 0; i < id->size; i++)
        snprintf(&result.text[2 * i], 3, "%02x", id->bytes[i]);
    return result;
}

struct kp_short_text kp_build_id_text(const struct kp_build_id *id)
{
    struct kp_short_text result = {""};

    memcpy(result.text, kp_build_id_full_text(id).text, 2 * KP_SHORT_BUILD_ID);
    return result;
}

static bool is_short(const struct kp_build_id *id)
{
    return id->size <= KP_SHORT_BUILD_ID && !id->symbol_hash;
}

struct kp_short_text kp_build_id_suffix(const struct kp_build_id *id)
{
    struct kp_short_text result = {""};

    if (!is_short(id))
        snprintf(result.text, sizeof result.text, "-%08" PRIx32,
                 (uint32_t)kp_hash_bytes(id->symbol_hash, id->bytes, id->size));
    return result;
}

void kp_build_id_put(struct kp_buf *out, const struct kp_build_id *id)
{
    size_t padded = KP_MAX(id->size, (size_t)KP_SHORT_BUILD_ID);

    assert(id->size <= KP_LONGEST_BUILD_ID);
    if (is_short(id)) {
        kp_buf_blob(out, id->bytes, id->size);
        return;
    }
    kp_buf_varint(out, padded + STORED_TRAILER);
    kp_buf_append(out, id->bytes, padded);
    kp_buf_u8(out, id->size);
    kp_buf_u32(out, id->symbol_count);
    kp_buf_u64(out, id->symbol_hash);
}

struct kp_build_id kp_build_id_get(struct kp_cursor *cursor)
{
    struct kp_cursor blob = kp_cursor_blob(cursor);

    if (blob.left < KP_SHORT_BUILD_ID + STORED_TRAILER)
        return kp_build_id_from(blob.at, KP_MIN(blob.left, (size_t)KP_SHORT_BUILD_ID));
    size_t padded = blob.left - STORED_TRAILER;
    const uint8_t *bytes = kp_cursor_take(&blob, padded);
    size_t size = kp_cursor_u8(&blob);
    struct kp_build_id id = kp_build_id_from(bytes, KP_MIN(size, padded));

    id.symbol_count = kp_cursor_u32(&blob);
    id.symbol_hash = kp_cursor_u64(&blob);
    return id;
}
