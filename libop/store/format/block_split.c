#include "store/format/block_split.h"

#include "base/order.h"

/* A file's rows lie scattered, so each is fetched this many ahead, and its node half as many. */
enum {
    ROWS_AHEAD = 16
};

/*
 * From the whole's numbers to a part's. It counts on through all parts, so that it need not be
 * cleared for each: what is `before` or less was an earlier part's.
 */
struct renumbering {
    uint32_t *numbers;
    uint32_t before, latest;
};

enum {
    IMAGES,
    REGIONS,
    NODES,
    TASKS,
    EVENTS,
    SLICES,
    GROUPS,
    TABLES
};

struct splitter {
    const struct kp_block *whole;
    const struct kp_row *rows;
    size_t count;
    struct kp_order order; /* of the rows, by image */
    struct renumbering tables[TABLES];
    struct kp_block part;
};

/* Changes `*number` to the part's. Returns whether it is new there, and so must be added next. */
static bool renumber(struct renumbering *table, uint32_t *number)
{
    uint32_t *known = &table->numbers[*number];
    bool is_new = *known <= table->before;

    if (is_new)
        *known = ++table->latest;
    *number = *known - table->before - 1;
    return is_new;
}

static uint32_t take_image(struct splitter *splitter, uint32_t number)
{
    const struct kp_image *image = &splitter->whole->images.at[number];

    if (renumber(&splitter->tables[IMAGES], &number))
        kp_vec_push(&splitter->part.images, *image);
    return number;
}

static uint32_t take_region(struct splitter *splitter, uint32_t number)
{
    const struct kp_block_region *region = &splitter->whole->regions.at[number];

    if (renumber(&splitter->tables[REGIONS], &number))
        kp_vec_push(&splitter->part.regions,
                    (struct kp_block_region){take_image(splitter, region->image), region->section,
                                             region->hash});
    return number;
}

static uint32_t take_node(struct splitter *splitter, uint32_t number)
{
    struct renumbering *table = &splitter->tables[NODES];

    if (number == KP_NONE)
        return KP_NONE;
    const struct kp_node *node = &splitter->whole->nodes.at[number];

    if (table->numbers[number] <= table->before) {
        uint32_t parent = take_node(splitter, node->parent);

        kp_vec_push(&splitter->part.nodes,
                    (struct kp_node){parent, take_region(splitter, node->region), node->offset});
    }
    renumber(table, &number);
    return number;
}

static uint32_t take_group(struct splitter *splitter, uint32_t number)
{
    const struct kp_block *whole = splitter->whole;
    const struct kp_group *from = &whole->groups.at[number];
    struct kp_block *part = &splitter->part;

    if (!renumber(&splitter->tables[GROUPS], &number))
        return number;
    struct kp_group group = *from;

    if (renumber(&splitter->tables[TASKS], &group.task))
        kp_vec_push(&part->tasks, whole->tasks.at[from->task]);
    if (renumber(&splitter->tables[EVENTS], &group.event))
        kp_vec_push(&part->events, whole->events.at[from->event]);
    if (renumber(&splitter->tables[SLICES], &group.slice))
        kp_vec_push(&part->slices, whole->slices.at[from->slice]);
    return kp_vec_push(&part->groups, group);
}

static void take_row(struct splitter *splitter, const struct kp_row *from)
{
    struct kp_block *part = &splitter->part;
    struct kp_row *row = &part->rows.at[part->rows.count++];

    *row = *from;
    row->group = take_group(splitter, from->group);
    row->node = take_node(splitter, from->node);
    row->waker = take_node(splitter, from->waker);
    part->samples += part->kind == KP_STACK_SAMPLES ? from->count : 0;
}

KP_PREFETCHER fetch_ahead(const struct splitter *splitter, size_t at)
{
    if (at + ROWS_AHEAD >= splitter->count)
        return;
    const struct kp_row *far = &splitter->rows[splitter->order.items[at + ROWS_AHEAD]],
                        *near = &splitter->rows[splitter->order.items[at + ROWS_AHEAD / 2]];

    __builtin_prefetch(far);
    __builtin_prefetch(&far->waker);
    __builtin_prefetch(&splitter->whole->nodes.at[near->node]);
    __builtin_prefetch(&splitter->tables[NODES].numbers[near->node]);
    __builtin_prefetch(&splitter->whole->groups.at[near->group]);
    __builtin_prefetch(&splitter->tables[GROUPS].numbers[near->group]);
}

static void fill_part(struct splitter *splitter, uint32_t image, size_t start, size_t end)
{
    struct kp_block *part = &splitter->part;

    for (size_t i = 0; i < TABLES; i++)
        splitter->tables[i].before = splitter->tables[i].latest;
    part->images.count = part->regions.count = part->nodes.count = part->tasks.count = 0;
    part->events.count = part->slices.count = part->groups.count = part->rows.count = 0;
    part->samples = 0;
    take_image(splitter, image);
    kp_vec_reserve(&part->rows, end - start);
    for (size_t at = start; at < end; at++) {
        fetch_ahead(splitter, at);
        take_row(splitter, &splitter->rows[splitter->order.items[at]]);
    }
}

/* The other kinds have one file each, whose image is the first. */
static uint32_t file_image(const struct kp_block *whole, const struct kp_row *row)
{
    return whole->kind == KP_STACK_SAMPLES
               ? whole->regions.at[whole->nodes.at[row->node].region].image
               : 0;
}

static void sort_rows(struct splitter *splitter)
{
    KP_AUTO_FREE uint32_t *images = kp_resize(NULL, splitter->count, sizeof *images);

    for (size_t i = 0; i < splitter->count; i++)
        images[i] = file_image(splitter->whole, &splitter->rows[i]);
    splitter->order = kp_order_by_key(images, splitter->count, splitter->whole->images.count);
}

static void create_tables(struct splitter *splitter)
{
    const struct kp_block *whole = splitter->whole;
    const size_t counts[TABLES] = {[IMAGES] = whole->images.count, [REGIONS] = whole->regions.count,
                                   [NODES] = whole->nodes.count,   [TASKS] = whole->tasks.count,
                                   [EVENTS] = whole->events.count, [SLICES] = whole->slices.count,
                                   [GROUPS] = whole->groups.count};

    for (size_t i = 0; i < TABLES; i++)
        splitter->tables[i].numbers = KP_NEW_ARRAY(uint32_t, counts[i]);
}

static void splitter_release(struct splitter *splitter)
{
    kp_block_release_tables(&splitter->part);
    for (size_t i = 0; i < TABLES; i++)
        free(splitter->tables[i].numbers);
    kp_order_release(&splitter->order);
}

void kp_block_split(const struct kp_block *whole, const struct kp_row *rows, size_t count,
                    void (*visit)(void *context, const struct kp_block *part), void *context)
{
    KP_CLEANUP(splitter_release)
    struct splitter splitter = {whole, rows, count, .part.kind = whole->kind};

    create_tables(&splitter);
    sort_rows(&splitter);
    for (uint32_t image = 0, start = 0; start < count; start = splitter.order.ends[image++]) {
        if (start == splitter.order.ends[image])
            continue;
        fill_part(&splitter, image, start, splitter.order.ends[image]);
        visit(context, &splitter.part);
    }
}
