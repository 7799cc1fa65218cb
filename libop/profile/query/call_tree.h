/* One event's stacks as a tree of functions, top-down or bottom-up. */
#ifndef KP_PROFILE_QUERY_CALL_TREE_H
#define KP_PROFILE_QUERY_CALL_TREE_H

#include "profile/query/symbolizer.h"

/*
 * `parent` is KP_NONE in a root, and `function` a position in the symbolizer. In a top-down tree,
 * `total` is `self` and the totals of its children. It may be zero, for another event's stack.
 */
struct kp_branch {
    uint32_t parent, function;
    struct kp_amount self, total;
};

KP_DEFINE_MAP_TYPE(kp_branches, struct kp_branch)

/* A branch comes after its parent. A zeroed tree is empty. */
struct kp_tree {
    struct kp_branches branches;
    struct kp_amount total;
};

/*
 * Outermost function first. If `branch_of_node` is given, it gets the branch of each of the
 * profile's nodes, and the caller frees it.
 */
void kp_tree_build(struct kp_tree *tree, struct kp_symbolizer *symbolizer, uint32_t column,
                   uint32_t **branch_of_node);
/* Innermost function first. Only the roots have a `self`, which is all of their total. */
void kp_tree_invert(struct kp_tree *inverted, const struct kp_tree *tree);
/*
 * The subtrees under the functions that are `wanted`, by their positions, with equal roots merged.
 */
void kp_tree_focus(struct kp_tree *focused, const struct kp_tree *tree, const bool *wanted);
/* Fills `path` with a branch's functions, outermost first, and returns how many there are. */
size_t kp_tree_path(const struct kp_tree *tree, uint32_t branch, uint32_t path[KP_DEEPEST_STACK]);
/*
 * For formats with one whole number a stack: a weight that all stacks' weights are multiples of.
 * Where all samples weigh the same it is that weight, so that the numbers are their counts.
 */
uint64_t kp_tree_unit_weight(const struct kp_tree *tree, const struct kp_profile *profile,
                             uint32_t column);
/* Frees what only adding branches needs. */
void kp_tree_seal(struct kp_tree *tree);
void kp_tree_release(struct kp_tree *tree);
#define KP_AUTO_TREE KP_CLEANUP(kp_tree_release)

#endif
