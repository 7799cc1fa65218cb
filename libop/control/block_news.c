#include "control/block_news.h"

#include <assert.h>

#include "control/recent.h"
#include "store/format/block_projection.h"

static struct kp_row take_news(struct kp_row row, struct kp_sent_amount *sent)
{
    struct kp_sent_amount before = *sent;

    assert(row.count >= before.count && row.weight >= before.weight);
    *sent =
        (struct kp_sent_amount){.count = row.count, .weight = row.weight, .runnable = row.runnable};
    row.count -= before.count;
    row.weight -= before.weight;
    row.runnable -= before.runnable;
    return row;
}

static bool is_news(const struct kp_block *block, const struct kp_row *row,
                    const struct kp_sent_amount *sent, struct kp_slice starts)
{
    if (row->count == sent->count && row->weight == sent->weight)
        return false;
    uint64_t start = block->slices.at[block->groups.at[row->group].slice].start;

    return start >= starts.start && start < starts.end;
}

static void put_part(void *out, const struct kp_block *part)
{
    kp_recent_put_block(out, part);
}

void kp_block_news_put(struct kp_buf *out, const struct kp_block *block, struct kp_slice starts,
                       kp_sent_rows *sent)
{
    KP_AUTO_VEC KP_VEC(struct kp_row) news = {0};

    assert(sent->count <= block->rows.count);
    while (sent->count < block->rows.count)
        kp_vec_add(sent);
    for (size_t i = 0; i < block->rows.count; i++)
        if (is_news(block, &block->rows.at[i], &sent->at[i], starts))
            kp_vec_push(&news, take_news(block->rows.at[i], &sent->at[i]));
    if (news.count)
        kp_block_split(block, news.at, news.count, put_part, out);
}
