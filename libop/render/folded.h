/* Folded stacks, for flame graph tools: one event, and a line for each stack. */
#ifndef KP_RENDER_FOLDED_H
#define KP_RENDER_FOLDED_H

#include "profile/query/symbolizer.h"
#include "render/output.h"

/* The profile must keep its stacks. A note says so where the values are not sample counts. */
void kp_folded_write(FILE *out, struct kp_symbolizer *symbolizer);

#endif
