#include "store/session/session.h"

#include <inttypes.h>

#include "base/dir.h"
#include "cli/command.h"
#include "cli/options.h"
#include "store/format/file_reader.h"
#include "store/format/manifest_file.h"
#include "store/format/seek.h"
#include "store/repair/recovery.h"
#include "store/session/own_files.h"
#include "store/session/pin.h"

enum {
    /* Each repeat needs another save or reset, within the moment that opening takes. */
    MOST_REPEATS = 100
};

/* During a save or reset, the next session stands in for the current one. */
static int enter_session(int dir, const char *name)
{
    KP_AUTO_FREE char *inside = kp_format("samples/%s", name);
    int fd = kp_dir_enter(dir, inside, false);

    if (fd >= 0 || errno != ENOENT || !kp_equal(name, KP_CURRENT))
        return fd;
    fd = kp_dir_enter(dir, "samples/" KP_NEXT_SESSION, false);
    if (fd >= 0)
        return fd;
    return kp_dir_enter(dir, inside, false);
}

/* One that cannot be entered is listed too, so that opening it says why. */
static bool may_be_session(int dir, const char *name)
{
    KP_AUTO_FD int fd = enter_session(dir, name);

    if (fd >= 0)
        return kp_may_be_own_session(fd, ".");
    return errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
}

static struct kp_error *list_sessions(const char *path, struct kp_strings *names)
{
    KP_AUTO_FD int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_STRINGS struct kp_strings entries = {0};

    if (dir < 0 && errno == ENOENT)
        return NULL;
    if (dir < 0 || !kp_dir_list(dir, "samples", &entries))
        return kp_error_os(errno, "cannot open %s/samples", path);
    if (kp_strings_add_new(&entries, KP_CURRENT))
        kp_strings_sort(&entries);
    KP_EACH(entry, &entries)
        if (**entry != '.' && may_be_session(dir, *entry))
            kp_strings_add(names, *entry);
    return NULL;
}

void kp_list_sessions(const char *path, struct kp_strings *names)
{
    kp_error_destroy(list_sessions(path, names));
}

static struct kp_error *advise_on_resources(struct kp_error *error)
{
    if (error && (error->code == EMFILE || error->code == ENFILE))
        return kp_error_advise(error, "raise the limit with 'ulimit -n'");
    return error;
}

static struct kp_error *explain(struct kp_error *error, const char *path, const char *name)
{
    if (error->code == EACCES)
        return kp_error_advise(error, "run it with sudo, or join the kprof group");
    if (error->code == ENOTDIR)
        return kp_error_advise(error,
                               "--session-dir takes a directory, and archive:FILE an archive");
    if (error->code != ENOENT)
        return advise_on_resources(error);
    KP_AUTO_STRINGS struct kp_strings names = {0};
    kp_list_sessions(path, &names);
    KP_AUTO_FREE char *list = kp_strings_join(&names, ", ");

    if (names.count)
        kp_replace_string(
            &error->message,
            kp_format("%s has no session '%s'; pick one with session:NAME: %s", path, name, list));
    else
        kp_replace_string(&error->message,
                          kp_format("there is no profile in %s; record one with kp_start or "
                                    "kp_record, or name another --session-dir",
                                    path));
    return error;
}

/* An open descriptor keeps the inode's number from being used again. */
static bool has_moved(const struct kp_session *session)
{
    KP_AUTO_FD int fd = enter_session(session->dir, session->name);
    struct stat held, named;

    if (fd < 0)
        return errno == ENOENT;
    return fstat(session->fd, &held) == 0 && fstat(fd, &named) == 0 && held.st_ino != named.st_ino;
}

static struct kp_error *enter_and_pin(struct kp_session *session)
{
    for (int repeats = 0; session->dir >= 0 && repeats < MOST_REPEATS; repeats++) {
        kp_close(&session->fd);
        session->fd = enter_session(session->dir, session->name);
        if (session->fd < 0)
            break;
        kp_pin_all(session->fd);
        if (!has_moved(session))
            return NULL;
        errno = EAGAIN;
    }
    return kp_error_os(errno, "cannot open %s/samples/%s", session->path, session->name);
}

static char *repair_command(const char *path, const char *name)
{
    KP_AUTO_FREE char *word = kp_shell_word(name);
    KP_AUTO_FREE char *words = kp_format("kp_doctor --repair session:%s", word);

    return kp_cli_command(words, path);
}

struct kp_error *kp_session_open(const char *path, const char *name, struct kp_session **result)
{
    KP_AUTO(kp_session) session = KP_NEW(struct kp_session);

