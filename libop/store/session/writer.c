#include "store/session/writer.h"

#include <grp.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/dir.h"
#include "base/unicode.h"
#include "cli/command.h"
#include "store/format/manifest_file.h"
#include "store/format/seek.h"
#include "store/repair/recovery.h"
#include "store/session/append.h"
#include "store/session/cleanup.h"
#include "store/session/own_files.h"
#include "store/session/pin.h"
#include "store/session/set_aside.h"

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
    kp_pin_writer(fd);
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
    return kp_is_session(writer->dir, CURRENT_PATH) && kp_session_is_own(writer->dir, CURRENT_PATH);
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
    kp_warn(writer->notes, "%s/" CURRENT_PATH ": %s", writer->path, warning);
    return NULL;
}

static struct kp_error *reload(struct kp_writer *writer)
{
    kp_manifest_release(&writer->manifest);
    struct kp_error *error = load(writer);

    writer->stale = error;
    return error;
}

/* The reserve is all zeros, so a file of that name with anything else in it is the user's. */
static bool is_reserve(int fd)
{
    KP_AUTO_BUF struct kp_buf contents = {0};

    if (fd < 0 || !kp_read_rest(fd, RESERVE_SIZE, &contents))
        return false;
    for (size_t i = 0; i < contents.size; i++)
        if (contents.data[i])
            return false;
    return true;
}

static void set_reserve_aside(const struct kp_writer *writer)
{
    KP_AUTO_FD int fd = kp_dir_open(writer->dir, RESERVE, O_RDWR | O_CREAT);

    if (is_reserve(fd))
        posix_fallocate(fd, 0, RESERVE_SIZE);
}

void kp_writer_spend_reserve(struct kp_writer *writer)
{
    KP_AUTO_FD int fd = kp_dir_open(writer->dir, RESERVE, O_RDONLY);

    if (is_reserve(fd))
        kp_dir_remove_file(writer->dir, RESERVE);
}

/* A new session would overwrite a user's "manifest" or "journal". */
static struct kp_error *refuse_other_files(const struct kp_writer *writer)
{
    if (!kp_is_session(writer->dir, CURRENT_PATH) || kp_writer_has_session(writer))
        return NULL;
    return kp_error_new("%s/" CURRENT_PATH
                        " has files with the names of kprof's, but kprof did not "
                        "write them; move that folder away, or name another --session-dir",
                        writer->path);
}

struct kp_error *kp_writer_begin(struct kp_writer *writer)
{
    KP_AUTO_FREE char *save = kp_cli_daemon_command("kp_control --save=NAME", writer->path);
    KP_AUTO_FD int session = kp_dir_enter(writer->dir, CURRENT_PATH, true);

    if (session < 0)
        return kp_error_advise(kp_error_os(errno, "cannot open %s/" CURRENT_PATH, writer->path),
                               "it must be a directory that you can write to, and no link");
    KP_TRY(refuse_other_files(writer));
    kp_close(&writer->session);
    writer->session = kp_take_fd(&session);
    writer->sessions_begun++;
    kp_session_remove_own(writer->dir, NEXT_PATH);
    writer->discarded_remain = !kp_succeeded(kp_cleanup_discarded(writer->dir));
    set_reserve_aside(writer);
    KP_TRY(kp_error_advise(kp_error_prefix(reload(writer), "%s/" CURRENT_PATH, writer->path),
                           "to set that session aside: %s", save));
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
    KP_TRY(error);
    return kp_writer_publish(writer);
}

bool kp_writer_check_session(struct kp_writer *writer)
{
    struct stat held, named;

    if (writer->session < 0 || fstat(writer->session, &held) != 0)
        return true;
    bool is_named = fstatat(writer->dir, CURRENT_PATH, &named, AT_SYMLINK_NOFOLLOW) == 0;

    if (is_named && held.st_ino == named.st_ino)
        return true;
    if (!is_named && errno != ENOENT)
        return true;
    kp_close(&writer->session);
    return false;
}

/* Without room for it, there is merely no session until the next commit. */
static bool prepare_next_session(const struct kp_writer *writer)
{
    KP_AUTO_STRINGS struct kp_strings others = {0};
    KP_AUTO_FD int next = kp_dir_enter(writer->dir, NEXT_PATH, true);

    return next >= 0 && kp_dir_list(next, ".", &others) && !others.count &&
           kp_succeeded(kp_manifest_save(next, &(struct kp_manifest){0}));
}

