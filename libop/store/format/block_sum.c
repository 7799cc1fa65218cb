#include "store/format/block_sum.h"

#include <assert.h>

/* From the numbers of one block to those of the sum. Both tables are plus one, and 0 until used. */
struct block_map {
    struct kp_block_sum *sum;
    const struct kp_block *from;
    uint32_t *regions, *nodes;
};

static uint32_t add_image(struct kp_block *block, const struct kp_image *image)
{
    for (uint32_t i = 0; i < block->images.count; i++)
        if (kp_image_exactly_same(&block->images.at[i], image))
            return i;
    return kp_vec_push(&block->images, kp_image_copy(image));
}

static uint32_t add_region(struct kp_block_sum *sum, const struct kp_block *from, uint32_t number)
{
    const struct kp_block_region *region = &from->regions.at[number];
    uint32_t image = region->image ? add_image(sum->block, &from->images.at[region->image]) : 0;

    KP_INDEX_EACH(i, &sum->regions, region->hash)
        if (sum->block->regions.at[i].image == image &&
            kp_equal(sum->block->regions.at[i].section, region->section))
            return i;
    struct kp_block_region copy = {image, kp_strdup(region->section), region->hash};

    return kp_index_add(&sum->regions, region->hash, kp_vec_push(&sum->block->regions, copy));
}

static uint32_t add_node(struct kp_block_sum *sum, struct kp_node node)
{
    uint64_t hash = kp_hash_mix(kp_hash_pair(node.parent, node.region), node.offset);

    KP_INDEX_EACH(i, &sum->nodes, hash) {
        const struct kp_node *known = &sum->block->nodes.at[i];

        if (known->parent == node.parent && known->region == node.region &&
            known->offset == node.offset)
            return i;
    }
    return kp_index_add(&sum->nodes, hash, kp_vec_push(&sum->block->nodes, node));
}

static uint32_t map_node(const struct block_map *map, uint32_t number)
{
    if (number == KP_NONE)
        return KP_NONE;
    if (map->nodes[number])
        return map->nodes[number] - 1;
    struct kp_node node = map->from->nodes.at[number];

    if (!map->regions[node.region])
        map->regions[node.region] = 1 + add_region(map->sum, map->from, node.region);
    node.region = map->regions[node.region] - 1;
    node.parent = map->sum->level == KP_ROLLUP_STACKS ? map_node(map, node.parent) : KP_NONE;
    map->nodes[number] = 1 + add_node(map->sum, node);
    return map->nodes[number] - 1;
}

static uint32_t add_task(struct kp_block_sum *sum, const struct kp_task *task)
{
    uint64_t hash = kp_hash_bytes(task->tid, task->comm, sizeof task->comm);

    KP_INDEX_EACH(i, &sum->tasks, hash)
        if (memcmp(&sum->block->tasks.at[i], task, sizeof *task) == 0)
            return i;
    return kp_index_add(&sum->tasks, hash, kp_vec_push(&sum->block->tasks, *task));
}

static uint32_t add_event(struct kp_block *block, const struct kp_event_info *event)
{
    for (uint32_t i = 0; i < block->events.count; i++)
        if (memcmp(&block->events.at[i], event, sizeof *event) == 0)
            return i;
    return kp_vec_push(&block->events, *event);
}

static uint32_t map_group(const struct block_map *map, const struct kp_group *from)
{
    static const struct kp_task no_task;
    struct kp_block_sum *sum = map->sum;
    bool tasks = sum->level == KP_ROLLUP_TASKS;
    struct kp_group group = {.task =
                                 add_task(sum, tasks ? &map->from->tasks.at[from->task] : &no_task),
                             .event = add_event(sum->block, &map->from->events.at[from->event]),
                             .cpu = tasks ? from->cpu : 0,
                             .context = from->context,
                             .detail = from->detail};
    uint64_t hash = kp_hash_bytes(0, &group, sizeof group);

    KP_INDEX_EACH(i, &sum->groups, hash)
        if (memcmp(&sum->block->groups.at[i], &group, sizeof group) == 0)
            return i;
    return kp_index_add(&sum->groups, hash, kp_vec_push(&sum->block->groups, group));
}

static void add_row(struct kp_block_sum *sum, const struct kp_row *row)
{
    uint64_t hash = kp_hash_mix(kp_hash_pair(row->group, row->node), row->waker);

    KP_INDEX_EACH(i, &sum->rows, hash) {
        struct kp_row *known = &sum->block->rows.at[i];

        if (known->group == row->group && known->node == row->node && known->waker == row->waker) {
            kp_row_add(known, row);
            return;
        }
    }
    kp_index_add(&sum->rows, hash, kp_vec_push(&sum->block->rows, *row));
}

static void add_head(struct kp_block_sum *sum, const struct kp_block *block)
{
    if (!sum->block) {
        sum->block = kp_block_create();
        sum->block->kind = block->kind;
        kp_vec_push(&sum->block->images, kp_image_copy(&block->images.at[0]));
        kp_vec_add(&sum->block->slices);
    }
    assert(kp_image_same(&sum->block->images.at[0], &block->images.at[0]));
    KP_EACH(slice, &block->slices)
        kp_span_cover(sum->block->slices.at, *slice);
    sum->block->samples += block->samples;
}

void kp_block_sum_add(struct kp_block_sum *sum, const struct kp_block *block)
{
    KP_AUTO_FREE uint32_t *regions = KP_NEW_ARRAY(uint32_t, block->regions.count);
    KP_AUTO_FREE uint32_t *nodes = KP_NEW_ARRAY(uint32_t, block->nodes.count);
    const struct block_map map = {sum, block, regions, nodes};
    uint32_t mapped = KP_NONE, group = 0;

    assert(block->kind == KP_STACK_SAMPLES || sum->level == KP_ROLLUP_STACKS);
    add_head(sum, block);
    KP_EACH(from, &block->rows) {
        struct kp_row row = *from;

        if (from->group != mapped)
            group = map_group(&map, &block->groups.at[mapped = from->group]);
        row.group = group;
        row.node = map_node(&map, from->node);
        row.waker = map_node(&map, from->waker);
        add_row(sum, &row);
    }
}

void kp_block_sum_release(struct kp_block_sum *sum)
{
    struct kp_index *indexes[] = {&sum->regions, &sum->nodes, &sum->tasks, &sum->groups,
                                  &sum->rows};

    for (size_t i = 0; i < KP_COUNT(indexes); i++)
        kp_index_release(indexes[i]);
    kp_block_destroy(KP_TAKE(sum->block));
}
