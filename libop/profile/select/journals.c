#include "profile/select/journals.h"

#include "store/retention/journal_merge.h"

struct reader {
    struct kp_journals *journals;
    const struct kp_session_set *sessions;
    const struct kp_notes *damage;
    bool keep_entries;
    uint32_t session; /* the one being read */
};

static void add_slice(struct kp_journals *journals, struct kp_slice time)
{
    journals->duration += time.end - time.start;
    if (journals->spans.count && time.start >= kp_vec_last(&journals->spans)->end)
        kp_vec_last(&journals->spans)->end = time.end;
    else
        kp_vec_push(&journals->spans, time);
}

static void take_entry(void *context, const struct kp_journal_entry *entry)
{
    const struct reader *reader = context;
    struct kp_journals *journals = reader->journals;
    struct kp_slice time = kp_journal_entry_time(entry);

    if (entry->type == KP_JOURNAL_SLICE &&
        time.start < reader->sessions->at[reader->session]->manifest.merged_before)
        kp_vec_push(&journals->merged,
                    (struct kp_session_slice){.slice = time, .session = reader->session});
    if (!kp_slice_in_range(time, journals->ranges.at[reader->session]))
        return;
    if (entry->type == KP_JOURNAL_SLICE)
        add_slice(journals, time);
    else if (reader->keep_entries && !kp_journal_is_device_work(entry))
        kp_vec_push(&journals->entries,
                    (struct kp_session_entry){.entry = *entry, .session = reader->session});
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
    if (reader->keep_entries || (segment->flags & KP_SEGMENT_ESTIMATED) || !span.end ||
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

/* --max-size may drop waits or allocations before it drops the samples of the same time. */
static uint64_t horizon_of(const struct kp_session *session, enum kp_measure measure)
{
    enum kp_stack_kind kind = kp_measure_main_kind(measure);

    if (kind == KP_STACK_SAMPLES)
        return 0;
    return kp_session_horizon(session, kind);
}

static int compare_slices(const void *left, const void *right)
{
    const struct kp_session_slice *a = left, *b = right;

    if (a->session != b->session)
        return KP_COMPARE(a->session, b->session);
    return KP_COMPARE(a->slice.start, b->slice.start);
}

struct kp_error *kp_journals_read(struct kp_journals *journals,
                                  const struct kp_session_set *sessions, const kp_slices *ranges,
                                  const struct kp_selection *selection, bool keep_entries,
                                  const struct kp_notes *damage)
{
    struct reader reader = {
        .journals = journals, .sessions = sessions, .damage = damage, .keep_entries = keep_entries};
    bool ranged = kp_selection_has_range(selection);

    for (size_t i = 0; i < sessions->count; i++) {
        uint64_t horizon = horizon_of(sessions->at[i], selection->measure);
        struct kp_slice range = ranges->at[i];

        range.start = KP_MAX(KP_MAX(range.start, horizon), selection->not_before);
        kp_vec_push(&journals->ranges, range);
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

struct ranged_visitor {
    struct kp_slice range;
    kp_journal_visitor *visit;
    void *context;
};

static void visit_in_range(void *context, const struct kp_journal_entry *entry)
{
    const struct ranged_visitor *visitor = context;

    if (kp_slice_in_range(kp_journal_entry_time(entry), visitor->range))
        visitor->visit(visitor->context, entry);
}

struct kp_error *kp_journals_visit(const struct kp_journals *journals,
                                   const struct kp_session_set *sessions, uint32_t session,
                                   kp_journal_visitor *visit, void *context)
{
    struct kp_slice range = journals->ranges.at[session];
    struct ranged_visitor visitor = {.range = range, .visit = visit, .context = context};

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
    kp_vec_release(&journals->spans);

    kp_vec_release(&journals->entries);
}

struct kp_slice kp_journals_merged_slice(const struct kp_journals *journals, uint32_t session,
                                         struct kp_slice slice)
{
    const struct kp_session_slices *all = &journals->merged;

    if (!all->count)
        return slice;
    size_t first = session ? kp_vec_count_up_to(all, session, session - 1) : 0;
    struct kp_session_slices own = {.at = all->at + first,
                                    .count = kp_vec_count_up_to(all, session, session) - first};
    size_t begun = kp_vec_count_up_to(&own, slice.start, slice.start);

    if (begun && slice.end <= own.at[begun - 1].slice.end)
        return own.at[begun - 1].slice;
    return slice;
}
