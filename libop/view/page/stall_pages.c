#include "view/page/stall_pages.h"

#include "profile/load/diagnosis.h"
#include "profile/load/loader.h"
#include "profile/select/command_words.h"
#include "view/figures.h"

enum {
    MOST_WITH_LANES = 20,
    LINES_AROUND = 20
};

static void add_source(struct kp_page_place *place, const struct kp_source *source)
{
    place->first = place->number > LINES_AROUND ? place->number - LINES_AROUND : 1;
    for (uint32_t line = place->first;
         line <= place->number + LINES_AROUND && kp_source_line(source, line); line++)
        kp_strings_add(&place->source, kp_source_line(source, line));
}

static void add_place(struct kp_page_stalls *page, struct kp_sources *sources, uint32_t location)
{
    struct kp_symbolizer *symbolizer = page->stalls.symbolizer;

    if (location == KP_NONE || page->place_of[location] != KP_NONE)
        return;
    uint32_t function = kp_symbolizer_function(symbolizer, location),
             line = kp_symbolizer_line(symbolizer, location);
    const struct kp_position own = symbolizer->lines.at[line].own;
    const struct kp_profile_image *image =
        symbolizer->profile->images.at[kp_profile_image_of(symbolizer->profile, location)];
    struct kp_page_place place = {.symbol = kp_strdup(symbolizer->functions.at[function].name),
                                  .image = kp_strdup(image->label),
                                  .line = own.line ? kp_position_text(&own, false) : kp_strdup(""),
                                  .number = own.line};

    if (own.line && (image->selected || kp_is_driver(image)))
        add_source(&place, kp_sources_get(sources, &image->image, own.file));
    page->place_of[location] = kp_vec_push(&page->places, place);
}

static void add_places(struct kp_page_stalls *page, const struct kp_sources *options)
{
    KP_CLEANUP(kp_sources_release) struct kp_sources sources = *options;
    size_t count = page->stalls.symbolizer->profile->locations.count;

    sources.finder = &page->stalls.symbolizer->finder;
    page->place_of = memset(KP_NEW_ARRAY(uint32_t, count), 0xff, count * sizeof(uint32_t));
    KP_EACH(story, &page->stalls.stories) {
        KP_EACH(step, &story->steps)
            add_place(page, &sources, step->location);
        KP_EACH(step, &story->typical)
            add_place(page, &sources, step->location);
    }
    KP_EACH(shown, &page->lanes)
        KP_EACH(bar, &shown->lanes.bars)
            add_place(page, &sources, bar->location);
}

struct kp_error *kp_page_stalls_build(struct kp_page_stalls *page, struct kp_reading *reading,
                                      const struct kp_sources *sources)
{
    KP_AUTO(kp_profile) profile = NULL;
    struct kp_stalls *stalls = &page->stalls;

    KP_TRY(kp_reading_query(reading, kp_stalls_query(), &profile));
    KP_AUTO(kp_error) unrecorded = kp_profile_check_recorded(profile);

    if (unrecorded)
        kp_strings_add(&page->lines, unrecorded->message);
    kp_stalls_compute(stalls, profile);
    kp_stalls_list_untold(stalls, &page->lines);
    for (size_t i = 0; i < KP_MIN(stalls->kept.count, (size_t)MOST_WITH_LANES); i++) {
        struct kp_page_lanes *shown = kp_vec_add(&page->lanes);

        kp_lanes_of_stall(&shown->lanes, stalls->symbolizer, &stalls->kept.at[i]);
        shown->left_out = kp_lanes_thin(&shown->lanes, KP_MOST_BARS_IN_PAGE);
    }
    add_places(page, sources);
    page->command = kp_suggest_command("kp_report --stalls", &reading->selection);
    kp_symbolizer_destroy(KP_TAKE(stalls->symbolizer));
    return NULL;
}

void kp_page_stalls_release(struct kp_page_stalls *page)
{
    KP_EACH(shown, &page->lanes)
        kp_lanes_release(&shown->lanes);
    KP_EACH(place, &page->places) {
        free(place->symbol);
        free(place->image);
        free(place->line);
        kp_strings_release(&place->source);
    }
    kp_stalls_release(&page->stalls);
    kp_vec_release(&page->lanes);
    kp_vec_release(&page->places);
    kp_strings_release(&page->lines);
    free(page->place_of);
    free(page->command);
}
