/* Findings in the places of a measure, each by the hook of its kind in view/measures. */
#ifndef KP_VIEW_FINDINGS_PLACES_H
#define KP_VIEW_FINDINGS_PLACES_H

#include "view/findings/finding.h"

/* The profile must keep wakers and what is no cost. */
void kp_find_place_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer);

#endif
