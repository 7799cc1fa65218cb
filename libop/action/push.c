#include "action/push.h"

#include <zlib.h>

#include "action/pyroscope.h"
#include "base/dir.h"
#include "profile/load/diagnosis.h"
#include "profile/load/loader.h"
#include "profile/query/attribution.h"
#include "store/format/push_cursor.h"
#include "store/session/writer.h"

/* Pyroscope's default for reject_newer_than. */
#define LARGEST_LEAD (600 * KP_SECOND)

struct pusher {
    const struct kp_push_options *options;
    const struct kp_selection *selection;
    struct kp_pyroscope server;
    struct kp_push_cursor cursor;
    uint64_t now;
    bool told_of_future;
};

/* A stretch of one session in which the clock never went back. */
struct timebase {
    uint64_t id;
    struct kp_slice span;
    size_t position; /* in the cursor */
    bool grows;
};
typedef KP_VEC(struct timebase) timebase_list;

/* What one look at the sessions has loaded. */
struct round {
    struct kp_profile *profile;
    timebase_list timebases; /* of all its sessions */
    uint32_t *timebase_of;   /* by slice */
};

static uint64_t *sent_until(struct pusher *pusher, const struct timebase *timebase)
{
    return &pusher->cursor.positions.at[timebase->position].sent_until;
}

static bool names_sessions(const struct kp_selection *selection)
{
    return selection->values[KP_TAG_SESSION].count || selection->values[KP_TAG_ARCHIVE].count;
}

/* Sessions that were saved before the first push are not sent, unless they are named. */
static uint64_t first_position(const struct pusher *pusher, const struct kp_session *session,
                               const struct timebase *timebase)
{
    const struct kp_push_cursor *cursor = &pusher->cursor;

    if (!cursor->fresh)
        return 0;
    if (names_sessions(pusher->selection) || kp_equal(session->name, KP_CURRENT))
        return cursor->last_sent;
    if (!cursor->last_sent)
        return timebase->span.end;
    return KP_MIN(cursor->last_sent, timebase->span.end);
}

static void check_position(struct pusher *pusher, const struct timebase *timebase)
{
    uint64_t *position = sent_until(pusher, timebase);

    if (*position <= KP_MAX(timebase->span.end, pusher->now))
        return;
    kp_warn(pusher->selection->notes,
            "the cursor lies in the future, at %s, as after the clock is set back; sending "
            "starts again from %s",
            kp_moment_text(*position).text, kp_moment_text(timebase->span.start).text);
    *position = 0;
}

static void add_timebases(struct pusher *pusher, const struct kp_session *session,
                          timebase_list *timebases)
{
    const struct kp_manifest *manifest = &session->manifest;
    size_t first = timebases->count;

    KP_EACH(segment, &manifest->segments) {
        if (timebases->count == first || kp_vec_last(timebases)->id != segment->timebase)
            kp_vec_push(timebases, (struct timebase){.id = segment->timebase});
        kp_span_cover(&kp_vec_last(timebases)->span, segment->span);
    }
    for (size_t i = first; i < timebases->count; i++) {
        struct timebase *timebase = &timebases->at[i];
        const struct kp_run *run = kp_manifest_run_until(manifest, timebase->id + 1);

        timebase->grows = i + 1 == timebases->count && kp_equal(session->name, KP_CURRENT);
        timebase->position =
            kp_push_cursor_find(&pusher->cursor, timebase->id, run ? run->host : "",
                                first_position(pusher, session, timebase));
        check_position(pusher, timebase);
    }
}

/* Such slices are sent when their time comes, since until then the server would refuse them. */
static bool is_in_future(struct pusher *pusher, uint64_t time)
{
    if (time <= pusher->now + LARGEST_LEAD)
        return false;
    if (!pusher->told_of_future)
        kp_warn(pusher->selection->notes,
                "the samples from %s on lie in the future, as the clock was ahead when they "
                "were recorded; they are held back until then",
                kp_moment_text(time).text);
    pusher->told_of_future = true;
    return true;
}

/* The earliest time from which the session has something to send now, or KP_FOREVER. */
static uint64_t first_unsent(struct pusher *pusher, const struct kp_session *session)
{
    KP_AUTO_VEC timebase_list timebases = {0};
    uint64_t first = KP_FOREVER;

    add_timebases(pusher, session, &timebases);
    KP_EACH(timebase, &timebases) {
        uint64_t from = KP_MAX(*sent_until(pusher, timebase), timebase->span.start);

        if (from < timebase->span.end && !is_in_future(pusher, from))
            first = KP_MIN(first, from);
    }
    return first;
}