    *session = (struct kp_session){.path = kp_strdup(path), .name = kp_strdup(name), .fd = -1};
    session->repair = repair_command(path, name);
    session->dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool had_writer = session->dir >= 0 && kp_has_writer(session->dir);
    struct kp_error *error = enter_and_pin(session);

    if (!error)
        error = kp_error_prefix(
            kp_manifest_recover(session->fd, &session->manifest, &session->recovery),
            "%s/samples/%s", path, name);
    if (error)
        return explain(error, path, name);
    kp_pin_from(session->fd, session->manifest.sequence);
    /* The daemon may have stopped or started meanwhile. */
    if (session->manifest.runs.count && kp_equal(name, KP_CURRENT) &&
        (had_writer || kp_has_writer(session->dir)))
        kp_vec_last(&session->manifest.runs)->recorded &= ~(uint64_t)KP_RUN_GOES_ON;
    *result = KP_TAKE(session);
    return NULL;
}

void kp_session_destroy(struct kp_session *session)
{
    if (!session)
        return;
    kp_manifest_release(&session->manifest);
    kp_close(&session->fd);
    kp_close(&session->dir);
    free(session->path);
    free(session->name);
    free(session->recovery);
    free(session->repair);
    free(session);
}

void kp_sessions_release(struct kp_sessions *sessions)
{
    KP_EACH(session, sessions)
        kp_session_destroy(*session);
    kp_vec_release(sessions);
}

static struct kp_error *list_wanted(const char *path, bool (*wants)(void *, const char *),
                                    void *context, struct kp_strings *wanted)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    struct kp_error *error = list_sessions(path, &names);

    KP_EACH(name, &names)
        if (wants(context, *name))
            kp_strings_add(wanted, *name);
    if (error)
        return explain(error, path, KP_CURRENT);
    return NULL;
}

static struct kp_error *open_each(const char *path, const struct kp_strings *names,
                                  struct kp_sessions *sessions, struct kp_strings *left_out)
{
    KP_EACH(name, names) {
        struct kp_session *session = NULL;
        KP_AUTO(kp_error) error = kp_session_open(path, *name, &session);

        if (error &&
            (names->count == 1 || !(kp_error_is_damage(error) || error->code == KP_TOO_NEW)))
            return KP_TAKE(error);
        if (error)
            kp_strings_add(left_out, error->message);
        else
            kp_vec_push(sessions, session);
    }
    return NULL;
}

static bool is_one_moment(const struct kp_sessions *sessions, const struct kp_strings *before,
                          const struct kp_strings *after)
{
    KP_AUTO_FREE char *old = kp_strings_join(before, "/"), *new = kp_strings_join(after, "/");

    KP_EACH(session, sessions)
        if (has_moved(*session))
            return false;
    return kp_equal(old, new);
}

struct kp_error *kp_sessions_open(const char *path, bool (*wants)(void *context, const char *name),
                                  void *context, struct kp_sessions *result,
                                  const struct kp_notes *notes)
{
    for (int repeats = 0; repeats < MOST_REPEATS; repeats++) {
        KP_AUTO_STRINGS struct kp_strings before = {0};
        KP_AUTO_STRINGS struct kp_strings after = {0};
        KP_AUTO_STRINGS struct kp_strings left_out = {0};

        kp_sessions_release(result);
        KP_TRY(list_wanted(path, wants, context, &before));
        KP_TRY(open_each(path, &before, result, &left_out));
        KP_TRY(list_wanted(path, wants, context, &after));
        if (!is_one_moment(result, &before, &after))
            continue;
        if (left_out.count && !result->count)
            return kp_error_new("%s", left_out.at[0]);
        KP_EACH(reason, &left_out)
            kp_warn(notes, "a session is left out: %s", *reason);
        return NULL;
    }
    return kp_error_new("the sessions in %s keep changing; try again", path);
}

/* Whether a file is missing because the writer saw no pin, or gave up waiting for it. */
static bool was_taken_away(const struct kp_session *session, const struct kp_file_reader *reader,
                           const struct kp_stored_file *file)
{
    KP_AUTO_MANIFEST struct kp_manifest now = {0};

    if (!reader->damage || reader->damage->code != ENOENT || session->recovery)
        return false;
    if (!kp_succeeded(kp_manifest_load(session->fd, KP_MANIFEST, &now)))
        return has_moved(session);
    KP_EACH(listed, kp_manifest_files(&now, reader->image))
        if (listed->first == file->first && listed->last == file->last &&
            listed->generation == file->generation)
            return false;
    return true;
}

