/* The hooks of measure_view.h for any measure, from its descriptor and its kind's. */
#ifndef KP_VIEW_MEASURES_PLAIN_H
#define KP_VIEW_MEASURES_PLAIN_H

#include "view/measures/measure_view.h"

/* The count; the longest, the detail and the balances where it has them; and the place. */
void kp_add_plain_columns(const struct kp_view *view, const struct kp_measure_info *measure);
void kp_add_plain_cells(const struct kp_view *view, const struct kp_measure_info *measure,
                        const struct kp_place *place);
void kp_list_plain_losses(const struct kp_profile *profile, enum kp_stack_kind kind,
                          struct kp_strings *lines);
/* Only time can be ranked against the other findings, so other weights give none. */
void kp_find_plain_cost(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                        const struct kp_place *place);

#endif
