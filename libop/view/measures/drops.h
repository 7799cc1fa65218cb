/*
 * The table of dropped packets, by line, device and reason, and the finding `drop`.
 *
 * Only a packet that the driver itself has freed, in place of sending it or passing it up, is held
 * against it. What the stack drops under the driver's call is listed at that call.
 */
#ifndef KP_VIEW_MEASURES_DROPS_H
#define KP_VIEW_MEASURES_DROPS_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_drops_view;

#endif
