#include "profile/query/call_graph.h"

#include <assert.h>

#include "profile/query/attribution.h"

KP_DEFINE_MAP_FUNCTIONS_BY(kp_edges, struct kp_edge, caller, callee)

/* A task that an interrupt preempts does wait in the code that was stopped. */
static bool ends_in_wait(const struct kp_symbolizer *symbolizer, uint32_t innermost)
{
    const struct kp_function *function = &symbolizer->functions.at[innermost];
    const struct kp_measure_info *measure =
        kp_measure_info(symbolizer->profile->selection->measure);

    if (measure->mixes_waiting)
        return kp_starts_with(function->name, KP_LABEL_WAITING);
    return kp_kinds[measure->main_kind].is_off_cpu;
}

static size_t first_selected(const struct kp_symbolizer *symbolizer, const uint32_t *path,
                             size_t depth)
{
    size_t first = depth;

    for (size_t i = depth; i--;) {
        if (kp_function_is_selected(symbolizer, path[i]))
            first = i;
        if (kp_is_interrupt_entry(symbolizer, path[i]) &&
            !ends_in_wait(symbolizer, path[depth - 1]))
            break;
    }
    return first;
}

void kp_graph_build(struct kp_graph *graph, const struct kp_symbolizer *symbolizer,
                    const struct kp_tree *tree, enum kp_graph_scope scope)
{
    KP_AUTO_FREE uint32_t *stamps = KP_NEW_ARRAY(uint32_t, symbolizer->functions.count);
    uint32_t path[KP_DEEPEST_STACK];

    assert(!graph->self && !graph->edges.count);
    graph->self = KP_NEW_ARRAY(struct kp_amount, symbolizer->functions.count);
    graph->inclusive = KP_NEW_ARRAY(struct kp_amount, symbolizer->functions.count);
    for (uint32_t stamp = 1; stamp <= tree->branches.count; stamp++) {
        struct kp_amount amount = tree->branches.at[stamp - 1].self;

        if (kp_amount_is_zero(amount))
            continue;
        size_t depth = kp_tree_path(tree, stamp - 1, path), first = 0;

        if (scope == KP_GRAPH_FROM_SELECTED && symbolizer->profile->images.narrowed)
            first = first_selected(symbolizer, path, depth);
        if (first >= depth)
            continue;
        kp_amount_add(&graph->total, amount);
        kp_amount_add(&graph->self[path[depth - 1]], amount);
        for (size_t i = first; i < depth; i++) {
            if (i > first && path[i] == path[i - 1])
                continue;
            struct kp_edge *edge =
                kp_edges_get(&graph->edges, &(struct kp_edge){.caller = i ? path[i - 1] : KP_NONE,
                                                              .callee = path[i]});

            if (stamps[path[i]] != stamp)
                kp_amount_add(&graph->inclusive[path[i]], amount);
            if (edge->stamp != stamp)
                kp_amount_add(&edge->amount, amount);
            edge->stamp = stamps[path[i]] = stamp;
        }
    }
    kp_edges_drop_index(&graph->edges);
}

void kp_graph_release(struct kp_graph *graph)
{
    free(graph->self);
    free(graph->inclusive);
    kp_edges_release(&graph->edges);
}
