#include "profile/query/places.h"

#include "base/map.h"
#include "profile/query/attribution.h"

/* What tells places apart. Lines of one function with the same file and number are one. */
struct place_key {
    uint32_t function, kind, detail;
    struct kp_position position;
};

static uint64_t key_hash(const struct place_key *key)
{
    return kp_hash_mix(kp_hash_pair(key->function, key->position.line), key->detail);
}

static bool key_same(const struct place_key *a, const struct place_key *b)
{
    return a->function == b->function && a->kind == b->kind && a->detail == b->detail &&
           kp_position_compare(&a->position, &b->position) == 0;
}

KP_DEFINE_MAP(key_map, struct place_key, key_hash, key_same)

struct builder {
    struct kp_places *places;
    struct kp_symbolizer *symbolizer;
    bool all_lines;
    struct key_map keys; /* in the order of the places */
};

struct kp_position kp_site_position(const struct kp_symbolizer *symbolizer, struct kp_site site)
{
    if (site.line == KP_NONE)
        return (struct kp_position){.file = "", .function = ""};
    return symbolizer->lines.at[site.line].own;
}

static struct kp_site site_of(const struct builder *builder, uint32_t location)
{
    const struct kp_profile *profile = builder->symbolizer->profile;
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];
    bool with_line =
        builder->all_lines || kp_is_driver(image) || (profile->images.narrowed && image->selected);

    struct kp_site site = {.function = kp_symbolizer_function(builder->symbolizer, location),
                           .line = KP_NONE};

    if (with_line)
        site.line = kp_symbolizer_line(builder->symbolizer, location);
    return site;
}

static int compare_sites(const struct kp_symbolizer *symbolizer, struct kp_site a, struct kp_site b)
{
    struct kp_position left = kp_site_position(symbolizer, a),
                       right = kp_site_position(symbolizer, b);

    if (a.function != b.function)
        return kp_function_compare(symbolizer, a.function, b.function);
    return kp_position_compare(&left, &right);
}

static bool is_same_site(const struct kp_symbolizer *symbolizer, struct kp_site a, struct kp_site b)
{
    return a.function == b.function && (a.line == b.line || compare_sites(symbolizer, a, b) == 0);
}

static struct kp_place *find_place(struct builder *builder, struct kp_place place)
{
    struct place_key key = {.function = place.site.function,
                            .kind = place.kind,
                            .detail = place.detail,
                            .position = kp_site_position(builder->symbolizer, place.site)};
    uint32_t position = key_map_add(&builder->keys, &key);

    if (position == builder->places->count)
        kp_vec_push(builder->places, place);
    return &builder->places->at[position];
}

static void add_waker(const struct builder *builder, struct kp_place *place,
                      const struct kp_cell *cell)
{
    uint32_t location = kp_frame_to_blame(builder->symbolizer, cell->waker);
    struct kp_site site = site_of(builder, location);
    /* A stack that frees has no amounts. */
    uint64_t woken = KP_MAX(cell->amount.count, (uint64_t)kp_kinds[cell->kind].has_balances);
    uint64_t time = kp_detail_of(place->kind, place->detail)->is_lock ? cell->amount.weight : 0;

    if (site.line != KP_NONE)
        site.line = kp_symbolizer_waker_line(builder->symbolizer, location);
    KP_EACH(waker, &place->wakers) {
        if (is_same_site(builder->symbolizer, waker->site, site)) {
            waker->waits += woken;
            waker->time += time;
            return;
        }
    }
    kp_vec_push(&place->wakers, (struct kp_waker){.site = site, .waits = woken, .time = time});
}

static void add_cell(struct builder *builder, const struct kp_cell *cell, uint32_t location)
{
    const struct kp_detail *detail = kp_detail_of(cell->kind, cell->detail);
    struct kp_place key = {.site = site_of(builder, location), .kind = cell->kind};

    if (kp_kinds[cell->kind].is_off_cpu && key.site.line != KP_NONE)
        key.site.line = kp_symbolizer_wait_line(builder->symbolizer, location);
    if (kp_kind_shows_details(cell->kind))
        key.detail = detail->is_sequel ? detail->reason : cell->detail;
    struct kp_place *place = find_place(builder, key);

    kp_amount_add_signed(&place->live, detail->live, cell->amount);
    kp_amount_add_signed(&place->leaked, detail->leaked, cell->amount);
    if (cell->waker != KP_NONE)
        add_waker(builder, place, cell);
    if (detail->is_bounce) {
        kp_amount_add(&place->bounced, cell->amount);
        place->dma_mask = KP_MAX(place->dma_mask, cell->longest);
    }
    if (detail->is_sequel)
        return;
    kp_amount_add(&place->amount, cell->amount);
    place->longest = KP_MAX(place->longest, cell->longest);
    place->runnable += cell->runnable;
}

/* A free whose allocation was lost or damaged would make a sum negative. */
static struct kp_amount at_least_zero(struct kp_amount amount)
{
    if ((int64_t)amount.count < 0 || (int64_t)amount.weight < 0)
        return (struct kp_amount){0};
    return amount;
}

static int compare_wakers(const void *left, const void *right, void *symbolizer)
{
    const struct kp_waker *a = left, *b = right;

    if (a->time != b->time)
        return KP_COMPARE(b->time, a->time);
    if (a->waits != b->waits)
        return KP_COMPARE(b->waits, a->waits);
    return compare_sites(symbolizer, a->site, b->site);
}

static int compare_places(const void *left, const void *right, void *symbolizer)
{
    const struct kp_place *a = left, *b = right;

    if (a->live.weight != b->live.weight)
        return KP_COMPARE(b->live.weight, a->live.weight);
    if (a->amount.weight != b->amount.weight)
        return KP_COMPARE(b->amount.weight, a->amount.weight);
    if (!is_same_site(symbolizer, a->site, b->site))
        return compare_sites(symbolizer, a->site, b->site);
    return KP_COMPARE(a->detail, b->detail);
}

void kp_places_compute(struct kp_places *places, struct kp_symbolizer *symbolizer,
                       const struct kp_symbol_filter *filter, bool all_lines)
{
    struct builder builder = {.places = places, .symbolizer = symbolizer, .all_lines = all_lines};
    uint32_t frames[KP_DEEPEST_STACK];

    KP_EACH(cell, &symbolizer->profile->cells) {
        if (!kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
            continue;
        uint32_t function = kp_symbolizer_function(symbolizer, frames[0]);

        if (kp_symbol_filter_takes(filter, &symbolizer->functions.at[function]))
            add_cell(&builder, cell, frames[0]);
    }
    key_map_release(&builder.keys);
    KP_EACH(place, places) {
        place->live = at_least_zero(place->live);
        place->leaked = at_least_zero(place->leaked);
        kp_vec_sort_with(&place->wakers, compare_wakers, symbolizer);
        /* A wait's count may lie outside the selected time. */
        KP_EACH(waker, &place->wakers)
            if (!waker->waits && (!waker->time || waker == place->wakers.at))
                waker->waits = 1;
    }
    kp_vec_sort_with(places, compare_places, symbolizer);
}

void kp_places_release(struct kp_places *places)
{
    KP_EACH(place, places)
        kp_vec_release(&place->wakers);
    kp_vec_release(places);
}
