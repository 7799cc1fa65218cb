/* Each sample of a growing block reaches kp_top once. */
#include "control/block_news.h"
#include "store/format/block_codec.h"
#include "unit/unit.h"

static const struct kp_image kernel = {KP_IMAGE_KERNEL, .name = "vmlinux", .path = ""};

/* Its caller is at 100 more. */
static void add(struct kp_block *block, uint64_t second, uint64_t offset, uint64_t count)
{
    struct kp_region text = kp_region_make(&kernel, ".text");
    struct kp_frame frames[] = {{&text, offset}, {&text, offset + 100}};
    struct kp_task task = {.tid = (uint32_t)offset};
    struct kp_event_info event = {.period = 10};

    kp_block_add(
        block,
        &(struct kp_sample){
            frames, 2, &task, &event, {second, second + 1}, .count = count, .weight = 10 * count});
}

static void assert_news(const struct kp_block *block, struct kp_slice starts, kp_sent_rows *sent,
                        const char *wanted)
{
    KP_AUTO_BUF struct kp_buf bytes = {0}, text = {0};
    KP_AUTO(kp_block) news = kp_block_create();

    kp_block_news_put(&bytes, block, starts, sent);
    struct kp_cursor cursor = kp_cursor_over(bytes.data, bytes.size);
    struct kp_cursor head = kp_cursor_blob(&cursor), body = kp_cursor_blob(&cursor);

    assert_true(!bytes.size ||
                (kp_block_decode_head(news, &(struct kp_buf){(uint8_t *)head.at, head.left}) &&
                 kp_block_decode_body(news, &(struct kp_buf){(uint8_t *)body.at, body.left})));
    KP_EACH(row, &news->rows) {
        const struct kp_group *group = &news->groups.at[row->group];
        const struct kp_node *node = &news->nodes.at[row->node];

        assert_int_equal(row->weight, 10 * row->count);
        assert_int_equal(news->tasks.at[group->task].tid, node->offset);
        assert_int_equal(news->nodes.at[node->parent].offset, node->offset + 100);
        kp_buf_printf(&text, "%ju at %ju in %ju;", (uintmax_t)row->count, (uintmax_t)node->offset,
                      (uintmax_t)news->slices.at[group->slice].start);
    }
    assert_string_equal(kp_buf_text(&text), wanted);
}

TEST(an_open_slice_is_held_back_and_a_late_sample_follows)
{
    KP_AUTO(kp_block) block = kp_block_create();
    KP_AUTO_VEC kp_sent_rows sent = {0};

    add(block, 0, 6, 9);
    add(block, 2, 8, 5);
    add(block, 1, 7, 3);
    assert_news(block, (struct kp_slice){1, 2}, &sent, "3 at 7 in 1;");
    assert_news(block, (struct kp_slice){1, 2}, &sent, "");
    add(block, 1, 7, 2);
    assert_int_equal(block->rows.count, 3);
    add(block, 2, 8, 1);
    assert_news(block, (struct kp_slice){1, 3}, &sent, "6 at 8 in 2;2 at 7 in 1;");
}

RUN_TESTS(cmocka_unit_test(an_open_slice_is_held_back_and_a_late_sample_follows))
