#include "store/session/cleanup.h"

#include "base/dir.h"
#include "store/format/checksum.h"
#include "store/format/container.h"
#include "store/format/file_names.h"
#include "store/format/manifest_file.h"
#include "store/session/own_files.h"
#include "store/session/pin.h"

/* Returns whether it is gone. */
static bool delete_retired(int session, struct kp_retired_file *retired)
{
    if (kp_is_pinned_before(session, retired->sequence)) {
        if (!retired->noticed)
            retired->noticed = kp_monotonic();
        if (kp_monotonic() - retired->noticed < KP_LONGEST_PIN)
            return false;
    }
    const char *last = kp_basename(retired->name);
    KP_AUTO_FREE char *half_written =
        kp_format("%.*s.%s.new", (int)(last - retired->name), retired->name, last);
    /* A result of kp_calls has one. It goes first, or a crash would make that seem lost. */
    KP_AUTO_FREE char *checksum = kp_checksum_name(retired->name);

    return (!kp_ends_with(last, ".kpc") || kp_dir_remove_file(session, checksum)) &&
           kp_dir_remove_file(session, retired->name) && kp_dir_remove_file(session, half_written);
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

/* Where that cannot be found out, it may be. */
static bool is_being_read(int dir, const char *session)
{
    KP_AUTO_FD int fd = kp_dir_enter(dir, session, false);

    if (fd < 0)
        return errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
    uint64_t changed = kp_dir_changed_at(dir, session), now = kp_clock(CLOCK_REALTIME);

    return kp_is_pinned_before(fd, KP_ANY_COMMIT) &&
           (changed == KP_FOREVER || KP_MAX(now, changed) - KP_MIN(now, changed) < KP_LONGEST_PIN);
}

/* ".discarded", and the number that sets it apart from others. */
static bool is_discarded(const char *name)
{
    size_t length = strlen(KP_DISCARDED);

    return kp_starts_with(name, KP_DISCARDED) &&
           !name[length + strspn(name + length, "-0123456789")];
}

struct kp_error *kp_cleanup_discarded(int dir)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    bool busy = false;

    if (!kp_dir_list(dir, "samples", &names))
        return kp_error_os(errno, "cannot list samples");
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *path = kp_format("samples/%s", *name);

        if (!is_discarded(*name))
            continue;
        if (is_being_read(dir, path))
            busy = true;
        else if (!kp_session_remove_own(dir, path))
            return kp_error_os(errno, "cannot delete %s", path);
    }
    if (busy)
        return kp_error_os(EBUSY, "a session that was reset is being read");
    return NULL;
}

void kp_cleanup_saved_sessions(int dir, const struct kp_inventory *inventory)
{
    KP_EACH(saved, &inventory->sessions) {
        KP_AUTO_FREE char *path = kp_format("samples/%s", saved->name);
        KP_AUTO_FD int session = kp_dir_enter(dir, path, false);
        KP_AUTO_MANIFEST struct kp_manifest manifest = {0};

        if (session >= 0 && !kp_equal(saved->name, KP_CURRENT) &&
            kp_succeeded(kp_manifest_load(session, KP_MANIFEST, &manifest)))
            kp_cleanup_retired(session, &manifest);
    }
}
