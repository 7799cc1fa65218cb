/*
 * Findings in a driver's time off the CPU. To wait for its device, or for a CPU, is what a driver
 * does. These are suspects:
 *
 *     a timed sleep, unless it only paces a thread that has no other way to wait
 *     a wait for a mutex or an rwsem
 *     a wait in a topic of call_path.h, such as synchronize_rcu()
 *     a wait for a completion or for I/O that timed out, or took a second
 *     a lock that it held while others waited
 *
 * To end others' waits, as for I/O, is no suspect. A chain of waits (wait_chains.h) is one finding,
 * where it ends.
 */
#ifndef KP_VIEW_MEASURES_WAITING_H
#define KP_VIEW_MEASURES_WAITING_H

#include "view/findings/finding.h"

/* The place is one of waits. Adds a finding if it deserves one. */
void kp_find_wait(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                  const struct kp_place *place);

#endif
