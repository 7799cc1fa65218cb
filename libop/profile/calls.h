/* Stacks as functions: trees, callers and callees, and what crosses a driver's edge. One event. */
#ifndef KP_PROFILE_CALLS_H
#define KP_PROFILE_CALLS_H

#include "profile/totals.h"

struct kp_branch {
    uint32_t parent, function;
    struct kp_amount self, total;
};

/* A branch comes after its parent. */
struct kp_tree {
    KP_VEC(struct kp_branch) branches;
    struct kp_index index;
    struct kp_amount total;
};

struct kp_edge {
    uint32_t caller, callee; /* the caller is KP_NONE where a stack starts */
    struct kp_amount amount;
    uint32_t stamp;
};

/* A function or an edge counts once for each sample, however often recursion repeats it, and no
 * function has an edge to itself. */
struct kp_graph {
    struct kp_amount *self, *inclusive; /* by function */
    KP_VEC(struct kp_edge) edges;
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

/* The first event that has samples; the others are mentioned in a note. */
uint32_t kp_profile_single_column(const struct kp_profile *profile);
/* Outermost function first. If `branch_of_node` is given, it gets each node's branch and the caller
 * frees it. */
void kp_tree_build(struct kp_tree *tree, struct kp_profile *profile, uint32_t column,
                   uint32_t **branch_of_node);
/* Innermost function first. */
void kp_tree_invert(struct kp_tree *inverted, const struct kp_tree *tree);
/* Fills `path` with a branch's functions, outermost first, and returns how many there are. */
size_t kp_tree_path(const struct kp_tree *tree, uint32_t branch, uint32_t path[KP_DEEPEST_STACK]);
void kp_tree_release(struct kp_tree *tree);
#define KP_AUTO_TREE KP_CLEANUP(kp_tree_release)

void kp_graph_build(struct kp_graph *graph, const struct kp_profile *profile,
                    const struct kp_tree *tree, enum kp_graph_scope scope);
void kp_graph_release(struct kp_graph *graph);
#define KP_AUTO_GRAPH KP_CLEANUP(kp_graph_release)

static inline bool kp_function_is_selected(const struct kp_profile *profile, uint32_t function)
{
    return function != KP_NONE &&
           profile->images.at[profile->functions.at[function].image]->selected;
}

#endif
