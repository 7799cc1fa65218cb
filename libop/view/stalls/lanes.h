/*
 * A stretch of events as a picture: bars in lanes, and arrows between them. The page draws it, and
 * the Chrome trace has the same. A stall has a lane for each CPU, and an arrow for each wake-up:
 *
 *     CPU 0   [ fio/412 ]                    [ kworker/0:1H/57 ]
 *                          [nvme_irq]          [ blk_mq_timeout_work ]--.
 *     CPU 1                                                             '->[ fio/412 ]
 *
 * A slow call of kp_calls has one lane, that of its task, with its callees and its waits.
 */
#ifndef KP_VIEW_STALLS_LANES_H
#define KP_VIEW_STALLS_LANES_H

#include "profile/load/kept_stalls.h"
#include "profile/query/symbolizer.h"
#include "trace/result/result.h"

/* Bars of one lane nest: each lies within one of the depth above, or beside all of those. */
struct kp_bar {
    struct kp_slice time;
    const char *name;
    const char *kind; /* "task", a handler's type, "idle", "delay", "gap"; or a kp_slow_span's */
    uint32_t lane, depth;
    uint32_t location; /* in the profile, or KP_NONE */
};

struct kp_arrow {
    struct kp_slice time; /* from the wake-up until the task runs */
    uint32_t from, to;    /* lanes */
};

/* It owns all that it points to. A zeroed one is empty. Times count from the epoch. */
struct kp_lanes {
    struct kp_slice time;
    struct kp_names names;      /* of the lanes */
    KP_VEC(struct kp_bar) bars; /* in order of their starts, and the outer one first */
    KP_VEC(struct kp_arrow) arrows;
    struct kp_names texts;
};

void kp_lanes_of_stall(struct kp_lanes *lanes, struct kp_symbolizer *symbolizer,
                       const struct kp_kept_stall *stall);
void kp_lanes_of_slow_call(struct kp_lanes *lanes, const struct kp_slow_call *call);
/* Leaves out the shortest bars beyond `most`, with their arrows. Returns how many that is. */
size_t kp_lanes_thin(struct kp_lanes *lanes, size_t most);
void kp_lanes_release(struct kp_lanes *lanes);
#define KP_AUTO_LANES KP_CLEANUP(kp_lanes_release)

#endif
