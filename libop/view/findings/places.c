#include "view/findings/places.h"

#include "view/measures/measure_view.h"

void kp_find_place_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer)
{
    KP_AUTO_PLACES struct kp_places places = {0};
    struct kp_measure_view view = kp_measure_view_of(symbolizer->profile->query.measure);

    if (view.find_in_all) {
        kp_note_error(symbolizer->profile->selection->notes,
                      view.find_in_all(findings, symbolizer->profile->reading));
        return;
    }
    kp_places_compute(&places, symbolizer, &(struct kp_symbol_filter){0}, false);
    KP_EACH(place, &places) {
        /* Most of a machine's tasks are asleep at any time, and that is no finding. */
        if (!kp_site_is_judged(symbolizer, place->site))
            continue;
        kp_measure_view_of(kp_measure_of_kind(place->kind)).find(findings, symbolizer, place);
    }
}
