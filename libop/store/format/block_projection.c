#include "store/format/block_projection.h"

#include "base/order.h"

enum {
    ROWS_AHEAD = 16
};

/* Where an item of the source is in a target. It holds only while that is the current target. */
struct translation {
    uint32_t target, position;
};

struct kp_projection {
    const struct kp_block *from;
    const struct kp_block_key *key;
    struct kp_block *target;
    uint32_t target_number; /* counts from 1 */
    uint32_t own_image;     /* the source's position of the target's first image */
    /*
     * The target began empty and the key merges nothing, so what is distinct in the source needs no
     * search there. With it, the replay of 256 CPUs (tests/bench/run) takes 43% more CPU time.
     */
    bool only_copies;
    struct translation *regions, *nodes, *tasks, *events, *slices,
        *groups; /* by the source's position */
};

struct kp_projection *kp_projection_create(const struct kp_block *from,
                                           const struct kp_block_key *key)
{
    struct kp_projection *projection = KP_NEW(struct kp_projection);

    projection->from = from;
    projection->key = key;
    projection->regions = KP_NEW_ARRAY(struct translation, from->regions.count);
    projection->nodes = KP_NEW_ARRAY(struct translation, from->nodes.count);
    projection->tasks = KP_NEW_ARRAY(struct translation, from->tasks.count);
    projection->events = KP_NEW_ARRAY(struct translation, from->events.count);
    projection->slices = KP_NEW_ARRAY(struct translation, from->slices.count);
    projection->groups = KP_NEW_ARRAY(struct translation, from->groups.count);
    return projection;
}

void kp_projection_destroy(struct kp_projection *projection)
{
    if (!projection)
        return;
    free(projection->regions);
    free(projection->nodes);
    free(projection->tasks);
    free(projection->events);
    free(projection->slices);
    free(projection->groups);
    free(projection);
}

void kp_projection_aim(struct kp_projection *projection, struct kp_block *target, uint32_t image)
{
    const struct kp_image *own = &projection->from->images.at[image];

    if (!target->images.count) {
        target->kind = projection->from->kind;
        kp_block_add_image(target, own);
    }
    assert(kp_image_same(&target->images.at[0], own));
    projection->target = target;
    projection->target_number++;
    projection->own_image = image;
}

/* Whether the item has yet to be added to the target. The caller then does, and sets `position`. */
static bool claim(const struct kp_projection *projection, struct translation *item)
{
    if (item->target == projection->target_number)
        return false;
    item->target = projection->target_number;
    return true;
}

static struct kp_region source_region(const struct kp_projection *projection, uint32_t position)
{
    const struct kp_block_region *region = &projection->from->regions.at[position];

    return (struct kp_region){.image = &projection->from->images.at[region->image],
                              .section = region->section,
                              .hash = region->hash};
}

static uint32_t project_region(struct kp_projection *projection, uint32_t position)
{
    struct translation *known = &projection->regions[position];

    if (!claim(projection, known))
        return known->position;
    struct kp_region region = source_region(projection, position);

    /* The blocks of one file need not agree on whether its image's symbols are known. */
    if (projection->from->regions.at[position].image == projection->own_image)
        region = kp_region_make(&projection->target->images.at[0], region.section);
    known->position = kp_block_add_region(projection->target, &region);
    return known->position;
}

static bool is_in_program(const struct kp_block *block, const struct kp_node *node)
{
    const struct kp_image *image = &block->images.at[block->regions.at[node->region].image];

    return image->kind == KP_IMAGE_USER || kp_image_is_label(image, KP_LABEL_TOP);
}

uint32_t kp_block_kernel_caller(const struct kp_block *block, const struct kp_node *node)
{
    if (node->parent == KP_NONE || is_in_program(block, node) ||
        is_in_program(block, &block->nodes.at[node->parent]))
        return KP_NONE;
    return node->parent;
}

static uint32_t kept_caller(const struct kp_projection *projection, const struct kp_node *node)
{
    if (projection->key->drops_callers)
        return KP_NONE;
    if (projection->key->drops_user_callers)
        return kp_block_kernel_caller(projection->from, node);
    return node->parent;
}

static uint32_t project_node(struct kp_projection *projection, uint32_t position);

static uint32_t add_node(struct kp_projection *projection, const struct kp_node *from)
{
    const struct kp_block_key *key = projection->key;
    uint32_t parent = project_node(projection, kept_caller(projection, from));
    uint32_t region = project_region(projection, from->region);
    struct kp_node node = {.parent = parent, .region = region, .offset = from->offset};

    if (key->offset) {
        struct kp_region code = source_region(projection, from->region);

        node.offset = key->offset(key->context, &code, from->offset);
    }
    if (projection->only_copies)
        return kp_vec_push(&projection->target->nodes, node);
    return kp_block_add_node(projection->target, node);
}

static inline uint32_t project_node(struct kp_projection *projection, uint32_t position)
{
    if (position == KP_NONE)
        return KP_NONE;
    struct translation *known = &projection->nodes[position];

    if (claim(projection, known))
        known->position = add_node(projection, &projection->from->nodes.at[position]);
    return known->position;
}

