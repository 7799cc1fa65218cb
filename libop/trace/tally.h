/*
 * Turns steps into counts, callers and times. Each task, and each CPU's softirq and hardirq level,
 * is a lane with a clock that runs only while the lane has the CPU. So a call's time leaves out
 * its sleeps and whatever interrupted it.
 */
#ifndef KP_TRACE_TALLY_H
#define KP_TRACE_TALLY_H

#include "base/index.h"
#include "store/block.h"
#include "trace/tracer.h"

/* What a traced call costs, in all and between its own two probes. Both are taken off the times. */
struct kp_probe_cost {
    uint64_t whole, inside;
};

struct kp_call_figures {
    uint64_t calls, returns;
    uint64_t total; /* a recursion counts once */
    uint64_t self, sum, longest;
    uint64_t away; /* asleep, preempted or interrupted */
    uint64_t *histogram;
};

struct kp_call_edge {
    uint32_t function, context;
    uint64_t caller; /* an address in it; 0 if the call was not seen to return */
    uint32_t
        jumper; /* in place of that, the traced function that ended by jumping here, or KP_NONE */
    uint64_t calls;
};

struct kp_flow_row {
    uint32_t flow, depth, function, context;
    uint64_t time, elapsed;
    bool returned;
};

struct kp_lane;
struct kp_traced_cpu;

struct kp_tally {
    /* Set by the owner. */
    uint32_t functions;
    struct kp_probe_cost cost;
    const bool *flows_from; /* by function; may be NULL */
    uint32_t flows_wanted;
    bool (*is_kernel_thread)(uint32_t tid);

    struct kp_call_figures (*figures)[KP_CONTEXTS]; /* by function */
    KP_VEC(struct kp_call_edge) edges;
    KP_VEC(struct kp_flow_row) flow_rows;
    uint32_t flows;
    bool flows_cut;

    KP_VEC(struct kp_lane *) lanes;
    KP_VEC(struct kp_traced_cpu *) cpus;
    struct kp_index lane_index, edge_index;
};

void kp_tally_start(struct kp_tally *tally);
void kp_tally_step(void *tally, const struct kp_step *step);
/* Counts calls of which nothing else is known. */
void kp_tally_add_unseen(struct kp_tally *tally, uint32_t function, uint64_t calls);
/* Counts the calls that are still under way, without their times. */
void kp_tally_finish(struct kp_tally *tally);
void kp_tally_release(struct kp_tally *tally);

void kp_call_figures_add(struct kp_call_figures *sum, const struct kp_call_figures *figures);
/* The time that this share of the calls stayed within, at most 3.2% too high. */
uint64_t kp_call_figures_percentile(const struct kp_call_figures *figures, double share);

#endif
