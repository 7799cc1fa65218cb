#include "store/format/block_codec.h"

#include "base/order.h"

enum {
    MOST_NAMED_ITEMS = 1 << 20
};

static void encode_head(const struct kp_block *block, struct kp_buf *head)
{
    struct kp_slice span = {.start = KP_FOREVER};

    KP_EACH(slice, &block->slices) {
        span.start = KP_MIN(span.start, slice->start);
        span.end = KP_MAX(span.end, slice->end);
    }
    kp_buf_varint(head, span.start);
    kp_buf_varint(head, span.end - span.start);
    kp_buf_varint(head, block->samples);
    kp_buf_varint(head, block->images.count);
    KP_EACH(image, &block->images)
        kp_put_image(head, image);
}

bool kp_block_decode_head(struct kp_block *block, const struct kp_buf *head)
{
    struct kp_cursor cursor = kp_cursor_over(head->data, head->size);

    block->span.start = kp_cursor_varint(&cursor);
    block->span.end = block->span.start + kp_cursor_varint(&cursor);
    block->samples = kp_cursor_varint(&cursor);
    for (uint32_t left = kp_cursor_count(&cursor, MOST_NAMED_ITEMS); left && !cursor.failed; left--)
        kp_vec_push(&block->images, kp_get_image(&cursor));
    if (cursor.failed || !block->images.count)
        return false;
    block->kind = kp_stack_kind_of(&block->images.at[0]);
    return true;
}

static void encode_tables(const struct kp_block *block, struct kp_buf *body)
{
    uint64_t time = 0, tid = 0;

    kp_buf_varint(body, block->regions.count);
    KP_EACH(region, &block->regions) {
        kp_buf_varint(body, region->image);
        kp_buf_string(body, region->section);
    }
    kp_buf_varint(body, block->events.count);
    KP_EACH(event, &block->events)
        kp_put_event(body, event);
    kp_buf_varint(body, block->slices.count);
    KP_EACH(slice, &block->slices) {
        kp_buf_delta(body, slice->start - time);
        kp_buf_varint(body, slice->end - slice->start);
        time = slice->end;
    }
    kp_buf_varint(body, block->tasks.count);
    KP_EACH(task, &block->tasks) {
        kp_buf_delta(body, task->tid - tid);
        kp_buf_delta(body, (uint64_t)task->tgid - task->tid);
        kp_buf_string(body, task->comm);
        kp_buf_string(body, task->program);
        tid = task->tid;
    }
}

static void decode_tables(struct kp_block *block, struct kp_cursor *cursor)
{
    uint64_t time = 0, tid = 0;

    for (uint32_t left = kp_cursor_count(cursor, MOST_NAMED_ITEMS); left && !cursor->failed;
         left--) {
        struct kp_block_region *region = kp_vec_add(&block->regions);
        region->image = kp_cursor_below(cursor, block->images.count);
        region->section = kp_cursor_string(cursor);
        region->hash = kp_region_make(&block->images.at[region->image], region->section).hash;
    }
    for (uint32_t left = kp_cursor_count(cursor, 4096); left && !cursor->failed; left--)
        kp_vec_push(&block->events, kp_get_event(cursor));
    for (uint32_t left = kp_cursor_count(cursor, MOST_NAMED_ITEMS); left && !cursor->failed;
         left--) {
        uint64_t start = time + kp_cursor_delta(cursor);
        time = start + kp_cursor_varint(cursor);
        kp_vec_push(&block->slices, (struct kp_slice){.start = start, .end = time});
    }
    for (uint32_t left = kp_cursor_count(cursor, KP_BLOCK_ITEM_LIMIT / 2); left && !cursor->failed;
         left--) {
        struct kp_task *task = kp_vec_add(&block->tasks);
        tid += kp_cursor_delta(cursor);
        task->tid = (uint32_t)tid;
        task->tgid = (uint32_t)(tid + kp_cursor_delta(cursor));
        kp_cursor_string_into(cursor, task->comm, sizeof task->comm);
        kp_cursor_string_into(cursor, task->program, sizeof task->program);
    }
}

