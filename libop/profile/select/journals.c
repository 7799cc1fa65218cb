#include "profile/select/journals.h"

#include "store/format/seek.h"
#include "store/retention/journal_merge.h"

enum {
    MOST_MARKS_NAMED = 20
};

struct reader {
    struct kp_journals *journals;
    const struct kp_session_set *sessions;
    const struct kp_notes *damage;
    bool keep_entries;
    uint32_t session; /* the one being read */
    KP_VEC(struct kp_session_entry) marks;
};

static void reader_release(struct reader *reader)
{
    kp_vec_release(&reader->marks);
}

static void take_mark(void *context, const struct kp_journal_entry *entry)
{
    struct reader *reader = context;

    if (entry->type == KP_JOURNAL_MARK)
        kp_vec_push(&reader->marks, (struct kp_session_entry){*entry, reader->session});
}

static void take_entry(void *context, const struct kp_journal_entry *entry)
{
    const struct reader *reader = context;
    struct kp_journals *journals = reader->journals;
    struct kp_slice time = {entry->time, entry->time + entry->duration};

    if (entry->type == KP_JOURNAL_SLICE &&
        time.start < reader->sessions->at[reader->session]->manifest.merged_before)
        kp_vec_push(&journals->merged, (struct kp_session_slice){time, reader->session});
    if (!kp_slice_in_range(time, journals->ranges.at[reader->session]))
        return;
    journals->duration += entry->type == KP_JOURNAL_SLICE ? entry->duration : 0;
    if (reader->keep_entries && entry->type != KP_JOURNAL_SLICE &&
        !kp_journal_is_device_work(entry))
        kp_vec_push(&journals->entries, (struct kp_session_entry){*entry, reader->session});
}

/*
 * A record may be a little older than its segment's span, as when a commit failed and the next one
 * took it over. But it is not older than the whole segment before.
 */
static bool is_later(const struct kp_manifest *manifest, const struct kp_stored_file *file,
                     uint64_t time)
{
    const struct kp_session_segment *segment = kp_manifest_segment(manifest, file->first);

    return segment > manifest->segments.at && segment[-1].timebase == segment->timebase &&
           segment[-1].span.end && segment[-1].span.start >= time;
}

/* Whether the manifest tells all that is wanted of a file: how much of it is in the range. */
static bool count_unread(const struct reader *reader, const struct kp_stored_file *file)
{
    const struct kp_manifest *manifest = &reader->sessions->at[reader->session]->manifest;
    const struct kp_session_segment *segment = kp_manifest_segment(manifest, file->first);
    struct kp_slice span = segment->span, range = reader->journals->ranges.at[reader->session];

    if (is_later(manifest, file, range.end))
        return true;
    /* The count of segment 0 may be from format 1, where it is only an estimate. */
    if (reader->keep_entries || !segment->first || !span.end ||
        span.start < manifest->merged_before)
        return false;
    if (span.start >= range.end)
        return true;
    if (span.start < range.start || span.end >= range.end)
        return false;
    reader->journals->duration += file->count;
    return true;
}

static struct kp_error *read_entries(struct reader *reader)
{
    for (reader->session = 0; reader->session < reader->sessions->count; reader->session++) {
        const struct kp_session *session = reader->sessions->at[reader->session];
        uint64_t since = reader->journals->ranges.at[reader->session].start;

        /* A minute that ends before the range may hold slices that a reader would take alone. */
        if (since < session->manifest.merged_before + KP_COARSE_SLICE)
            since -= KP_MIN(since, KP_COARSE_SLICE);
        KP_EACH(file, &session->manifest.journal)
            if (!count_unread(reader, file))
                KP_TRY(kp_session_read_journal_since(session, file, since, take_entry, reader,
                                                     reader->damage));
    }
    return NULL;
}

/* The mark that the last of a tag's values would name, or NULL if it has none. */
static const char *label_in(const struct kp_strings *values)
{
    const char *text = values->count ? *kp_vec_last(values) : NULL;

    return text && kp_starts_with(text, "mark:") ? text + strlen("mark:") : text;
}

