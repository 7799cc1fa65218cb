#include "store/session/own_files.h"

#include <stdio.h>

#include "base/dir.h"
#include "store/format/calls_file.h"
#include "store/format/file_names.h"
#include "store/repair/recovery.h"
#include "store/session/kept.h"

static bool is_session_subfolder(const char *name)
{
    for (enum kp_image_kind kind = 0; kind < KP_IMAGE_KINDS; kind++)
        if (kp_equal(name, kp_image_folder(kind)))
            return true;
    return kp_equal(name, KP_CALLS_FOLDER) || kp_equal(name, KP_STALLS_FOLDER) ||
           kp_equal(name, KP_DAMAGED_FOLDER);
}

static bool is_build_subfolder(const char *name)
{
    return kp_equal(name, "sources") || kp_equal(name, "debug") ||
           kp_equal(name, KP_DAMAGED_FOLDER);
}

/* A session's folder or a build's. `names` has what is in it, and in the subfolders of kprof's. */
struct folder {
    int fd;
    struct kp_strings names, subfolders;
};

static void folder_release(struct folder *folder)
{
    kp_close(&folder->fd);
    kp_strings_release(&folder->names);
    kp_strings_release(&folder->subfolders);
}

static struct folder folder_list(int dir, const char *path, bool (*is_subfolder)(const char *))
{
    struct folder folder = {.fd = kp_dir_enter(dir, path, false)};
    KP_AUTO_STRINGS struct kp_strings entries = {0};

    if (folder.fd >= 0)
        kp_dir_list(folder.fd, ".", &entries);
    KP_EACH(entry, &entries) {
        KP_AUTO_STRINGS struct kp_strings inner = {0};

        if (is_subfolder(*entry) &&
            (kp_dir_list(folder.fd, *entry, &inner) || (errno != ENOTDIR && errno != ELOOP)))
            kp_strings_add(&folder.subfolders, *entry);
        else
            kp_strings_add(&folder.names, *entry);
        KP_EACH(name, &inner)
            kp_vec_push(&folder.names, kp_format("%s/%s", *entry, *name));
    }
    return folder;
}

static void folder_remove_if_empty(const struct folder *folder, int dir, const char *path)
{
    KP_EACH(subfolder, &folder->subfolders)
        kp_dir_remove_empty(folder->fd, *subfolder);
    kp_dir_remove_empty(dir, path);
}

static bool folder_has_header(const struct folder *folder)
{
    KP_EACH(name, &folder->names)
        if (kp_container_has_header(folder->fd, *name))
            return true;
    return false;
}

/* The name that a file had before it was set aside, staged or given a checksum. Free it. */
static char *original_name(const char *name)
{
    char *last = kp_strdup(kp_basename(name)), *dot = strrchr(last, '.');

    if (kp_starts_with(name, KP_DAMAGED_FOLDER "/") && dot &&
        !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    while (*last == '.' && strlen(last) > strlen("..new") &&
           (kp_ends_with(last, ".new") || kp_ends_with(last, ".sum")))
        kp_replace_string(&last, kp_strndup(last + 1, strlen(last) - strlen("..new")));
    return last;
}

static bool is_listed(const struct kp_manifest *manifest, const char *name)
{
    KP_EACH(entry, &manifest->entries) {
        KP_EACH(file, &entry->files) {
            KP_AUTO_FREE char *listed = kp_stored_file_name(&entry->image, file);

            if (kp_equal(listed, name))
                return true;
        }
    }
    return kp_manifest_is_retired(manifest, name);
}

/* Labels such as [waits] have no build id in their names, so those need other proof. */
static bool is_own_sample_file(int session, const struct kp_manifest *manifest, const char *name)
{
    if (kp_file_name_has_build_id(name) || kp_ends_with(name, ".new") || is_listed(manifest, name))
        return true;
    return (kp_starts_with(name, kp_image_folder(KP_IMAGE_LABEL)) ||
            kp_starts_with(name, KP_DAMAGED_FOLDER "/")) &&
           kp_container_has_header(session, name);
}

static bool is_own_session_file(int session, const struct kp_manifest *manifest, const char *name)
{
    KP_AUTO_FREE char *original = original_name(name);
    struct kp_stored_file file;

    if (kp_dir_is_special(session, name))
        return false;
    if (kp_ends_with(original, ".kps"))
        return strchr(name, '/') && is_own_sample_file(session, manifest, name);
    if (kp_ends_with(original, ".kpc"))
        return strchr(name, '/') && strspn(original, "0123456789") == KP_RESULT_TIME_DIGITS;
    if (strchr(name, '/') && !kp_starts_with(name, KP_DAMAGED_FOLDER "/"))
        return false;
    return kp_equal(original, KP_MANIFEST) || kp_equal(original, KP_MANIFEST_COPY) ||
           kp_equal(original, KP_AUTOMATIC) || kp_rollup_name_generation(original) ||
           kp_stored_file_parse_name(original, &file);
}

/* Takes kprof's files out of `folder->names`. False if there may be more of them. */
static bool take_own_files(struct folder *folder, struct kp_strings *own)
{
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};
    KP_AUTO_FREE char *warning = NULL;
    size_t others = 0;

    if (!folder_has_header(folder))
        return true;
    KP_AUTO(kp_error) error = kp_manifest_recover(folder->fd, &manifest, &warning);

    KP_EACH(name, &folder->names) {
        if (is_own_session_file(folder->fd, &manifest, *name))
            kp_vec_push(own, *name);
        else
            folder->names.at[others++] = *name;
    }
    folder->names.count = others;
    return !error;
}

