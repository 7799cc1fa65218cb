/*
 * The finding "handler": a hard interrupt handler that takes much time in all, or one in a hard or
 * soft interrupt whose runs are long. It is a suspect if a typical run is long for the work that it
 * does, or if some runs are very long and a stalled virtual CPU does not explain them.
 *
 * Where the samples tell the line that most of that time went to, as for udelay() or with an NMI,
 * there is a finding at that line already. It is told of the handler, and no second one is added.
 */
#ifndef KP_VIEW_FINDINGS_HANDLER_H
#define KP_VIEW_FINDINGS_HANDLER_H

#include "view/findings/handler_facts.h"

/* Call it after the findings in samples, and after the storms. */
KP_RESULT kp_find_slow_handlers(const struct kp_handlers *handlers);

#endif
