/* The table of requests, with a row for each device and operation, and their findings. */
#ifndef KP_VIEW_MEASURES_REQUESTS_H
#define KP_VIEW_MEASURES_REQUESTS_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_requests_view;

#endif
