#include "profile/load/known_nodes.h"

#include "base/order.h"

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

static struct kp_rank *sort_by_depth(const struct kp_block *block)
{
    struct kp_rank *ranks = KP_NEW_ARRAY(struct kp_rank, block->nodes.count);

    for (uint32_t i = 0; i < block->nodes.count; i++) {
        uint32_t parent = block->nodes.at[i].parent;

        ranks[i].key = parent == KP_NONE ? 0 : ranks[parent].key + 1;
        ranks[i].position = i;
    }
    kp_sort_ranks(ranks, block->nodes.count);
    return ranks;
}

void kp_find_known_nodes(const struct kp_profile_index *index, const struct kp_block *block,
                         const uint32_t *sections, uint32_t *nodes)
{
    KP_AUTO_FREE struct kp_rank *order = sort_by_depth(block);
    struct search search = {*index};

    search.index.frozen = true;
    search.nodes = nodes;
    for (size_t i = 0; i < block->nodes.count; i++) {
        const struct kp_node *node = &block->nodes.at[order[i].position];

        if (node->parent == KP_NONE || nodes[node->parent])
            search.wanted[search.count++] =
                (struct wanted){order[i].position,
                                {sections[node->region], node->offset},
                                {node->parent == KP_NONE ? KP_NONE : nodes[node->parent] - 2}};
        if (i + 1 == block->nodes.count || order[i + 1].key != order[i].key ||
            search.count == AT_ONCE)
            find_wanted(&search);
    }
}
