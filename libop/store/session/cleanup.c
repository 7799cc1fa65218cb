#include "store/session/cleanup.h"

#include <stdio.h>

#include "base/dir.h"
#include "store/format/checksum.h"
#include "store/format/container.h"
#include "store/format/file_names.h"
#include "store/repair/recovery.h"
#include "store/session/pin.h"

/* Returns whether it is gone. */
static bool delete_retired(int session, struct kp_retired_file *retired)
{
    if (kp_is_pinned_before(session, retired->sequence)) {
        retired->noticed = retired->noticed ? retired->noticed : kp_monotonic();
        if (kp_monotonic() - retired->noticed < KP_LONGEST_PIN)
            return false;
    }
    const char *last = kp_basename(retired->name);
    KP_AUTO_FREE char *half_written =
        kp_format("%.*s.%s.new", (int)(last - retired->name), retired->name, last);
    /* A result of kp_calls has one. It goes first, or a crash would make that seem lost. */
    KP_AUTO_FREE char *checksum = kp_checksum_name(retired->name);

    return (!kp_ends_with(last, ".kpc") || kp_dir_remove(session, checksum)) &&
           kp_dir_remove(session, retired->name) && kp_dir_remove(session, half_written);
}

void kp_cleanup_retired(int session, struct kp_manifest *manifest)
{
    size_t kept = 0;

    KP_EACH(retired, &manifest->retired) {
        if (delete_retired(session, retired))
            free(retired->name);
        else
            manifest->retired.at[kept++] = *retired;
    }
    manifest->retired.count = kept;
}

/* One that does not may be a damaged file that a rebuilt manifest has had to leave out. */
static bool begins_soundly(int session, const char *name)
{
    KP_AUTO_FD int fd = kp_dir_open(session, name, O_RDONLY);
    KP_AUTO_CONTAINER struct kp_container_reader container = {0};

    return fd >= 0 &&
           kp_succeeded(kp_container_open(&container, fd, KP_FILE_SAMPLES, kp_file_size(fd))) &&
           (!kp_container_more(&container) || kp_succeeded(kp_container_next(&container)));
}

void kp_cleanup_retire_leftovers(int session, struct kp_manifest *manifest,
                                 const struct kp_session_segment *dropped)
{
    for (enum kp_image_kind kind = 0; kind < KP_IMAGE_KINDS; kind++) {
        KP_AUTO_STRINGS struct kp_strings names = {0};

        kp_dir_list(session, kp_image_folder(kind), &names);
        KP_EACH(listed, &names) {
            KP_AUTO_FREE char *name = kp_format("%s/%s", kp_image_folder(kind), *listed);
            struct kp_stored_file file;

            /* A name with no number is segment 0's, but may as well be a person's. */
            if (kp_stored_file_parse_name(name, &file) &&
                file.first >= KP_MAX(dropped->first, 1U) && file.last <= dropped->last &&
                !kp_manifest_is_retired(manifest, name) && begins_soundly(session, name))
                kp_manifest_retire(manifest, KP_TAKE(name));
        }
    }
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * KP_SECOND + (uint64_t)time.tv_nsec;
}

/* When a file in it was last made or replaced, or it was renamed. */
static uint64_t last_change(int dir, const char *session)
{
    struct stat status;

    return fstatat(dir, session, &status, AT_SYMLINK_NOFOLLOW) == 0 ? nanoseconds(status.st_ctim)
                                                                    : KP_FOREVER;
}

/* Where that cannot be found out, it may be. */
static bool is_being_read(int dir, const char *session)
{
    KP_AUTO_FD int fd = kp_dir_enter(dir, session, false);

    if (fd < 0)
        return errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
    uint64_t changed = last_change(dir, session), now = kp_clock(CLOCK_REALTIME);

    return kp_is_pinned_before(fd, KP_ANY_COMMIT) &&
           (changed == KP_FOREVER || KP_MAX(now, changed) - KP_MIN(now, changed) < KP_LONGEST_PIN);
}

struct kp_error *kp_cleanup_discarded(int dir)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    bool busy = false;

    if (!kp_dir_list(dir, "samples", &names))
        return kp_error_os(errno, "cannot list samples");
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *path = kp_format("samples/%s", *name);

        if (!kp_starts_with(*name, KP_DISCARDED))
            continue;
        if (is_being_read(dir, path))
            busy = true;
        else if (!kp_dir_remove(dir, path))
            return kp_error_os(errno, "cannot delete %s", path);
    }
    return busy ? kp_error_os(EBUSY, "a session that was reset is being read") : NULL;
}

static void add_needs(int dir, const char *path, struct kp_image_needs *needs)
{
    KP_AUTO_FD int session = kp_dir_enter(dir, path, false);
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};
    KP_AUTO_FREE char *warning = NULL;

    if (session < 0 || !kp_succeeded(kp_manifest_recover(session, &manifest, &warning))) {
        needs->all_before = KP_MAX(needs->all_before, last_change(dir, path));
        return;
    }
    KP_EACH(entry, &manifest.entries)
        kp_names_add(&needs->ids, kp_build_id_text(&entry->image.id).text);
    if (!warning)
        kp_cleanup_retired(session, &manifest);
    needs->pinned |= manifest.retired.count && kp_is_pinned_before(session, manifest.sequence);
}

void kp_cleanup_list_needs(int dir, const char *except, struct kp_image_needs *needs)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    if (!kp_dir_list(dir, "samples", &names))
        needs->all_before = KP_FOREVER;
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *path = kp_format("samples/%s", *name);

        if (**name != '.' && !(except && kp_equal(*name, except)) && kp_is_session(dir, path))
            add_needs(dir, path, needs);
    }
}

bool kp_image_needs_may_include(const struct kp_image_needs *needs, int dir, const char *folder)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_FD int fd = needs->all_before ? kp_dir_enter(dir, folder, false) : -1;
    struct stat status;

    if (!needs->all_before)
        return false;
    if (fd < 0 || !kp_dir_list(fd, ".", &names))
        return true;
    KP_EACH(name, &names)
        if (fstatat(fd, *name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            nanoseconds(status.st_mtim) <= needs->all_before)
            return true;
    return false;
}

void kp_image_needs_release(struct kp_image_needs *needs)
{
    kp_names_release(&needs->ids);
}

struct kp_error *kp_set_aside(int dir, const char *name)
{
    const char *last = kp_basename(name);
    KP_AUTO_FREE char *folder = kp_strndup(name, (size_t)(last - name)), *target = kp_strdup(last);
    KP_AUTO_FD int from = kp_dir_enter(dir, folder, false);
    struct stat status;

    if (from < 0 || fstatat(from, last, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? NULL : kp_error_os(errno, "cannot set %s aside", name);
    KP_AUTO_FD int to = kp_dir_enter(dir, KP_DAMAGED_FOLDER, true);

    for (unsigned copy = 2; to >= 0 && fstatat(to, target, &status, AT_SYMLINK_NOFOLLOW) == 0;
         copy++)
        kp_replace_string(&target, kp_format("%s.%u", last, copy));
    if (to < 0 || renameat(from, last, to, target) != 0)
        return kp_error_os(errno, "cannot set %s aside", name);
    return NULL;
}
