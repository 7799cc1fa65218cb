/*
 * A stall is a finding only if it is a timeout, as one slow request proves nothing of a driver.
 * But where a suspect's function is in the story of a stall that was kept, that story is the best
 * thing to read next.
 */
#ifndef KP_VIEW_FINDINGS_STALL_LEADS_H
#define KP_VIEW_FINDINGS_STALL_LEADS_H

#include "view/findings/finding.h"

/* Gives such suspects the command kp_report --stalls. */
KP_RESULT kp_findings_lead_to_stalls(struct kp_findings *findings, struct kp_reading *reading);

#endif
