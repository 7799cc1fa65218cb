#include "profile/load/profile_index.h"

#include <assert.h>

static uint64_t hash_section(struct kp_image_section section)
{
    return kp_hash_mix(section.image, (uintptr_t)section.name);
}

uint32_t kp_profile_index_section(struct kp_profile_index *index, uint32_t image, const char *name)
{
    struct kp_profile *profile = index->profile;
    struct kp_image_section section = {image, kp_names_keep(&profile->section_names, name)};
    uint64_t hash = hash_section(section);

    KP_INDEX_EACH(i, &index->sections, hash)
        if (profile->sections.at[i].image == image && profile->sections.at[i].name == section.name)
            return i;
    if (index->frozen)
        return KP_NONE;
    assert(image < profile->images.count);
    return kp_index_add(&index->sections, hash, kp_vec_push(&profile->sections, section));
}

static uint64_t hash_location(struct kp_location location)
{
    return kp_hash_mix((uint64_t)location.section << 40, location.offset);
}

static uint32_t enter_location(struct kp_profile_index *index, uint64_t hash, uint32_t number)
{
    kp_vec_push(&index->first_node, KP_NONE);
    return kp_index_add(&index->locations, hash, number);
}

uint32_t kp_profile_index_location(struct kp_profile_index *index, struct kp_location location)
{
    struct kp_profile *profile = index->profile;
    uint64_t hash = hash_location(location);

    KP_INDEX_EACH(i, &index->locations, hash)
        if (profile->locations.at[i].section == location.section &&
            profile->locations.at[i].offset == location.offset)
            return i;
    if (index->frozen)
        return KP_NONE;
    assert(location.section < profile->sections.count);
    return enter_location(index, hash, kp_vec_push(&profile->locations, location));
}

static uint32_t enter_node(struct kp_profile_index *index, struct kp_stack_node node,
                           uint32_t number)
{
    assert(node.parent == KP_NONE || node.parent < number);
    kp_vec_push(&index->first_cell, KP_NONE);
    if (index->first_node.at[node.location] == KP_NONE)
        return index->first_node.at[node.location] = number;
    return kp_index_add(&index->nodes, kp_hash_pair(node.parent, node.location), number);
}

static const struct kp_stack_node *nodes_of(const struct kp_profile_index *index)
{
    return index->stored_nodes ? index->stored_nodes : index->profile->nodes.at;
}

void kp_profile_index_prefetch_slots(const struct kp_profile_index *index,
                                     struct kp_stack_node node)
{
    if (node.location == KP_NONE)
        return;
    __builtin_prefetch(&index->first_node.at[node.location]);
    kp_index_prefetch(&index->nodes, kp_hash_pair(node.parent, node.location));
}

void kp_profile_index_prefetch_nodes(const struct kp_profile_index *index,
                                     struct kp_stack_node node)
{
    if (node.location == KP_NONE)
        return;
    const uint32_t likely[] = {
        index->first_node.at[node.location],
        kp_index_first(&index->nodes, kp_hash_pair(node.parent, node.location))};

    for (size_t i = 0; i < KP_COUNT(likely); i++)
        if (likely[i] != KP_NONE)
            __builtin_prefetch(&nodes_of(index)[likely[i]]);
}

uint32_t kp_profile_index_node(struct kp_profile_index *index, struct kp_stack_node node)
{
    const struct kp_stack_node *nodes = nodes_of(index);
    uint32_t first = node.location == KP_NONE ? KP_NONE : index->first_node.at[node.location];

    if (first != KP_NONE) {
        if (nodes[first].parent == node.parent)
            return first;
        uint64_t hash = kp_hash_pair(node.parent, node.location);

        KP_INDEX_EACH(i, &index->nodes, hash)
            if (nodes[i].parent == node.parent && nodes[i].location == node.location)
                return i;
    }
    return index->frozen ? KP_NONE
                         : enter_node(index, node, kp_vec_push(&index->profile->nodes, node));
}

