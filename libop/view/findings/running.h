/*
 * Findings in a driver's time on the CPU. Each sample has one cause, the first of these that fits:
 *
 *     callee     a topic of call_path.h, such as printk, however deep it lies
 *     irqs-off   it ends a long window, at a line whose long windows are real: see windows.h
 *     delay      udelay() and its kin
 *     spin       a lock's slow path. Taking a free lock, or unlocking, is a callee like any other
 *     mmio       a register access, or the code right behind one: see code_flow.h
 *     callee     any other function outside the driver
 *     own        the driver's instructions
 */
#ifndef KP_VIEW_FINDINGS_RUNNING_H
#define KP_VIEW_FINDINGS_RUNNING_H

#include "view/findings/finding.h"

/* The profile must measure CPU time. Returns all the time that the selected code ran. */
uint64_t kp_find_running_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer);

#endif
