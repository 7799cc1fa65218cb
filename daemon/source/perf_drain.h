/*
 * Gives the recorder the records of all CPUs' rings. The kernel keeps no order across rings, yet a
 * process maps a library on one CPU and is sampled in it on another. So each round (record/round.h)
 * has three steps:
 *
 *   1. Each group of CPUs looks ahead in its rings for the records that change a task.
 *   2. Each group gives its samples to its shard, ring by ring, and sets aside all else.
 *   3. The calling thread gives the recorder what was set aside, merged by time.
 *
 * The groups (perf_group.h) take steps 1 and 2 side by side, each on a thread near its CPUs.
 * Step 3 takes turns with the daemon's other sources, so those do not shorten a round:
 *
 *     uint64_t next = perf_drain_begin(&drain, now);
 *
 *     while (next <= now)
 *         next = perf_drain_take(&drain, end_of_its_turn);
 */
#ifndef KP_DAEMON_SOURCE_PERF_DRAIN_H
#define KP_DAEMON_SOURCE_PERF_DRAIN_H

#include "base/merge.h"
#include "base/thread_pool.h"
#include "daemon/source/perf_group.h"

/* Set the first three; the rest starts zeroed. It belongs to the event loop's thread. */
struct perf_drain {
    struct perf_events *perf;
    struct kp_recorder *recorder;
    size_t threads; /* 0 counts as 1. They start with the first drain */

    struct perf_drain_findings findings; /* only added to; the owner reads and clears them */
    struct kp_thread_pool *pool;
    KP_VEC(struct perf_group *) groups; /* one for each thread of the pool */
    uint64_t until, round_length;
    uint64_t next_round;       /* the time of the first record that no round has taken */
    struct kp_merge set_aside; /* of the CPUs; empty between rounds */
};

/* Prepares to take the records up to `until`. Returns the time of the first, or KP_FOREVER. */
uint64_t perf_drain_begin(struct perf_drain *drain, uint64_t until);
/* Takes all records up to `until`, and later ones that need no order. Returns the next one's time.
 */
uint64_t perf_drain_take(struct perf_drain *drain, uint64_t until);
void perf_drain_release(struct perf_drain *drain);

#endif