static void encode_nodes(const struct kp_block *block, struct kp_buf *body)
{
    kp_buf_varint(body, block->nodes.count);
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        uint32_t parent = block->nodes.at[i].parent;

        kp_buf_varint(body, parent == KP_NONE ? 0 : i - parent);
    }
    KP_EACH(node, &block->nodes) {
        kp_buf_varint(body, node->region);
        kp_buf_varint(body, node->offset);
    }
}

static void decode_nodes(struct kp_block *block, struct kp_cursor *cursor)
{
    uint32_t count = kp_cursor_count(cursor, KP_BLOCK_ITEM_LIMIT);
    KP_AUTO_FREE uint16_t *depths = KP_NEW_ARRAY(uint16_t, count);

    kp_vec_reserve(&block->nodes, count);
    for (uint32_t i = 0; i < count && !cursor->failed; i++) {
        uint32_t distance = kp_cursor_below(cursor, i + 1ULL);
        struct kp_node *node = kp_vec_add(&block->nodes);

        node->parent = KP_NONE;
        if (distance) {
            node->parent = i - distance;
            depths[i] = (uint16_t)(depths[node->parent] + 1);
        }
        if (depths[i] >= KP_DEEPEST_STACK)
            kp_cursor_fail(cursor);
    }
    KP_EACH(node, &block->nodes) {
        node->region = kp_cursor_below(cursor, block->regions.count);
        node->offset = kp_cursor_varint(cursor);
    }
}

static uint64_t usual_weight(const struct kp_block *block, const struct kp_row *row)
{
    return row->count * block->events.at[block->groups.at[row->group].event].period;
}

/* Whether the group's rows have more than a count and a weight. */
static bool has_extras(const struct kp_block *block, const struct kp_group *group)
{
    return !kp_kinds[block->kind].details[group->detail].is_plain ||
           (block->events.at[group->event].flags & KP_EVENT_CLOCKED);
}

/* The last two columns are left out where they would say only that all rows are plain. */
static bool has_details(const struct kp_block *block)
{
    KP_EACH(group, &block->groups)
        if (group->detail || group->device || has_extras(block, group))
            return true;
    return false;
}

static void decode_details(struct kp_block *block, struct kp_cursor *cursor)
{
    const struct kp_kind *kind = &kp_kinds[block->kind];

    if (!cursor->left && kind->details[0].is_plain)
        return;
    KP_EACH(group, &block->groups)
        group->detail = kp_cursor_below(cursor, kind->detail_count);
    KP_EACH(row, &block->rows) {
        if (!has_extras(block, &block->groups.at[row->group]))
            continue;
        row->longest = kp_cursor_varint(cursor);
        row->runnable = kp_cursor_varint(cursor);
        row->waker = kp_cursor_below(cursor, block->nodes.count + 1) - 1;
    }
}

/* This last part is left out where it would say only that no device is known. */
static void encode_devices(const struct kp_block *block, struct kp_buf *body)
{
    bool is_span = kp_kinds[block->kind].is_span;

    if (!block->devices.count && !is_span)
        return;
    kp_buf_varint(body, block->devices.count);
    KP_EACH(device, &block->devices)
        kp_buf_string(body, device->name);
    KP_EACH(group, &block->groups) {
        kp_buf_varint(body, group->device);
        if (is_span)
            KP_PUT_NUMBERS(body, group->span.irq, group->span.outcome, group->span.bucket);
    }
}

static void decode_devices(struct kp_block *block, struct kp_cursor *cursor)
{
    if (!cursor->left)
        return;
    for (uint32_t left = kp_cursor_count(cursor, MOST_NAMED_ITEMS); left && !cursor->failed; left--)
        kp_cursor_string_into(cursor, kp_vec_add(&block->devices)->name, KP_DEVICE_NAME_SIZE);
    KP_EACH(group, &block->groups) {
        group->device = kp_cursor_below(cursor, block->devices.count + 1);
        if (!kp_kinds[block->kind].is_span)
            continue;
        group->span.irq = kp_cursor_below(cursor, UINT32_MAX);
        group->span.outcome = (uint16_t)kp_cursor_below(cursor, KP_OUTCOMES);
        group->span.bucket = (uint16_t)kp_cursor_below(cursor, KP_SPAN_BUCKETS);
    }
}

