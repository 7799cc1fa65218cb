#include "store/session/writer.h"

#include <grp.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/dir.h"
#include "base/unicode.h"
#include "store/format/manifest_file.h"
#include "store/format/seek.h"
#include "store/repair/recovery.h"
#include "store/session/append.h"
#include "store/session/cleanup.h"
#include "store/session/pin.h"

#define CURRENT_PATH "samples/" KP_CURRENT
#define NEXT_PATH "samples/" KP_NEXT_SESSION
#define RESERVE ".reserve"
#define RESERVE_SIZE (64 << 10)

bool kp_restrict_new_files(void)
{
    const struct group *group = getgrnam("kprof");
    bool shared = group && setegid(group->gr_gid) == 0;

    umask(shared ? 027 : 077);
    return shared;
}

static struct kp_error *open_directory(struct kp_writer *writer)
{
    struct stat status;

    KP_TRY(kp_make_directories(writer->path));
    writer->dir = open(writer->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (writer->dir < 0 || fstat(writer->dir, &status) != 0)
        return kp_error_os(errno, "cannot open %s", writer->path);
    writer->lock = status.st_mode & 022 ? -1 : kp_dir_open(writer->dir, "lock", O_RDWR | O_CREAT);
    if (writer->lock < 0 && !(status.st_mode & 022))
        return kp_error_os(errno, "cannot write to %s", writer->path);
    return NULL;
}

/* A killed holder lets go a moment after the signal, so a busy lock is tried for a while. */
static bool take_lock(int fd)
{
    for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++)
        if (errno != EWOULDBLOCK || tries == 50 || usleep(10000) != 0)
            return false;
    return true;
}

struct kp_error *kp_writer_create(const char *path, struct kp_writer **result)
{
    KP_AUTO(kp_writer) writer = KP_NEW(struct kp_writer);

    *writer = (struct kp_writer){.path = kp_strdup(path), .dir = -1, .lock = -1, .session = -1};
    KP_TRY(kp_error_advise(open_directory(writer),
                           "%sname a directory that you can write to with --session-dir",
                           geteuid() ? "run it with sudo, or " : ""));
    if (writer->lock < 0)
        return kp_error_new("%s can be written by other users, who could tamper with the profile; "
                            "run 'chmod go-w %s', or name another --session-dir",
                            path, path);
    if (!take_lock(writer->lock))
        return kp_error_os(errno == EWOULDBLOCK ? EBUSY : errno, "cannot lock %s", path);
    *result = KP_TAKE(writer);
    return NULL;
}

void kp_writer_destroy(struct kp_writer *writer)
{
    if (!writer)
        return;
    kp_manifest_release(&writer->manifest);
    kp_close(&writer->session);
    kp_close(&writer->lock);
    kp_close(&writer->dir);
    free(writer->path);
    free(writer);
}

bool kp_writer_has_session(const struct kp_writer *writer)
{
    return kp_is_session(writer->dir, CURRENT_PATH);
}

static struct kp_error *load(struct kp_writer *writer)
{
    KP_AUTO_FREE char *warning = NULL;
    struct kp_error *error = kp_manifest_recover(writer->session, &writer->manifest, &warning);

    if (error && error->code == ENOENT && !kp_is_session(writer->session, "."))
        kp_error_destroy(KP_TAKE(error));
    if (!warning)
        return error;
    KP_TRY(kp_set_aside(writer->session, KP_MANIFEST));
    KP_TRY(kp_manifest_save(writer->session, &writer->manifest));
    kp_note(writer->notes, "warning: %s/" CURRENT_PATH ": %s", writer->path, warning);
    return NULL;
}

static struct kp_error *reload(struct kp_writer *writer)
{
    kp_manifest_release(&writer->manifest);
    struct kp_error *error = load(writer);

    writer->stale = error;
    return error;
}

static void set_reserve_aside(const struct kp_writer *writer)
{
    KP_AUTO_FD int fd = kp_dir_open(writer->dir, RESERVE, O_WRONLY | O_CREAT);

    if (fd >= 0)
        posix_fallocate(fd, 0, RESERVE_SIZE);
}

