#include "image/image.h"

#include <assert.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"

struct kp_image kp_image_make(enum kp_image_kind kind, const struct kp_build_id *id,
                              const char *name, const char *path)
{
    return (struct kp_image){.kind = kind,
                             .id = id ? *id : (struct kp_build_id){0},
                             .name = kp_strdup(name),
                             .path = kp_strdup(kp_text_or(path, ""))};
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
    if (image->id.size)
        return kp_build_id_hash(image->kind, &image->id);
    return kp_hash_string(image->kind, image->name);
}

const char *kp_image_kind_name(enum kp_image_kind kind)
{
    static const char *const names[] = {"kernel", "module", "user", "label"};

    assert(kind < KP_IMAGE_KINDS);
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