/* The columns of the rows, in the order in which they are stored. */
enum {
    NODES,
    COUNTS,
    WEIGHTS,
    GROUP_DETAILS,
    ROW_DETAILS,
    COLUMNS
};

static void encode_row(const struct kp_block *block, const struct kp_row *row, uint32_t last_node,
                       struct kp_buf columns[COLUMNS])
{
    kp_buf_varint(&columns[NODES], row->node - last_node);
    kp_buf_varint(&columns[COUNTS], row->count);
    kp_buf_delta(&columns[WEIGHTS], row->weight - usual_weight(block, row));
    if (!has_extras(block, &block->groups.at[row->group]))
        return;
    kp_buf_varint(&columns[ROW_DETAILS], row->longest);
    kp_buf_varint(&columns[ROW_DETAILS], row->runnable);
    kp_buf_varint(&columns[ROW_DETAILS], row->waker + 1);
}

/* Sorts the rows of one group by node, and those of one node by waker. */
static void sort_group(const struct kp_block *block, const struct kp_group *group,
                       struct kp_rank *ranks, size_t count)
{
    if (has_extras(block, group)) {
        for (size_t i = 0; i < count; i++)
            ranks[i].key = block->rows.at[ranks[i].position].waker;
        kp_sort_ranks(ranks, count);
    }
    for (size_t i = 0; i < count; i++)
        ranks[i].key = block->rows.at[ranks[i].position].node;
    kp_sort_ranks(ranks, count);
}

/* Writes one row for each node and waker among the sorted rows of a group, and returns how many. */
static uint32_t encode_group_rows(const struct kp_block *block, const struct kp_rank *ranks,
                                  size_t count, struct kp_buf columns[COLUMNS])
{
    const struct kp_row *rows = block->rows.at;
    uint32_t written = 0, last_node = 0;

    for (size_t i = 0; i < count; written++) {
        struct kp_row sum = rows[ranks[i++].position];

        while (i < count && ranks[i].key == sum.node && rows[ranks[i].position].waker == sum.waker)
            kp_row_add(&sum, &rows[ranks[i++].position]);
        encode_row(block, &sum, last_node, columns);
        last_node = sum.node;
    }
    return written;
}

static void encode_rows(const struct kp_block *block, struct kp_buf *body)
{
    KP_AUTO_FREE struct kp_rank *ranks = kp_resize(NULL, block->rows.count, sizeof *ranks);
    struct kp_buf columns[COLUMNS] = {0};
    bool details = has_details(block);
    size_t end = 0;

    for (uint32_t i = 0; i < block->rows.count; i++)
        ranks[i] = (struct kp_rank){.key = block->rows.at[i].group, .position = i};
    kp_sort_ranks(ranks, block->rows.count);
    kp_buf_varint(body, block->groups.count);
    for (uint32_t i = 0; i < block->groups.count; i++) {
        const struct kp_group *group = &block->groups.at[i];
        size_t start = end;

        while (end < block->rows.count && ranks[end].key == i)
            end++;
        sort_group(block, group, &ranks[start], end - start);
        uint32_t size = encode_group_rows(block, &ranks[start], end - start, columns);
        const uint32_t numbers[] = {group->slice, group->event, group->context,
                                    group->cpu,   group->task,  size};

        for (size_t j = 0; j < KP_COUNT(numbers); j++)
            kp_buf_varint(body, numbers[j]);
        if (details)
            kp_buf_varint(&columns[GROUP_DETAILS], group->detail);
    }
    for (size_t i = 0; i < COLUMNS; i++) {
        kp_buf_append(body, columns[i].data, columns[i].size);
        kp_buf_release(&columns[i]);
    }
}

