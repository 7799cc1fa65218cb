/*
 * Where the time of one call went, in bounded memory: a node for each path of traced functions that
 * it called, and the longest stretches of its timeline.
 */
#ifndef KP_TRACE_COUNT_CALL_TREE_H
#define KP_TRACE_COUNT_CALL_TREE_H

#include "trace/result/result.h"

#define KP_MOST_TREE_NODES 2000
#define KP_MOST_SPANS 200
/* A span's kind for a whole call. */
#define KP_SPAN_CALL KP_TIME_KINDS

/* A plain value of its tree. A node's children all have different functions. */
struct kp_call_node {
    uint32_t function;
    uint32_t parent, first_child, next_sibling; /* nodes, or KP_NONE; a parent comes first */
    uint64_t calls;
    int64_t time[KP_TIME_KINDS]; /* its own. CPU time less the tracing may be negative by chance */
};

/* A plain value. `kind` is a kp_time_kind or KP_SPAN_CALL. */
struct kp_call_span {
    uint64_t start, end; /* on the trace clock */
    uint32_t function, kind;
};

/*
 * Zeroed, it has no root yet. It never has more than KP_MOST_TREE_NODES. Owned by a call that is
 * under way, then by the slow call log.
 */
struct kp_call_tree {
    KP_VEC(struct kp_call_node) nodes; /* the first is the root */
    KP_VEC(struct kp_call_span) spans; /* up to twice KP_MOST_SPANS, in no order */
    bool cut;                          /* some paths were counted as their callers' own time */
};

/*
 * The node for a call of `function` from `parent`, which is KP_NONE for the root. In a full tree it
 * may be the parent itself.
 */
uint32_t kp_call_tree_child(struct kp_call_tree *tree, uint32_t parent, uint32_t function);
/* A stretch off the CPU that goes on from the last one is joined to it. */
void kp_call_tree_add_span(struct kp_call_tree *tree, struct kp_call_span span);
/* Adds the nodes of `inner`, with its root as a child of `parent`. */
void kp_call_tree_merge(struct kp_call_tree *tree, uint32_t parent,
                        const struct kp_call_tree *inner);
/*
 * Leaves no time negative and the sum as it was, unless the sum of the CPU times is negative. Keeps
 * the KP_MOST_SPANS longest spans, by start.
 */
void kp_call_tree_finish(struct kp_call_tree *tree);
void kp_call_tree_release(struct kp_call_tree *tree);

#endif
