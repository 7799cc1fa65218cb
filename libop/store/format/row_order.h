/* The order in which a block's rows are stored: by group, then by node, then by waker. */
#ifndef KP_STORE_FORMAT_ROW_ORDER_H
#define KP_STORE_FORMAT_ROW_ORDER_H

#include "store/format/block.h"

struct kp_sorted_row {
    uint32_t key; /* its node */
    uint32_t row;
};

/* Group number i has rows[starts[i]] up to rows[starts[i + 1]]. */
struct kp_row_order {
    struct kp_sorted_row *rows;
    uint32_t *starts;
};

struct kp_row_order kp_row_order_of(const struct kp_block *block);
void kp_row_order_release(struct kp_row_order *order);

#endif