uint32_t kp_profile_index_task(struct kp_profile_index *index, const struct kp_task *task)
{
    struct kp_profile *profile = index->profile;
    uint64_t hash = kp_hash_bytes(0, task, sizeof *task);

    KP_INDEX_EACH(i, &index->tasks, hash)
        if (memcmp(&profile->tasks.at[i], task, sizeof *task) == 0)
            return i;
    return index->frozen ? KP_NONE
                         : kp_index_add(&index->tasks, hash, kp_vec_push(&profile->tasks, *task));
}

static uint64_t hash_cell(const struct kp_cell *cell)
{
    return kp_hash_mix(
        kp_hash_mix(kp_hash_pair(cell->node, cell->task), (uint64_t)cell->slice << 32 | cell->cpu),
        (uint64_t)cell->waker << 32 |
            (uint32_t)(cell->column << 16 | cell->detail << 8 | cell->context));
}

static uint32_t enter_cell(struct kp_profile_index *index, uint32_t number)
{
    const struct kp_cell *cell = &index->profile->cells.at[number];

    if (index->first_cell.at[cell->node] == KP_NONE)
        return index->first_cell.at[cell->node] = number;
    return kp_index_add(&index->cells, hash_cell(cell), number);
}

uint32_t kp_profile_index_cell(struct kp_profile_index *index, const struct kp_cell *cell)
{
    struct kp_profile *profile = index->profile;
    uint32_t first = cell->node == KP_NONE ? KP_NONE : index->first_cell.at[cell->node];

    if (first != KP_NONE) {
        if (kp_cell_same_key(&profile->cells.at[first], cell))
            return first;
        uint64_t hash = hash_cell(cell);

        KP_INDEX_EACH(i, &index->cells, hash)
            if (kp_cell_same_key(&profile->cells.at[i], cell))
                return i;
    }
    if (index->frozen)
        return KP_NONE;
    assert(cell->column < profile->columns.count);
    memcpy(kp_vec_add(&profile->cells), cell, offsetof(struct kp_cell, amount));
    return enter_cell(index, (uint32_t)profile->cells.count - 1);
}

static void restore_nodes(struct kp_profile_index *index)
{
    const struct kp_profile *profile = index->profile;

    index->stored_nodes = KP_NEW_ARRAY(struct kp_stack_node, profile->nodes.count);
    for (size_t i = 0; i < profile->nodes.count; i++)
        index->stored_nodes[i] = profile->nodes.at[i];
    for (size_t i = profile->moved_nodes.count; i--;)
        index->stored_nodes[profile->moved_nodes.at[i].node].parent =
            profile->moved_nodes.at[i].parent;
}

void kp_profile_index_freeze(struct kp_profile_index *index, struct kp_profile *profile)
{
    *index = (struct kp_profile_index){profile, true};
    restore_nodes(index);
    for (uint32_t i = 0; i < profile->sections.count; i++)
        kp_index_add(&index->sections, hash_section(profile->sections.at[i]), i);
    for (uint32_t i = 0; i < profile->locations.count; i++)
        enter_location(index, hash_location(profile->locations.at[i]), i);
    for (uint32_t i = 0; i < profile->nodes.count; i++)
        enter_node(index, index->stored_nodes[i], i);
    for (uint32_t i = 0; i < profile->tasks.count; i++)
        kp_index_add(&index->tasks, kp_hash_bytes(0, &profile->tasks.at[i], sizeof(struct kp_task)),
                     i);
    for (uint32_t i = 0; i < profile->cells.count; i++)
        enter_cell(index, i);
}

void kp_profile_index_release(struct kp_profile_index *index)
{
    struct kp_index *indexes[] = {&index->sections, &index->locations, &index->nodes, &index->tasks,
                                  &index->cells};

    for (size_t i = 0; i < KP_COUNT(indexes); i++)
        kp_index_release(indexes[i]);
    kp_vec_release(&index->first_node);
    kp_vec_release(&index->first_cell);
    free(KP_TAKE(index->stored_nodes));
}
