/*
 * Findings in a driver's time on the CPU. Each sample counts in one of them: as time with
 * interrupts off, a busy delay, spinning on a lock, a register access, another callee, or its own
 * code.
 */
#ifndef KP_VIEW_FINDINGS_RUNNING_H
#define KP_VIEW_FINDINGS_RUNNING_H

#include "view/findings/finding.h"

/* The profile must measure CPU time. Returns all the time that the selected code ran. */
uint64_t kp_find_running_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer);

#endif
