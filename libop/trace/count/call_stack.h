/*
 * The traced calls that are under way at one interrupt level of one task, and the counts that they
 * go into as they end. A stack is told how its time passes, and knows nothing of CPUs.
 */
#ifndef KP_TRACE_COUNT_CALL_STACK_H
#define KP_TRACE_COUNT_CALL_STACK_H

#include "base/map.h"
#include "trace/count/histogram.h"
#include "trace/count/slow_log.h"
#include "trace/event.h"
#include "trace/ftrace/cost.h"

#define KP_MOST_ROWS_A_FLOW 200

/*
 * One function's calls in one context. The cost of tracing is an estimate that errs both ways, so
 * the times that it is taken off are summed with their signs. Both histograms count the calls that
 * were timed, which are no more than `calls`. Owned by its function.
 */
struct kp_call_sums {
    uint64_t calls;
    int64_t total, self, all; /* CPU time: `all` counts a recursion at each level, `total` once */
    uint64_t away;
    uint64_t total_cost, self_cost; /* what was taken off */
    struct kp_histogram cpu, elapsed;
};

/* Owned by the counts, as are its sums. */
struct kp_counted_function {
    /* Set by the owner. */
    uint64_t slow_threshold; /* KP_NO_TIME unless its slow calls are wanted */
    bool starts_flow;
    bool internal; /* its caller is not recorded, as it is always the enclosing traced call */

    struct kp_call_sums *sums; /* by context; NULL until it is called */
};

/*
 * A plain value. Among the counts no two have the same function and caller, and a function's add
 * up to its calls.
 */
struct kp_call_edge {
    uint32_t function;
    uint32_t caller_function; /* a traced function, or KP_NONE */
    uint32_t caller;          /* if that is KP_NONE, as the resolver numbers them */
    uint64_t calls;
};

KP_DEFINE_MAP_TYPE(kp_call_edges, struct kp_call_edge)

/* A plain value. A flow's rows are in the order of their entries, and its first has depth 0. */
struct kp_flow_row {
    uint32_t flow, depth, function;
    enum kp_context context;
    uint64_t time, elapsed; /* KP_NO_TIME until it returns */
};

/*
 * What all stacks of a trace add to. Every function number in it is a position in `functions`, and
 * `flows` never exceeds `flows_wanted`. The tally owns it.
 */
struct kp_call_counts {
    /* Set by the owner. Functions may be added at any time. */
    KP_VEC(struct kp_counted_function) functions;
    struct kp_trace_cost cost;
    uint32_t flows_wanted;
    struct kp_slow_log slow;

    struct kp_call_edges edges;
    KP_VEC(struct kp_flow_row) flow_rows;
    uint32_t flows;
    bool flows_cut;
    uint64_t timed_calls, timed_cost; /* the calls seen whole, and what tracing them cost */
    uint64_t blind_until; /* a call that begins earlier lies in a gap, and is not timed */
};

struct kp_open_call;

/*
 * Zeroed, it is empty. Its calls' positions never rise from the outermost to the innermost. A task
 * of the tally owns it, and keeps `context`, `tid` and `comm` up to date.
 */
struct kp_call_stack {
    enum kp_context context;
    uint32_t tid;
    const char *comm;
    bool logged_slow_call; /* set here, cleared by the owner */

    KP_VEC(struct kp_open_call) calls;
    struct {
        uint32_t function, caller, caller_function;
        uint64_t return_address; /* 0 unless a caller has been recorded for the next call */
    } next;
    uint32_t flow, flow_depth, flow_rows; /* the flow being recorded, if it has rows */
};

/* The stretch from `start` to `end` went to the innermost call, if there is one. */
void kp_call_stack_spend(struct kp_call_stack *stack, enum kp_time_kind kind, uint64_t start,
                         uint64_t end);
/* Takes a CALL, RETURN, CALLER, EXIT_BEGIN or EXIT_END of a traced function. */
void kp_call_stack_follow(struct kp_call_stack *stack, struct kp_call_counts *counts,
                          const struct kp_trace_event *event);
/*
 * Ends the calls that are under way, which count but have no times. If tracing ended at `time`,
 * which is otherwise KP_NO_TIME, those that are already slow are logged.
 */
void kp_call_stack_abandon(struct kp_call_stack *stack, struct kp_call_counts *counts,
                           uint64_t time);
/* It must be empty. */
void kp_call_stack_release(struct kp_call_stack *stack);

/* Counts calls of which nothing else is known. */
void kp_call_counts_add_unseen(struct kp_call_counts *counts, uint32_t function, uint64_t calls);
void kp_call_counts_release(struct kp_call_counts *counts);

#endif