static bool wants_all(void *context, const char *name)
{
    (void)context;
    (void)name;
    return true;
}

/*
 * A save takes slices that have not been sent out of the current session, so all sessions are
 * looked at. Returns the time before which nothing is left to send.
 */
static uint64_t choose_sessions(struct pusher *pusher, struct kp_strings *names)
{
    KP_AUTO_SESSIONS struct kp_sessions sessions = {0};
    uint64_t first = KP_FOREVER;

    if (!kp_succeeded(
            kp_sessions_open(pusher->selection->session_dir, wants_all, NULL, &sessions, NULL)))
        return 0; /* loading gives the reason */
    KP_EACH(session, &sessions) {
        uint64_t from = first_unsent(pusher, *session);

        if (from != KP_FOREVER || kp_equal((*session)->name, KP_CURRENT))
            kp_strings_add(names, (*session)->name);
        first = KP_MIN(first, from);
    }
    return first;
}

static uint64_t first_unsent_of_named(struct pusher *pusher)
{
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};
    uint64_t first = KP_FOREVER;

    if (!kp_succeeded(kp_session_set_open(&sessions, pusher->selection, NULL)))
        return 0;
    KP_EACH(session, &sessions) {
        uint64_t from = first_unsent(pusher, *session);

        first = KP_MIN(first, from);
    }
    return first;
}

/* One of a session's slices, by its start. */
struct slice_start {
    uint64_t time;
    uint32_t slice; /* its position in the profile */
};

static int compare_starts(const void *left, const void *right)
{
    const struct slice_start *a = left, *b = right;

    return KP_COMPARE(a->time, b->time);
}

struct journal_search {
    struct round *round;
    uint32_t timebase;
    KP_VEC(struct slice_start) starts; /* sorted */
};

static void journal_search_release(struct journal_search *search)
{
    kp_vec_release(&search->starts);
}

static void assign_slice(void *context, const struct kp_journal_entry *entry)
{
    const struct journal_search *search = context;

    if (entry->type != KP_JOURNAL_SLICE)
        return;
    size_t below = kp_vec_count_up_to(&search->starts, time, entry->time);

    while (below && search->starts.at[--below].time == entry->time)
        search->round->timebase_of[search->starts.at[below].slice] = search->timebase;
}

/* Where timebases overlap in time, only the journal tells which of them a slice belongs to. */
static struct kp_error *assign_by_journal(struct round *round, uint32_t number,
                                          uint32_t first_timebase)
{
    const struct kp_session *session = round->profile->sessions.at[number];
    KP_CLEANUP(journal_search_release)
    struct journal_search search = {.round = round, .timebase = first_timebase};

    for (uint32_t i = 0; i < round->profile->slices.count; i++) {
        const struct kp_session_slice *slice = &round->profile->slices.at[i];

        if (slice->session == number)
            kp_vec_push(&search.starts,
                        (struct slice_start){.time = slice->slice.start, .slice = i});
    }
    kp_vec_sort(&search.starts, compare_starts);
    KP_EACH(file, &session->manifest.journal) {
        const struct kp_session_segment *segment =
            kp_manifest_segment(&session->manifest, file->first);

        while (round->timebases.at[search.timebase].id != segment->timebase)
            search.timebase++;
        if (segment->span.end > round->profile->selection->not_before)
            KP_TRY(kp_session_read_journal_file(session, file, assign_slice, &search, NULL));
    }
    return NULL;
}

static struct kp_error *assign_timebases(struct pusher *pusher, struct round *round)
{
    const struct kp_profile *profile = round->profile;

    round->timebase_of = KP_NEW_ARRAY(uint32_t, profile->slices.count);
    for (uint32_t session = 0; session < profile->sessions.count; session++) {
        uint32_t first = (uint32_t)round->timebases.count;

        add_timebases(pusher, profile->sessions.at[session], &round->timebases);
        for (size_t i = 0; i < profile->slices.count; i++)
            for (uint32_t timebase = first;
                 profile->slices.at[i].session == session && timebase < round->timebases.count;
                 timebase++)
                if (timebase == first || kp_slice_in_range(profile->slices.at[i].slice,
                                                           round->timebases.at[timebase].span))
                    round->timebase_of[i] = timebase;
        if (round->timebases.count > first + 1)
            KP_TRY(assign_by_journal(round, session, first));
    }
    return NULL;
}

