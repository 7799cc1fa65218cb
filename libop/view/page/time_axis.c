#include "view/page/time_axis.h"

#include "base/clock.h"
#include "profile/load/old_slices.h"

/* About as many as a screen has room for. Each mark and each pause may add one. */
#define WANTED_STEPS 200
#define FEWEST_STEPS 12

typedef KP_VEC(struct kp_slice) slice_list;

static uint64_t middle_of(struct kp_slice slice)
{
    return slice.start + (slice.end - slice.start) / 2;
}

static int compare_slices(const void *left, const void *right)
{
    return KP_COMPARE(middle_of(*(const struct kp_slice *)left),
                      middle_of(*(const struct kp_slice *)right));
}

static int compare_moments(const void *left, const void *right)
{
    const struct kp_moment *a = left, *b = right;

    /* A reload may take no time at all, and its unload comes first. */
    return a->time != b->time ? KP_COMPARE(a->time, b->time) : strcmp(b->kind, a->kind);
}

static void take_slice(void *slices, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_SLICE && entry->duration)
        kp_vec_push((slice_list *)slices,
                    (struct kp_slice){entry->time, entry->time + entry->duration});
}

static void read_moments(struct kp_time_axis *timeline, const struct kp_journals *journals)
{
    static const char *const kinds[KP_JOURNAL_TYPES] = {[KP_JOURNAL_LOAD] = "load",
                                                        [KP_JOURNAL_UNLOAD] = "unload",
                                                        [KP_JOURNAL_MARK] = "mark",
                                                        [KP_JOURNAL_PAUSE] = "pause",
                                                        [KP_JOURNAL_RESUME] = "resume"};

    KP_EACH(recorded, &journals->entries) {
        const struct kp_journal_entry *entry = &recorded->entry;

        if (kinds[entry->type])
            kp_vec_push(&timeline->moments, (struct kp_moment){entry->time, kinds[entry->type],
                                                               kp_strdup(entry->text)});
    }
    kp_vec_sort(&timeline->moments, compare_moments);
}

/* The time that the slices cover, which may overlap or repeat. */
static uint64_t covered_time(const slice_list *slices)
{
    uint64_t sum = 0, reached = 0;

    KP_EACH(slice, slices) {
        sum += slice->end - KP_MIN(KP_MAX(slice->start, reached), slice->end);
        reached = KP_MAX(reached, slice->end);
    }
    return sum;
}

/* Passes the moments up to `time`, and returns whether one of them is a mark. */
static bool passes_mark(const struct kp_time_axis *timeline, size_t *next, uint64_t time)
{
    bool found = false;

    for (; *next < timeline->moments.count && timeline->moments.at[*next].time <= time; ++*next)
        found |= kp_equal(timeline->moments.at[*next].kind, "mark");
    return found;
}

static void join_slices(struct kp_time_axis *timeline, const slice_list *slices)
{
    size_t next_moment = 0;

    KP_EACH(slice, slices) {
        struct kp_slice *last = timeline->steps.count ? kp_vec_last(&timeline->steps) : NULL;
        uint64_t middle = middle_of(*slice), end = KP_MAX(slice->end, middle + 1);
        bool marked = passes_mark(timeline, &next_moment, middle);

        if (last && middle < last->end)
            continue;
        if (last && !marked && last->end - last->start < timeline->step_length &&
            slice->start < last->end + KP_SECOND)
            last->end = end;
        else
            kp_vec_push(&timeline->steps,
                        (struct kp_slice){KP_MAX(slice->start, last ? last->end : 0), end});
    }
}

struct kp_error *kp_time_axis_read(struct kp_time_axis *timeline,
                                   const struct kp_selection *selection)
{
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};
    KP_CLEANUP(kp_journals_release) struct kp_journals journals = {0};
    KP_AUTO_VEC slice_list slices = {0};

    KP_TRY(kp_selection_check(selection));
    KP_TRY(kp_session_set_open(&sessions, selection, NULL));
    KP_TRY(kp_journals_read(&journals, &sessions, selection, true, NULL));
    KP_TRY(kp_join_old_slices(&journals, &sessions));
    read_moments(timeline, &journals);
    for (uint32_t i = 0; i < sessions.count; i++)
        KP_TRY(kp_journals_visit(&journals, &sessions, i, take_slice, &slices));
    kp_vec_sort(&slices, compare_slices);
    timeline->step_length = covered_time(&slices) / WANTED_STEPS;
    join_slices(timeline, &slices);
    return NULL;
}

void kp_time_axis_coarsen(struct kp_time_axis *timeline)
{
    if (timeline->steps.count < 2 * FEWEST_STEPS)
        return;
    KP_AUTO_VEC slice_list steps = {timeline->steps.at, timeline->steps.count};

    memset(&timeline->steps, 0, sizeof timeline->steps);
    timeline->step_length *= 2;
    join_slices(timeline, &steps);
}

uint32_t kp_time_axis_step_of(const struct kp_time_axis *timeline, struct kp_slice slice)
{
    size_t begun = kp_vec_count_up_to(&timeline->steps, start, middle_of(slice));

    return begun && middle_of(slice) < timeline->steps.at[begun - 1].end ? (uint32_t)begun - 1
                                                                         : KP_NONE;
}

struct kp_slice kp_time_axis_join_slice(const void *context, struct kp_slice slice)
{
    const struct kp_time_axis *timeline = context;
    uint32_t step = kp_time_axis_step_of(timeline, slice);

    return step == KP_NONE ? slice : timeline->steps.at[step];
}

void kp_time_axis_cover(struct kp_time_axis *timeline, const struct kp_profile *profile)
{
    KP_EACH(known, &profile->slices) {
        struct kp_slice step = {known->slice.start,
                                KP_MAX(known->slice.end, middle_of(known->slice) + 1)};
        size_t at = kp_vec_count_up_to(&timeline->steps, start, middle_of(known->slice));

        if (kp_time_axis_step_of(timeline, known->slice) != KP_NONE)
            continue;
        if (at > 0)
            step.start = KP_MAX(step.start, timeline->steps.at[at - 1].end);
        if (at < timeline->steps.count)
            step.end = KP_MIN(step.end, timeline->steps.at[at].start);
        kp_vec_insert(&timeline->steps, at, step);
    }
}

void kp_time_axis_release(struct kp_time_axis *timeline)
{
    KP_EACH(moment, &timeline->moments)
        free(moment->text);
    kp_vec_release(&timeline->moments);
    kp_vec_release(&timeline->steps);
}
