#include "profile/select/time_of_day.h"

#define HALF_A_DAY (KP_SECOND * 3600 * 12)
/* "14:05" also means a run that began at 14:05:20, and a daemon's last seconds are not on disk. */
#define LEEWAY (60 * KP_SECOND)

/* A moment that one end of the range can mean. */
struct candidate {
    uint64_t moment;
    bool on_own_day; /* and not on the day before or after a run */
};

/* In order of time, and laid out as a KP_VEC. */
struct candidates {
    struct candidate *at;
    size_t count, capacity;
};

/* The best range so far. The smaller each of the three figures, the better, in their order. */
struct choice {
    const kp_slices *runs;
    uint64_t near;
    struct kp_slice range;
    uint64_t miss, start_distance, end_distance;
};

static void add_day(struct candidates *list, const char *text, uint64_t now, uint64_t day, bool own)
{
    KP_AUTO_VEC kp_moments moments = {0};

    kp_parse_moment(text, now, day, &moments);
    KP_EACH(moment, &moments) {
        size_t earlier = kp_vec_count_up_to(list, moment, *moment);

        if (earlier && list->at[earlier - 1].moment == *moment)
            list->at[earlier - 1].on_own_day |= own;
        else
            kp_vec_insert(list, earlier, (struct candidate){.moment = *moment, .on_own_day = own});
    }
}

static struct candidates list_candidates(struct kp_range_end end, uint64_t now,
                                         const kp_slices *runs)
{
    struct candidates list = {0};

    if (!end.text) {
        kp_vec_push(&list, (struct candidate){.moment = end.moment, .on_own_day = true});
        return list;
    }
    KP_EACH(run, runs) {
        add_day(&list, end.text, now, run->start - KP_MIN(run->start, HALF_A_DAY), false);
        for (uint64_t day = run->start; day < run->end; day += HALF_A_DAY)
            add_day(&list, end.text, now, day, true);
        add_day(&list, end.text, now, run->end, true);
        add_day(&list, end.text, now, run->end + HALF_A_DAY, false);
    }
    return list;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return KP_MAX(a, b) - KP_MIN(a, b);
}

/* 0 if it touches a run, 1 if it lies between runs, and more the further it is outside them all. */
static uint64_t miss_of(struct kp_slice range, const kp_slices *runs)
{
    uint64_t leeway = range.start == range.end ? LEEWAY : 0, first = KP_FOREVER, last = 0;

    KP_EACH(run, runs) {
        if (range.start < run->end + leeway && range.end + leeway > run->start)
            return 0;
        first = KP_MIN(first, run->start);
        last = KP_MAX(last, run->end);
    }
    if (range.end < first)
        return 1 + (first - range.end);
    return 1 + (range.start - KP_MIN(range.start, last));
}

static void consider(struct choice *best, uint64_t start, uint64_t end)
{
    struct choice other = *best;

    other.range = (struct kp_slice){.start = start, .end = end};
    other.miss = miss_of(other.range, best->runs);
    other.start_distance = distance(start, best->near);
    other.end_distance = distance(end, best->near);
    int order = KP_COMPARE(other.miss, best->miss);

    if (!order)
        order = KP_COMPARE(other.start_distance, best->start_distance);
    if (order < 0 || (!order && other.end_distance < best->end_distance))
        *best = other;
}

/* From 23:50 to 00:10 is a range. From 15:00 to 14:00, in a recording of one day, is a mistake. */
static void consider_pair(struct choice *best, struct candidate since, struct candidate until)
{
    if ((since.on_own_day && until.on_own_day) || until.moment - since.moment <= HALF_A_DAY)
        consider(best, since.moment, until.moment);
}

/* Each start goes with the next end, and each end with the last start before it. */
static void choose_pair(struct choice *best, const struct candidates *starts,
                        const struct candidates *ends)
{
    if (starts->count == 1)
        best->near = starts->at->moment;
    else if (ends->count == 1)
        best->near = ends->at->moment;
    KP_EACH(start, starts) {
        size_t next = kp_vec_count_up_to(ends, moment, start->moment);

        if (next < ends->count)
            consider_pair(best, *start, ends->at[next]);
    }
    KP_EACH(end, ends) {
        size_t before = end->moment ? kp_vec_count_up_to(starts, moment, end->moment - 1) : 0;

        if (before)
            consider_pair(best, starts->at[before - 1], *end);
    }
}

static struct choice choose_alone(struct choice best, const struct candidates *list)
{
    KP_EACH(candidate, list)
        if (candidate->on_own_day)
            consider(&best, candidate->moment, candidate->moment);
    return best;
}

bool kp_typed_range_settle(const struct kp_typed_range *typed, const kp_slices *runs,
                           struct kp_slice *range)
{
    KP_AUTO_VEC struct candidates starts = list_candidates(typed->since, typed->now, runs);
    KP_AUTO_VEC struct candidates ends = list_candidates(typed->until, typed->now, runs);
    const struct choice none = {
        .runs = runs, .near = typed->near ? typed->near : KP_FOREVER, .miss = KP_FOREVER};
    bool has_start = typed->since.text || typed->since.moment;
    bool has_end = typed->until.text || typed->until.moment != KP_FOREVER;
    struct choice pair = none;

    if (has_start && has_end)
        choose_pair(&pair, &starts, &ends);
    if (pair.miss != KP_FOREVER) {
        *range = pair.range;
        return !pair.miss;
    }
    struct choice start = choose_alone(none, &starts), end = choose_alone(none, &ends);

    *range = (struct kp_slice){.start = start.range.start, .end = end.range.end};
    return (has_start && !start.miss) || (has_end && !end.miss);
}
