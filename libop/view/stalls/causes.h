/*
 * Follows a stall back to its cause. Whatever ended a wait had its own reason to come so late, so
 * the story of a wait is that of its waker, and so on, until an interrupt or a timer is reached:
 *
 *     dd/88 waited in mutex_lock, called by dp_write
 *       tool/90 waited in flush_work, called by dp_config
 *         kworker/0:2/31 waited in msleep, called by dp_reset
 *
 * An event in an interrupt has the task that the interrupt happened to stop. So a task is followed
 * only where a stack has shown that it was the task itself.
 */
#ifndef KP_VIEW_STALLS_CAUSES_H
#define KP_VIEW_STALLS_CAUSES_H

#include "view/stalls/narrator.h"

/* What a task did in this time. */
void kp_tell_task(struct kp_narrator *narrator, uint32_t task, struct kp_slice time);
/*
 * Why `event`, which happened in `context`, came no sooner after `from`. `cpu` is the one to look
 * at where there is nothing to follow.
 */
void kp_tell_cause(struct kp_narrator *narrator, const struct kp_stretch_event *event,
                   enum kp_context context, uint64_t from, uint32_t cpu);
/* ", in interrupt nvme0q1" or ", in fio/412"; "" if that is not known. */
const char *kp_actor_phrase(const struct kp_narrator *narrator,
                            const struct kp_stretch_event *event, enum kp_context context);

#endif
