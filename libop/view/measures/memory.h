/* --memory: what was allocated and mapped, and the findings `leak`, `growth` and `bounce`. */
#ifndef KP_VIEW_MEASURES_MEMORY_H
#define KP_VIEW_MEASURES_MEMORY_H

#include "view/measures/measure_view.h"

extern const struct kp_measure_view kp_memory_view, kp_mappings_view;

#endif
