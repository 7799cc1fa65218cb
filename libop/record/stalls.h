/*
 * The aggregate for stalls. A trigger waits a moment, for what comes of it, and then:
 *
 *     is passed over   if it is slow only because the host had stopped the machine (standstill.h)
 *     is counted       in a row of its own, by driver, device and trigger
 *     is cut out       of the rings (stall_cut.h), if it is among the batch's worst
 *
 * Sources give the triggers, but for waits. Those are judged here, since what is usual for a wait
 * depends on its stack.
 */
#ifndef KP_RECORD_STALLS_H
#define KP_RECORD_STALLS_H

#include "record/aggregate.h"
#include "record/stall_records.h"

extern const struct kp_aggregate_type kp_stalls_type;

/* Until this, the other functions do nothing. The reader must last as long as records come. */
void kp_stalls_begin(struct kp_aggregate *stalls, struct kp_ring_reader reader);
/* The modules up to its time must be known. It needs no order among other records. */
void kp_stalls_add(struct kp_aggregate *stalls, const struct kp_stall_record *record);
/* Keeps what has happened before `time`. False if stalls are not being recorded. */
bool kp_stalls_snapshot(struct kp_aggregate *stalls, uint64_t time, const char *label);
/* Takes every wait, with the sample that it has become. */
void kp_stalls_see_wait(struct kp_aggregate *stalls, const struct kp_wait_record *record,
                        const struct kp_sample *sample, enum kp_context waker_context);
/* When the recorder should next be told that it has caught up, or KP_FOREVER. */
uint64_t kp_stalls_due(const struct kp_aggregate *stalls);

#endif
