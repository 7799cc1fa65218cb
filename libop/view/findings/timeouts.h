/*
 * The timeouts of block requests and of transmit queues, which are counted as stalls. One slow
 * request proves nothing of a driver, but these limits are the kernel's own, and a healthy driver
 * never meets them. That holds even if a retry then works, or if the queue is never woken.
 */
#ifndef KP_VIEW_FINDINGS_TIMEOUTS_H
#define KP_VIEW_FINDINGS_TIMEOUTS_H

#include "view/findings/finding.h"

/* Adds a suspect for each function whose timeouts no finding of requests accounts for yet. */
KP_RESULT kp_find_timeouts(struct kp_findings *findings, struct kp_reading *reading);

#endif
