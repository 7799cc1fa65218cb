#include "profile/live/function_block.h"

#include "store/format/block_projection.h"

const struct kp_image kp_small_functions_image = {
    .kind = KP_IMAGE_LABEL, .name = KP_LABEL_SMALL, .path = ""};

/* The start of all code that has no symbol, which counts as one function. */
#define UNNAMED UINT64_MAX

struct function {
    uint64_t region, start; /* the key; the first is the region's hash */
    uint64_t offset;        /* of the node that stands for it */
};

KP_DEFINE_MAP_BY(function_map, struct function, region, start)

struct search {
    struct kp_binary *binary;
    struct function_map functions;
};

static uint64_t start_of(struct kp_binary *binary, const char *section, uint64_t offset)
{
    struct kp_found_symbol symbol;

    if (!kp_binary_find_symbol(binary, section, offset, &symbol))
        return UNNAMED;
    return symbol.offset;
}

/* A function goes by its start, so that all blocks agree, unless another symbol is found there. */
static uint64_t offset_of_function(void *context, const struct kp_region *region, uint64_t offset)
{
    struct search *search = context;
    uint64_t start = start_of(search->binary, region->section, offset);
    size_t known = search->functions.count;
    struct function *function = function_map_get(
        &search->functions,
        &(struct function){.region = region->hash, .start = start, .offset = offset});

    if (search->functions.count > known && start != UNNAMED &&
        start_of(search->binary, region->section, start) == start)
        function->offset = start;
    return function->offset;
}

static uint16_t bucket_of(const struct kp_block *block, const struct function *function)
{
    if (function->start == UNNAMED)
        return (uint16_t)(kp_image_hash(block->images.at) % KP_FUNCTION_BUCKETS);
    return (uint16_t)(function_map_hash(function) % KP_FUNCTION_BUCKETS);
}

struct kp_function_block kp_function_block_make(const struct kp_block *block,
                                                struct kp_binary *binary)
{
    struct search search = {.binary = binary};
    const struct kp_block_key key = {.drops_callers = true,
                                     .drops_tasks = true,
                                     .offset = offset_of_function,
                                     .context = &search};
    struct kp_function_block made = {.block = kp_block_create()};
    struct kp_region small = kp_region_make(&kp_small_functions_image, "");

    assert(!kp_kinds[block->kind].file && binary->image->kind != KP_IMAGE_LABEL);
    kp_block_project(made.block, block, &key);
    /* Each new function made a new node, so the two tables are in the same order. */
    assert(search.functions.count == made.block->nodes.count);
    KP_EACH(function, &search.functions)
        kp_vec_push(&made.buckets, bucket_of(block, function));
    kp_block_add_node(
        made.block,
        (struct kp_node){.parent = KP_NONE, .region = kp_block_add_region(made.block, &small)});
    kp_block_seal(made.block);
    function_map_release(&search.functions);
    return made;
}

void kp_function_block_release(struct kp_function_block *functions)
{
    kp_block_destroy(KP_TAKE(functions->block));
    kp_vec_release(&functions->buckets);
}

void kp_function_block_weigh(const struct kp_function_block *functions,
                             const struct kp_selection *selection,
                             struct kp_function_weights *weights)
{
    const struct kp_block *block = functions->block;
    bool selected[KP_CONTEXTS];

    for (enum kp_context context = 0; context < KP_CONTEXTS; context++)
        selected[context] = kp_selection_takes_context(selection, context);
    KP_EACH(row, &block->rows) {
        uint64_t weight = selected[block->groups.at[row->group].context] ? row->weight : 0;

        weights->buckets[functions->buckets.at[row->node]] += weight;
        weights->whole += weight;
    }
}

struct kp_block kp_function_block_fold(const struct kp_function_block *functions,
                                       const struct kp_function_weights *weights, double percent)
{
    const struct kp_block *block = functions->block;
    KP_AUTO_FREE struct kp_row *small = KP_NEW_ARRAY(struct kp_row, block->groups.count);
    uint64_t least = (uint64_t)((double)weights->whole * percent / 100);
    struct kp_block folded = *block;

    folded.rows = (struct kp_block_rows){0};
    KP_EACH(row, &block->rows) {
        if (weights->buckets[functions->buckets.at[row->node]] >= least)
            kp_vec_push(&folded.rows, *row);
        else
            kp_row_add(&small[row->group], row);
    }
    for (uint32_t group = 0; group < block->groups.count; group++)
        if (small[group].count || small[group].weight)
            kp_vec_push(&folded.rows, (struct kp_row){.group = group,
                                                      .node = (uint32_t)functions->buckets.count,
                                                      .count = small[group].count,
                                                      .weight = small[group].weight,
                                                      .waker = KP_NONE});
    return folded;
}
