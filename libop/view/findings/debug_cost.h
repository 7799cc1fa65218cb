/*
 * How much of the selected code's time went to the kernel's debug options. That is no finding, as
 * the fix is not in the driver, but it puts all findings out of proportion:
 *
 *     debug options took most of this time on the CPU, at least 71% (CONFIG_KASAN 45%, ...
 */
#ifndef KP_VIEW_FINDINGS_DEBUG_COST_H
#define KP_VIEW_FINDINGS_DEBUG_COST_H

#include "profile/query/symbolizer.h"

/* For a profile of time with stacks. NULL if they took too little to matter; the caller frees it.
 */
char *kp_debug_cost_text(struct kp_symbolizer *symbolizer);
/* By the kernel's symbols, as a timer takes no samples within a handler. */
bool kp_kernel_is_slowed(struct kp_symbolizer *symbolizer);

#endif
