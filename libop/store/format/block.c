#include "store/format/block.h"

static uint64_t node_hash(const struct kp_node *node)
{
    return kp_hash_mix(kp_hash_pair(node->parent, node->region), node->offset);
}

static uint64_t task_hash(const struct kp_task *task)
{
    return kp_hash_bytes(kp_hash_pair(task->tgid, task->tid), task->comm, sizeof task->comm);
}

static uint64_t device_hash(const struct kp_device *device)
{
    return kp_hash_bytes(0, device, sizeof *device);
}

static uint64_t event_hash(const struct kp_event_info *event)
{
    return kp_hash_mix(event->rate, event->period);
}

static uint64_t group_hash(const struct kp_group *group)
{
    uint64_t hash = kp_hash_pair(group->slice, group->task);

    hash = kp_hash_mix(hash, (uint64_t)group->event << 32 | group->cpu);
    hash = kp_hash_mix(hash, (uint64_t)group->device << 32 | group->span.bucket);
    return kp_hash_mix(hash, (uint64_t)group->context << 32 | group->detail);
}

#define SAME_BYTES(a, b) (memcmp(a, b, sizeof *(a)) == 0)

KP_DEFINE_MAP_FUNCTIONS(kp_block_images, struct kp_image, kp_image_hash, kp_image_exactly_same)
KP_DEFINE_MAP_FUNCTIONS_BY(kp_block_regions, struct kp_block_region, hash)
KP_DEFINE_MAP_FUNCTIONS(kp_block_nodes, struct kp_node, node_hash, SAME_BYTES)
KP_DEFINE_MAP_FUNCTIONS(kp_block_tasks, struct kp_task, task_hash, SAME_BYTES)
KP_DEFINE_MAP_FUNCTIONS(kp_block_devices, struct kp_device, device_hash, SAME_BYTES)
KP_DEFINE_MAP_FUNCTIONS(kp_block_events, struct kp_event_info, event_hash, SAME_BYTES)
KP_DEFINE_MAP_FUNCTIONS_BY(kp_block_slices, struct kp_slice, start)
KP_DEFINE_MAP_FUNCTIONS(kp_block_groups, struct kp_group, group_hash, SAME_BYTES)
KP_DEFINE_MAP_FUNCTIONS_BY(kp_block_rows, struct kp_row, group, node, waker)

const char *kp_context_name(enum kp_context context)
{
    static const char *const names[KP_CONTEXTS] = {
        [KP_CONTEXT_UNKNOWN] = "unknown", [KP_CONTEXT_PROCESS] = "process",
        [KP_CONTEXT_KTHREAD] = "kthread", [KP_CONTEXT_SOFTIRQ] = "softirq",
        [KP_CONTEXT_HARDIRQ] = "hardirq", [KP_CONTEXT_IDLE] = "idle"};

    return names[context];
}

struct kp_block *kp_block_create(void)
{
    return KP_NEW(struct kp_block);
}

void kp_block_seal(struct kp_block *block)
{
    kp_block_images_drop_index(&block->images);
    kp_block_regions_drop_index(&block->regions);
    kp_block_nodes_drop_index(&block->nodes);
    kp_block_tasks_drop_index(&block->tasks);
    kp_block_devices_drop_index(&block->devices);
    kp_block_events_drop_index(&block->events);
    kp_block_slices_drop_index(&block->slices);
    kp_block_groups_drop_index(&block->groups);
    kp_block_rows_drop_index(&block->rows);
    kp_path_table_release(&block->paths);
    kp_vec_release(&block->latest_rows);
}

void kp_block_clear(struct kp_block *block)
{
    kp_block_seal(block);
    KP_EACH(image, &block->images)
        kp_image_release(image);
    KP_EACH(region, &block->regions)
        free(region->section);
    block->images.count = block->regions.count = block->nodes.count = block->tasks.count = 0;
    block->events.count = block->slices.count = block->groups.count = block->rows.count = 0;
    block->devices.count = 0;
    block->samples = 0;
}

void kp_block_destroy(struct kp_block *block)
{
    if (!block)
        return;
    kp_block_clear(block);
    free(block->images.at);
    free(block->regions.at);
    free(block->nodes.at);
    free(block->tasks.at);
    free(block->devices.at);
    free(block->events.at);
    free(block->slices.at);
    free(block->groups.at);
    free(block->rows.at);
    free(block);
}

uint32_t kp_block_add_image(struct kp_block *block, const struct kp_image *image)
{
    size_t known = block->images.count;
    uint32_t position = kp_block_images_add(&block->images, image);

    if (position == known)
        block->images.at[position] = kp_image_copy(image);
    return position;
}

uint32_t kp_block_add_region(struct kp_block *block, const struct kp_region *region)
{
    size_t known = block->regions.count;
    uint32_t position =
        kp_block_regions_add(&block->regions, &(struct kp_block_region){.hash = region->hash});

    if (position == known) {
        block->regions.at[position].image = kp_block_add_image(block, region->image);
        block->regions.at[position].section = kp_strdup(region->section);
    }
    return position;
}

uint32_t kp_block_add_node(struct kp_block *block, struct kp_node node)
{
    return kp_block_nodes_add(&block->nodes, &node);
}

uint32_t kp_block_add_task(struct kp_block *block, const struct kp_task *task)
{
    return kp_block_tasks_add(&block->tasks, task);
}

uint32_t kp_block_add_event(struct kp_block *block, const struct kp_event_info *event)
{
    return kp_block_events_add(&block->events, event);
}

uint32_t kp_block_add_slice(struct kp_block *block, struct kp_slice slice)
{
    return kp_block_slices_add(&block->slices, &slice);
}

