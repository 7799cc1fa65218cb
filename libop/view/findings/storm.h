/*
 * The finding "storm": many interrupts or polls for little work. That is an interrupt that nobody
 * handles, one that comes many times for each packet or request, or a NAPI poll that never
 * completes. A high rate alone is none: a healthy device has an interrupt for each request.
 */
#ifndef KP_VIEW_FINDINGS_STORM_H
#define KP_VIEW_FINDINGS_STORM_H

#include "view/findings/handler_facts.h"

void kp_find_storms(const struct kp_handlers *handlers);

/* Whether a storm has been found in this handler, which explains its time. */
bool kp_handler_has_storm(const struct kp_handlers *handlers, const struct kp_span *span);

#endif
