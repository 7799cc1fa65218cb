/*
 * --waits, --irqs-off and --memory: a row for each place, which profile/query/places.h defines. The
 * profile must have been loaded with that measure and KP_KEEP_PLACES. A table with no rows is an
 * answer too, and a note says so.
 */
#ifndef KP_VIEW_REPORT_PLACES_H
#define KP_VIEW_REPORT_PLACES_H

#include "view/columns.h"

#define KP_KEEP_PLACES (KP_KEEP_WAKERS | KP_KEEP_NON_COSTS)

/* Waits have two sections: "queue_delays", and "idle" for the threads that wait for work. */
KP_RESULT kp_places_view(const struct kp_view *view);

#endif
