/*
 * The aggregate for waits. It shares a wait's time out among its causes (wait_history.h), and among
 * the slices that it spans.
 */
#ifndef KP_RECORD_WAITS_H
#define KP_RECORD_WAITS_H

#include "record/aggregate.h"

extern const struct kp_aggregate_type kp_waits_type;

void kp_waits_add(struct kp_aggregate *waits, const struct kp_wait_record *record);

#endif