static struct kp_error *count_whole_file(const struct kp_session *session,
                                         const struct kp_image *image,
                                         const struct kp_stored_file *file, uint64_t *found)
{
    KP_AUTO_FILE_READER struct kp_file_reader reader = {0};

    *found = 0;
    KP_TRY(kp_file_reader_open(&reader, session->fd, image, file));
    while (kp_file_reader_more(&reader))
        kp_file_reader_count(&reader, found);
    return NULL;
}

/* `found` is KP_FOREVER if blocks were passed over whose heads do not say how much they hold. */
static struct kp_error *note_damage(const struct kp_session *session,
                                    const struct kp_file_reader *reader,
                                    const struct kp_stored_file *file, const struct kp_notes *notes,
                                    uint64_t found)
{
    const char *what = reader->damage ? reader->damage->message : reader->name;

    if (was_taken_away(session, reader, file))
        return kp_error_os(ESTALE, "%s was rewritten while it was being read, so try again",
                           reader->name);
    if (found == KP_FOREVER)
        KP_TRY(count_whole_file(session, reader->image, file, &found));
    KP_AUTO_FREE char *missing = kp_count_text(reader->image, file->count - found);

    if (found < file->count)
        kp_note(notes, "%s%s, which costs %s", what,
                reader->damage ? "" : " was damaged before it was rewritten", missing);
    else
        kp_note(notes, "%s, though all that the manifest counts is there", what);
    return NULL;
}

/* A free is stored when it happens, under the time of an allocation that may have been dropped. */
static void leave_out_expired(const struct kp_session *session, const struct kp_stored_file *file,
                              struct kp_block *block)
{
    const struct kp_loss *loss = &session->manifest.losses[block->kind];
    size_t kept = 0;

    if (block->span.start >= loss->expired_before ||
        kp_manifest_segment(&session->manifest, file->first)->timebase != loss->expired_timebase)
        return;
    KP_EACH(row, &block->rows)
        if (kp_block_slice_of(block, row).start >= loss->expired_before)
            block->rows.at[kept++] = *row;
    block->rows.count = kept;
}

static struct kp_error *open_at(struct kp_file_reader *reader, const struct kp_session *session,
                                const struct kp_image *image, const struct kp_stored_file *file,
                                struct kp_seek_point start)
{
    KP_TRY(advise_on_resources(kp_file_reader_open(reader, session->fd, image, file)));
    reader->container.position = KP_MAX(reader->container.position, start.offset);
    return NULL;
}

struct kp_error *kp_session_read_blocks(const struct kp_session *session,
                                        const struct kp_image *image,
                                        const struct kp_stored_file *file,
                                        const struct kp_block_visitor *visitor)
{
    KP_AUTO_FILE_READER struct kp_file_reader reader = {0};
    struct kp_seek_point start = kp_seek(&session->manifest, file, visitor->since);
    uint64_t found = start.count;
    bool counted = true;

    if (start.time && start.offset == file->length)
        return NULL;
    KP_TRY(open_at(&reader, session, image, file, start));
    KP_AUTO(kp_block) block = kp_block_create();

    for (; kp_file_reader_more(&reader); kp_block_clear(block)) {
        if (!kp_file_reader_head(&reader, block))
            continue;
        if (visitor->wants && !visitor->wants(visitor->context, block)) {
            found += block->samples;
            counted &= kp_kinds[block->kind].counts_samples;
        } else if (kp_file_reader_body(&reader, block)) {
            found += kp_block_count(block);
            leave_out_expired(session, file, block);
            visitor->visit(visitor->context, block);
        }
    }
    if (!reader.damage && (!counted || found >= file->count))
        return NULL;
    return advise_on_resources(
        note_damage(session, &reader, file, visitor->damage, counted ? found : KP_FOREVER));
}

struct kp_error *kp_session_read_file(const struct kp_session *session,
                                      const struct kp_entry *entry,
                                      const struct kp_block_visitor *visitor)
{
    KP_EACH(file, &entry->files)
        KP_TRY(kp_session_read_blocks(session, &entry->image, file, visitor));
    return NULL;
}

struct journal_visit {
    kp_journal_visitor *visit;
    void *context;
    uint64_t time;
};

static void visit_journal_entry(void *context, const struct kp_journal_entry *entry)
{
    struct journal_visit *visit = context;

    if (entry->type == KP_JOURNAL_SLICE)
        visit->time += entry->duration;
    if (visit->visit)
        visit->visit(visit->context, entry);
}