static bool may_be_named(const struct kp_stored_file *file, const struct kp_strings *values)
{
    const char *since = label_in(&values[KP_TAG_SINCE]), *until = label_in(&values[KP_TAG_UNTIL]);

    return (since && kp_may_have_mark(file, since)) || (until && kp_may_have_mark(file, until));
}

/* It finds at least the marks that `values` name, or all if that is NULL. */
static struct kp_error *read_marks(struct reader *reader, const struct kp_strings *values)
{
    reader->marks.count = 0;
    for (reader->session = 0; reader->session < reader->sessions->count; reader->session++) {
        const struct kp_session *session = reader->sessions->at[reader->session];

        KP_EACH(file, &session->manifest.journal)
            if (!values || may_be_named(file, values))
                KP_TRY(
                    kp_session_read_journal_file(session, file, take_mark, reader, reader->damage));
    }
    return NULL;
}

/* With `after` 0, the last mark of that name; otherwise the first one after that time. */
static bool find_mark(const struct reader *reader, uint32_t session, const char *label,
                      uint64_t after, uint64_t *moment)
{
    bool found = false;

    KP_EACH(mark, &reader->marks) {
        if ((session == KP_NONE || mark->session == session) && kp_equal(mark->entry.text, label) &&
            !(found && after && *moment > after)) {
            *moment = mark->entry.time;
            found = true;
        }
    }
    return found;
}

static struct kp_error *neither_time_nor_mark(struct reader *reader, const char *text)
{
    KP_AUTO_STRINGS struct kp_strings labels = {0};

    KP_TRY(read_marks(reader, NULL));
    KP_EACH(mark, &reader->marks)
        if (labels.count < MOST_MARKS_NAMED)
            kp_strings_add_new(&labels, mark->entry.text);
    KP_AUTO_FREE char *list = kp_strings_join(&labels, ", ");

    return kp_error_usage(
        "'%s' is neither a time nor a mark; write 14:05, 2026-03-01 14:05:30 or '10m ago'%s%s",
        text, *list ? ", or one of the marks: " : "", list);
}

/* A session that lacks the mark goes by that of another. */
static struct kp_error *resolve_moment(struct reader *reader, uint32_t session,
                                       const struct kp_strings *values, uint64_t after,
                                       uint64_t *moment)
{
    if (!values->count)
        return NULL;
    const char *text = *kp_vec_last(values), *label = label_in(values);

    if (find_mark(reader, session, label, after, moment) ||
        find_mark(reader, KP_NONE, label, after, moment) ||
        kp_parse_moment(text, kp_clock(CLOCK_REALTIME), moment))
        return NULL;
    return neither_time_nor_mark(reader, text);
}

static struct kp_error *resolve_ranges(struct reader *reader, const struct kp_strings *values)
{
    struct kp_slice *ranges = reader->journals->ranges.at;
    bool any = false;

    KP_TRY(read_marks(reader, values));
    for (uint32_t i = 0; i < reader->sessions->count; i++) {
        KP_TRY(resolve_moment(reader, i, &values[KP_TAG_SINCE], 0, &ranges[i].start));
        KP_TRY(resolve_moment(reader, i, &values[KP_TAG_UNTIL], ranges[i].start, &ranges[i].end));
        any |= ranges[i].start < ranges[i].end;
    }
    if (any || !ranges)
        return NULL;
    return kp_error_usage(
        "the range starts at %s, which is not before its end at %s; swap --since and --until",
        kp_moment_text(ranges->start).text, kp_moment_text(ranges->end).text);
}

/* --max-size may drop waits or allocations before it drops the samples of the same time. */
static uint64_t horizon_of(const struct kp_session *session, enum kp_measure measure)
{
    enum kp_stack_kind kind = kp_measure_main_kind(measure);

    return kind == KP_STACK_SAMPLES ? 0 : kp_session_horizon(session, kind);
}