static uint32_t project_task(struct kp_projection *projection, uint32_t position)
{
    struct translation *known = &projection->tasks[position];
    const struct kp_task *task = &projection->from->tasks.at[position];

    if (!claim(projection, known))
        return known->position;
    if (projection->key->drops_tasks)
        known->position = kp_block_add_task(projection->target, &(struct kp_task){0});
    else if (projection->only_copies)
        known->position = kp_vec_push(&projection->target->tasks, *task);
    else
        known->position = kp_block_add_task(projection->target, task);
    return known->position;
}

static uint32_t project_event(struct kp_projection *projection, uint32_t position)
{
    struct translation *known = &projection->events[position];

    if (claim(projection, known))
        known->position =
            kp_block_add_event(projection->target, &projection->from->events.at[position]);
    return known->position;
}

static uint32_t project_slice(struct kp_projection *projection, uint32_t position)
{
    struct translation *known = &projection->slices[position];

    if (!claim(projection, known))
        return known->position;
    const struct kp_block_key *key = projection->key;
    struct kp_slice slice = projection->from->slices.at[position];

    if (key->slice)
        slice = key->slice(key->context, slice);
    known->position = kp_block_add_slice(projection->target, slice);
    return known->position;
}

static uint32_t project_group(struct kp_projection *projection, uint32_t position)
{
    struct translation *known = &projection->groups[position];

    if (!claim(projection, known))
        return known->position;
    const struct kp_group *from = &projection->from->groups.at[position];
    struct kp_group group = {.slice = project_slice(projection, from->slice),
                             .task = project_task(projection, from->task),
                             .event = project_event(projection, from->event),
                             .cpu = projection->key->drops_tasks ? 0 : from->cpu,
                             .context = from->context,
                             .detail = from->detail,
                             .device = kp_block_add_device(
                                 projection->target, kp_block_device_of(projection->from, from)),
                             .span = from->span};

    if (projection->only_copies)
        known->position = kp_vec_push(&projection->target->groups, group);
    else
        known->position = kp_block_add_group(projection->target, group);
    return known->position;
}

void kp_projection_add(struct kp_projection *projection, const struct kp_row *row)
{
    struct kp_block *target = projection->target;
    uint32_t group = project_group(projection, row->group);
    uint32_t node = project_node(projection, row->node);
    uint32_t waker = project_node(projection, row->waker);

    if (projection->only_copies) {
        kp_vec_push(&target->rows, *row);
        struct kp_row *copy = kp_vec_last(&target->rows);

        copy->group = group;
        copy->node = node;
        copy->waker = waker;
    } else {
        kp_row_add(kp_block_get_row(target, group, node, waker), row);
    }
    if (kp_kinds[target->kind].counts_samples)
        target->samples += row->count;
}

void kp_block_project(struct kp_block *target, const struct kp_block *from,
                      const struct kp_block_key *key)
{
    KP_AUTO(kp_projection) projection = kp_projection_create(from, key);

    kp_projection_aim(projection, target, 0);
    KP_EACH(row, &from->rows)
        kp_projection_add(projection, row);
}

static uint32_t image_of_file(const struct kp_block *whole, const struct kp_row *row)
{
    if (kp_kinds[whole->kind].file)
        return 0;
    return whole->regions.at[whole->nodes.at[row->node].region].image;
}

/*
 * The rows of one file lie scattered among the others, so each is fetched some steps ahead, and
 * what it refers to half as many. Without that, the replay of 256 CPUs takes 17% more CPU time.
 */
static inline __attribute__((always_inline)) void
fetch_ahead(const struct kp_projection *projection, const struct kp_row *rows,
            const struct kp_rank *next)
{
    const struct kp_row *far = &rows[next[ROWS_AHEAD].position];
    const struct kp_row *near = &rows[next[ROWS_AHEAD / 2].position];

    __builtin_prefetch(far);
    __builtin_prefetch(&far->waker);
    __builtin_prefetch(&projection->from->nodes.at[near->node]);
    __builtin_prefetch(&projection->nodes[near->node]);
    __builtin_prefetch(&projection->from->groups.at[near->group]);
    __builtin_prefetch(&projection->groups[near->group]);
}

void kp_block_split(const struct kp_block *whole, const struct kp_row *rows, size_t count,
                    void (*visit)(void *context, const struct kp_block *part), void *context)
{
    static const struct kp_block_key everything;
    KP_AUTO(kp_projection) projection = kp_projection_create(whole, &everything);
    KP_AUTO_FREE struct kp_rank *by_image = kp_resize(NULL, count, sizeof *by_image);
    KP_AUTO(kp_block) part = kp_block_create();

    projection->only_copies = true;
    for (uint32_t i = 0; i < count; i++)
        by_image[i] = (struct kp_rank){.key = image_of_file(whole, &rows[i]), .position = i};
    kp_sort_ranks(by_image, count);
    for (size_t at = 0; at < count;) {
        uint32_t image = by_image[at].key;

        kp_block_clear(part);
        kp_projection_aim(projection, part, image);
        for (; at < count && by_image[at].key == image; at++) {
            if (at + ROWS_AHEAD < count)
                fetch_ahead(projection, rows, &by_image[at]);
            kp_projection_add(projection, &rows[by_image[at].position]);
        }
        visit(context, part);
    }
}
