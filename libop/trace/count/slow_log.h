/*
 * The calls that took longer than their function's threshold. A bounded number is kept and the rest
 * counted; the calls within the threshold are summed, to show what is typical.
 */
#ifndef KP_TRACE_COUNT_SLOW_LOG_H
#define KP_TRACE_COUNT_SLOW_LOG_H

#include "store/format/block.h"
#include "trace/count/call_tree.h"

/* The log owns it, and it owns its tree, whose root is its function. */
struct kp_logged_call {
    uint32_t function;
    uint32_t caller, caller_function; /* as in a kp_call_edge */
    uint32_t tid, cpu;
    enum kp_context context;
    char comm[16];
    bool comm_settled; /* the task has left the CPU since, which tells its name after an exec */
    bool returned;
    uint64_t start, elapsed; /* `start` is on the trace clock */
    struct kp_call_tree tree;
};

/* The log owns it. `kept` of its slow calls are in the log. */
struct kp_logged_function {
    uint64_t slow_calls, kept, other_calls;
    uint64_t slow_time;         /* the elapsed time of all its slow calls */
    struct kp_call_tree others; /* without spans */
};

/*
 * Set `most_kept`, and zero the rest. It never has more calls than that. The tally owns it.
 */
struct kp_slow_log {
    size_t most_kept;
    KP_VEC(struct kp_logged_call) calls;
    KP_VEC(struct kp_logged_function) functions; /* by number, as far as any has returned */
};

/*
 * Takes the call's tree over. When the log is full, the function with the most calls in it loses
 * its shortest, so that one function cannot crowd the others out.
 */
void kp_slow_log_add(struct kp_slow_log *log, struct kp_logged_call *call);
void kp_slow_log_add_other(struct kp_slow_log *log, uint32_t function,
                           const struct kp_call_tree *tree);
void kp_slow_log_settle_comm(struct kp_slow_log *log, uint32_t tid, const char *comm);
/* Finishes the trees, and puts the slowest call first. */
void kp_slow_log_finish(struct kp_slow_log *log);
void kp_slow_log_release(struct kp_slow_log *log);

#endif
