/* Time with interrupts off: what a timer can and cannot tell of it. */
#ifndef KP_VIEW_MEASURES_IRQS_OFF_H
#define KP_VIEW_MEASURES_IRQS_OFF_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_irqs_off_view;

#endif
