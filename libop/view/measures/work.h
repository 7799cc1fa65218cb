/*
 * How much work each driver did, so that a finding can give its cost for each piece of it. That is
 * the first of these that is known:
 *
 *     packet      in and out, of its interfaces: see profile/query/devices.h
 *     request     of its disks
 *     interrupt   that its hard handlers took
 */
#ifndef KP_VIEW_MEASURES_WORK_H
#define KP_VIEW_MEASURES_WORK_H

#include "view/findings/finding.h"

/* Fills in `per` where a finding grows with the work. The symbolizer's profile is of handlers. */
KP_RESULT kp_findings_divide_by_work(struct kp_findings *findings,
                                     struct kp_symbolizer *symbolizer);

#endif
