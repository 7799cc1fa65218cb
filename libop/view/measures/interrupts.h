/* --interrupts: a row for each handler and device, with the delay before it ran beside it. */
#ifndef KP_VIEW_MEASURES_INTERRUPTS_H
#define KP_VIEW_MEASURES_INTERRUPTS_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_interrupts_view;

#endif
