/*
 * The format of callgrind_annotate and KCachegrind: one event, as a count and in its own unit.
 * Sampling cannot count calls, so each edge has one.
 */
#ifndef KP_RENDER_CALLGRIND_H
#define KP_RENDER_CALLGRIND_H

#include "profile/query/symbolizer.h"
#include "render/output.h"

/* The profile must keep its stacks. Without `lines` no debug info is read, and all lines are 0. */
void kp_callgrind_write(FILE *out, struct kp_symbolizer *symbolizer, bool lines);

#endif