static void end_session(struct kp_writer *writer)
{
    kp_close(&writer->session);
    kp_manifest_release(&writer->manifest);
}

/* Both are paths such as "samples/NAME". */
static struct kp_error *move_session(struct kp_writer *writer, const char *from, const char *to)
{
    bool is_current = kp_equal(from, CURRENT_PATH);
    bool has_next = is_current && writer->session >= 0 && prepare_next_session(writer);
    struct kp_error *error = NULL;

    if (!kp_dir_move(writer->dir, from, writer->dir, to))
        error = kp_error_os(errno, "cannot move %s/%s", writer->path, from);
    if (error || !has_next || !kp_dir_move(writer->dir, NEXT_PATH, writer->dir, CURRENT_PATH))
        kp_session_remove_own(writer->dir, NEXT_PATH);
    if (error)
        return error;
    kp_session_return_other_files(writer->dir, from, to);
    kp_dir_sync_parent(writer->dir, to);
    if (is_current)
        end_session(writer);
    return NULL;
}

static struct kp_error *remove_discarded(struct kp_writer *writer)
{
    KP_AUTO(kp_error) error = kp_cleanup_discarded(writer->dir);

    writer->discarded_remain = error;
    if (!error || error->code == EBUSY)
        return NULL;
    return kp_error_prefix(KP_TAKE(error), "%s", writer->path);
}

/* It loses its name at once, and its files when no report is reading them. */
static struct kp_error *discard(struct kp_writer *writer, const char *session)
{
    KP_AUTO_FREE char *hidden = kp_strdup("samples/" KP_DISCARDED "-1");

    for (unsigned number = 2; kp_dir_has(writer->dir, hidden); number++)
        kp_replace_string(&hidden, kp_format("samples/" KP_DISCARDED "-%u", number));
    KP_TRY(move_session(writer, session, hidden));
    return remove_discarded(writer);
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

static struct kp_error *delete_current(struct kp_writer *writer)
{
    KP_AUTO_FD int session = kp_dir_enter(writer->dir, CURRENT_PATH, false);

    if (session < 0 && errno != ENOENT)
        return kp_error_os(errno, "cannot open %s/" CURRENT_PATH, writer->path);
    if (kp_writer_has_session(writer))
        return discard(writer, CURRENT_PATH);
    KP_TRY(refuse_other_files(writer));
    end_session(writer);
    return remove_discarded(writer);
}

static struct kp_error *give_name(struct kp_writer *writer, const char *session,
                                  const struct kp_session_change *change)
{
    KP_TRY(kp_check_session_name(change->to));
    KP_AUTO_FREE char *target = kp_format("samples/%s", change->to);
    bool stays = kp_equal(session, target);

    if (kp_equal(change->to, KP_CURRENT) || (!stays && kp_dir_has(writer->dir, target)))
        return kp_error_new("there is a session called '%s' already; choose another name",
                            change->to);
    /* On a full disk there may be no room for the mark, and the session is then kept. */
    if (change->automatic)
        kp_error_destroy(kp_mark_automatic(writer->dir, session, change->to));
    else if (!kp_unmark_automatic(writer->dir, session))
        return kp_error_os(errno, "cannot write to %s/%s", writer->path, session);
    if (stays)
        return NULL;
    return move_session(writer, session, target);
}

struct kp_error *kp_writer_change(struct kp_writer *writer, const struct kp_session_change *change)
{
    KP_TRY(kp_check_session_name(change->from));
    KP_AUTO_FREE char *session = kp_format("samples/%s", change->from);
    bool is_current = kp_equal(change->from, KP_CURRENT);

    if (is_current && !change->to)
        return delete_current(writer);
    if (is_current && !kp_is_session(writer->dir, session))
        return kp_error_new("%s has no current session to save; kp_start begins one", writer->path);
    if (!is_current && !kp_session_is_own(writer->dir, session))
        return kp_error_no_saved_session(writer->path, change->from);
    if (change->to)
        return give_name(writer, session, change);
    return discard(writer, session);
}

struct kp_error *kp_writer_reset(struct kp_writer *writer)
{
    return kp_writer_change(writer, &(struct kp_session_change){.from = KP_CURRENT});
}

struct kp_error *kp_writer_save(struct kp_writer *writer, const char *name)
{
    return kp_writer_change(writer, &(struct kp_session_change){.from = KP_CURRENT, .to = name});
}