static struct kp_slice slice_of(const struct round *round, const struct kp_cell *cell)
{
    return round->profile->slices.at[cell->slice].slice;
}

static int compare_times(const void *left, const void *right, void *context)
{
    const struct round *round = context;
    const struct kp_cell *a = left, *b = right;
    int order = KP_COMPARE(round->timebase_of[a->slice], round->timebase_of[b->slice]);

    if (order)
        return order;
    return KP_COMPARE(slice_of(round, a).start, slice_of(round, b).start);
}

static struct kp_error *move_cursor(struct pusher *pusher, const struct timebase *timebase,
                                    uint64_t time)
{
    pusher->cursor.last_sent = *sent_until(pusher, timebase) = time;
    return kp_push_cursor_save(&pusher->cursor);
}

/* Moves `*cell` past what has been sent, and past what the server would refuse as too old. */
static struct kp_error *skip_old(struct pusher *pusher, const struct round *round,
                                 const struct timebase *timebase, struct kp_cell **cell,
                                 const struct kp_cell *end)
{
    const struct kp_slice unsent = {.start = *sent_until(pusher, timebase), .end = KP_FOREVER};
    uint64_t oldest = pusher->now - KP_MIN(pusher->now, pusher->options->max_age), skipped = 0;

    while (*cell < end && !kp_slice_in_range(slice_of(round, *cell), unsent))
        ++*cell;
    for (; *cell < end && slice_of(round, *cell).start < oldest; ++*cell)
        skipped += (*cell)->amount.count;
    if (!skipped)
        return NULL;
    uint64_t until = slice_of(round, *cell - 1).end;

    kp_note(pusher->selection->notes,
            "%ju samples from before %s are too old for the server and were skipped; --max-age "
            "sets the limit",
            (uintmax_t)skipped, kp_moment_text(until).text);
    return move_cursor(pusher, timebase, until);
}

static struct kp_error *send_timebase(struct pusher *pusher, const struct round *round,
                                      const struct timebase *timebase,
                                      struct kp_symbolizer *symbolizer, struct kp_cell *cell,
                                      const struct kp_cell *end)
{
    KP_TRY(skip_old(pusher, round, timebase, &cell, end));
    while (cell < end) {
        struct kp_cell *first = cell;
        struct kp_slice time = slice_of(round, first);

        if (is_in_future(pusher, time.start))
            return NULL;
        for (; cell < end && slice_of(round, cell).start < time.start + KP_PUSH_WINDOW; cell++)
            time.end = KP_MAX(time.end, slice_of(round, cell).end);
        KP_TRY(kp_pyroscope_send(&pusher->server, symbolizer, first, (size_t)(cell - first), time));
        KP_TRY(move_cursor(pusher, timebase, time.end));
    }
    /* Its last slices may have nothing that is selected, and need not be read again. */
    if (!timebase->grows && timebase->span.end <= pusher->now &&
        !pusher->selection->values[KP_TAG_UNTIL].count)
        *sent_until(pusher, timebase) = KP_MAX(*sent_until(pusher, timebase), timebase->span.end);
    return NULL;
}

static struct kp_error *send_all(struct pusher *pusher, struct round *round)
{
    struct kp_profile *profile = round->profile;
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);
    size_t start = 0, end = 0;

    kp_drop_foreign_interrupts(symbolizer);
    kp_vec_reserve(&profile->cells, 1);
    kp_vec_sort_with(&profile->cells, compare_times, round);
    for (uint32_t i = 0; i < round->timebases.count; i++, start = end) {
        const struct timebase *timebase = &round->timebases.at[i];

        while (end < profile->cells.count && round->timebase_of[profile->cells.at[end].slice] == i)
            end++;
        /* A timebase that began since the sessions were chosen may have been loaded in part only.
         */
        if (profile->selection->not_before <=
            KP_MAX(*sent_until(pusher, timebase), timebase->span.start))
            KP_TRY(send_timebase(pusher, round, timebase, symbolizer, &profile->cells.at[start],
                                 &profile->cells.at[end]));
    }
    return NULL;
}

static void round_release(struct round *round)
{
    kp_profile_destroy(round->profile);
    free(round->timebases.at);
    free(round->timebase_of);
}

