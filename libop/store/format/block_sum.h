/*
 * Adds decoded blocks of one file into one block that tells apart only what a level of a rollup
 * does. Each stored node is looked up once, where kp_block_add_row() would walk every row's stack.
 */
#ifndef KP_STORE_FORMAT_BLOCK_SUM_H
#define KP_STORE_FORMAT_BLOCK_SUM_H

#include "store/format/rollup.h"

/* Zero it and set the level. It belongs to one thread, and owns its block. */
struct kp_block_sum {
    enum kp_rollup_level level;
    /* NULL while it is empty. Its one slice covers all that were added, and no two rows are alike.
     */
    struct kp_block *block;

    /* Private. */
    struct kp_index regions, nodes, tasks, groups, rows;
};

void kp_block_sum_add(struct kp_block_sum *sum, const struct kp_block *block);
/* Leaves it empty, with its level. */
void kp_block_sum_release(struct kp_block_sum *sum);

#endif