uint32_t kp_block_add_group(struct kp_block *block, struct kp_group group)
{
    return kp_block_groups_add(&block->groups, &group);
}

uint32_t kp_block_add_device(struct kp_block *block, const struct kp_device *device)
{
    if (!device)
        return 0;
    return kp_block_devices_add(&block->devices, device) + 1;
}

struct kp_row *kp_block_get_row(struct kp_block *block, uint32_t group, uint32_t node,
                                uint32_t waker)
{
    return kp_block_rows_get(&block->rows,
                             &(struct kp_row){.group = group, .node = node, .waker = waker});
}

uint64_t kp_block_count(const struct kp_block *block)
{
    uint64_t count = 0;

    KP_EACH(row, &block->rows)
        count += row->count;
    return count;
}

/*
 * Most samples have an earlier one's stack, or differ from it only in the innermost frame. So the
 * search goes by whole paths, from the innermost frame outward, and seldom takes more than two
 * steps. Going node by node, the replay of 256 CPUs (tests/bench/run) takes 2.6 times the CPU time.
 */
static uint32_t add_stack(struct kp_block *block, const struct kp_frame *frames, size_t depth,
                          const struct kp_sample_paths *paths)
{
    uint32_t node = KP_NONE;
    size_t missing = 0;

    for (; missing < depth; missing++) {
        node = kp_path_table_find(&block->paths, paths->at[missing]);
        if (node != KP_NONE)
            break;
    }
    while (missing--) {
        struct kp_node callee = {.parent = node,
                                 .region = kp_block_add_region(block, frames[missing].region),
                                 .offset = frames[missing].offset};

        node = kp_vec_push(&block->nodes, callee);
        kp_path_table_add(&block->paths, paths->at[missing], node);
    }
    return node;
}

static uint32_t add_waker(struct kp_block *block, const struct kp_sample *sample)
{
    struct kp_sample_paths paths;

    kp_paths_of(sample->waker, sample->waker_depth, paths.at);
    return add_stack(block, sample->waker, sample->waker_depth, &paths);
}

static bool is_in_group(const struct kp_block *block, const struct kp_sample *sample,
                        const struct kp_group *group)
{
    return group->cpu == sample->cpu && group->context == sample->context &&
           group->detail == sample->detail && !group->device && !sample->device &&
           SAME_BYTES(&group->span, &sample->span) &&
           kp_block_slices_same(&block->slices.at[group->slice], &sample->slice) &&
           SAME_BYTES(&block->tasks.at[group->task], sample->task) &&
           SAME_BYTES(&block->events.at[group->event], sample->event);
}

/* A ring holds many samples of one task in a row. Without the shortcut, that replay takes 12% more.
 */
static uint32_t add_group_of(struct kp_block *block, const struct kp_sample *sample)
{
    if (block->groups.count && is_in_group(block, sample, &block->groups.at[block->latest_group]))
        return block->latest_group;
    struct kp_group group = {.slice = kp_block_add_slice(block, sample->slice),
                             .task = kp_block_add_task(block, sample->task),
                             .event = kp_block_add_event(block, sample->event),
                             .cpu = sample->cpu,
                             .context = sample->context,
                             .detail = sample->detail,
                             .device = kp_block_add_device(block, sample->device),
                             .span = sample->span};

    block->latest_group = kp_block_add_group(block, group);
    return block->latest_group;
}

/*
 * Only the group's latest row is looked at, which is enough to keep what repeats from filling
 * memory. Encoding has to sort the rows anyway, and merges the rest. With kp_block_get_row(), that
 * replay takes 44% more.
 */
static uint32_t append_row(struct kp_block *block, struct kp_row row)
{
    if (row.group == block->latest_rows.count)
        kp_vec_push(&block->latest_rows, KP_NONE);
    uint32_t *latest = &block->latest_rows.at[row.group];

    if (*latest != KP_NONE && kp_block_rows_same(&block->rows.at[*latest], &row))
        kp_row_add(&block->rows.at[*latest], &row);
    else
        *latest = kp_vec_push(&block->rows, row);
    return *latest;
}

void kp_block_prepare(const struct kp_block *block, const struct kp_sample *sample,
                      struct kp_sample_paths *paths)
{
    assert(sample->depth && KP_MAX(sample->depth, sample->waker_depth) <= KP_DEEPEST_STACK);
    kp_paths_of(sample->frames, sample->depth, paths->at);
    for (size_t i = 0; i < 2 && i < sample->depth; i++)
        kp_path_table_prefetch(&block->paths, paths->at[i]);
}

uint32_t kp_block_add_prepared(struct kp_block *block, const struct kp_sample *sample,
                               const struct kp_sample_paths *paths)
{
    const struct kp_kind *kind = &kp_kinds[sample->kind];

    if (!block->images.count) {
        block->kind = sample->kind;
        kp_block_add_image(block, kind->file ? kind->file : sample->frames->region->image);
    }
    assert(block->kind == sample->kind);
    uint32_t group = add_group_of(block, sample);
    uint32_t node = add_stack(block, sample->frames, sample->depth, paths);
    uint32_t waker = sample->waker_depth ? add_waker(block, sample) : KP_NONE;

    if (kind->counts_samples)
        block->samples += sample->count;
    return append_row(block, (struct kp_row){.group = group,
                                             .node = node,
                                             .count = sample->count,
                                             .weight = sample->weight,
                                             .longest = sample->longest,
                                             .runnable = sample->runnable,
                                             .waker = waker});
}

uint32_t kp_block_add(struct kp_block *block, const struct kp_sample *sample)
{
    struct kp_sample_paths paths;

    kp_block_prepare(block, sample, &paths);
    return kp_block_add_prepared(block, sample, &paths);
}
