/*
 * The finding `growth`: a leak that shows while its driver is still loaded.
 *
 * What a line has live is summed over time, and only its floor counts: the least that it has from
 * each slice to the end. That leaves out what is in flight. A ring lifts the floor once or twice as
 * it is filled, and a leak lifts it again and again, for as long as the line allocates.
 *
 *     live    256 300 256 310 256 256        live    256 270 290 281 300 312
 *     floor   256 256 256 256 256 256        floor   256 270 281 281 300 312
 */
#ifndef KP_VIEW_MEASURES_GROWTH_H
#define KP_VIEW_MEASURES_GROWTH_H

#include "view/findings/finding.h"

struct kp_growth {
    const struct kp_place *place;
    struct kp_amount amount; /* since the floor's first rise */
    uint64_t duration;
    bool goes_on; /* it had not ended long before the recording did */
};

typedef KP_VEC(struct kp_growth) kp_growths;

/* Adds those of the places that grow. It reads the profile's rows again, if any place may. */
KP_RESULT kp_growths_find(kp_growths *growths, struct kp_symbolizer *symbolizer,
                          const struct kp_places *places);

#endif
