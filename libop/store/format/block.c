#include "store/format/block.h"

#include <assert.h>

/* Most samples have an earlier one's stack, or differ from it in the innermost frame alone. */
enum {
    LIKELY_MISSING = 2
};

struct kp_region kp_region_make(const struct kp_image *image, const char *section)
{
    uint64_t hash = kp_hash_bytes(kp_image_hash(image) ^ image->id.symbol_hash, image->id.bytes,
                                  image->id.size);

    return (struct kp_region){image, section, kp_hash_string(hash, section)};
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
    kp_index_release(&block->image_index);
    kp_index_release(&block->region_index);
    kp_key_table_release(&block->keys);
    kp_vec_release(&block->last_rows);
}

void kp_block_release_tables(struct kp_block *block)
{
    kp_vec_release(&block->images);
    kp_vec_release(&block->regions);
    kp_vec_release(&block->nodes);
    kp_vec_release(&block->tasks);
    kp_vec_release(&block->events);
    kp_vec_release(&block->slices);
    kp_vec_release(&block->groups);
    kp_vec_release(&block->rows);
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
    kp_block_release_tables(block);
    free(block);
}

static uint32_t add_image(struct kp_block *block, const struct kp_image *image)
{
    uint64_t hash = kp_image_hash(image);

    KP_INDEX_EACH(i, &block->image_index, hash)
        if (kp_image_exactly_same(&block->images.at[i], image))
            return i;
    return kp_index_add(&block->image_index, hash,
                        kp_vec_push(&block->images, kp_image_copy(image)));
}

static uint32_t add_region(struct kp_block *block, const struct kp_region *region)
{
    KP_INDEX_EACH(i, &block->region_index, region->hash)
        if (block->regions.at[i].hash == region->hash)
            return i;
    struct kp_block_region copy = {add_image(block, region->image), kp_strdup(region->section),
                                   region->hash};

    return kp_index_add(&block->region_index, region->hash, kp_vec_push(&block->regions, copy));
}

/* `keys[i]` is that of the path from the outermost frame to frames[i]. */
static void make_path_keys(const struct kp_frame *frames, size_t depth, struct kp_key *keys)
{
    struct kp_key key = {1, 1}; /* those of tasks start from 0 */

    for (size_t i = depth; i--;)
        keys[i] = key = kp_key_extend(key, frames[i].region->hash, frames[i].offset);
}

/* Finds the longest path that is there already, and adds the frames inside it. */
static uint32_t add_stack(struct kp_block *block, const struct kp_frame *frames, size_t depth,
                          const struct kp_key *keys)
{
    const struct kp_region *last = NULL;
    uint32_t node = KP_NONE, region = 0;
    size_t missing = 0;

    for (; missing < depth && (node = kp_key_table_find(&block->keys, keys[missing])) == KP_NONE;
         missing++)
        for (size_t i = LIKELY_MISSING; missing == LIKELY_MISSING - 1 && i < depth; i++)
            kp_key_table_prefetch(&block->keys, keys[i]);
    while (missing--) {
        const struct kp_frame *frame = &frames[missing];
        if (frame->region != last)
            region = add_region(block, last = frame->region);
        node = kp_vec_push(&block->nodes, (struct kp_node){node, region, frame->offset});
        kp_key_table_add(&block->keys, keys[missing], node);
    }
    return node;
}

