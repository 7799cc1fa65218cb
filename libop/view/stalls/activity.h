/*
 * What a stretch's events add up to: who had each CPU when, and which handlers ran.
 *
 *     CPU 0   | fio/412 |   idle                      | kworker/0:1H           | fio/412
 *                          [nvme_irq]        [timer]    [blk_mq_timeout_work]
 *
 * The story (story.h) and the lanes (lanes.h) are both read from this.
 */
#ifndef KP_VIEW_STALLS_ACTIVITY_H
#define KP_VIEW_STALLS_ACTIVITY_H

#include "store/format/stretch.h"

/* A task's turn on a CPU. */
struct kp_turn {
    struct kp_slice time;
    uint32_t cpu, task;
};

struct kp_handler_run {
    struct kp_slice time;
    const struct kp_stretch_event *event; /* its beginning, or its end if that was not seen */
    uint32_t depth;                       /* how many other handlers it has interrupted */
    uint32_t completed;                   /* requests */
};

/* It borrows the stretch. Turns and runs are cut to the window, and in order of their starts. */
struct kp_activity {
    const struct kp_stretch *stretch;
    struct kp_slice window;
    struct {
        const struct kp_stretch_event *at;
        size_t count;
    } events; /* those in the window */
    KP_VEC(struct kp_turn) turns;
    KP_VEC(struct kp_handler_run) runs;
    uint32_t *run_of; /* by event: the innermost run that it happened in, or KP_NONE */
};

/* Of the events that were kept for this subject, which is one of the stretch's two. */
struct kp_activity kp_activity_make(const struct kp_stretch *stretch,
                                    const struct kp_subject *subject);
void kp_activity_release(struct kp_activity *activity);
#define KP_AUTO_ACTIVITY KP_CLEANUP(kp_activity_release)

/* NULL if it happened in no handler. */
const struct kp_handler_run *kp_activity_run_of(const struct kp_activity *activity,
                                                const struct kp_stretch_event *event);
/* The time that a KP_GAP, KP_LATE, KP_DELAY or KP_WAITED tells of. */
struct kp_slice kp_event_time(const struct kp_stretch_event *event);

static inline bool kp_task_is_idle(const struct kp_stretch *stretch, uint32_t task)
{
    return !stretch->tables->tasks.at[task].tid;
}

static inline bool kp_run_is_in_task(const struct kp_handler_run *run)
{
    return kp_handler_is_task((enum kp_handler_type)run->event->detail);
}

static inline uint64_t kp_overlap(struct kp_slice a, struct kp_slice b)
{
    uint64_t start = KP_MAX(a.start, b.start), end = KP_MIN(a.end, b.end);

    return end - KP_MIN(start, end);
}

#endif
