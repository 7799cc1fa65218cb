/*
 * --waits, --memory and the like: a row for each place, which profile/query/places.h defines. The
 * profile must have been queried for that measure, its wakers and its non-costs. A table with no
 * rows is an answer too, and a note says so.
 */
#ifndef KP_VIEW_REPORT_PLACES_H
#define KP_VIEW_REPORT_PLACES_H

#include "view/columns.h"

KP_RESULT kp_places_view(const struct kp_view *view);

#endif
