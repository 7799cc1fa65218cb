/*
 * What a growing block has gained since it was last looked at. Its tables are only appended to,
 * but a row can be added to at any time, so what has been sent of each row is remembered.
 */
#ifndef KP_CONTROL_BLOCK_NEWS_H
#define KP_CONTROL_BLOCK_NEWS_H

#include "store/format/block.h"

struct kp_sent_amount {
    uint64_t count, weight, runnable;
};

/*
 * By row, for one block; no amount exceeds its row's. Zeroed, nothing has been sent. It belongs to
 * the thread that adds to the block.
 */
typedef KP_VEC(struct kp_sent_amount) kp_sent_rows;

/*
 * Puts, as blocks of control/recent.h, what is not in `sent` of the slices that start within
 * `starts`, and adds that to `sent`. If there is nothing, it writes nothing.
 */
void kp_block_news_put(struct kp_buf *out, const struct kp_block *block, struct kp_slice starts,
                       kp_sent_rows *sent);

#endif
