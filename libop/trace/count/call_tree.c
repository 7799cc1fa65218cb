#include "trace/count/call_tree.h"

#include <assert.h>

uint32_t kp_call_tree_child(struct kp_call_tree *tree, uint32_t parent, uint32_t function)
{
    struct kp_call_node node = {
        .function = function, .parent = parent, .first_child = KP_NONE, .next_sibling = KP_NONE};
    uint32_t last = KP_NONE;

    if (parent == KP_NONE)
        return tree->nodes.count ? 0 : kp_vec_push(&tree->nodes, node);
    assert(parent < tree->nodes.count && tree->nodes.count <= KP_MOST_TREE_NODES);
    for (uint32_t i = tree->nodes.at[parent].first_child; i != KP_NONE;
         last = i, i = tree->nodes.at[i].next_sibling)
        if (tree->nodes.at[i].function == function)
            return i;
    if (tree->nodes.count == KP_MOST_TREE_NODES) {
        tree->cut = true;
        return parent;
    }
    uint32_t added = kp_vec_push(&tree->nodes, node);

    if (last == KP_NONE)
        tree->nodes.at[parent].first_child = added;
    else
        tree->nodes.at[last].next_sibling = added;
    return added;
}

/* A call is no shorter than what lies in it, so the longest spans still nest. */
static int compare_lengths(const void *left, const void *right)
{
    const struct kp_call_span *a = left, *b = right;

    if (a->end - a->start != b->end - b->start)
        return KP_COMPARE(b->end - b->start, a->end - a->start);
    return KP_COMPARE(b->kind, a->kind);
}

static int compare_starts(const void *left, const void *right)
{
    const struct kp_call_span *a = left, *b = right;

    if (a->start != b->start)
        return KP_COMPARE(a->start, b->start);
    return compare_lengths(a, b);
}

static void keep_longest_spans(struct kp_call_tree *tree)
{
    kp_vec_sort(&tree->spans, compare_lengths);
    tree->spans.count = KP_MIN(tree->spans.count, KP_MOST_SPANS);
}

void kp_call_tree_add_span(struct kp_call_tree *tree, struct kp_call_span span)
{
    struct kp_call_span *last = kp_vec_last_or_null(&tree->spans);

    assert(span.kind <= KP_SPAN_CALL && tree->spans.count <= 2 * KP_MOST_SPANS);
    if (last && span.kind != KP_SPAN_CALL && last->kind == span.kind && last->end == span.start &&
        last->function == span.function) {
        last->end = span.end;
        return;
    }
    if (last && tree->spans.count == 2 * KP_MOST_SPANS)
        keep_longest_spans(tree);
    kp_vec_push(&tree->spans, span);
}

void kp_call_tree_merge(struct kp_call_tree *tree, uint32_t parent,
                        const struct kp_call_tree *inner)
{
    KP_AUTO_FREE uint32_t *merged = KP_NEW_ARRAY(uint32_t, inner->nodes.count);

    for (size_t i = 0; i < inner->nodes.count; i++) {
        const struct kp_call_node *node = &inner->nodes.at[i];
        assert(!i || node->parent < i);
        uint32_t above = i ? merged[node->parent] : parent;

        merged[i] = kp_call_tree_child(tree, above, node->function);
        if (merged[i] != above)
            tree->nodes.at[merged[i]].calls += node->calls;
        for (size_t kind = 0; kind < KP_TIME_KINDS; kind++)
            tree->nodes.at[merged[i]].time[kind] += node->time[kind];
    }
    tree->cut |= inner->cut;
}

/* What was taken off some nodes beyond their time is taken off the others, in proportion. */
void kp_call_tree_finish(struct kp_call_tree *tree)
{
    int64_t owed = 0, positive = 0;

    KP_EACH(node, &tree->nodes) {
        int64_t *time = &node->time[KP_TIME_CPU];

        owed += KP_MAX(-*time, 0);
        positive += KP_MAX(*time, 0);
        *time = KP_MAX(*time, 0);
    }
    owed = KP_MIN(owed, positive);
    KP_EACH(node, &tree->nodes) {
        int64_t *time = &node->time[KP_TIME_CPU];
        int64_t share = owed ? (int64_t)((double)owed * (double)*time / (double)positive) : 0;

        positive -= *time;
        share = KP_MIN(KP_MAX(share, owed - positive), *time);
        owed -= share;
        *time -= share;
    }
    assert(!owed);
    keep_longest_spans(tree);
    kp_vec_sort(&tree->spans, compare_starts);
}

void kp_call_tree_release(struct kp_call_tree *tree)
{
    kp_vec_release(&tree->nodes);
    kp_vec_release(&tree->spans);
}