static int compare_slices(const void *left, const void *right)
{
    const struct kp_session_slice *a = left, *b = right;

    return a->session != b->session ? KP_COMPARE(a->session, b->session)
                                    : KP_COMPARE(a->slice.start, b->slice.start);
}

struct kp_error *kp_journals_read(struct kp_journals *journals,
                                  const struct kp_session_set *sessions,
                                  const struct kp_selection *selection, bool keep_entries,
                                  const struct kp_notes *damage)
{
    const struct kp_strings *values = selection->values;
    bool ranged = values[KP_TAG_SINCE].count || values[KP_TAG_UNTIL].count;
    KP_CLEANUP(reader_release) struct reader reader = {journals, sessions, damage, keep_entries};

    while (journals->ranges.count < sessions->count)
        kp_vec_push(&journals->ranges, (struct kp_slice){0, KP_FOREVER});
    if (ranged)
        KP_TRY(resolve_ranges(&reader, values));
    for (size_t i = 0; i < sessions->count; i++) {
        uint64_t horizon = horizon_of(sessions->at[i], selection->measure);

        journals->ranges.at[i].start =
            KP_MAX(KP_MAX(journals->ranges.at[i].start, horizon), selection->not_before);
        ranged |= horizon > 0;
    }
    if (ranged || keep_entries) {
        KP_TRY(read_entries(&reader));
        kp_vec_sort(&journals->merged, compare_slices); /* a clock may have been set back */
        return NULL;
    }
    journals->duration = kp_session_set_counter(sessions, KP_SAMPLED_TIME);
    KP_EACH(session, sessions)
        journals->duration -= KP_MIN(journals->duration, (*session)->manifest.expired_time);
    return NULL;
}

static struct kp_slice enclosing(const struct kp_session_slices *list, uint32_t session,
                                 struct kp_slice slice)
{
    if (!list->count)
        return slice;
    size_t first = session ? kp_vec_count_up_to(list, session, session - 1) : 0;
    struct kp_session_slices own = {list->at + first,
                                    kp_vec_count_up_to(list, session, session) - first};
    size_t below = kp_vec_count_up_to(&own, slice.start, slice.start);

    return below && slice.end <= own.at[below - 1].slice.end ? own.at[below - 1].slice : slice;
}

struct ranged_visitor {
    const struct kp_journals *journals;
    uint32_t session;
    kp_journal_visitor *visit;
    void *context;
};

static void visit_in_range(void *context, const struct kp_journal_entry *entry)
{
    const struct ranged_visitor *visitor = context;
    struct kp_slice time = {entry->time, entry->time + entry->duration};

    if (!kp_slice_in_range(time, visitor->journals->ranges.at[visitor->session]))
        return;
    if (entry->type == KP_JOURNAL_SLICE)
        time = enclosing(&visitor->journals->joined, visitor->session, time);
    if (time.start != entry->time)
        return;
    struct kp_journal_entry whole = *entry;

    whole.duration = time.end - time.start;
    visitor->visit(visitor->context, &whole);
}

struct kp_error *kp_journals_visit(const struct kp_journals *journals,
                                   const struct kp_session_set *sessions, uint32_t session,
                                   kp_journal_visitor *visit, void *context)
{
    struct ranged_visitor visitor = {journals, session, visit, context};
    struct kp_slice range = journals->ranges.at[session];

    KP_EACH(file, &sessions->at[session]->manifest.journal)
        if (!is_later(&sessions->at[session]->manifest, file, range.end))
            KP_TRY(kp_session_read_journal_since(sessions->at[session], file, range.start,
                                                 visit_in_range, &visitor, NULL));
    return NULL;
}

void kp_journals_release(struct kp_journals *journals)
{
    kp_vec_release(&journals->ranges);
    kp_vec_release(&journals->merged);
    kp_vec_release(&journals->joined);
    kp_vec_release(&journals->entries);
}

struct kp_slice kp_journals_merged_slice(const struct kp_journals *journals, uint32_t session,
                                         struct kp_slice slice)
{
    return enclosing(&journals->joined, session, enclosing(&journals->merged, session, slice));
}
