#include "board/batch_codec.h"

#include "control/recent.h"
#include "store/format/block_projection.h"

static void put_part(void *blocks, const struct kp_block *part)
{
    kp_recent_put_block(blocks, part);
}

void kp_batch_encode(struct kp_buf *out, const struct kp_batch *batch)
{
    KP_AUTO_BUF struct kp_buf run = {0}, blocks = {0};

    kp_run_encode(&run, &batch->run);
    kp_buf_blob(out, run.data, run.size);
    kp_buf_blob(out, batch->journal.data, batch->journal.size);
    kp_buf_varint(out, batch->loads.count);
    KP_EACH(load, &batch->loads) {
        kp_put_image(out, &load->image);
        kp_buf_varint(out, load->time);
    }
    KP_EACH(block, &batch->blocks)
        kp_block_split(*block, (*block)->rows.at, (*block)->rows.count, put_part, &blocks);
    kp_buf_blob(out, blocks.data, blocks.size);
    kp_buf_varint(out, batch->stalls.count);
    KP_EACH(stall, &batch->stalls) {
        KP_PUT_NUMBERS(out, stall->rank.time, stall->rank.rank, stall->rank.class);
        kp_buf_blob(out, stall->body.data, stall->body.size);
    }
}

static void get_stalls(struct kp_cursor *cursor, struct kp_batch *batch)
{
    for (uint32_t left = kp_cursor_count(cursor, KP_MOST_STALL_FILES); left && !cursor->failed;
         left--) {
        struct kp_stall_file *stall = kp_vec_add(&batch->stalls);

        KP_GET_NUMBERS(cursor, &stall->rank.time, &stall->rank.rank);
        stall->rank.class = (uint32_t)kp_cursor_varint(cursor);
        struct kp_cursor body = kp_cursor_blob(cursor);

        kp_buf_append(&stall->body, body.at, body.left);
        if (stall->body.size > KP_BODY_LIMIT)
            kp_cursor_fail(cursor);
    }
}

static void get_loads(struct kp_cursor *cursor, struct kp_batch *batch)
{
    for (uint32_t left = kp_cursor_count(cursor, 1 << 16); left && !cursor->failed; left--) {
        struct kp_load *load = kp_vec_add(&batch->loads);

        load->image = kp_get_image(cursor);
        load->time = kp_cursor_varint(cursor);
    }
}

static bool get_blocks(struct kp_cursor blocks, struct kp_batch *batch)
{
    while (blocks.left) {
        kp_vec_push(&batch->blocks, kp_block_create());
        if (!kp_recent_get_block(&blocks, *kp_vec_last(&batch->blocks)))
            return false;
    }
    return true;
}

struct kp_batch *kp_batch_decode(struct kp_cursor *cursor)
{
    struct kp_batch *batch = kp_batch_create();
    struct kp_cursor run = kp_cursor_blob(cursor), journal = kp_cursor_blob(cursor);

    batch->run = kp_run_decode(&run);
    kp_buf_append(&batch->journal, journal.at, journal.left);
    get_loads(cursor, batch);
    if (run.failed || batch->journal.size > KP_BODY_LIMIT ||
        !kp_journal_decode(&batch->journal, NULL, NULL) ||
        !get_blocks(kp_cursor_blob(cursor), batch))
        kp_cursor_fail(cursor);
    get_stalls(cursor, batch);
    return batch;
}
