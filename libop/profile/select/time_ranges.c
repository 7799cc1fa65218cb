#include "profile/select/time_ranges.h"

#include "store/format/seek.h"

#define DAY (KP_SECOND * 3600 * 24)

enum {
    MOST_MARKS_NAMED = 20
};

struct mark {
    uint32_t session;
    uint64_t time;
    char label[KP_LONGEST_LABEL + 1];
};

struct resolver {
    const struct kp_session_set *sessions;
    const char *since, *until; /* as typed, or NULL */
    uint64_t now, near;
    uint32_t session; /* the one whose marks are being read */
    KP_VEC(struct mark) marks;
};

static void resolver_release(struct resolver *resolver)
{
    kp_vec_release(&resolver->marks);
}

static const char *last_value(const struct kp_selection *selection, enum kp_tag tag)
{
    if (!selection->values[tag].count)
        return NULL;
    return *kp_vec_last(&selection->values[tag]);
}

static const char *label_in(const char *text)
{
    if (kp_starts_with(text, "mark:"))
        return text + strlen("mark:");
    return text;
}

static void take_mark(void *context, const struct kp_journal_entry *entry)
{
    struct resolver *resolver = context;

    if (entry->type != KP_JOURNAL_MARK)
        return;
    struct mark *mark = kp_vec_add(&resolver->marks);

    mark->session = resolver->session;
    mark->time = entry->time;
    kp_copy_string(mark->label, sizeof mark->label, entry->text);
}

static bool may_have_mark(const struct kp_stored_file *file, const char *text)
{
    return text && kp_may_have_mark(file, label_in(text));
}

/* Without `all`, it passes over the files that cannot have a mark that was named. */
static struct kp_error *read_marks(struct resolver *resolver, bool all)
{
    resolver->marks.count = 0;
    for (resolver->session = 0; resolver->session < resolver->sessions->count;
         resolver->session++) {
        const struct kp_session *session = resolver->sessions->at[resolver->session];

        KP_EACH(file, &session->manifest.journal)
            if (all || may_have_mark(file, resolver->since) || may_have_mark(file, resolver->until))
                KP_TRY(kp_session_read_journal_file(session, file, take_mark, resolver, NULL));
    }
    return NULL;
}

/* In one session, or in any for KP_NONE: the first such mark behind `after`, or else the last. */
static const struct mark *find_mark(const struct resolver *resolver, uint32_t session,
                                    const char *text, uint64_t after)
{
    const struct mark *found = NULL;

    KP_EACH(mark, &resolver->marks) {
        if ((session != KP_NONE && mark->session != session) ||
            !kp_equal(mark->label, label_in(text)))
            continue;
        found = mark;
        if (mark->time > after)
            break;
    }
    return found;
}

static struct kp_error *check_moment(struct resolver *resolver, const char *text)
{
    KP_AUTO_VEC kp_moments moments = {0};
    KP_AUTO_STRINGS struct kp_strings labels = {0};

    if (!text || find_mark(resolver, KP_NONE, text, 0) ||
        kp_parse_moment(text, resolver->now, resolver->now, &moments))
        return NULL;
    KP_TRY(read_marks(resolver, true));
    KP_EACH(mark, &resolver->marks)
        if (labels.count < MOST_MARKS_NAMED)
            kp_strings_add_new(&labels, mark->label);
    KP_AUTO_FREE char *list = kp_strings_join(&labels, ", ");

    return kp_error_usage(
        "'%s' is neither a time nor a mark; write 14:05, 2026-03-01 14:05:30 or '10m ago'%s%s",
        text, *list ? ", or one of the marks: " : "", list);
}

/* Turns an end that names a mark into that mark's moment. */
static void settle_mark(const struct resolver *resolver, uint32_t session, uint64_t after,
                        struct kp_range_end *end)
{
    if (!end->text)
        return;
    const struct mark *mark = find_mark(resolver, session, end->text, after);

    if (!mark)
        mark = find_mark(resolver, KP_NONE, end->text, after);
    if (mark)
        *end = (struct kp_range_end){.moment = mark->time};
}

static void add_runs(kp_slices *runs, const struct kp_session *session)
{
    KP_EACH(run, &session->manifest.runs)
        kp_vec_push(runs,
                    (struct kp_slice){.start = run->start, .end = KP_MAX(run->start, run->end)});
}

