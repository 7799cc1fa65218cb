#include "profile/query/call_tree.h"

#include <assert.h>

KP_DEFINE_MAP_FUNCTIONS_BY(kp_branches, struct kp_branch, parent, function)

static uint32_t add_branch(struct kp_tree *tree, uint32_t parent, uint32_t function)
{
    assert(parent == KP_NONE || parent < tree->branches.count);
    return kp_branches_add(&tree->branches,
                           &(struct kp_branch){.parent = parent, .function = function});
}

void kp_tree_build(struct kp_tree *tree, struct kp_symbolizer *symbolizer, uint32_t column,
                   uint32_t **branch_of_node)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_FREE uint32_t *branches = KP_NEW_ARRAY(uint32_t, profile->nodes.count);

    kp_vec_reserve(&tree->branches, 1);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        struct kp_stack_node node = profile->nodes.at[i];
        branches[i] = add_branch(tree, node.parent == KP_NONE ? KP_NONE : branches[node.parent],
                                 kp_symbolizer_function(symbolizer, node.location));
    }
    KP_EACH(cell, &profile->cells)
        if (cell->column == column && kp_cell_is_cost(profile, cell))
            kp_amount_add(&tree->branches.at[branches[cell->node]].self, cell->amount);
    for (size_t i = tree->branches.count; i--;) {
        struct kp_branch *branch = &tree->branches.at[i];
        kp_amount_add(&branch->total, branch->self);
        if (branch->parent == KP_NONE)
            kp_amount_add(&tree->total, branch->total);
        else
            kp_amount_add(&tree->branches.at[branch->parent].total, branch->total);
    }
    if (branch_of_node)
        *branch_of_node = KP_TAKE(branches);
}

void kp_tree_invert(struct kp_tree *inverted, const struct kp_tree *tree)
{
    assert(!inverted->branches.count);
    inverted->total = tree->total;
    for (uint32_t leaf = 0; leaf < tree->branches.count; leaf++) {
        struct kp_amount amount = tree->branches.at[leaf].self;
        uint32_t to = KP_NONE;

        if (kp_amount_is_zero(amount))
            continue;
        for (uint32_t from = leaf; from != KP_NONE; from = tree->branches.at[from].parent) {
            to = add_branch(inverted, to, tree->branches.at[from].function);
            kp_amount_add(&inverted->branches.at[to].total, amount);
            if (from == leaf)
                kp_amount_add(&inverted->branches.at[to].self, amount);
        }
    }
}

void kp_tree_focus(struct kp_tree *focused, const struct kp_tree *tree, const bool *wanted)
{
    KP_AUTO_FREE uint32_t *copies = KP_NEW_ARRAY(uint32_t, tree->branches.count);

    for (size_t i = 0; i < tree->branches.count; i++) {
        const struct kp_branch *branch = &tree->branches.at[i];
        uint32_t parent = branch->parent == KP_NONE ? KP_NONE : copies[branch->parent];

        copies[i] = KP_NONE;
        if (parent == KP_NONE && !wanted[branch->function])
            continue;
        copies[i] = add_branch(focused, parent, branch->function);
        kp_amount_add(&focused->branches.at[copies[i]].self, branch->self);
        kp_amount_add(&focused->branches.at[copies[i]].total, branch->total);
        if (parent == KP_NONE)
            kp_amount_add(&focused->total, branch->total);
    }
}

size_t kp_tree_path(const struct kp_tree *tree, uint32_t branch, uint32_t path[KP_DEEPEST_STACK])
{
    size_t start = KP_DEEPEST_STACK;

    for (; branch != KP_NONE && start; branch = tree->branches.at[branch].parent)
        path[--start] = tree->branches.at[branch].function;
    memmove(path, path + start, (KP_DEEPEST_STACK - start) * sizeof *path);
    return KP_DEEPEST_STACK - start;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

uint64_t kp_tree_unit_weight(const struct kp_tree *tree, const struct kp_profile *profile,
                             uint32_t column)
{
    uint64_t usual = tree->total.weight / KP_MAX(tree->total.count, 1U),
             divisor = profile->columns.at[column].event.period;
    bool alike = true;

    if (!kp_measure_info(profile->selection->measure)->by_event)
        return 1;
    KP_EACH(branch, &tree->branches) {
        alike &= branch->self.weight == branch->self.count * usual;
        divisor = greatest_common_divisor(branch->self.weight, divisor);
    }
    return alike ? usual : KP_MAX(divisor, 1U);
}

void kp_tree_seal(struct kp_tree *tree)
{
    kp_branches_drop_index(&tree->branches);
}

void kp_tree_release(struct kp_tree *tree)
{
    kp_branches_release(&tree->branches);
}
