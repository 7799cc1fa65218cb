#include "profile/live/function_block.h"

#include <assert.h>

const struct kp_image kp_small_functions_image = {KP_IMAGE_LABEL, .name = KP_LABEL_SMALL,
                                                  .path = ""};

struct builder {
    const struct kp_block *whole;
    struct kp_binary *binary;
    struct kp_block *block;
    KP_VEC(uint64_t) starts; /* by node: where its function starts, or UINT64_MAX for none */
    struct kp_index node_index, group_index, row_index;
};

static bool find_start(const struct builder *builder, struct kp_node node, uint64_t *start)
{
    struct kp_found_symbol symbol;

    if (!kp_binary_find_symbol(builder->binary, builder->whole->regions.at[node.region].section,
                               node.offset, &symbol))
        return false;
    *start = symbol.offset;
    return true;
}

/* A function goes by its start, so that all blocks agree, unless no symbol is found there. */
static uint32_t add_node(struct builder *builder, struct kp_node node)
{
    uint64_t start = UINT64_MAX, again;
    bool named = find_start(builder, node, &start);
    uint64_t hash = kp_hash_mix(node.region, start);

    KP_INDEX_EACH(i, &builder->node_index, hash)
        if (builder->starts.at[i] == start && builder->block->nodes.at[i].region == node.region)
            return i;
    struct kp_node first = {KP_NONE, node.region, start};

    if (!named || !find_start(builder, first, &again) || again != start)
        first.offset = node.offset;
    kp_vec_push(&builder->starts, start);
    return kp_index_add(&builder->node_index, hash, kp_vec_push(&builder->block->nodes, first));
}

static uint32_t add_group(struct builder *builder, struct kp_group group)
{
    group.task = group.cpu = 0;
    uint64_t hash = kp_hash_bytes(0, &group, sizeof group);

    KP_INDEX_EACH(i, &builder->group_index, hash)
        if (memcmp(&builder->block->groups.at[i], &group, sizeof group) == 0)
            return i;
    return kp_index_add(&builder->group_index, hash, kp_vec_push(&builder->block->groups, group));
}

static void add_row(struct builder *builder, struct kp_row row)
{
    uint64_t hash = kp_hash_pair(row.group, row.node);

    KP_INDEX_EACH(i, &builder->row_index, hash) {
        struct kp_row *known = &builder->block->rows.at[i];

        if (known->group == row.group && known->node == row.node) {
            kp_row_add(known, &row);
            return;
        }
    }
    kp_index_add(&builder->row_index, hash, kp_vec_push(&builder->block->rows, row));
}

static struct kp_block *copy_tables(const struct kp_block *whole)
{
    struct kp_block *block = kp_block_create();

    block->samples = whole->samples;
    KP_EACH(image, &whole->images)
        kp_vec_push(&block->images, kp_image_copy(image));
    KP_EACH(region, &whole->regions)
        kp_vec_push(&block->regions, (struct kp_block_region){
                                         region->image, kp_strdup(region->section), region->hash});
    KP_EACH(event, &whole->events)
        kp_vec_push(&block->events, *event);
    KP_EACH(slice, &whole->slices)
        kp_vec_push(&block->slices, *slice);
    kp_vec_add(&block->tasks);
    return block;
}

/* Code with no symbol is one function, whatever its section. */
static struct kp_function_block finish(const struct builder *builder)
{
    struct kp_block *block = builder->block;
    struct kp_function_block functions = {block};

    for (size_t i = 0; i < builder->starts.count; i++) {
        uint64_t start = builder->starts.at[i];
        uint64_t hash = start == UINT64_MAX
                            ? kp_image_hash(block->images.at)
                            : kp_hash_mix(block->regions.at[block->nodes.at[i].region].hash, start);

        kp_vec_push(&functions.buckets, (uint16_t)(hash % KP_FUNCTION_BUCKETS));
    }
    uint32_t image = kp_vec_push(&block->images, kp_image_copy(&kp_small_functions_image));
    uint32_t region = kp_vec_push(&block->regions, (struct kp_block_region){image, kp_strdup("")});

    kp_vec_push(&block->nodes, (struct kp_node){KP_NONE, region});
    return functions;
}

struct kp_function_block kp_function_block_make(const struct kp_block *block,
                                                struct kp_binary *binary)
{
    struct builder builder = {block, binary, copy_tables(block)};

    assert(block->kind == KP_STACK_SAMPLES && binary->image->kind != KP_IMAGE_LABEL);
    KP_EACH(row, &block->rows) {
        struct kp_row merged = *row;

        merged.group = add_group(&builder, block->groups.at[row->group]);
        merged.node = add_node(&builder, block->nodes.at[row->node]);
        add_row(&builder, merged);
    }
    struct kp_function_block functions = finish(&builder);

    kp_vec_release(&builder.starts);
    kp_index_release(&builder.node_index);
    kp_index_release(&builder.group_index);
    kp_index_release(&builder.row_index);
    return functions;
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

    folded.rows = (__typeof__(folded.rows)){0};
    KP_EACH(row, &block->rows) {
        if (weights->buckets[functions->buckets.at[row->node]] >= least)
            kp_vec_push(&folded.rows, *row);
        else
            kp_row_add(&small[row->group], row);
    }
    for (uint32_t group = 0; group < block->groups.count; group++)
        if (small[group].count || small[group].weight)
            kp_vec_push(&folded.rows,
                        (struct kp_row){group, (uint32_t)functions->buckets.count,
                                        small[group].count, small[group].weight, .waker = KP_NONE});
    return folded;
}
