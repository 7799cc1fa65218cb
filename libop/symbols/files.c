#include "symbols/files.h"

#include <assert.h>

static const struct kp_elf *already_open(struct kp_files *files, enum kp_part part)
{
    struct kp_finder *finder = files->finder;

    if (finder->open_for != files)
        kp_finder_close_files(finder);
    finder->open_for = files;
    for (size_t i = 0; i < KP_PARTS; i++)
        if (finder->open[i] && finder->open[i]->has[part])
            return finder->open[i];
    return NULL;
}

static const struct kp_elf *hold(struct kp_files *files, enum kp_part part, struct kp_elf *file)
{
    assert(files->finder->open_for == files && !files->finder->open[part]);
    return files->finder->open[part] = file;
}

const struct kp_elf *kp_files_local(struct kp_files *files, enum kp_part part)
{
    if (files->not_here[part] && files->finder->open_for != files)
        return NULL;
    const struct kp_elf *file = already_open(files, part);

    if (file || files->not_here[part])
        return file;
    const struct kp_elf *code = part == KP_PART_CODE ? NULL : kp_files_local(files, KP_PART_CODE);

    if (code && code->has[part])
        return code;
    files->finder->was_denied = false;
    file = hold(files, part, kp_finder_find(files->finder, files->image, part, code));
    /* Whoever needs more than names is to look again, and be told why. */
    files->not_here[part] = !file && !files->finder->was_denied;
    return file;
}

const struct kp_elf *kp_files_get(struct kp_files *files, enum kp_part part)
{
    const struct kp_elf *file = kp_files_local(files, part);

    if (file || files->not_served[part])
        return file;
    const struct kp_elf *code = kp_files_local(files, KP_PART_CODE);
    struct kp_image whole = *files->image;

    /* The code has the whole id, where format 1 stored only its start. */
    if (code && code->id.size > whole.id.size)
        whole.id = code->id;
    if (!(file = already_open(files, part)))
        file = hold(files, part, kp_finder_download(files->finder, &whole, part));
    files->not_served[part] = !file;
    return file;
}

const struct kp_segments *kp_files_segments(struct kp_files *files)
{
    const struct kp_elf *code = NULL;

    if (!files->segments_read && files->image->kind == KP_IMAGE_USER)
        code = kp_files_get(files, KP_PART_CODE);
    files->segments_read = true;
    if (code)
        kp_elf_segments(code, &files->segments);
    return &files->segments;
}

void kp_files_warn(struct kp_files *files, struct kp_error *error)
{
    kp_finder_warn(files->finder, files->image, error);
}

void kp_files_close(struct kp_files *files)
{
    if (files->finder && files->finder->open_for == files)
        kp_finder_close_files(files->finder);
}

void kp_files_release(struct kp_files *files)
{
    kp_files_close(files);
    kp_vec_release(&files->segments);
}
