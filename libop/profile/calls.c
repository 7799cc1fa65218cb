#include "profile/calls.h"

static void mention_other_event(const struct kp_profile *profile, const struct kp_column *shown,
                                const struct kp_event_info *other)
{
    KP_AUTO_FREE char *word = !kp_equal(shown->event.name, other->name)
                                  ? kp_format("event:%s", other->name)
                              : shown->event.unit_mask != other->unit_mask
                                  ? kp_format("unit-mask:0x%02jx", (uintmax_t)other->unit_mask)
                                  : kp_strdup("its session or time alone");

    kp_note(profile->selection->notes, "this shows one event, %s; %s picks another", shown->label,
            word);
}

uint32_t kp_profile_single_column(const struct kp_profile *profile)
{
    uint32_t first = KP_NONE;

    for (uint32_t i = 0; i < profile->columns.count; i++) {
        if (profile->columns.at[i].total.count && first != KP_NONE) {
            mention_other_event(profile, &profile->columns.at[first],
                                &profile->columns.at[i].event);
            break;
        }
        first = profile->columns.at[i].total.count ? i : first;
    }
    return first == KP_NONE ? 0 : first;
}

static uint32_t add_branch(struct kp_tree *tree, uint32_t parent, uint32_t function)
{
    uint64_t hash = kp_hash_pair(parent, function);

    KP_INDEX_EACH(i, &tree->index, hash)
        if (tree->branches.at[i].parent == parent && tree->branches.at[i].function == function)
            return i;
    return kp_index_add(
        &tree->index, hash,
        kp_vec_push(&tree->branches, (struct kp_branch){.parent = parent, .function = function}));
}

void kp_tree_build(struct kp_tree *tree, struct kp_profile *profile, uint32_t column,
                   uint32_t **branch_of_node)
{
    KP_AUTO_FREE uint32_t *branches = KP_NEW_ARRAY(uint32_t, profile->nodes.count);

    kp_vec_reserve(&tree->branches, 1);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        struct kp_link node = profile->nodes.at[i];
        branches[i] = add_branch(tree, node.parent == KP_NONE ? KP_NONE : branches[node.parent],
                                 kp_profile_function(profile, node.item));
    }
    KP_EACH(cell, &profile->cells)
        if (cell->column == column)
            kp_amount_add(&tree->branches.at[branches[cell->node]].self, cell->amount);
    for (size_t i = tree->branches.count; i--;) {
        struct kp_branch *branch = &tree->branches.at[i];
        kp_amount_add(&branch->total, branch->self);
        kp_amount_add(branch->parent == KP_NONE ? &tree->total
                                                : &tree->branches.at[branch->parent].total,
                      branch->total);
    }
    if (branch_of_node)
        *branch_of_node = KP_TAKE(branches);
}

void kp_tree_invert(struct kp_tree *inverted, const struct kp_tree *tree)
{
    inverted->total = tree->total;
    KP_EACH(leaf, &tree->branches) {
        uint32_t to = KP_NONE;
        for (const struct kp_branch *from = leaf; from && leaf->self.count;
             from = from->parent == KP_NONE ? NULL : &tree->branches.at[from->parent]) {
            to = add_branch(inverted, to, from->function);
            kp_amount_add(&inverted->branches.at[to].total, leaf->self);
            if (from == leaf)
                kp_amount_add(&inverted->branches.at[to].self, leaf->self);
        }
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

void kp_tree_release(struct kp_tree *tree)
{
    kp_vec_release(&tree->branches);
    kp_index_release(&tree->index);
}

static struct kp_edge *edge_between(struct kp_graph *graph, struct kp_index *index, uint32_t caller,
                                    uint32_t callee)
{
    uint64_t hash = kp_hash_pair(caller, callee);

    KP_INDEX_EACH(i, index, hash)
        if (graph->edges.at[i].caller == caller && graph->edges.at[i].callee == callee)
            return &graph->edges.at[i];
    kp_index_add(index, hash,
                 kp_vec_push(&graph->edges, (struct kp_edge){.caller = caller, .callee = callee}));
    return kp_vec_last(&graph->edges);
}

static bool is_interrupt_entry(const struct kp_profile *profile, uint32_t number)
{
    const struct kp_function *function = &profile->functions.at[number];

    return profile->images.at[function->image]->image.kind == KP_IMAGE_KERNEL &&
           (kp_starts_with(function->name, "asm_sysvec_") ||
            kp_equal(function->name, "asm_common_interrupt") ||
            kp_equal(function->name, "el1h_64_irq") || kp_equal(function->name, "el0t_64_irq"));
}

static size_t first_selected(const struct kp_profile *profile, const uint32_t *path, size_t depth)
{
    size_t first = depth;

    for (size_t i = depth; i--;) {
        if (kp_function_is_selected(profile, path[i]))
            first = i;
        if (is_interrupt_entry(profile, path[i]))
            break;
    }
    return first;
}

void kp_graph_build(struct kp_graph *graph, const struct kp_profile *profile,
                    const struct kp_tree *tree, enum kp_graph_scope scope)
{
    KP_AUTO_INDEX struct kp_index index = {0};
    KP_AUTO_FREE uint32_t *stamps = KP_NEW_ARRAY(uint32_t, profile->functions.count);
    uint32_t path[KP_DEEPEST_STACK];

    graph->self = KP_NEW_ARRAY(struct kp_amount, profile->functions.count);
    graph->inclusive = KP_NEW_ARRAY(struct kp_amount, profile->functions.count);
    for (uint32_t stamp = 1; stamp <= tree->branches.count; stamp++) {
        struct kp_amount amount = tree->branches.at[stamp - 1].self;
        size_t depth = amount.count ? kp_tree_path(tree, stamp - 1, path) : 0;
        size_t first = scope == KP_GRAPH_FROM_SELECTED && profile->narrowed
                           ? first_selected(profile, path, depth)
                           : 0;
        if (first >= depth)
            continue;
        kp_amount_add(&graph->total, amount);
        kp_amount_add(&graph->self[path[depth - 1]], amount);
        for (size_t i = first; i < depth; i++) {
            if (i > first && path[i] == path[i - 1])
                continue;
            struct kp_edge *edge = edge_between(graph, &index, i ? path[i - 1] : KP_NONE, path[i]);
            if (stamps[path[i]] != stamp)
                kp_amount_add(&graph->inclusive[path[i]], amount);
            if (edge->stamp != stamp)
                kp_amount_add(&edge->amount, amount);
            edge->stamp = stamps[path[i]] = stamp;
        }
    }
}

void kp_graph_release(struct kp_graph *graph)
{
    free(graph->self);
    free(graph->inclusive);
    free(graph->edges.at);
}
