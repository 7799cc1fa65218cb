/*
 * The parts of a stall's story (story.h) in which no task is being followed: the time that a
 * request spends at its device, or a task waits for an interrupt or a timer.
 */
#ifndef KP_VIEW_STALLS_MEANWHILE_H
#define KP_VIEW_STALLS_MEANWHILE_H

#include "view/stalls/narrator.h"

/* The driver's handlers that ran, and what `cpu` did between them. */
void kp_tell_meanwhile(struct kp_narrator *narrator, struct kp_slice time, uint32_t cpu);
/* Only the events that are missing, and a CPU that took no interrupt. */
void kp_tell_mishaps(struct kp_narrator *narrator, struct kp_slice time);
/* The end of the last gap that reaches into `time`, or else its start. */
uint64_t kp_known_from(const struct kp_narrator *narrator, struct kp_slice time);
/* ", 4 ms of it in udelay(), called by dp_poll (dpNic.c:12)", or "". `*node` becomes that line. */
const char *kp_delays_phrase(const struct kp_narrator *narrator, struct kp_slice time,
                             uint32_t task, uint32_t *node);
/* One run of a handler. `outcome` ends its sentence. */
void kp_tell_run(struct kp_narrator *narrator, const struct kp_handler_run *run,
                 const char *outcome);

#endif