static uint32_t add_task(struct kp_block *block, const struct kp_task *task, struct kp_key key)
{
    uint32_t known = kp_key_table_find(&block->keys, key);

    return known != KP_NONE
               ? known
               : kp_key_table_add(&block->keys, key, kp_vec_push(&block->tasks, *task));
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

static uint32_t find_group(struct kp_block *block, const struct kp_sample *sample,
                           const struct kp_sample_keys *keys)
{
    uint32_t known = kp_key_table_find(&block->keys, keys->group);

    if (known != KP_NONE)
        return known;
    if (!kp_key_equal(keys->moment, block->moment_key)) {
        block->slice = add_slice(block, sample->slice);
        block->event = add_event(block, sample->event);
        block->moment_key = keys->moment;
    }
    struct kp_group group = {block->slice,    add_task(block, sample->task, keys->task),
                             block->event,    sample->cpu,
                             sample->context, sample->detail};

    return kp_key_table_add(&block->keys, keys->group, kp_vec_push(&block->groups, group));
}

static uint32_t add_group(struct kp_block *block, const struct kp_sample *sample,
                          const struct kp_sample_keys *keys)
{
    if (!kp_key_equal(keys->group, block->group_key)) {
        block->group = find_group(block, sample, keys);
        block->group_key = keys->group;
    }
    return block->group;
}

/*
 * Encoding sorts and merges the rows, which is cheaper than an index of them. Only the latest row
 * is added to, so that what repeats does not fill memory. Samples come in runs of one group. An
 * allocation and its free take turns, so for the other kinds it is the group's latest.
 */
static uint32_t add_row(struct kp_block *block, struct kp_row row)
{
    uint32_t of_block = (uint32_t)block->rows.count - 1, *latest = &of_block;

    if (block->kind != KP_STACK_SAMPLES) {
        if (row.group == block->last_rows.count)
            kp_vec_push(&block->last_rows, KP_NONE);
        latest = &block->last_rows.at[row.group];
    }
    struct kp_row *last = *latest == KP_NONE ? NULL : &block->rows.at[*latest];

    if (last && last->group == row.group && last->node == row.node && last->waker == row.waker)
        kp_row_add(last, &row);
    else
        *latest = kp_vec_push(&block->rows, row);
    return *latest;
}

struct kp_run_keys kp_run_keys_of(const struct kp_sample *sample)
{
    const struct kp_task *task = sample->task;
    const struct kp_event_info *event = sample->event;
    const uint64_t numbers[] = {(uint64_t)event->unit << 32 | event->flags,
                                event->unit_mask,
                                event->count,
                                event->period,
                                event->rate,
                                sample->slice.start};
    struct kp_run_keys keys = {
        kp_key_extend((struct kp_key){0}, 0, (uint64_t)task->tgid << 32 | task->tid)};

    keys.task = kp_key_extend_text(keys.task, task->comm, sizeof task->comm);
    keys.task = kp_key_extend_text(keys.task, task->program, sizeof task->program);
    keys.moment = kp_key_extend_text(keys.moment, event->name, sizeof event->name);
    for (size_t i = 0; i < KP_COUNT(numbers); i++)
        keys.moment = kp_key_extend(keys.moment, 0, numbers[i]);
    keys.group = kp_key_extend(kp_key_extend(keys.task, keys.moment.first, keys.moment.second), 0,
                               sample->cpu);
    return keys;
}

static void begin_block(struct kp_block *block, const struct kp_sample *sample)
{
    block->kind = sample->kind;
    add_image(block, sample->kind == KP_STACK_SAMPLES ? sample->frames->region->image
                                                      : kp_kinds[sample->kind].file);
}

void kp_block_prepare(struct kp_block *block, const struct kp_sample *sample,
                      const struct kp_run_keys *run, struct kp_sample_keys *keys)
{
    assert(sample->depth && KP_MAX(sample->depth, sample->waker_depth) <= KP_DEEPEST_STACK);
    if (!block->images.count)
        begin_block(block, sample);
    assert(block->kind == sample->kind);
    keys->task = run->task;
    keys->group = kp_key_extend(run->group, 0, sample->context + sample->detail * KP_CONTEXTS);
    keys->moment = run->moment;
    if (!kp_key_equal(keys->group, block->prepared_key)) {
        kp_key_table_prefetch(&block->keys, keys->group);
        kp_key_table_prefetch(&block->keys, keys->task);
    }
    block->prepared_key = keys->group;
    make_path_keys(sample->frames, sample->depth, keys->paths);
    for (size_t i = 0; i < LIKELY_MISSING && i < sample->depth; i++)
        kp_key_table_prefetch(&block->keys, keys->paths[i]);
}

static uint32_t add_waker(struct kp_block *block, const struct kp_sample *sample)
{
    struct kp_key keys[KP_DEEPEST_STACK];

    make_path_keys(sample->waker, sample->waker_depth, keys);
    return add_stack(block, sample->waker, sample->waker_depth, keys);
}

uint32_t kp_block_add_prepared(struct kp_block *block, const struct kp_sample *sample,
                               const struct kp_sample_keys *keys)
{
    struct kp_row row = {.group = add_group(block, sample, keys),
                         .node = add_stack(block, sample->frames, sample->depth, keys->paths),
                         .count = sample->count,
                         .weight = sample->weight,
                         .longest = sample->longest,
                         .runnable = sample->runnable};

    row.waker = sample->waker_depth ? add_waker(block, sample) : KP_NONE;
    block->samples += sample->kind == KP_STACK_SAMPLES ? sample->count : 0;
    return add_row(block, row);
}

uint32_t kp_block_add(struct kp_block *block, const struct kp_sample *sample)
{
    struct kp_run_keys run = kp_run_keys_of(sample);
    struct kp_sample_keys keys;

    kp_block_prepare(block, sample, &run, &keys);
    return kp_block_add_prepared(block, sample, &keys);
}

struct unrolled_stack {
    struct kp_region regions[KP_DEEPEST_STACK];
    struct kp_frame frames[KP_DEEPEST_STACK];
};

/* Returns the depth. */
static size_t unroll(const struct kp_block *block, uint32_t number, struct unrolled_stack *stack)
{
    size_t depth = 0;

    for (; number != KP_NONE && depth < KP_DEEPEST_STACK; depth++) {
        const struct kp_node *node = &block->nodes.at[number];
        const struct kp_block_region *region = &block->regions.at[node->region];
        stack->regions[depth] =
            (struct kp_region){&block->images.at[region->image], region->section, region->hash};
        stack->frames[depth] = (struct kp_frame){&stack->regions[depth], node->offset};
        number = node->parent;
    }
    return depth;
}

void kp_block_add_row(struct kp_block *block, const struct kp_block *from, const struct kp_row *row,
                      struct kp_slice slice)
{
    const struct kp_group *group = &from->groups.at[row->group];
    struct unrolled_stack stack, waker;

    kp_block_add(block, &(struct kp_sample){.frames = stack.frames,
                                            .depth = unroll(from, row->node, &stack),
                                            .task = &from->tasks.at[group->task],
                                            .event = &from->events.at[group->event],
                                            .slice = slice,
                                            .cpu = group->cpu,
                                            .context = (enum kp_context)group->context,
                                            .count = row->count,
                                            .weight = row->weight,
                                            .kind = from->kind,
                                            .detail = group->detail,
                                            .longest = row->longest,
                                            .runnable = row->runnable,
                                            .waker = waker.frames,
                                            .waker_depth = unroll(from, row->waker, &waker)});
}