void kp_writer_spend_reserve(struct kp_writer *writer)
{
    kp_dir_remove(writer->dir, RESERVE);
}

struct kp_error *kp_writer_begin(struct kp_writer *writer)
{
    kp_close(&writer->session);
    writer->sessions_begun++;
    writer->session = kp_dir_enter(writer->dir, CURRENT_PATH, true);
    if (writer->session < 0)
        return kp_error_advise(kp_error_os(errno, "cannot open %s/" CURRENT_PATH, writer->path),
                               "it must be a directory that you can write to, and no link");
    kp_dir_remove(writer->dir, NEXT_PATH);
    writer->discarded_remain = !kp_succeeded(kp_cleanup_discarded(writer->dir));
    set_reserve_aside(writer);
    KP_TRY(kp_error_advise(kp_error_prefix(reload(writer), "%s/" CURRENT_PATH, writer->path),
                           "'kp_control --save=NAME' sets that session aside"));
    writer->forgot_at = writer->manifest.sequence;
    return NULL;
}

struct kp_error *kp_writer_publish(struct kp_writer *writer)
{
    struct kp_error *error = kp_manifest_save(writer->session, &writer->manifest);
    uint64_t sequence = writer->manifest.sequence;

    /* If only the sync after the rename failed, readers see the commit, so it has been made. */
    if (error && kp_succeeded(reload(writer)) && writer->manifest.sequence == sequence)
        kp_error_destroy(KP_TAKE(error));
    return error;
}

/* After a failure the manifest is as on disk again. */
static struct kp_error *append_or_undo(struct kp_writer *writer, const struct kp_batch *batch)
{
    size_t journal_files = writer->manifest.journal.count;

    kp_seek_points_advance(&writer->manifest);
    struct kp_error *error = kp_append_batch(writer->session, &writer->manifest, batch);

    if (error)
        kp_error_destroy(reload(writer));
    else
        kp_seek_points_note_marks(&writer->manifest, &batch->journal, journal_files);
    return error;
}

struct kp_error *kp_writer_commit(struct kp_writer *writer, const struct kp_batch *batch)
{
    if (writer->session < 0)
        KP_TRY(kp_writer_begin(writer));
    if (writer->stale)
        KP_TRY(reload(writer));
    /* Files without a manifest would be taken for a session that has lost it. */
    if (!writer->manifest.sequence)
        KP_TRY(kp_writer_publish(writer));
    struct kp_error *error = append_or_undo(writer, batch);

    if (error && error->code == KP_DAMAGED && !writer->stale && writer->manifest.segments.count) {
        kp_note_error(writer->notes, kp_error_advise(kp_error_prefix(error, "warning"),
                                                     "recording goes on in new files"));
        kp_vec_last(&writer->manifest.segments)->flags |= KP_SEGMENT_CLOSED;
        error = append_or_undo(writer, batch);
    }
    return error ? error : kp_writer_publish(writer);
}

bool kp_writer_check_session(struct kp_writer *writer)
{
    struct stat held, named;

    if (writer->session < 0 || fstat(writer->session, &held) != 0)
        return true;
    if (fstatat(writer->dir, CURRENT_PATH, &named, AT_SYMLINK_NOFOLLOW) == 0
            ? held.st_ino == named.st_ino
            : errno != ENOENT)
        return true;
    kp_close(&writer->session);
    return false;
}

/* Without room for it, there is merely no session until the next commit. */
static bool prepare_next_session(const struct kp_writer *writer)
{
    KP_AUTO_FD int next = kp_dir_enter(writer->dir, NEXT_PATH, true);

    return next >= 0 && kp_succeeded(kp_manifest_save(next, &(struct kp_manifest){0}));
}

static struct kp_error *rename_current(struct kp_writer *writer, const char *name)
{
    KP_AUTO_FD int samples = kp_dir_enter(writer->dir, "samples", false);
    bool replaced = samples >= 0 && writer->session >= 0 && prepare_next_session(writer);
    struct kp_error *error = NULL;

