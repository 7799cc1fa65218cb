/*
 * What tracing adds to a call, so that it can be taken off the times.
 *
 * It is measured on system calls that do next to nothing, called in a loop. But that is the tracer
 * at its fastest: in a driver it often runs just after an interrupt or a task switch, with cold
 * caches and TLB, and takes several times as long. So each call is also measured by itself.
 * function_graph reads the clock once for its own stamp and once more when it writes the event
 * (kernel/trace/fgraph.c, then the ring buffer). The time between is nothing but tracer, and by how
 * much it is longer than in the loop, the whole cost of that call is taken to be.
 */
#ifndef KP_TRACE_FTRACE_COST_H
#define KP_TRACE_FTRACE_COST_H

#include "trace/ftrace/tracer.h"
#include "trace/target/live_symbols.h"

/* Nanoseconds, in the loop; none is negative. A plain value. */
struct kp_trace_cost {
    double inside;  /* the part that falls between a call's own entry and return */
    double outside; /* the rest, which falls in its caller */
    double caller;  /* what recording the caller adds to that */
    double stamps;  /* from function_graph's two stamps to their events'; 0 if that is unknown */
};

/*
 * The two system calls that are timed. The second has its caller recorded. It borrows the symbols
 * from the trace's, for the set-up.
 */
struct kp_cost_trial {
    const struct kp_live_symbol *symbols[2];
};

KP_RESULT kp_cost_trial_find(struct kp_cost_trial *trial, const struct kp_live_module *kernel);
/* Adds them to a tracer before it is attached. They keep its filters from being empty. */
KP_RESULT kp_cost_trial_add(const struct kp_cost_trial *trial, struct kp_tracer *tracer,
                            bool callers);
/* Starts and stops the attached tracer, and leaves its buffers empty. */
KP_RESULT kp_cost_trial_run(const struct kp_cost_trial *trial, struct kp_tracer *tracer,
                            struct kp_trace_cost *cost);

#endif
