/* Allocations, and what they leak. */
#ifndef KP_VIEW_MEASURES_MEMORY_H
#define KP_VIEW_MEASURES_MEMORY_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_memory_view;

#endif
