#include "view/measures/memory.h"

#include "profile/load/loader.h"
#include "view/figures.h"
#include "view/measures/growth.h"
#include "view/measures/imports.h"

enum {
    MOST_FREERS = 3,
    LEAST_BOUNCES = 100,
    /* Growth that has ended is told only from this size on. */
    LARGE_GROWTH = 16 << 20
};

/* Notes. */

static bool is_module(const struct kp_profile *profile, uint32_t image)
{
    return profile->images.at[image]->image.kind == KP_IMAGE_MODULE;
}

/* Of the modules that were picked, or else of those that have rows. */
static void list_unfollowed(const struct kp_profile *profile, struct kp_strings *lines)
{
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create((struct kp_profile *)profile);
    KP_AUTO_FREE bool *has_rows = KP_NEW_ARRAY(bool, profile->images.count);

    for (uint32_t i = 0; i < profile->locations.count; i++)
        has_rows[kp_profile_image_of(profile, i)] = true;
    for (uint32_t i = 0; i < profile->images.count; i++)
        if (is_module(profile, i) &&
            (profile->images.narrowed ? profile->images.at[i]->selected : has_rows[i]))
            kp_imports_list_unfollowed(symbolizer, i, lines);
}

static uint64_t count_unknown(const struct kp_profile *profile)
{
    int64_t count = 0;

    KP_EACH(cell, &profile->cells)
        count += kp_cell_detail(cell)->unknown * (int64_t)cell->amount.count;
    return profile->query.non_costs && count > 0 ? (uint64_t)count : 0;
}

static void list_losses(const struct kp_profile *profile, enum kp_stack_kind kind,
                        struct kp_strings *lines)
{
    uint64_t allocations = kp_profile_counter(profile, KP_LOST_ALLOCATIONS);
    uint64_t frees = kp_profile_counter(profile, KP_LOST_FREES), unknown = count_unknown(profile);

    if (kind != KP_STACK_ALLOCATIONS)
        return;
    if (allocations)
        kp_vec_push(lines,
                    kp_format("%ju allocation%s could not be followed, so the counts are low "
                              "by up to that many",
                              (uintmax_t)allocations, kp_plural(allocations)));
    if (frees)
        kp_vec_push(
            lines,
            kp_format("%ju free%s lost, so up to that many allocations seem live and are not",
                      (uintmax_t)frees, kp_plural_were(frees)));
    if (unknown)
        kp_vec_push(lines, kp_format("%ju allocation%s live when the daemon was restarted; whether "
                                     "they have been freed since is unknown",
                                     (uintmax_t)unknown, kp_plural_were(unknown)));
    list_unfollowed(profile, lines);
}

/* Columns. */

static void add_mapping_columns(const struct kp_view *view, const struct kp_measure_info *measure)
{
    kp_table_column(view->table, measure->count_key, measure->counted, 0);
    kp_table_column(view->table, "bounced_mappings", "bounced", 0);
    kp_table_column(view->table, "live_bytes", "live bytes", 0);
    kp_table_column(view->table, "live_mappings", "live", 0);
    kp_table_column(view->table, "leaked_bytes", NULL, 0);
    kp_table_column(view->table, "leaked_mappings", "live at rmmod", 0);
    kp_add_site_columns(view);
}

static void add_mapping_cells(const struct kp_view *view,
                              const struct kp_measure_info *measure __attribute__((unused)),
                              const struct kp_place *place)
{
    kp_table_count(view->table, place->amount.count);
    kp_table_count(view->table, place->bounced.count);
    kp_add_weight_cell(view, place->live.weight);
    kp_table_count(view->table, place->live.count);
    kp_add_weight_cell(view, place->leaked.weight);
    kp_table_count(view->table, place->leaked.count);
    kp_add_site_cells(view, place->site);
}

/* Findings. */

static bool is_mapping(const struct kp_place *place)
{
    return place->kind == KP_STACK_MAPPINGS;
}

static const char *noun_of(const struct kp_place *place)
{
    return is_mapping(place) ? "DMA mapping" : "allocation";
}

/* Takes over `text`, and ends it. */
static struct kp_finding *add_finding(struct kp_findings *findings, const char *kind,
                                      const struct kp_symbolizer *symbolizer,
                                      const struct kp_place *place, struct kp_buf *text)
{
    struct kp_finding *finding = kp_findings_add_place(findings, kind, symbolizer, place);

    kp_buf_puts(text, ".");
    finding->text = kp_buf_text(text);
    finding->suspect = true;
    return finding;
}

/* The missing free belongs near one of those that are there. */
static void name_freers(struct kp_buf *text, const struct kp_symbolizer *symbolizer,
                        const struct kp_place *place)
{
    size_t count = KP_MIN(place->wakers.count, (size_t)MOST_FREERS);

    if (count)
        kp_buf_printf(text, "; the rest is %s at ", is_mapping(place) ? "unmapped" : "freed");
    for (size_t i = 0; i < count; i++) {
        KP_AUTO_FREE char *site = kp_site_text(symbolizer, place->wakers.at[i].site);

        if (i)
            kp_buf_puts(text, i + 1 < count ? ", " : " and ");
        kp_buf_puts(text, site);
    }
}

