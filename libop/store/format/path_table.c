#include "store/format/path_table.h"

enum {
    FEWEST_SLOTS = 64,
    SLOTS_IN_CACHE_LINE = 4
};

/* `second` takes in all earlier values of `first`, and so tells apart two paths that meet in that.
 */
void kp_paths_of(const struct kp_frame *frames, size_t depth, struct kp_path *paths)
{
    struct kp_path path = {.first = 1, .second = 1};

    for (size_t i = depth; i--;) {
        uint64_t frame = kp_hash_mix(frames[i].region->hash, frames[i].offset);

        path.second = (path.second << 31 | path.second >> 33) + path.first + frames[i].offset;
        path.first = path.first * 0xd6e8feb86659fd93ULL + frame;
        paths[i] = path;
    }
}

/* A search starts at the first slot of a cache line, so that most end within it. */
static struct kp_path_slot *slot_at(const struct kp_path_table *table, uint64_t first, size_t step)
{
    return &table->slots[(first * SLOTS_IN_CACHE_LINE + step) & (table->size - 1)];
}

void kp_path_table_prefetch(const struct kp_path_table *table, struct kp_path path)
{
    if (table->slots)
        __builtin_prefetch(slot_at(table, path.first, 0));
}

uint32_t kp_path_table_find(const struct kp_path_table *table, struct kp_path path)
{
    if (!table->slots)
        return KP_NONE;
    for (size_t step = 0;; step++) {
        const struct kp_path_slot *slot = slot_at(table, path.first, step);

        if (slot->node == KP_NONE ||
            (slot->first == path.first && slot->second == (uint32_t)path.second))
            return slot->node;
    }
}

static void put(struct kp_path_table *table, struct kp_path_slot slot)
{
    size_t step = 0;

    while (slot_at(table, slot.first, step)->node != KP_NONE)
        step++;
    *slot_at(table, slot.first, step) = slot;
}

static void grow(struct kp_path_table *table)
{
    KP_AUTO_FREE struct kp_path_slot *old = table->slots;
    size_t old_size = table->size;

    table->size = KP_MAX(2 * old_size, (size_t)FEWEST_SLOTS);
    table->slots = kp_alloc_table(table->size, sizeof *table->slots);
    memset(table->slots, 0xff, table->size * sizeof *table->slots);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].node != KP_NONE)
            put(table, old[i]);
}

void kp_path_table_add(struct kp_path_table *table, struct kp_path path, uint32_t node)
{
    if (table->used >= table->size - table->size / 3)
        grow(table);
    put(table,
        (struct kp_path_slot){.first = path.first, .second = (uint32_t)path.second, .node = node});
    table->used++;
}

void kp_path_table_release(struct kp_path_table *table)
{
    free(table->slots);
    *table = (struct kp_path_table){0};
}
