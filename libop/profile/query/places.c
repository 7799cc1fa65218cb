#include "profile/query/places.h"

#include "profile/query/attribution.h"

struct builder {
    struct kp_places *places;
    struct kp_symbolizer *symbolizer;
    bool all_lines;
    struct kp_index index;
};

struct kp_position kp_site_position(const struct kp_symbolizer *symbolizer, struct kp_site site)
{
    return site.line == KP_NONE ? (struct kp_position){"", "", 0}
                                : symbolizer->lines.at[site.line].own;
}

static struct kp_site site_of(const struct builder *builder, uint32_t location)
{
    const struct kp_profile *profile = builder->symbolizer->profile;
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];
    bool with_line = builder->all_lines || image->image.kind == KP_IMAGE_MODULE ||
                     (profile->images.narrowed && image->selected);

    return (struct kp_site){kp_symbolizer_function(builder->symbolizer, location),
                            with_line ? kp_symbolizer_line(builder->symbolizer, location)
                                      : KP_NONE};
}

static int compare_sites(const struct kp_symbolizer *symbolizer, struct kp_site a, struct kp_site b)
{
    struct kp_position left = kp_site_position(symbolizer, a),
                       right = kp_site_position(symbolizer, b);

    return a.function != b.function ? kp_function_compare(symbolizer, a.function, b.function)
                                    : kp_position_compare(&left, &right);
}

static bool is_same_site(const struct kp_symbolizer *symbolizer, struct kp_site a, struct kp_site b)
{
    return a.function == b.function && (a.line == b.line || compare_sites(symbolizer, a, b) == 0);
}

static struct kp_place *find_place(struct builder *builder, struct kp_place key)
{
    uint64_t hash = kp_hash_mix(
        kp_hash_pair(key.site.function, kp_site_position(builder->symbolizer, key.site).line),
        key.detail);

    KP_INDEX_EACH(i, &builder->index, hash) {
        struct kp_place *place = &builder->places->at[i];

        if (place->kind == key.kind && place->detail == key.detail &&
            is_same_site(builder->symbolizer, place->site, key.site))
            return place;
    }
    kp_index_add(&builder->index, hash, kp_vec_push(builder->places, key));
    return kp_vec_last(builder->places);
}

static void add_waker(const struct builder *builder, struct kp_place *place,
                      const struct kp_cell *cell)
{
    struct kp_site site = site_of(builder, kp_telling_frame(builder->symbolizer, cell->waker));
    /* With a count of 0, it has ended a wait that a flush had counted while it was open. */
    uint64_t woken = KP_MAX(cell->amount.count, 1U);

    KP_EACH(waker, &place->wakers) {
        if (is_same_site(builder->symbolizer, waker->site, site)) {
            waker->waits += woken;
            return;
        }
    }
    kp_vec_push(&place->wakers, (struct kp_waker){site, woken});
}

/* The sums may wrap below zero on the way, as a free can come before its allocation's row. */
static void add_allocations(struct kp_place *place, const struct kp_cell *cell)
{
    struct kp_amount less = {0 - cell->amount.count, 0 - cell->amount.weight};
    bool freed = cell->detail == KP_FREED || cell->detail == KP_OUTLIVED_FREED;

    if (cell->detail == KP_ALLOCATED)
        kp_amount_add(&place->amount, cell->amount);
    kp_amount_add(cell->detail >= KP_OUTLIVED ? &place->leaked : &place->live,
                  freed ? less : cell->amount);
}

static void add_cell(struct builder *builder, const struct kp_cell *cell, uint32_t location)
{
    bool split = cell->kind == KP_STACK_WAITS || cell->kind == KP_STACK_QUEUE_DELAYS;
    struct kp_place *place =
        find_place(builder, (struct kp_place){site_of(builder, location), cell->kind,
                                              split ? cell->detail : 0});

    if (cell->kind == KP_STACK_ALLOCATIONS) {
        add_allocations(place, cell);
        return;
    }
    kp_amount_add(&place->amount, cell->amount);
    place->longest = KP_MAX(place->longest, cell->longest);
    place->runnable += cell->runnable;
    if (cell->waker != KP_NONE)
        add_waker(builder, place, cell);
}

/* A free whose allocation was lost or damaged would make a sum negative. */
static struct kp_amount at_least_zero(struct kp_amount amount)
{
    return (int64_t)amount.count <= 0 || (int64_t)amount.weight < 0 ? (struct kp_amount){0}
                                                                    : amount;
}

static int compare_wakers(const void *left, const void *right, void *symbolizer)
{
    const struct kp_waker *a = left, *b = right;
    int order = KP_COMPARE(b->waits, a->waits);

    return order ? order : compare_sites(symbolizer, a->site, b->site);
}

static int compare_places(const void *left, const void *right, void *symbolizer)
{
    const struct kp_place *a = left, *b = right;
    int order = KP_COMPARE(b->live.weight, a->live.weight);

    order = order ? order : KP_COMPARE(b->amount.weight, a->amount.weight);
    order = order ? order : compare_sites(symbolizer, a->site, b->site);
    return order ? order : KP_COMPARE(a->detail, b->detail);
}

void kp_places_compute(struct kp_places *places, struct kp_symbolizer *symbolizer,
                       const struct kp_symbol_filter *filter, bool all_lines)
{
    struct builder builder = {places, symbolizer, all_lines};
    uint32_t frames[KP_DEEPEST_STACK];

    KP_EACH(cell, &symbolizer->profile->cells) {
        if (!kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
            continue;
        uint32_t function = kp_symbolizer_function(symbolizer, frames[0]);

        if (kp_symbol_filter_takes(filter, &symbolizer->functions.at[function]))
            add_cell(&builder, cell, frames[0]);
    }
    kp_index_release(&builder.index);
    KP_EACH(place, places) {
        place->live = at_least_zero(place->live);
        place->leaked = at_least_zero(place->leaked);
        kp_vec_sort_with(&place->wakers, compare_wakers, symbolizer);
    }
    kp_vec_sort_with(places, compare_places, symbolizer);
}

void kp_places_release(struct kp_places *places)
{
    KP_EACH(place, places)
        kp_vec_release(&place->wakers);
    kp_vec_release(places);
}