bool kp_session_is_own(int dir, const char *session)
{
    KP_CLEANUP(folder_release)
    struct folder folder = folder_list(dir, session, is_session_subfolder);

    return folder_has_header(&folder);
}

bool kp_may_be_own_session(int dir, const char *session)
{
    KP_AUTO_FREE char *manifest = kp_format("%s/" KP_MANIFEST, session);

    if (!kp_is_session(dir, session))
        return false;
    KP_AUTO_FD int fd = kp_dir_open(dir, manifest, O_RDONLY);

    return (fd < 0 && errno != ENOENT) || kp_container_has_header(dir, manifest) ||
           kp_session_is_own(dir, session);
}

void kp_session_return_other_files(int dir, const char *from, const char *to)
{
    KP_CLEANUP(folder_release) struct folder folder = folder_list(dir, to, is_session_subfolder);
    KP_AUTO_STRINGS struct kp_strings own = {0};

    if (!take_own_files(&folder, &own) || !own.count)
        return;
    KP_EACH(name, &folder.names) {
        KP_AUTO_FREE char *old_name = kp_format("%s/%s", from, *name);

        kp_dir_move(folder.fd, *name, dir, old_name);
    }
}

/* The manifest proves that other files are kprof's, so it goes last, in case of a crash. */
bool kp_session_remove_own(int dir, const char *session)
{
    KP_CLEANUP(folder_release)
    struct folder folder = folder_list(dir, session, is_session_subfolder);
    KP_AUTO_STRINGS struct kp_strings own = {0};

    take_own_files(&folder, &own);
    KP_EACH(name, &own)
        if (!kp_starts_with(*name, KP_MANIFEST) && !kp_dir_remove_file(folder.fd, *name))
            return false;
    KP_EACH(name, &own)
        if (kp_starts_with(*name, KP_MANIFEST) && !kp_dir_remove_file(folder.fd, *name))
            return false;
    folder_remove_if_empty(&folder, dir, session);
    return true;
}

bool kp_is_build_folder_name(const char *name)
{
    size_t length = strlen(name);

    return length && length % 2 == 0 && length <= 2UL * KP_SHORT_BUILD_ID &&
           strspn(name, KP_HEX_DIGITS) == length;
}

/* Format 1 wrote no checksums, and a crash can come before one. */
static bool holds_build(int folder, const char *name, const char *id)
{
    KP_AUTO(kp_elf) file = NULL;
    int fd = kp_dir_open(folder, name, O_RDONLY);

    if (fd >= 0)
        kp_error_destroy(kp_elf_adopt(fd, name, &file));
    return file && kp_equal(kp_build_id_text(&file->id).text, id);
}

static bool is_own_build_file(int folder, const char *name, const char *id)
{
    KP_AUTO_FREE char *original = original_name(name), *subject = kp_checksum_subject(name);
    uint64_t size, crc;

    if (kp_dir_is_special(folder, name))
        return false;
    if (kp_succeeded(kp_checksum_load(folder, name, &size, &crc)))
        return size == kp_dir_size(folder, name);
    if (subject)
        return kp_container_has_header(folder, name);
    if (!kp_is_kept_name(original))
        return false;
    bool staged_or_set_aside = !kp_equal(original, name);

    return staged_or_set_aside || kp_container_has_header(folder, name) ||
           holds_build(folder, name, id);
}

/* Checksums prove that other files are kprof's, so they go last, in case of a crash. */
void kp_build_remove_own(int dir, const char *id)
{
    KP_AUTO_FREE char *path = kp_format("images/%s", id);
    KP_CLEANUP(folder_release) struct folder folder = folder_list(dir, path, is_build_subfolder);
    bool removed = false;

    KP_EACH(name, &folder.names)
        if (*kp_basename(*name) != '.' && is_own_build_file(folder.fd, *name, id))
            removed |= kp_dir_remove_file(folder.fd, *name);
    KP_EACH(name, &folder.names)
        if (*kp_basename(*name) == '.' && is_own_build_file(folder.fd, *name, id))
            removed |= kp_dir_remove_file(folder.fd, *name);
    if (removed)
        folder_remove_if_empty(&folder, dir, path);
}
