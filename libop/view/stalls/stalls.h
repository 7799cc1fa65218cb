/* The stalls of a selection, as kp_report --stalls, the page and the Chrome trace show them. */
#ifndef KP_VIEW_STALLS_STALLS_H
#define KP_VIEW_STALLS_STALLS_H

#include "view/stalls/story.h"

/* It owns all but the profile. A zeroed one is empty. */
struct kp_stalls {
    kp_kept_stalls kept;             /* the longest first */
    KP_VEC(struct kp_story) stories; /* in the same order */
    struct kp_symbolizer *symbolizer;
    uint64_t dropped; /* further ones that were counted but not kept */
    uint64_t of_host; /* those that were passed over, as the machine had stood still */
};

/* The query whose profile kp_stalls_compute() takes. */
static inline struct kp_query kp_stalls_query(void)
{
    return (struct kp_query){.measure = KP_MEASURE_STALLS, .by = KP_BY(STACK), .non_costs = true};
}

/* The profile must outlive them, and have no symbolizer yet. */
void kp_stalls_compute(struct kp_stalls *stalls, struct kp_profile *profile);
/* Adds sentences on those that have no story. */
void kp_stalls_list_untold(const struct kp_stalls *stalls, struct kp_strings *lines);
void kp_stalls_release(struct kp_stalls *stalls);
#define KP_AUTO_STALLS KP_CLEANUP(kp_stalls_release)

#endif
