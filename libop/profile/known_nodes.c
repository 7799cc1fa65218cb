#include "profile/known_nodes.h"

enum {
    AT_ONCE = 64
};

struct search {
    struct kp_profile_index index; /* a frozen view of the caller's */
    uint32_t *nodes;
    size_t count;
    struct wanted {
        uint32_t number; /* in the block */
        struct kp_location location;
        struct kp_stack_node node;
    } wanted[AT_ONCE];
};

static void find_wanted(struct search *search)
{
    struct wanted *first = search->wanted, *end = first + search->count;

    for (struct wanted *at = first; at < end; at++) {
        at->node.location = kp_profile_index_location(&search->index, at->location);
        kp_profile_index_prefetch_slots(&search->index, at->node);
    }
    for (const struct wanted *at = first; at < end; at++)
        kp_profile_index_prefetch_nodes(&search->index, at->node);
    for (const struct wanted *at = first; at < end; at++) {
        uint32_t found = kp_profile_index_node(&search->index, at->node);

        search->nodes[at->number] = found == KP_NONE ? 0 : found + 2;
    }
    search->count = 0;
}

/* Returns the nodes' numbers. Those of depth d, counted from 0, end at ends[d]. */
static uint32_t *sort_by_depth(const struct kp_block *block, uint32_t ends[KP_DEEPEST_STACK + 1])
{
    KP_AUTO_FREE uint16_t *depths = KP_NEW_ARRAY(uint16_t, block->nodes.count);
    uint32_t *order = KP_NEW_ARRAY(uint32_t, block->nodes.count);

    for (size_t i = 0; i < block->nodes.count; i++) {
        uint32_t parent = block->nodes.at[i].parent;

        depths[i] = (uint16_t)(parent == KP_NONE ? 0 : depths[parent] + 1);
        assert(depths[i] < KP_DEEPEST_STACK);
        ends[depths[i] + 1]++;
    }
    for (size_t depth = 1; depth <= KP_DEEPEST_STACK; depth++)
        ends[depth] += ends[depth - 1];
    for (uint32_t i = 0; i < block->nodes.count; i++)
        order[ends[depths[i]]++] = i;
    return order;
}

void kp_find_known_nodes(const struct kp_profile_index *index, const struct kp_block *block,
                         const uint32_t *sections, uint32_t *nodes)
{
    uint32_t ends[KP_DEEPEST_STACK + 1] = {0};
    KP_AUTO_FREE uint32_t *order = sort_by_depth(block, ends);
    struct search search = {*index};

    search.index.frozen = true;
    search.nodes = nodes;
    for (size_t i = 0, depth = 0; i < block->nodes.count; i++) {
        const struct kp_node *node = &block->nodes.at[order[i]];

        if (node->parent == KP_NONE || nodes[node->parent])
            search.wanted[search.count++] =
                (struct wanted){order[i],
                                {sections[node->region], node->offset},
                                {node->parent == KP_NONE ? KP_NONE : nodes[node->parent] - 2}};
        if (i + 1 == ends[depth] || search.count == AT_ONCE)
            find_wanted(&search);
        depth += i + 1 == ends[depth];
    }
}