static struct kp_slice settle_times(const struct resolver *resolver, uint32_t session,
                                    const struct kp_typed_range *typed)
{
    KP_AUTO_VEC kp_slices runs = {0};
    struct kp_slice range;

    add_runs(&runs, resolver->sessions->at[session]);
    if (runs.count && kp_typed_range_settle(typed, &runs, &range))
        return range;
    runs.count = 0;
    KP_EACH(any, resolver->sessions)
        add_runs(&runs, *any);
    if (!runs.count)
        kp_vec_push(&runs, (struct kp_slice){.start = typed->now - KP_MIN(typed->now, DAY),
                                             .end = typed->now});
    kp_typed_range_settle(typed, &runs, &range);
    return range;
}

/* A label may have been used many times. --since takes the last, and --until the next from there.
 */
static struct kp_slice range_of(const struct resolver *resolver, uint32_t session)
{
    struct kp_typed_range typed = {.since = {.text = resolver->since},
                                   .until = {.moment = KP_FOREVER},
                                   .now = resolver->now,
                                   .near = resolver->near};
    uint64_t after = KP_FOREVER;

    settle_mark(resolver, session, KP_FOREVER, &typed.since);
    if (resolver->since && resolver->until)
        after = settle_times(resolver, session, &typed).start;
    typed.until.text = resolver->until;
    settle_mark(resolver, session, after, &typed.until);
    return settle_times(resolver, session, &typed);
}

/* "14:05" and "10m ago" mean another moment tomorrow. Marks and dates stay as they were typed. */
static bool is_relative(const struct resolver *resolver, const char *text)
{
    KP_AUTO_VEC kp_moments today = {0}, tomorrow = {0};

    return text && !find_mark(resolver, KP_NONE, text, 0) &&
           kp_parse_moment(text, resolver->now, resolver->now, &today) &&
           kp_parse_moment(text, resolver->now + DAY, resolver->now + 2 * DAY, &tomorrow) &&
           (today.count > 1 || today.at[0] != tomorrow.at[0]);
}

/* Where each session has a day of its own, only the time of day says that. */
static void date_times(const struct resolver *resolver, const kp_slices *ranges,
                       struct kp_selection *selection)
{
    bool same_start = true, same_end = true;

    KP_EACH(range, ranges) {
        same_start &= range->start == ranges->at->start;
        same_end &= range->end == ranges->at->end;
    }
    if (same_start && is_relative(resolver, resolver->since))
        selection->dated_since = kp_zoned_moment_text(ranges->at->start);
    if (same_end && is_relative(resolver, resolver->until))
        selection->dated_until = kp_zoned_moment_text(ranges->at->end);
}

struct kp_error *kp_time_ranges_resolve(kp_slices *ranges, const struct kp_session_set *sessions,
                                        struct kp_selection *selection, uint64_t near)
{
    KP_CLEANUP(resolver_release)
    struct resolver resolver = {.sessions = sessions,
                                .since = last_value(selection, KP_TAG_SINCE),
                                .until = last_value(selection, KP_TAG_UNTIL),
                                .now = kp_clock(CLOCK_REALTIME),
                                .near = near};

    KP_TRY(read_marks(&resolver, false));
    KP_TRY(check_moment(&resolver, resolver.since));
    KP_TRY(check_moment(&resolver, resolver.until));
    for (uint32_t i = 0; i < sessions->count; i++)
        kp_vec_push(ranges, range_of(&resolver, i));
    date_times(&resolver, ranges, selection);
    KP_EACH(range, ranges)
        if (range->start < range->end)
            return NULL;
    return kp_error_usage(
        "the range starts at %s, which is not before its end at %s; swap --since and --until",
        kp_moment_text(ranges->at->start).text, kp_moment_text(ranges->at->end).text);
}

char *kp_time_range_text(struct kp_slice range)
{
    if (range.end == KP_FOREVER)
        return kp_format("from %s on", kp_zoned_moment_text(range.start).text);
    if (!range.start)
        return kp_format("up to %s", kp_zoned_moment_text(range.end).text);
    return kp_format("from %s to %s", kp_zoned_moment_text(range.start).text,
                     kp_zoned_moment_text(range.end).text);
}
