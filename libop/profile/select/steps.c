#include "profile/select/steps.h"

#define LEAST_GAP KP_SECOND

void kp_steps_protect(struct kp_steps *steps, uint64_t start, uint64_t end)
{
    struct kp_slice *last = kp_vec_last_or_null(&steps->protected);

    if (last && start >= last->start && start <= last->end)
        last->end = KP_MAX(last->end, end);
    else
        kp_vec_push(&steps->protected, (struct kp_slice){.start = start, .end = end});
}

static int compare_starts(const void *left, const void *right)
{
    const struct kp_slice *a = left, *b = right;

    return KP_COMPARE(a->start, b->start);
}

/* Afterwards they are in order, and none overlap. */
static void sort_protected(struct kp_steps *steps)
{
    KP_AUTO_VEC kp_slices stretches = steps->protected;

    steps->protected = (kp_slices){0};
    kp_vec_sort(&stretches, compare_starts);
    KP_EACH(stretch, &stretches)
        kp_steps_protect(steps, stretch->start, stretch->end);
}

static bool is_protected_between(const struct kp_steps *steps, uint64_t from, uint64_t to)
{
    size_t begun = kp_vec_count_up_to(&steps->protected, start, to);

    return begun && steps->protected.at[begun - 1].end > from;
}

static void add_slice(struct kp_steps *steps, struct kp_slice slice)
{
    struct kp_slice *last = kp_vec_last_or_null(steps);
    uint64_t middle = kp_slice_middle(slice);

    if (is_protected_between(steps, middle, middle))
        return;
    if (!last || slice.end <= last->start) {
        kp_vec_push(steps, slice);
        return;
    }
    if (middle < last->end)
        return;
    if (last->end - last->start < steps->length && slice.start < last->end + LEAST_GAP &&
        !is_protected_between(steps, kp_slice_middle(*last), middle)) {
        last->end = slice.end;
        return;
    }
    slice.start = KP_MAX(slice.start, last->end);
    kp_vec_push(steps, slice);
}

static void take_entry(void *steps, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_SLICE && entry->duration)
        add_slice(steps, kp_journal_entry_time(entry));
}

/* The steps must be sorted. Where they overlap, the earlier one stays. */
static void join_again(struct kp_steps *steps)
{
    KP_AUTO_VEC kp_slices earlier = {.at = KP_TAKE(steps->at), .count = steps->count};

    steps->count = steps->capacity = 0;
    KP_EACH(step, &earlier)
        add_slice(steps, *step);
}

struct kp_error *kp_steps_read(struct kp_steps *steps, uint64_t length,
                               const struct kp_journals *journals,
                               const struct kp_session_set *sessions)
{
    steps->length = length;
    sort_protected(steps);
    for (uint32_t i = 0; i < sessions->count; i++)
        KP_TRY(kp_journals_visit(journals, sessions, i, take_entry, steps));
    /* Sessions come in any order and may share their time, and a clock may have been set back. */
    kp_vec_sort(steps, compare_starts);
    join_again(steps);
    return NULL;
}

void kp_steps_coarsen(struct kp_steps *steps)
{
    steps->length *= 2;
    join_again(steps);
}

void kp_steps_cover(struct kp_steps *steps, struct kp_slice slice)
{
    if (kp_steps_find(steps, slice) != KP_NONE)
        return;
    uint64_t middle = kp_slice_middle(slice);
    size_t next = kp_vec_count_up_to(steps, start, middle);

    slice.end = KP_MAX(slice.end, middle + 1);
    if (next > 0)
        slice.start = KP_MAX(slice.start, steps->at[next - 1].end);
    if (next < steps->count)
        slice.end = KP_MIN(slice.end, steps->at[next].start);
    kp_vec_insert(steps, next, slice);
}

void kp_steps_release(struct kp_steps *steps)
{
    kp_vec_release(&steps->protected);
    kp_vec_release(steps);
}

uint32_t kp_steps_find(const struct kp_steps *steps, struct kp_slice slice)
{
    size_t begun = kp_vec_count_up_to(steps, start, kp_slice_middle(slice));

    if (begun && kp_slice_in_range(slice, steps->at[begun - 1]))
        return (uint32_t)begun - 1;
    return KP_NONE;
}

struct kp_slice kp_steps_map(const struct kp_steps *steps, struct kp_slice slice, uint32_t *latest)
{
    if (*latest >= steps->count || !kp_slice_in_range(slice, steps->at[*latest]))
        *latest = kp_steps_find(steps, slice);
    return *latest == KP_NONE ? slice : steps->at[*latest];
}