    if (samples < 0 || renameat(samples, KP_CURRENT, samples, name) != 0)
        error = kp_error_os(errno, "cannot move %s/" CURRENT_PATH, writer->path);
    if (error || !replaced || renameat(samples, KP_NEXT_SESSION, samples, KP_CURRENT) != 0)
        kp_dir_remove(writer->dir, NEXT_PATH);
    if (error)
        return error;
    fsync(samples);
    kp_close(&writer->session);
    kp_manifest_release(&writer->manifest);
    return NULL;
}

struct kp_error *kp_writer_reset(struct kp_writer *writer)
{
    struct stat status;

    if (fstatat(writer->dir, CURRENT_PATH, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        KP_AUTO_FREE char *name = kp_format(KP_DISCARDED "-%ju", (uintmax_t)status.st_ino);

        KP_TRY(rename_current(writer, name));
    } else if (errno != ENOENT) {
        return kp_error_os(errno, "cannot open %s/" CURRENT_PATH, writer->path);
    }
    KP_AUTO(kp_error) error = kp_cleanup_discarded(writer->dir);

    writer->discarded_remain = error;
    return error && error->code != EBUSY ? kp_error_prefix(KP_TAKE(error), "%s", writer->path)
                                         : NULL;
}

struct kp_error *kp_check_session_name(const char *name)
{
    KP_AUTO_FREE char *printable = kp_printable(name);

    if (!*name || *name == '.' || strpbrk(name, "/,") || strlen(name) > 200 ||
        !kp_equal(name, printable))
        return kp_error_usage("'%s' cannot name a session; use up to 200 printable characters, "
                              "with no '/' or ',' and no leading '.'",
                              name);
    return NULL;
}

struct kp_error *kp_writer_save(struct kp_writer *writer, const char *name)
{
    KP_TRY(kp_check_session_name(name));
    KP_AUTO_FREE char *target = kp_format("samples/%s", name);
    if (kp_dir_has(writer->dir, target))
        return kp_error_new("there is a session called '%s' already; choose another name", name);
    if (!kp_writer_has_session(writer))
        return kp_error_new("%s has no current session to save; kp_start begins one", writer->path);
    return rename_current(writer, name);
}

/* Whether to leave unused images for now, since a reader's moment may lie before they became so. */
static bool put_off_pruning(struct kp_writer *writer, const struct kp_image_needs *needs)
{
    KP_AUTO(kp_error) discarded = kp_cleanup_discarded(writer->dir);
    uint64_t now = kp_monotonic(), since = writer->prune_put_off ? writer->prune_put_off : now;
    bool pinned = needs->pinned || discarded ||
                  (writer->session >= 0 && writer->forgot_at &&
                   kp_is_pinned_before(writer->session, writer->forgot_at));

    writer->discarded_remain = discarded;
    writer->prune_put_off = pinned && now - since < KP_LONGEST_PIN ? since : 0;
    return writer->prune_put_off;
}

struct kp_images_size kp_writer_prune_images(struct kp_writer *writer,
                                             const struct kp_names *in_use)
{
    KP_CLEANUP(kp_image_needs_release) struct kp_image_needs saved = {0};
    KP_AUTO_NAMES struct kp_names current = {0};
    KP_AUTO_STRINGS struct kp_strings ids = {0};
    struct kp_images_size size = {0};

    kp_cleanup_list_needs(writer->dir, writer->session >= 0 && !writer->stale ? KP_CURRENT : NULL,
                          &saved);
    bool put_off = put_off_pruning(writer, &saved);

    KP_EACH(entry, &writer->manifest.entries)
        kp_names_add(&current, kp_build_id_text(&entry->image.id).text);
    kp_dir_list(writer->dir, "images", &ids);
    KP_EACH(id, &ids) {
        KP_AUTO_FREE char *path = kp_format("images/%s", *id);

        if (kp_names_find(&saved.ids, *id) != KP_NONE)
            continue;
        if (kp_names_find(in_use, *id) != KP_NONE)
            size.in_use += kp_dir_size(writer->dir, path);
        else if (kp_names_find(&current, *id) != KP_NONE)
            size.others += kp_dir_size(writer->dir, path);
        else if (!put_off && !kp_image_needs_may_include(&saved, writer->dir, path))
            kp_dir_remove(writer->dir, path);
    }
    return size;
}