/* Gives each group's number of rows, and returns their sum. */
static size_t decode_groups(struct kp_block *block, struct kp_cursor *cursor, uint32_t count,
                            uint32_t *sizes)
{
    size_t rows = 0;

    kp_vec_reserve(&block->groups, count);
    for (uint32_t i = 0; i < count && !cursor->failed; i++) {
        struct kp_group *group = kp_vec_add(&block->groups);
        group->slice = kp_cursor_below(cursor, block->slices.count);
        group->event = kp_cursor_below(cursor, block->events.count);
        group->context = kp_cursor_below(cursor, KP_CONTEXTS);
        group->cpu = kp_cursor_below(cursor, UINT32_MAX);
        group->task = kp_cursor_below(cursor, block->tasks.count);
        rows += sizes[i] = kp_cursor_count(cursor, KP_BLOCK_ITEM_LIMIT - rows);
    }
    return rows;
}

static bool decode_row_nodes(struct kp_block *block, struct kp_cursor *cursor)
{
    uint32_t groups = kp_cursor_count(cursor, KP_BLOCK_ITEM_LIMIT);
    KP_AUTO_FREE uint32_t *sizes = KP_NEW_ARRAY(uint32_t, groups);
    size_t rows = decode_groups(block, cursor, groups, sizes);

    if (cursor->failed || rows > cursor->left)
        return false;
    kp_vec_reserve(&block->rows, rows);
    for (uint32_t group = 0; group < groups; group++) {
        for (uint32_t node = 0, left = sizes[group]; left; left--) {
            node += kp_cursor_below(cursor, block->nodes.count - node);
            if (cursor->failed || (!kp_kinds[block->kind].file &&
                                   block->regions.at[block->nodes.at[node].region].image != 0))
                return false;
            block->rows.at[block->rows.count++] =
                (struct kp_row){.group = group, .node = node, .waker = KP_NONE};
        }
    }
    return true;
}

static bool decode_amounts(struct kp_block *block, struct kp_cursor *cursor)
{
    uint64_t count = 0;

    KP_EACH(row, &block->rows) {
        row->count = kp_cursor_varint(cursor);
        count += row->count;
    }
    KP_EACH(row, &block->rows)
        row->weight = usual_weight(block, row) + kp_cursor_delta(cursor);
    decode_details(block, cursor);
    decode_devices(block, cursor);
    return !cursor->failed && block->samples == (kp_kinds[block->kind].counts_samples ? count : 0);
}

void kp_block_encode_parts(const struct kp_block *block, struct kp_buf *head, struct kp_buf *body)
{
    encode_head(block, head);
    encode_tables(block, body);
    encode_nodes(block, body);
    encode_rows(block, body);
    encode_devices(block, body);
}

void kp_block_encode(const struct kp_block *block, struct kp_buf *out)
{
    KP_AUTO_BUF struct kp_buf head = {0};
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_block_encode_parts(block, &head, &body);
    kp_container_put_block(out, &head, &body);
}

bool kp_block_decode_body(struct kp_block *block, const struct kp_buf *body)
{
    struct kp_cursor cursor = kp_cursor_over(body->data, body->size);

    decode_tables(block, &cursor);
    /* No other function sees this copy, so the compiler can keep it in registers. */
    struct kp_cursor numbers = cursor;

    decode_nodes(block, &numbers);
    return decode_row_nodes(block, &numbers) && decode_amounts(block, &numbers);
}

struct kp_error *kp_block_read_head(struct kp_block *block, struct kp_container_reader *reader)
{
    KP_TRY(kp_container_next(reader));
    if (!kp_block_decode_head(block, &reader->head))
        return kp_container_damage(reader, "its head makes no sense");
    return NULL;
}

struct kp_error *kp_block_read_body(struct kp_block *block, struct kp_container_reader *reader)
{
    KP_TRY(kp_container_read_body(reader));
    if (!kp_block_decode_body(block, &reader->body))
        return kp_container_damage(reader, "its contents make no sense or exceed the limits");
    return NULL;
}
