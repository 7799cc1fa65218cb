/*
 * Callers and callees. A function or an edge counts once for each sample, however often recursion
 * repeats it, and no function has an edge to itself.
 */
#ifndef KP_PROFILE_QUERY_CALL_GRAPH_H
#define KP_PROFILE_QUERY_CALL_GRAPH_H

#include "profile/query/call_tree.h"

struct kp_edge {
    uint32_t caller, callee; /* the caller is KP_NONE where a stack starts */
    struct kp_amount amount;
    uint32_t stamp; /* private: the last stack that it was counted for */
};

KP_DEFINE_MAP_TYPE(kp_edges, struct kp_edge)

/*
 * It owns its arrays. They have the functions that the symbolizer knew when it was built, and no
 * later ones. `total` is of the stacks in the scope, each once.
 */
struct kp_graph {
    struct kp_amount *self, *inclusive; /* by function */
    struct kp_edges edges;
    struct kp_amount total;
};

enum kp_graph_scope {
    KP_GRAPH_WHOLE,
    /*
     * Each stack from its outermost selected frame inwards, and that frame's caller for the edges.
     * Code that an interrupt merely stopped does not count as having called it.
     */
    KP_GRAPH_FROM_SELECTED,
};

/*
 * Fills a zeroed graph from a top-down tree. If no binary was picked, the two scopes are the same.
 */
void kp_graph_build(struct kp_graph *graph, const struct kp_symbolizer *symbolizer,
                    const struct kp_tree *tree, enum kp_graph_scope scope);
void kp_graph_release(struct kp_graph *graph);
#define KP_AUTO_GRAPH KP_CLEANUP(kp_graph_release)

#endif
