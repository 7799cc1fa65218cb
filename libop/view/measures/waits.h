/* Waits: their reasons, and who ended them. */
#ifndef KP_VIEW_MEASURES_WAITS_H
#define KP_VIEW_MEASURES_WAITS_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_waits_view;

#endif
