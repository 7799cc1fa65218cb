#include "image/image.h"

#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

struct kp_build_id kp_build_id_from(const void *bytes, size_t size)
{
    struct kp_build_id id = {.size = (uint8_t)KP_MIN(size, sizeof id.bytes)};

    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct kp_build_id kp_build_id_made_up(uint64_t hash)
{
    uint8_t bytes[9] = {0}; /* no linker writes ids of this length */

    hash = htole64(hash);
    memcpy(bytes, &hash, sizeof hash);
    return kp_build_id_from(bytes, sizeof bytes);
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

struct kp_short_text kp_build_id_text(const struct kp_build_id *id)
{
    struct kp_short_text result = {""};

    for (size_t i = 0; i < 2UL * id->size; i++)
        result.text[i] = "0123456789abcdef"[id->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return result;
}

struct kp_image kp_image_make(enum kp_image_kind kind, const struct kp_build_id *id,
                              const char *name, const char *path)
{
    return (struct kp_image){kind, id ? *id : (struct kp_build_id){0}, kp_strdup(name),
                             kp_strdup(path ? path : "")};
}

struct kp_image kp_image_copy(const struct kp_image *image)
{
    return kp_image_make(image->kind, &image->id, image->name, image->path);
}

void kp_image_release(struct kp_image *image)
{
    kp_replace_string(&image->name, NULL);
    kp_replace_string(&image->path, NULL);
}

uint64_t kp_image_hash(const struct kp_image *image)
{
    return image->id.size ? kp_hash_bytes(image->kind, &image->id, sizeof image->id)
                          : kp_hash_string(image->kind, image->name);
}

const char *kp_image_kind_name(enum kp_image_kind kind)
{
    static const char *const names[] = {"kernel", "module", "user", "label"};

    return names[kind];
}

char *kp_module_name(const char *file)
{
    static const char *const endings[] = {".debug", ".xz", ".zst", ".gz", ".ko", ".o"};
    char *name = kp_strdup(kp_basename(file));

    for (size_t i = 0; i < KP_COUNT(endings); i++)
        if (kp_ends_with(name, endings[i]))
            name[strlen(name) - strlen(endings[i])] = '\0';
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

bool kp_image_matches(const struct kp_image *image, const char *typed)
{
    if (kp_equal(typed, image->name) || kp_equal(typed, image->path))
        return true;
    if (image->kind == KP_IMAGE_LABEL)
        return kp_equal(typed, "*");
    if (fnmatch(typed, image->name, 0) == 0 ||
        (*image->path && strchr(typed, '/') && fnmatch(typed, image->path, 0) == 0))
        return true;
    if (image->kind == KP_IMAGE_KERNEL)
        return kp_same_word(typed, "kernel") || kp_starts_with(kp_basename(typed), "vmlinu");
    /* "/usr/bin/tun" is no module, and a pattern for a directory does not mean all modules. */
    const char *last = kp_basename(typed);
    if (image->kind != KP_IMAGE_MODULE || (last != typed && !strchr(last, '.')))
        return false;
    KP_AUTO_FREE char *name = kp_module_name(typed);
    return fnmatch(name, image->name, FNM_CASEFOLD) == 0;
}

struct kp_build_id kp_loaded_module_id(const char *name)
{
    KP_AUTO_FREE char *path = kp_format("/sys/module/%s/notes/.note.gnu.build-id", name);

    return kp_build_id_in_file(path);
}

uint64_t kp_module_load_handle(const char *name)
{
    KP_AUTO_FREE char *path = kp_format("/sys/module/%s/sections", name);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}