static void find_leak(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                      const struct kp_place *place)
{
    uint64_t lost_frees = kp_profile_counter(symbolizer->profile, KP_LOST_FREES);
    uint64_t count = KP_MAX(place->leaked.count, 1U);
    struct kp_buf text = {0};

    kp_buf_printf(
        &text, "It %s %ju byte%s: %ju ", count > lost_frees ? "leaked" : "may have leaked",
        (uintmax_t)place->leaked.weight, kp_plural(place->leaked.weight), (uintmax_t)count);
    if (place->amount.count >= count)
        kp_buf_printf(&text, "of its %ju ", (uintmax_t)place->amount.count);
    kp_buf_printf(&text, "%s%s here %s still live after rmmod", noun_of(place),
                  kp_plural(KP_MAX(place->amount.count, count)), count == 1 ? "was" : "were");
    if (is_mapping(place))
        kp_buf_puts(&text, ", or had been unmapped with another size");
    if (count <= lost_frees)
        kp_buf_printf(&text, "; %ju free%s lost, which could explain that", (uintmax_t)lost_frees,
                      kp_plural_were(lost_frees));
    name_freers(&text, symbolizer, place);
    struct kp_finding *finding = add_finding(findings, "leak", symbolizer, place, &text);

    finding->bytes = place->leaked.weight;
    finding->in_doubt = count <= lost_frees;
    finding->suspect = !finding->in_doubt;
}

static void find_bounce(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                        const struct kp_place *place)
{
    int bits = place->dma_mask ? 64 - __builtin_clzll(place->dma_mask) : 0;
    struct kp_buf text = {0};

    kp_buf_printf(&text, "%ju of its %ju DMA mappings here, with %s, were copied through swiotlb",
                  (uintmax_t)place->bounced.count, (uintmax_t)place->amount.count,
                  kp_size_text(place->bounced.weight).text);
    if (bits < 64)
        kp_buf_printf(&text, "; the device's DMA mask has %d bits, so see dma_set_mask()", bits);
    else
        kp_buf_puts(&text, ", though the device's DMA mask has 64 bits: the machine forces that");
    struct kp_finding *finding = add_finding(findings, "bounce", symbolizer, place, &text);

    finding->bytes = place->bounced.weight;
    finding->suspect = bits < 64;
}

static void add_growth(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                       const struct kp_growth *growth)
{
    const struct kp_place *place = growth->place;
    double seconds = (double)growth->duration / (double)KP_SECOND;
    bool is_cache =
        kp_imports_show_cache(symbolizer, symbolizer->functions.at[place->site.function].image);
    struct kp_buf text = {0};

    if ((is_cache || !growth->goes_on) && growth->amount.weight < LARGE_GROWTH)
        return;
    kp_buf_printf(&text, "What it %s here grew by %s and %.*f %ss a second for %s, to %s in %ju",
                  is_mapping(place) ? "maps" : "allocates",
                  kp_size_text((uint64_t)((double)growth->amount.weight / seconds)).text,
                  (double)growth->amount.count < 10 * seconds,
                  (double)growth->amount.count / seconds, noun_of(place),
                  kp_duration_text((double)growth->duration).text,
                  kp_size_text(place->live.weight).text, (uintmax_t)place->live.count);
    if (is_cache)
        kp_buf_puts(&text, ", which may be a cache");
    name_freers(&text, symbolizer, place);
    struct kp_finding *finding = add_finding(findings, "growth", symbolizer, place, &text);

    finding->bytes = place->live.weight;
    finding->suspect = growth->goes_on && !is_cache;
}

/* One mask makes all of a driver's lines bounce, so only the line that copies most is named. */
static bool bounces_most(const struct kp_symbolizer *symbolizer, const struct kp_places *places,
                         const struct kp_place *place)
{
    const struct kp_function *functions = symbolizer->functions.at;

    KP_EACH(other, places)
        if (functions[other->site.function].image == functions[place->site.function].image &&
            other->bounced.count >= LEAST_BOUNCES &&
            (other->bounced.weight > place->bounced.weight ||
             (other->bounced.weight == place->bounced.weight && other < place)))
            return false;
    return place->bounced.count >= LEAST_BOUNCES;
}

static struct kp_error *find_growth(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                                    const struct kp_places *places)
{
    KP_AUTO_VEC kp_growths growths = {0};

    /* Format 2 has no mappings, and does not tell when memory was freed either. */
    if (kp_run_has_measure(kp_profile_last_run(symbolizer->profile), KP_MEASURE_MAPPINGS))
        KP_TRY(kp_growths_find(&growths, symbolizer, places));
    KP_EACH(growth, &growths)
        if (kp_site_is_judged(symbolizer, growth->place->site))
            add_growth(findings, symbolizer, growth);
    return NULL;
}

static struct kp_error *find_in_all(struct kp_findings *findings, struct kp_reading *reading)
{
    const struct kp_query query = {
        .measure = KP_MEASURE_MEMORY, .by = KP_BY(WAKER), .non_costs = true};
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_PLACES struct kp_places places = {0};

    KP_TRY(kp_reading_query(reading, query, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    kp_places_compute(&places, symbolizer, &(struct kp_symbol_filter){0}, false);
    KP_EACH(place, &places) {
        if (!kp_site_is_judged(symbolizer, place->site))
            continue;
        if (place->leaked.weight)
            find_leak(findings, symbolizer, place);
        if (place->bounced.count && bounces_most(symbolizer, &places, place))
            find_bounce(findings, symbolizer, place);
    }
    return find_growth(findings, symbolizer, &places);
}

const struct kp_measure_view kp_memory_view = {.list_losses = list_losses,
                                               .find_in_all = find_in_all};
const struct kp_measure_view kp_mappings_view = {
    .add_columns = add_mapping_columns, .add_cells = add_mapping_cells, .list_losses = list_losses};
