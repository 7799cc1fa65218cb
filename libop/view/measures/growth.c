#include "view/measures/growth.h"

#include "profile/load/block_loader.h"
#include "profile/query/attribution.h"

enum {
    PARTS = 4, /* of its time, in each of which the floor must rise */
    LEAST_COUNT = 32,
    LEAST_BYTES = 1 << 20
};
#define LEAST_DURATION (2 * KP_SECOND)
#define USUAL_TAIL (3 * KP_SECOND)

/* What a line has gained in a slice, which may be less than nothing. */
struct change {
    uint64_t time;
    int64_t count, bytes;
};

typedef KP_VEC(struct change) changes;

struct candidate {
    const struct kp_place *place;
    changes by_slice; /* by position in the profile's slices */
    uint64_t last_allocation;
};

struct search {
    struct kp_symbolizer *symbolizer;
    KP_VEC(struct candidate) candidates;
    uint32_t *candidate_of; /* by cell */
};

static bool is_notable(struct kp_amount amount)
{
    return amount.count >= LEAST_COUNT || amount.weight >= LEAST_BYTES;
}

static uint32_t find_candidate(struct search *search, const struct kp_cell *cell)
{
    struct kp_symbolizer *symbolizer = search->symbolizer;
    uint32_t frames[KP_DEEPEST_STACK];

    if (!kp_cell_detail(cell)->held ||
        !kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
        return KP_NONE;
    struct kp_site site = {.function = kp_symbolizer_function(symbolizer, frames[0]),
                           .line = kp_symbolizer_line(symbolizer, frames[0])};
    struct kp_position position = kp_site_position(symbolizer, site);

    for (uint32_t i = 0; i < search->candidates.count; i++) {
        const struct kp_place *place = search->candidates.at[i].place;
        struct kp_position own = kp_site_position(symbolizer, place->site);

        if (place->kind == cell->kind && place->site.function == site.function &&
            kp_position_compare(&own, &position) == 0)
            return i;
    }
    return KP_NONE;
}

static void add_row(void *context, const struct kp_profile_row *row)
{
    struct search *search = context;
    const struct kp_profile *profile = search->symbolizer->profile;

    if (search->candidate_of[row->cell] == KP_NONE)
        return;
    struct candidate *candidate = &search->candidates.at[search->candidate_of[row->cell]];
    const struct kp_detail *detail = kp_cell_detail(&profile->cells.at[row->cell]);
    uint64_t time = profile->slices.at[row->slice].slice.start;

    /* What an earlier session has left is no gain of this one. */
    if (detail->is_sequel && detail->held > 0)
        return;
    while (candidate->by_slice.count <= row->slice)
        kp_vec_add(&candidate->by_slice);
    struct change *change = &candidate->by_slice.at[row->slice];

    change->time = time;
    change->count += detail->held * (int64_t)row->amount.count;
    change->bytes += detail->held * (int64_t)row->amount.weight;
    if (detail->held > 0)
        candidate->last_allocation = KP_MAX(candidate->last_allocation, time);
}

static int compare_times(const void *left, const void *right)
{
    return KP_COMPARE(((const struct change *)left)->time, ((const struct change *)right)->time);
}

/* Leaves the rises of the floor, in order of time. A loss takes back the latest gains. */
static void keep_rises(changes *all)
{
    size_t kept = 0;

    kp_vec_sort(all, compare_times);
    KP_EACH(each, all) {
        struct change change = *each;

        while (change.bytes < 0 && kept) {
            struct change before = all->at[--kept];

            change = (struct change){.time = before.time,
                                     .count = before.count + change.count,
                                     .bytes = before.bytes + change.bytes};
        }
        if (change.bytes > 0)
            all->at[kept++] = change;
    }
    all->count = kept;
}

static struct kp_amount amount_of(const struct change *change)
{
    return (struct kp_amount){.count = (uint64_t)KP_MAX(change->count, (int64_t)0),
                              .weight = (uint64_t)change->bytes};
}

static bool rises_in_each_part(const changes *rises, uint64_t duration)
{
    unsigned parts = 0;

    KP_EACH(rise, rises)
        parts |= 1U << ((rise->time - rises->at->time) / (duration / PARTS + 1));
    return parts == (1U << PARTS) - 1;
}

/* Without the two largest rises, which may be the filling of a ring. */
static struct kp_amount steady_part(const changes *rises)
{
    struct kp_amount largest = {0}, second = {0}, rest = {0};

    KP_EACH(rise, rises) {
        struct kp_amount amount = amount_of(rise);

        if (amount.weight <= second.weight) {
            kp_amount_add(&rest, amount);
            continue;
        }
        kp_amount_add(&rest, second);
        second = amount.weight > largest.weight ? largest : amount;
        if (amount.weight > largest.weight)
            largest = amount;
    }
    return rest;
}

static uint64_t end_of_selection(const struct kp_profile *profile)
{
    return KP_MIN(kp_profile_last_run(profile)->end, kp_vec_last(&profile->journals.ranges)->end);
}

static void judge(kp_growths *growths, const struct kp_profile *profile,
                  struct candidate *candidate)
{
    changes *rises = &candidate->by_slice;
    struct kp_growth growth = {.place = candidate->place};

    keep_rises(rises);
    if (rises->count < PARTS)
        return;
    uint64_t last = kp_vec_last(rises)->time;

    growth.duration = last - rises->at->time;
    if (growth.duration < LEAST_DURATION || !rises_in_each_part(rises, growth.duration) ||
        !is_notable(steady_part(rises)) || candidate->last_allocation > last + growth.duration / 2)
        return;
    for (size_t i = 1; i < rises->count; i++)
        kp_amount_add(&growth.amount, amount_of(&rises->at[i]));
    growth.goes_on = end_of_selection(profile) <= last + KP_MAX(growth.duration, USUAL_TAIL);
    kp_vec_push(growths, growth);
}

struct kp_error *kp_growths_find(kp_growths *growths, struct kp_symbolizer *symbolizer,
                                 const struct kp_places *places)
{
    struct kp_profile *profile = symbolizer->profile;
    struct search search = {.symbolizer = symbolizer};

    KP_EACH(place, places)
        if (!place->leaked.weight && is_notable(place->live))
            kp_vec_push(&search.candidates, (struct candidate){.place = place});
    if (!search.candidates.count)
        return NULL;
    KP_AUTO_FREE uint32_t *candidate_of = KP_NEW_ARRAY(uint32_t, profile->cells.count);

    search.candidate_of = candidate_of;
    for (size_t i = 0; i < profile->cells.count; i++)
        candidate_of[i] = find_candidate(&search, &profile->cells.at[i]);
    struct kp_error *error = kp_profile_visit_rows(
        profile, &(struct kp_row_visitor){.visit = add_row, .context = &search});

    KP_EACH(candidate, &search.candidates) {
        if (!error)
            judge(growths, profile, candidate);
        kp_vec_release(&candidate->by_slice);
    }
    kp_vec_release(&search.candidates);
    return error;
}
