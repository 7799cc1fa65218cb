/*
 * The aggregate for waits and queue delays: tells from a wait's stack what it waited for, and
 * shares its time out among the slices that it spans.
 */
#ifndef KP_RECORD_WAITS_H
#define KP_RECORD_WAITS_H

#include "record/collector.h"
#include "record/live_code.h"

struct kp_waits {
    struct kp_collector *collector;
    struct kp_live_code *live;
};

void kp_waits_add(struct kp_waits *waits, const struct kp_wait_record *record);
void kp_waits_add_queue_delay(struct kp_waits *waits, const struct kp_queue_delay_record *record);

#endif
