#include "store/format/file_names.h"

#include <inttypes.h>

#include "base/dir.h"
#include "store/format/container.h"

#define JOURNAL "journal"
#define ROLLUP "rollup"
#define ENDING ".kps"
#define SHORTEST_ID_TEXT 16
/* Far above any real number, and far enough below overflow. */
#define LARGEST_NUMBER (UINT64_C(1) << 48)

const char *kp_image_folder(enum kp_image_kind kind)
{
    static const char *const folders[KP_IMAGE_KINDS] = {"kernel", "modules", "user", "other"};

    return folders[kind];
}

static void put_stem(struct kp_buf *out, const struct kp_image *image)
{
    char name[64];

    kp_copy_string(name, sizeof name, image->name + (image->name[0] == '['));
    if (kp_ends_with(name, "]"))
        name[strlen(name) - 1] = '\0';
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr(".+-", *at)))
            *at = '_';
    kp_buf_printf(out, "%s/%s%s%s%s", kp_image_folder(image->kind), kp_nonempty_or(name, "_"),
                  image->id.size ? "-" : "", kp_build_id_text(&image->id).text,
                  kp_build_id_suffix(&image->id).text);
}

static void put_numbers(struct kp_buf *name, uint64_t first, uint64_t last, uint64_t generation)
{
    if (last)
        kp_buf_printf(name, ".s%" PRIu64, first);
    if (last != first)
        kp_buf_printf(name, "-%" PRIu64, last);
    if (generation)
        kp_buf_printf(name, ".g%" PRIu64, generation);
}

char *kp_stored_file_name(const struct kp_image *image, const struct kp_stored_file *file)
{
    struct kp_buf name = {0};

    if (image)
        put_stem(&name, image);
    else
        kp_buf_puts(&name, JOURNAL);
    put_numbers(&name, file->first, file->last, file->generation);
    if (image)
        kp_buf_puts(&name, ENDING);
    return kp_buf_text(&name);
}

char *kp_rollup_name(const struct kp_session_segment *segment)
{
    struct kp_buf name = {0};

    kp_buf_puts(&name, ROLLUP);
    put_numbers(&name, segment->first, segment->last, segment->rollup.generation);
    return kp_buf_text(&name);
}

void kp_segment_retire_rollup(struct kp_manifest *manifest, struct kp_session_segment *segment)
{
    if (segment->rollup.length)
        kp_manifest_retire(manifest, kp_rollup_name(segment));
    segment->rollup = (struct kp_rollup_file){0};
}

/* Cuts ".<letter>NUMBER[-NUMBER]" off the end of `name`, if it is there. */
static void cut_range(char *name, char letter, uint64_t *first, uint64_t *last)
{
    char *dot = strrchr(name, '.'), *rest;

    if (!dot || dot[1] != letter || !isdigit((unsigned char)dot[2]))
        return;
    uint64_t low = strtoull(dot + 2, &rest, 10), high = low;

    if (*rest == '-')
        high = strtoull(rest + 1, &rest, 10);
    if (*rest || low > high || high > LARGEST_NUMBER)
        return;
    *first = low;
    *last = high;
    *dot = '\0';
}

bool kp_stored_file_parse_name(const char *name, struct kp_stored_file *file)
{
    bool samples = strchr(name, '/') && *kp_basename(name) != '.' && kp_ends_with(name, ENDING);
    KP_AUTO_FREE char *stem = kp_strndup(name, strlen(name) - (samples ? strlen(ENDING) : 0));

    *file = (struct kp_stored_file){0};
    cut_range(stem, 'g', &file->generation, &file->generation);
    cut_range(stem, 's', &file->first, &file->last);
    return samples || kp_equal(stem, JOURNAL);
}

uint64_t kp_rollup_name_generation(const char *name)
{
    KP_AUTO_FREE char *stem = kp_strdup(name);
    uint64_t generation = 0, first, last;

    cut_range(stem, 'g', &generation, &generation);
    cut_range(stem, 's', &first, &last);
    return kp_equal(stem, ROLLUP) ? generation : 0;
}

bool kp_file_name_has_build_id(const char *name)
{
    for (const char *dash = name; (dash = strchr(dash, '-')); dash++)
        if (strspn(dash + 1, KP_HEX_DIGITS) >= SHORTEST_ID_TEXT)
            return true;
    return false;
}

static bool has_sample_file(int dir, const char *session, enum kp_image_kind kind)
{
    KP_AUTO_FREE char *folder = kp_format("%s/%s", session, kp_image_folder(kind));
    KP_AUTO_STRINGS struct kp_strings entries = {0};

    kp_dir_list(dir, folder, &entries);
    KP_EACH(entry, &entries) {
        KP_AUTO_FREE char *name = kp_format("%s/%s", folder, *entry);

        if (kp_ends_with(name, ENDING) &&
            (kp_file_name_has_build_id(*entry) || kp_container_has_header(dir, name)))
            return true;
    }
    return false;
}

bool kp_is_session(int dir, const char *name)
{
    KP_AUTO_STRINGS struct kp_strings entries = {0};
    struct kp_stored_file file;

    /* What cannot be looked into counts, so that opening it will give the reason. */
    if (!kp_dir_list(dir, name, &entries))
        return errno != ENOTDIR && errno != ELOOP;
    KP_EACH(entry, &entries)
        if (kp_equal(*entry, KP_MANIFEST) || kp_equal(*entry, KP_MANIFEST_COPY) ||
            kp_stored_file_parse_name(*entry, &file))
            return true;
    for (enum kp_image_kind kind = 0; kind < KP_IMAGE_KINDS; kind++)
        if (has_sample_file(dir, name, kind))
            return true;
    return false;
}
