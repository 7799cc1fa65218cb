#include "store/format/row_order.h"

/*
 * A large machine has very many groups of a few rows, and a small one few groups of thousands.
 * Each is sorted by itself, which keeps the work within the caches.
 */
enum {
    LONGEST_INSERTION_SORT = 48,
    DIGIT_BITS = 8
};

static void sort_by_insertion(struct kp_sorted_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct kp_sorted_row moving = rows[i];
        size_t at = i;

        for (; at && rows[at - 1].key > moving.key; at--)
            rows[at] = rows[at - 1];
        rows[at] = moving;
    }
}

static void sort_by_digits(struct kp_sorted_row *rows, size_t count, size_t highest_key)
{
    KP_AUTO_FREE struct kp_sorted_row *before = kp_resize(NULL, count, sizeof *rows);

    for (unsigned shift = 0; highest_key >> shift; shift += DIGIT_BITS) {
        uint32_t next[(1 << DIGIT_BITS) + 1] = {0};

        memcpy(before, rows, count * sizeof *rows);
        for (size_t i = 0; i < count; i++)
            next[(uint8_t)(before[i].key >> shift) + 1]++;
        for (size_t digit = 1; digit < KP_COUNT(next); digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            rows[next[(uint8_t)(before[i].key >> shift)]++] = before[i];
    }
}

/* Both ways keep the order of equal keys. */
static void sort_by_key(const struct kp_block *block, struct kp_sorted_row *rows, size_t count)
{
    if (count <= LONGEST_INSERTION_SORT)
        sort_by_insertion(rows, count);
    else
        sort_by_digits(rows, count, block->nodes.count);
}

static void sort_group(const struct kp_block *block, struct kp_sorted_row *rows, size_t count)
{
    if (block->kind != KP_STACK_SAMPLES) {
        for (size_t i = 0; i < count; i++)
            rows[i].key = block->rows.at[rows[i].row].waker + 1;
        sort_by_key(block, rows, count);
        for (size_t i = 0; i < count; i++)
            rows[i].key = block->rows.at[rows[i].row].node;
    }
    sort_by_key(block, rows, count);
}

struct kp_row_order kp_row_order_of(const struct kp_block *block)
{
    struct kp_row_order order = {kp_resize(NULL, block->rows.count, sizeof *order.rows),
                                 KP_NEW_ARRAY(uint32_t, block->groups.count + 2)};
    /* Each of these moves on from its group's start to its end, which is the next one's start. */
    uint32_t *next = order.starts + 1;

    KP_EACH(row, &block->rows)
        next[row->group + 1]++;
    for (size_t group = 1; group < block->groups.count; group++)
        next[group] += next[group - 1];
    for (uint32_t i = 0; i < block->rows.count; i++)
        order.rows[next[block->rows.at[i].group]++] =
            (struct kp_sorted_row){block->rows.at[i].node, i};
    for (size_t group = 0; group < block->groups.count; group++)
        sort_group(block, &order.rows[order.starts[group]], next[group] - order.starts[group]);
    return order;
}

void kp_row_order_release(struct kp_row_order *order)
{
    free(order->rows);
    free(order->starts);
}