struct kp_error *kp_session_read_journal_since(const struct kp_session *session,
                                               const struct kp_stored_file *file, uint64_t since,
                                               kp_journal_visitor *visit, void *context,
                                               const struct kp_notes *damage)
{
    KP_AUTO_FILE_READER struct kp_file_reader reader = {0};
    struct kp_seek_point start = kp_seek(&session->manifest, file, since);
    struct journal_visit counting = {.visit = visit, .context = context, .time = start.count};

    if (start.time && start.offset == file->length)
        return NULL;
    KP_TRY(open_at(&reader, session, NULL, file, start));
    while (kp_file_reader_more(&reader))
        kp_file_reader_journal(&reader, visit_journal_entry, &counting);
    if (reader.damage || counting.time < file->count)
        return note_damage(session, &reader, file, damage, counting.time);
    return NULL;
}

struct kp_error *kp_session_read_journal_file(const struct kp_session *session,
                                              const struct kp_stored_file *file,
                                              kp_journal_visitor *visit, void *context,
                                              const struct kp_notes *damage)
{
    return kp_session_read_journal_since(session, file, 0, visit, context, damage);
}

struct kp_error *kp_session_read_journal(const struct kp_session *session,
                                         kp_journal_visitor *visit, void *context,
                                         const struct kp_notes *damage)
{
    KP_EACH(file, &session->manifest.journal)
        KP_TRY(kp_session_read_journal_file(session, file, visit, context, damage));
    return NULL;
}

uint64_t kp_session_counter(const struct kp_session *session, enum kp_counter counter)
{
    return kp_manifest_counter(&session->manifest, counter);
}

uint64_t kp_session_horizon(const struct kp_session *session, enum kp_stack_kind kind)
{
    const struct kp_loss *loss = &session->manifest.losses[kind];
    uint64_t horizon = loss->expired_before;

    /* The clock may have gone back behind it, and those segments have lost nothing. */
    KP_EACH(segment, &session->manifest.segments)
        if (segment->timebase != loss->expired_timebase && segment->span.end)
            horizon = KP_MIN(horizon, segment->span.start);
    return KP_MAX(horizon, session->manifest.expired_before);
}

static KP_PRINTF(2, 3) void add_line(struct kp_strings *lines, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    KP_AUTO_FREE char *line = kp_vformat(format, arguments);
    va_end(arguments);
    kp_strings_add_new(lines, line);
}

static void list_expired(const struct kp_manifest *manifest, enum kp_stack_kind kind,
                         struct kp_strings *lines)
{
    const struct kp_loss *loss = &manifest->losses[kind];
    uint64_t before = kp_kinds[kind].gives_way ? loss->expired_before : manifest->expired_before;
    KP_AUTO_FREE char *count = kp_kind_count_text(kind, loss->expired);

    if (before || loss->expired)
        add_line(lines, "%s from before %s were dropped to stay under --max-size", count,
                 kp_moment_text(before).text);
    if (manifest->merged_before > manifest->expired_before)
        add_line(lines, "slices before %s were merged into minutes to stay under --max-size",
                 kp_moment_text(manifest->merged_before).text);
    if (manifest->expired_marks || manifest->expired_events)
        add_line(lines,
                 "%" PRIu64 " marks and %" PRIu64 " other events, such as module "
                 "loads, were dropped from a flood of them to stay under --max-size",
                 manifest->expired_marks, manifest->expired_events);
    if (manifest->expired_calls)
        add_line(lines,
                 "the oldest %" PRIu64 " results of kp_calls were dropped to stay under --max-size",
                 manifest->expired_calls);
}

static void list_damaged(const struct kp_manifest *manifest, enum kp_stack_kind kind,
                         struct kp_strings *lines)
{
    KP_AUTO_FREE char *records = kp_kind_count_text(kind, manifest->losses[kind].damaged);
    KP_AUTO_FREE char *time = kp_count_text(NULL, manifest->damaged_time);

    if (manifest->losses[kind].damaged)
        add_line(lines, "damaged files have cost %s", records);
    if (manifest->damaged_time)
        add_line(lines, "damaged files have cost %s", time);
}

void kp_session_list_caveats(const struct kp_session *session, enum kp_stack_kind kind,
                             struct kp_strings *lines)
{
    list_expired(&session->manifest, kind, lines);
    list_damaged(&session->manifest, kind, lines);
    KP_EACH(run, &session->manifest.runs)
        if (run->recorded & KP_RUN_GOES_ON)
            add_line(
                lines,
                "a run ended in a panic or a kill, or was copied as it ran; its data ends at %s",
                kp_moment_text(run->end).text);
    if (session->recovery)
        add_line(lines, "session '%s': %s; mend it for good with %s", session->name,
                 session->recovery, session->repair);
}
