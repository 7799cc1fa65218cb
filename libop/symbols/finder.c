#include "symbols/finder.h"

#include "base/dir.h"
#include "store/session/kept.h"
#include "symbols/debuginfod.h"
#include "symbols/sections.h"

static const char *remedy_for(const struct kp_finder *finder, int code)
{
    if (code == EMFILE || code == ENFILE)
        return "; raise the limit on open files with 'ulimit -n'";
    if (code == ENOMEM || code == ENOSPC)
        return "; free some memory, or raise the limit with 'ulimit -v'";
    if (code == EBADMSG && finder->repair)
        return finder->repair;
    return code == EACCES ? "; run it as root, with sudo" : "";
}

void kp_finder_warn(struct kp_finder *finder, const struct kp_image *image, struct kp_error *error)
{
    if (!error)
        return;
    if (error->code == EACCES && finder->snapshot_suffices) {
        finder->was_denied = true;
        kp_error_destroy(error);
        return;
    }
    KP_AUTO_FREE char *text = kp_format("%s may lack names or lines: %s%s", image->name,
                                        error->message, remedy_for(finder, error->code));
    KP_AUTO_FREE char *key = kp_strdup(error->message);

    if (*remedy_for(finder, error->code))
        kp_replace_string(&key, kp_format("%s %d", image->name, error->code));
    kp_error_destroy(error);
    if (kp_names_find(&finder->warnings, key) != KP_NONE)
        return;
    kp_names_add(&finder->warnings, key);
    kp_warn(finder->notes, "%s", text);
}

static struct kp_elf *open_in_session(struct kp_finder *finder, const struct kp_session *session,
                                      const struct kp_image *image, const char *name)
{
    KP_AUTO_FREE char *path = kp_format("%s/%s", session->path, name);
    struct kp_elf *file = NULL;
    int fd = -1;
    KP_AUTO(kp_error) error = kp_kept_open_checked(session->dir, name, &fd);

    if (!error)
        kp_finder_warn(finder, image, kp_elf_adopt(fd, path, &file));
    else if (error->code != ENOENT)
        kp_finder_warn(finder, image, KP_TAKE(error));
    return file;
}

struct kp_elf *kp_finder_open_kept(struct kp_finder *finder, const struct kp_image *image,
                                   const char *name)
{
    struct kp_elf *file = NULL;

    KP_EACH(session, &finder->sessions)
        if (!file)
            file = open_in_session(finder, *session, image, name);
    return file;
}

static struct kp_elf *find_in_session(struct kp_finder *finder, const struct kp_session *session,
                                      const struct kp_image *image, enum kp_part part)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_kept_list_names(session->dir, image, &names);
    KP_EACH(name, &names) {
        KP_AUTO(kp_elf) file = open_in_session(finder, session, image, *name);

        if (file && file->has[part] && kp_build_id_equal(&file->id, &image->id))
            return KP_TAKE(file);
    }
    return NULL;
}

static struct kp_elf *find_kept(struct kp_finder *finder, const struct kp_image *image,
                                enum kp_part part)
{
    struct kp_elf *file = NULL;

    KP_EACH(session, &finder->sessions)
        if (!file)
            file = find_in_session(finder, *session, image, part);
    return file;
}

/* The debug file of a program with no build id gets the made-up one, so that it can be kept. */
static struct kp_error *copy_with_id(const struct kp_elf *file, const struct kp_build_id *id,
                                     struct kp_elf **copy)
{
    KP_AUTO_SECTIONS struct kp_sections sections = {0};
    const Elf64_Nhdr header = {sizeof "GNU", id->size, NT_GNU_BUILD_ID};
    int fd;

    KP_TRY(kp_sections_copy_debug_file(&sections, file));
    struct kp_buf *note = kp_sections_get(&sections, ".note.kprof.build-id");

    kp_vec_last(&sections)->header = (GElf_Shdr){.sh_type = SHT_NOTE, .sh_addralign = 4};
    kp_buf_append(note, &header, sizeof header);
    kp_buf_append(note, "GNU", sizeof "GNU");
    kp_buf_append(note, id->bytes, (id->size + 3U) & ~3U);
    KP_TRY(kp_sections_write(&sections, &file->header, &fd));
    return kp_elf_adopt(fd, file->path, copy);
}

static struct kp_elf *find_in_build_folders(struct kp_finder *finder, const struct kp_image *module,
                                            enum kp_part part)
{
    struct kp_elf *file = NULL;

    if (finder->sessions.count)
        file = kp_find_where_last_loaded(&finder->build_folders, finder->sessions.at[0]->path,
                                         module, part);
    if (file || !finder->search.here)
        return file;
    file = kp_find_below_current_folder(&finder->build_folders, module, part);
    finder->uses_current_folder |= file != NULL;
    return file;
}

struct kp_elf *kp_finder_find(struct kp_finder *finder, const struct kp_image *image,
                              enum kp_part part, const struct kp_elf *code)
{
    KP_AUTO(kp_elf) file = find_kept(finder, image, part);
    struct kp_elf *copy = NULL;

    if (!file) {
        file = kp_search_find(&finder->search, image, part, code);
        kp_finder_warn(finder, image, KP_TAKE(finder->search.obstacle));
    }
    if (!file && image->kind == KP_IMAGE_MODULE)
        file = find_in_build_folders(finder, image, part);
    if (!file || kp_build_id_equal(&file->id, &image->id))
        return KP_TAKE(file);
    kp_finder_warn(finder, image, copy_with_id(file, &image->id, &copy));
    return copy;
}

struct kp_elf *kp_finder_download(struct kp_finder *finder, const struct kp_image *image,
                                  enum kp_part part)
{
    KP_AUTO(kp_elf) file = NULL;

    if (!kp_debuginfod_is_set_up() || finder->server_failed || !image->id.size ||
        kp_build_id_is_made_up(&image->id))
        return NULL;
    KP_AUTO(kp_error) error = kp_debuginfod_fetch(image, part, finder->notes, &file);

    if (error && error->code != ENOENT) {
        /* One bad file says nothing of the next. */
        finder->server_failed = error->code && error->code != ENOEXEC;
        kp_warn(finder->notes,
                "debuginfod: %s; going on without it (unset DEBUGINFOD_URLS to skip it)",
                error->message);
    }
    if (!file || !file->has[part] || !kp_build_id_equal(&file->id, &image->id))
        return NULL;
    return KP_TAKE(file);
}

void kp_finder_close_files(struct kp_finder *finder)
{
    for (size_t i = 0; i < KP_PARTS; i++)
        kp_elf_destroy(KP_TAKE(finder->open[i]));
    finder->open_for = NULL;
}

void kp_finder_release(struct kp_finder *finder)
{
    free(KP_TAKE(finder->repair));
    kp_finder_close_files(finder);
    kp_vec_release(&finder->sessions);
    kp_search_release(&finder->search);
    kp_build_folders_release(&finder->build_folders);
    kp_names_release(&finder->warnings);
}
