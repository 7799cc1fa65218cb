#include "profile/load/causes.h"

static size_t depth_of(const struct kp_block *block, uint32_t node)
{
    size_t depth = 0;

    for (; node != KP_NONE; node = block->nodes.at[node].parent)
        depth++;
    return depth;
}

static bool has_cause(const struct kp_block *block, const struct kp_row *row)
{
    return row->waker != KP_NONE &&
           kp_detail_of(block->kind, block->groups.at[row->group].detail)->of_others &&
           depth_of(block, row->node) + depth_of(block, row->waker) < KP_DEEPEST_STACK;
}

bool kp_row_has_selected_cause(const struct kp_profile *profile, const struct kp_block *block,
                               const struct kp_row *row, const bool *selected)
{
    return row->waker != KP_NONE && profile->images.narrowed && selected[row->waker] &&
           has_cause(block, row);
}

bool kp_row_has_spare_cause(const struct kp_profile *profile, const struct kp_block *block,
                            const struct kp_row *row)
{
    if (!profile->query.all_causes || profile->images.narrowed || !has_cause(block, row))
        return false;
    for (uint32_t node = row->waker; node != KP_NONE; node = block->nodes.at[node].parent) {
        uint32_t region = block->nodes.at[node].region; /* user_stacks.h may have added it */

        if (region < block->regions.count &&
            block->images.at[block->regions.at[region].image].kind == KP_IMAGE_MODULE)
            return true;
    }
    return false;
}

bool kp_row_read_wait(const struct kp_profile *profile, const struct kp_block *block,
                      bool for_cause, struct kp_row *row, uint8_t *detail)
{
    const struct kp_group *group = &block->groups.at[row->group];
    const struct kp_detail *stored = kp_detail_of(block->kind, group->detail);

    if (for_cause) {
        *detail = (uint8_t)stored->of_others;
        row->weight -= KP_MIN(row->runnable, row->weight);
        row->runnable = 0;
        return row->count || row->weight;
    }
    if (!kp_equal(block->events.at[group->event].name, KP_EVENT_RESTATED)) {
        *detail = (uint8_t)stored->reason;
        return true;
    }
    *detail = (uint8_t)stored->restated;
    return kp_profile_has(profile, KP_BY(WAKER));
}

uint32_t kp_join_to_cause(struct kp_profile_index *index, uint32_t chain_image, uint32_t node,
                          uint32_t waker)
{
    const struct kp_location label = {
        .section = kp_profile_index_section(index, chain_image, KP_LABEL_ENDED)};
    uint32_t frames[KP_DEEPEST_STACK];
    size_t depth = 0;

    if (node == KP_NONE)
        return KP_NONE;
    for (; node != KP_NONE; node = index->profile->nodes.at[node].parent)
        frames[depth++] = index->profile->nodes.at[node].location;
    frames[depth++] = kp_profile_index_location(index, label);
    for (node = waker; depth && node != KP_NONE;)
        node = kp_profile_index_node(
            index, (struct kp_stack_node){.parent = node, .location = frames[--depth]});
    return node;
}
