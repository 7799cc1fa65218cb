/* The stalls in the page (page.h): their stories and lanes, and the source that a click leads to.
 */
#ifndef KP_VIEW_PAGE_STALL_PAGES_H
#define KP_VIEW_PAGE_STALL_PAGES_H

#include "symbols/sources.h"
#include "view/stalls/lanes.h"
#include "view/stalls/stalls.h"

/* What a browser draws at once without delay. */
#define KP_MOST_BARS_IN_PAGE 1500

/* A line, with those around it. It owns its texts. */
struct kp_page_place {
    char *symbol, *image, *line;
    uint32_t number, first; /* of the line, and of the first in `source` */
    struct kp_strings source;
};

struct kp_page_lanes {
    struct kp_lanes lanes;
    size_t left_out; /* bars */
};

/* It owns all. Once it is built, the symbolizer of its stalls is gone. A zeroed one is empty. */
struct kp_page_stalls {
    struct kp_stalls stalls;
    KP_VEC(struct kp_page_lanes) lanes; /* of the first few */
    KP_VEC(struct kp_page_place) places;
    uint32_t *place_of; /* by the locations in steps and bars */
    struct kp_strings lines;
    char *command;
};

KP_RESULT kp_page_stalls_build(struct kp_page_stalls *page, struct kp_reading *reading,
                               const struct kp_sources *sources);
void kp_page_stalls_release(struct kp_page_stalls *page);

#endif
