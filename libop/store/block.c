#include "store/block.h"

struct kp_region kp_region_make(const struct kp_image *image, const char *section)
{
    uint64_t image_hash = kp_image_hash(image);
    return (struct kp_region){image, section, image_hash, kp_hash_string(image_hash, section)};
}

const char *kp_context_name(enum kp_context context)
{
    static const char *const names[] = {"unknown", "process", "kthread",
                                        "softirq", "hardirq", "idle"};
    return names[context];
}

struct kp_block *kp_block_create(void)
{
    return KP_NEW(struct kp_block);
}

void kp_block_seal(struct kp_block *block)
{
    kp_index_release(&block->region_index);
    kp_index_release(&block->node_index);
    kp_index_release(&block->task_index);
    kp_index_release(&block->group_index);
    kp_index_release(&block->callers_index);
    kp_vec_release(&block->last_rows);
}

void kp_block_destroy(struct kp_block *block)
{
    if (!block)
        return;
    kp_block_seal(block);
    KP_EACH(image, &block->images)
        kp_image_release(image);
    KP_EACH(region, &block->regions)
        free(region->section);
    free(block->images.at);
    free(block->regions.at);
    free(block->nodes.at);
    free(block->tasks.at);
    free(block->events.at);
    free(block->slices.at);
    free(block->groups.at);
    free(block->rows.at);
    free(block);
}

static uint32_t add_image(struct kp_block *block, const struct kp_image *image)
{
    for (uint32_t i = 0; i < block->images.count; i++)
        if (kp_image_same(&block->images.at[i], image))
            return i;
    return kp_vec_push(&block->images, kp_image_copy(image));
}

static uint32_t add_region(struct kp_block *block, const struct kp_region *region)
{
    KP_INDEX_EACH(i, &block->region_index, region->hash) {
        const struct kp_block_region *known = &block->regions.at[i];
        if (known->hash == region->hash &&
            kp_image_same(&block->images.at[known->image], region->image))
            return i;
    }
    struct kp_block_region copy = {add_image(block, region->image), kp_strdup(region->section),
                                   region->hash};
    return kp_index_add(&block->region_index, region->hash, kp_vec_push(&block->regions, copy));
}

static uint32_t add_node(struct kp_block *block, struct kp_node node)
{
    /* A new path's nodes are added in a row, so the child is most often right behind its parent. */
    uint32_t next = node.parent + 1;
    if (next < block->nodes.count && memcmp(&block->nodes.at[next], &node, sizeof node) == 0)
        return next;
    if (next == block->nodes.count)
        return kp_vec_push(&block->nodes, node);
    uint64_t hash = kp_hash_mix(kp_hash_pair(node.parent, node.region), node.offset);
    KP_INDEX_EACH(i, &block->node_index, hash)
        if (memcmp(&block->nodes.at[i], &node, sizeof node) == 0)
            return i;
    return kp_index_add(&block->node_index, hash, kp_vec_push(&block->nodes, node));
}

static bool is_path(const struct kp_block *block, uint32_t node, const struct kp_frame *frames,
                    size_t depth)
{
    for (; depth && node != KP_NONE; depth--, frames++, node = block->nodes.at[node].parent)
        if (block->nodes.at[node].offset != frames->offset ||
            block->regions.at[block->nodes.at[node].region].hash != frames->region->hash)
            return false;
    return !depth && node == KP_NONE;
}

/* Most samples differ from an earlier one in the innermost frame alone, so callers are looked up
 * whole. */
static uint32_t add_callers(struct kp_block *block, const struct kp_frame *frames, size_t depth,
                            uint64_t hash)
{
    const struct kp_region *last = NULL;
    uint32_t node = KP_NONE, region = 0;

    KP_INDEX_EACH(i, &block->callers_index, hash)
        if (is_path(block, i, frames, depth))
            return i;
    while (depth--) {
        if (frames[depth].region != last) {
            last = frames[depth].region;
            region = add_region(block, last);
        }
        node = add_node(block, (struct kp_node){node, region, frames[depth].offset});
    }
    return kp_index_add(&block->callers_index, hash, node);
}

static uint64_t hash_callers(const struct kp_sample *sample)
{
    uint64_t hash = 0;

    for (size_t i = 1; i < sample->depth; i++)
        hash = kp_hash_mix(hash, sample->frames[i].region->hash + sample->frames[i].offset);
    return hash;
}

