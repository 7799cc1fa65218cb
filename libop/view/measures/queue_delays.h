/* The time from being queued to running. */
#ifndef KP_VIEW_MEASURES_QUEUE_DELAYS_H
#define KP_VIEW_MEASURES_QUEUE_DELAYS_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_queue_delays_view;

#endif
