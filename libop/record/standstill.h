/*
 * When a virtual machine stood still. A host that takes the CPU away makes everything in the guest
 * slow at once, and none of that is a driver's doing.
 *
 * What shows it is a timer's interrupt that comes late. Code that keeps interrupts off does the
 * same, and a guest cannot tell the two apart. So such time is the host's unless udelay() accounts
 * for it. One CPU is enough, as the others may be waiting for it.
 */
#ifndef KP_RECORD_STANDSTILL_H
#define KP_RECORD_STANDSTILL_H

#include "record/stall_records.h"

/* In order, and none overlaps another. */
typedef KP_VEC(struct kp_slice) kp_standstills;

/* Fills an empty list from events that are in order of time. */
void kp_standstills_find(kp_standstills *standstills, const kp_ring_events *events);
/* How much of `window` they cover. */
uint64_t kp_standstills_within(const kp_standstills *standstills, struct kp_slice window);

#endif
