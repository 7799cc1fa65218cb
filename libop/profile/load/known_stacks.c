#include "profile/load/known_stacks.h"

#include "base/order.h"

enum {
    AT_ONCE = 64
};

/* Searches that are made together. `numbers` are the block's nodes that they are for. */
struct searches {
    size_t count;
    uint32_t numbers[AT_ONCE], found[AT_ONCE];
};

static void keep_found(struct searches *searches, uint32_t *positions)
{
    for (size_t i = 0; i < searches->count; i++)
        if (searches->found[i] != KP_NONE)
            positions[searches->numbers[i]] = searches->found[i];
    searches->count = 0;
}

static void find_nodes(const struct kp_profile_index *index, const struct kp_block *block,
                       const uint32_t *sections, uint32_t *nodes, struct searches *searches)
{
    struct kp_location locations[AT_ONCE];
    struct kp_stack_node wanted[AT_ONCE];

    if (!searches->count)
        return;
    for (size_t i = 0; i < searches->count; i++) {
        const struct kp_node *node = &block->nodes.at[searches->numbers[i]];

        locations[i] =
            (struct kp_location){.section = sections[node->region], .offset = node->offset};
        wanted[i].parent = node->parent == KP_NONE ? KP_NONE : nodes[node->parent];
    }
    kp_profile_index_find_locations(index, locations, searches->count, searches->found);
    for (size_t i = 0; i < searches->count; i++)
        wanted[i].location = searches->found[i];
    kp_profile_index_find_nodes(index, wanted, searches->count, searches->found);
    keep_found(searches, nodes);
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
    struct searches searches = {0};

    for (size_t i = 0; i < block->nodes.count; i++) {
        uint32_t parent = block->nodes.at[order[i].position].parent;
        bool ends_depth = i + 1 == block->nodes.count || order[i + 1].key != order[i].key;

        if (parent == KP_NONE || nodes[parent] != KP_NOT_MAPPED_YET)
            searches.numbers[searches.count++] = order[i].position;
        if (ends_depth || searches.count == AT_ONCE)
            find_nodes(index, block, sections, nodes, &searches);
    }
}

void kp_find_known_cells(const struct kp_profile_index *index, const struct kp_block *block,
                         const struct kp_cell *like, const uint32_t *nodes, uint32_t *cells)
{
    struct kp_cell wanted[AT_ONCE];
    struct searches searches = {0};

    for (size_t i = 0; i < AT_ONCE; i++)
        wanted[i] = *like;
    for (size_t i = 0; i < block->rows.count; i++) {
        uint32_t number = block->rows.at[i].node;

        if (nodes[number] != KP_NOT_MAPPED_YET && cells[number] == KP_NOT_MAPPED_YET) {
            wanted[searches.count].node = nodes[number];
            searches.numbers[searches.count++] = number;
        }
        if (searches.count == AT_ONCE || i + 1 == block->rows.count) {
            kp_profile_index_find_cells(index, wanted, searches.count, searches.found);
            keep_found(&searches, cells);
        }
    }
}
