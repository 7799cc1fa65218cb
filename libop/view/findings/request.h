/*
 * The findings `request` and `stopped`.
 *
 * Any device is slow now and then, and so is a virtual machine's host, so length alone accuses no
 * driver. These do:
 *
 * - The timeout handler has ended a request, or a timer or work item that ends no usual one.
 * - A request had not ended after a second, when the recording did.
 * - Many requests were late by just the same time, as no medium makes them.
 * - The queue takes one request at a time, and others were waiting.
 * - The device keeps being resumed.
 * - A timer or work item wakes a transmit queue, long after it was stopped.
 */
#ifndef KP_VIEW_FINDINGS_REQUEST_H
#define KP_VIEW_FINDINGS_REQUEST_H

#include "profile/query/requests.h"
#include "view/findings/finding.h"

void kp_find_slow_requests(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                           const struct kp_requests *requests);

#endif