static struct kp_error *push_once(struct pusher *pusher)
{
    KP_AUTO_STRINGS struct kp_strings sessions = {0};
    struct kp_selection selection = *pusher->selection;
    KP_CLEANUP(round_release) struct round round = {0};

    pusher->now = kp_clock(CLOCK_REALTIME);
    selection.all_builds = true;
    if (!names_sessions(&selection)) {
        selection.not_before = choose_sessions(pusher, &sessions);
        selection.values[KP_TAG_SESSION] = sessions;
    } else {
        selection.not_before = first_unsent_of_named(pusher);
    }
    if (!pusher->cursor.last_sent)
        selection.not_before = 0; /* or it would be given as the reason for finding nothing */
    KP_TRY(kp_profile_load(&selection,
                           (struct kp_query){.by = KP_BY(STACK) | KP_BY(TIME) | KP_BY(CONTEXT)},
                           &round.profile));
    KP_TRY(assign_timebases(pusher, &round));
    if (pusher->cursor.fresh)
        KP_TRY(kp_push_cursor_save(&pusher->cursor));
    if (round.profile->cells.count || pusher->cursor.last_sent)
        return send_all(pusher, &round);
    KP_AUTO_FREE char *reason = kp_profile_why_empty(round.profile);

    return kp_error_with_code(kp_error_new("no samples: %s", reason), ENOENT);
}

/* Each destination and selection has a cursor of its own. */
static char *cursor_name(const char *url, const char *tenant, const struct kp_selection *selection)
{
    KP_AUTO_BUF struct kp_buf key = {0};

    kp_buf_printf(&key, "%s\n%s\n%d%d", url, kp_text_or(tenant, ""), selection->options->no_idle,
                  selection->options->exclude_dependent);
    for (size_t tag = 0; tag < KP_TAGS; tag++)
        KP_EACH(value, &selection->values[tag])
            kp_buf_printf(&key, "\n%s:%s", kp_tag_name((enum kp_tag)tag), *value);
    return kp_format("push-%08lx.cursor", crc32_z(0, key.data, key.size));
}

static struct kp_error *open_cursor(struct pusher *pusher, const char *url)
{
    const char *directory = pusher->selection->session_dir, *path = pusher->options->cursor;
    KP_AUTO_FREE char *name = cursor_name(url, pusher->options->http.tenant, pusher->selection);

    kp_restrict_new_files();
    KP_AUTO_FD int dir = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int fd = -1;

    if (path)
        fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    else if (dir >= 0)
        fd = kp_dir_open(dir, name, O_RDWR | O_CREAT);
    if (fd < 0)
        return kp_error_advise(
            kp_error_os(errno, "cannot open the cursor in %s", kp_text_or(path, directory)),
            "check --session-dir, or name another file with --cursor");
    return kp_push_cursor_open(&pusher->cursor, fd, kp_text_or(path, name));
}

static struct kp_error *follow(struct pusher *pusher)
{
    uint64_t interval = pusher->options->interval;

    for (;;) {
        struct kp_error *error = push_once(pusher);

        if (error && error->code != EAGAIN && error->code != ENOENT && error->code != ESTALE)
            return error;
        kp_note_error(pusher->selection->notes, error);
        nanosleep(&(struct timespec){.tv_sec = (time_t)(interval / KP_SECOND),
                                     .tv_nsec = (long)(interval % KP_SECOND)},
                  NULL);
    }
}

static void pusher_release(struct pusher *pusher)
{
    kp_http_destroy(pusher->server.http);
    kp_push_cursor_release(&pusher->cursor);
}

struct kp_error *kp_push(const struct kp_push_options *options,
                         const struct kp_selection *selection)
{
    KP_AUTO_FREE char *url = kp_pyroscope_endpoint(options->url);
    KP_CLEANUP(pusher_release)
    struct pusher pusher = {.options = options,
                            .selection = selection,
                            .server = {.labels = &options->labels,
                                       .service = kp_text_or(options->service, "kprof"),
                                       .refusals = options->follow ? selection->notes : NULL},
                            .cursor = {.fd = -1}};

    KP_TRY(kp_http_create(url, &options->http, selection->notes, &pusher.server.http));
    KP_TRY(open_cursor(&pusher, url));
    if (options->follow)
        return follow(&pusher);
    KP_TRY(push_once(&pusher));
    kp_note(selection->notes, "sent %ju samples", (uintmax_t)pusher.server.samples_sent);
    return NULL;
}
