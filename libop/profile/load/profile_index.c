#include "profile/load/profile_index.h"

static uint64_t section_hash(const struct kp_image_section *section)
{
    return kp_hash_mix(section->image, (uintptr_t)section->name);
}

static bool section_same(const struct kp_image_section *a, const struct kp_image_section *b)
{
    return a->image == b->image && a->name == b->name;
}

static uint64_t task_hash(const struct kp_task *task)
{
    return kp_hash_bytes(0, task, sizeof *task);
}

static bool task_same(const struct kp_task *a, const struct kp_task *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static uint64_t cell_hash(const struct kp_cell *cell)
{
    uint64_t hash = kp_hash_pair(cell->node, cell->task);
    uint32_t rest = (uint32_t)(cell->column << 16 | cell->detail << 8 | cell->context);

    hash = kp_hash_mix(hash, (uint64_t)cell->slice << 32 | cell->cpu);
    hash = kp_hash_mix(hash, (uint64_t)cell->device << 32 | cell->field << 8 | cell->span.bucket);
    return kp_hash_mix(hash, (uint64_t)cell->waker << 32 | rest);
}

KP_DEFINE_MAP_FUNCTIONS(kp_section_map, struct kp_image_section, section_hash, section_same)
KP_DEFINE_MAP_FUNCTIONS_BY(kp_location_map, struct kp_location, section, offset)
KP_DEFINE_MAP_FUNCTIONS_BY(kp_node_map, struct kp_stack_node, parent, location)
KP_DEFINE_MAP_FUNCTIONS(kp_task_map, struct kp_task, task_hash, task_same)
KP_DEFINE_MAP_FUNCTIONS(kp_profile_cell_map, struct kp_cell, cell_hash, kp_cell_same_key)

uint32_t kp_profile_index_section(struct kp_profile_index *index, uint32_t image, const char *name)
{
    struct kp_profile *profile = index->profile;
    struct kp_image_section section = {.image = image,
                                       .name = kp_names_keep(&profile->section_names, name)};

    if (index->frozen)
        return kp_section_map_find(&profile->sections, &section);
    return kp_section_map_add(&profile->sections, &section);
}

uint32_t kp_profile_index_location(struct kp_profile_index *index, struct kp_location location)
{
    if (index->frozen)
        return kp_location_map_find(&index->profile->locations, &location);
    return kp_location_map_add(&index->profile->locations, &location);
}

uint32_t kp_profile_index_node(struct kp_profile_index *index, struct kp_stack_node node)
{
    if (index->frozen)
        return kp_node_map_find(&index->stored_nodes, &node);
    return kp_node_map_add(&index->profile->nodes, &node);
}

uint32_t kp_profile_index_task(struct kp_profile_index *index, const struct kp_task *task)
{
    if (index->frozen)
        return kp_task_map_find(&index->profile->tasks, task);
    return kp_task_map_add(&index->profile->tasks, task);
}

uint32_t kp_profile_index_cell(struct kp_profile_index *index, const struct kp_cell *cell)
{
    if (index->frozen)
        return kp_profile_cell_map_find(&index->profile->cells, cell);
    return kp_profile_cell_map_add(&index->profile->cells, cell);
}

/* It starts to fetch each one's slot, then the item in that, and only then compares. */
#define FIND_AT_ONCE(name, map, hash, wanted, count, found)                                        \
    do {                                                                                           \
        for (size_t i = 0; i < (count); i++)                                                       \
            kp_index_prefetch(&(map)->index, hash(&(wanted)[i]));                                  \
        for (size_t i = 0; i < (count); i++) {                                                     \
            uint32_t likely = kp_index_first(&(map)->index, hash(&(wanted)[i]));                   \
                                                                                                   \
            if (likely != KP_NONE)                                                                 \
                __builtin_prefetch(&(map)->at[likely]);                                            \
        }                                                                                          \
        for (size_t i = 0; i < (count); i++)                                                       \
            (found)[i] = name##_find(map, &(wanted)[i]);                                           \
    } while (0)

void kp_profile_index_find_locations(const struct kp_profile_index *index,
                                     const struct kp_location *wanted, size_t count,
                                     uint32_t *found)
{
    FIND_AT_ONCE(kp_location_map, &index->profile->locations, kp_location_map_hash, wanted, count,
                 found);
}

void kp_profile_index_find_nodes(const struct kp_profile_index *index,
                                 const struct kp_stack_node *wanted, size_t count, uint32_t *found)
{
    const struct kp_node_map *nodes = index->frozen ? &index->stored_nodes : &index->profile->nodes;

    FIND_AT_ONCE(kp_node_map, nodes, kp_node_map_hash, wanted, count, found);
}

void kp_profile_index_find_cells(const struct kp_profile_index *index, const struct kp_cell *wanted,
                                 size_t count, uint32_t *found)
{
    FIND_AT_ONCE(kp_profile_cell_map, &index->profile->cells, cell_hash, wanted, count, found);
}

/* Adding an item that is there makes a map's hash table again. */
#define INDEX_AGAIN(name, map)                                                                     \
    do {                                                                                           \
        if ((map)->count)                                                                          \
            name##_add(map, (map)->at);                                                            \
    } while (0)

void kp_profile_index_freeze(struct kp_profile_index *index)
{
    struct kp_profile *profile = index->profile;

    index->frozen = true;
    kp_vec_reserve(&index->stored_nodes, profile->nodes.count);
    KP_EACH(node, &profile->nodes)
        kp_vec_push(&index->stored_nodes, *node);
    for (size_t i = profile->moved_nodes.count; i--;)
        index->stored_nodes.at[profile->moved_nodes.at[i].node].parent =
            profile->moved_nodes.at[i].parent;
    INDEX_AGAIN(kp_section_map, &profile->sections);
    INDEX_AGAIN(kp_location_map, &profile->locations);
    INDEX_AGAIN(kp_node_map, &index->stored_nodes);
    INDEX_AGAIN(kp_task_map, &profile->tasks);
    INDEX_AGAIN(kp_profile_cell_map, &profile->cells);
}

void kp_profile_index_release(struct kp_profile_index *index)
{
    kp_section_map_drop_index(&index->profile->sections);
    kp_location_map_drop_index(&index->profile->locations);
    kp_node_map_drop_index(&index->profile->nodes);
    kp_task_map_drop_index(&index->profile->tasks);
    kp_profile_cell_map_drop_index(&index->profile->cells);
    kp_node_map_release(&index->stored_nodes);
}