static uint32_t add_task(struct kp_block *block, const struct kp_task *task)
{
    uint64_t hash = kp_hash_bytes(task->tid, task->comm, sizeof task->comm);
    KP_INDEX_EACH(i, &block->task_index, hash)
        if (memcmp(&block->tasks.at[i], task, sizeof *task) == 0)
            return i;
    return kp_index_add(&block->task_index, hash, kp_vec_push(&block->tasks, *task));
}

static uint32_t add_event(struct kp_block *block, const struct kp_event_info *event)
{
    for (uint32_t i = 0; i < block->events.count; i++)
        if (memcmp(&block->events.at[i], event, sizeof *event) == 0)
            return i;
    return kp_vec_push(&block->events, *event);
}

static uint32_t add_slice(struct kp_block *block, struct kp_slice slice)
{
    for (uint32_t i = (uint32_t)block->slices.count; i--;)
        if (block->slices.at[i].start == slice.start)
            return i;
    return kp_vec_push(&block->slices, slice);
}

static bool is_in_group(const struct kp_block *block, const struct kp_group *group,
                        const struct kp_sample *sample)
{
    return group->cpu == sample->cpu && group->context == sample->context &&
           block->slices.at[group->slice].start == sample->slice.start &&
           memcmp(&block->tasks.at[group->task], sample->task, sizeof *sample->task) == 0 &&
           memcmp(&block->events.at[group->event], sample->event, sizeof *sample->event) == 0;
}

static uint32_t add_group(struct kp_block *block, const struct kp_sample *sample)
{
    uint64_t hash = kp_hash_mix(
        kp_hash_mix(sample->slice.start, (uint64_t)sample->cpu << 32 | sample->task->tid),
        sample->context);

    KP_INDEX_EACH(i, &block->group_index, hash)
        if (is_in_group(block, &block->groups.at[i], sample))
            return i;
    struct kp_group group = {add_slice(block, sample->slice), add_task(block, sample->task),
                             add_event(block, sample->event), sample->cpu, sample->context};
    return kp_index_add(&block->group_index, hash, kp_vec_push(&block->groups, group));
}

void kp_block_add(struct kp_block *block, const struct kp_sample *sample)
{
    uint64_t callers = hash_callers(sample);

    kp_index_prefetch(&block->callers_index, callers);
    /* The innermost frame's region comes first, so that its image is the block's first. */
    struct kp_node leaf = {KP_NONE, add_region(block, sample->frames->region),
                           sample->frames->offset};
    struct kp_row row = {add_group(block, sample), 0, sample->count, sample->weight};

    if (sample->depth > 1)
        leaf.parent = add_callers(block, sample->frames + 1, sample->depth - 1, callers);
    row.node = add_node(block, leaf);
    struct kp_row *last =
        row.group < block->last_rows.count ? &block->rows.at[block->last_rows.at[row.group]] : NULL;

    block->samples += sample->count;
    /* Encoding sorts and merges the rows, which is cheaper than an index of them. This is for idle
     * CPUs. */
    if (last && last->node == row.node) {
        last->count += row.count;
        last->weight += row.weight;
        return;
    }
    if (!last)
        kp_vec_add(&block->last_rows);
    block->last_rows.at[row.group] = kp_vec_push(&block->rows, row);
}

void kp_block_add_row(struct kp_block *block, const struct kp_block *from, const struct kp_row *row,
                      struct kp_slice slice)
{
    struct kp_region regions[KP_DEEPEST_STACK];
    struct kp_frame frames[KP_DEEPEST_STACK];
    const struct kp_group *group = &from->groups.at[row->group];
    size_t depth = 0;
    uint32_t number = row->node;
    do {
        const struct kp_node *node = &from->nodes.at[number];
        const struct kp_block_region *region = &from->regions.at[node->region];
        regions[depth] =
            (struct kp_region){&from->images.at[region->image], region->section, 0, region->hash};
        frames[depth] = (struct kp_frame){&regions[depth], node->offset};
        number = node->parent;
    } while (++depth < KP_DEEPEST_STACK && number != KP_NONE);
    kp_block_add(block,
                 &(struct kp_sample){frames, depth, &from->tasks.at[group->task],
                                     &from->events.at[group->event], slice, group->cpu,
                                     (enum kp_context)group->context, row->count, row->weight});
}
