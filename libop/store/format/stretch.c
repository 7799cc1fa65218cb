#include "store/format/stretch.h"

#include "store/format/block_codec.h"

/* So that no sum of two times overflows, whatever a file says. */
#define LATEST_TIME (UINT64_C(1) << 62)
enum {
    MOST_CPUS = 1 << 16,
    TASK_STATES = 5
};

struct kp_stretch *kp_stretch_create(void)
{
    struct kp_stretch *stretch = KP_NEW(struct kp_stretch);

    *stretch = (struct kp_stretch){
        .task = KP_NONE, .owner = KP_NONE, .stack = KP_NONE, .tables = kp_block_create()};
    return stretch;
}

void kp_stretch_destroy(struct kp_stretch *stretch)
{
    if (!stretch)
        return;
    kp_block_destroy(stretch->tables);
    free(stretch->events.at);
    free(stretch);
}

uint32_t kp_stretch_add_stack(struct kp_stretch *stretch, const struct kp_frame *frames,
                              size_t depth)
{
    struct kp_node node = {.parent = KP_NONE};

    while (depth--) {
        node.region = kp_block_add_region(stretch->tables, frames[depth].region);
        node.offset = frames[depth].offset;
        node.parent = kp_block_add_node(stretch->tables, node);
    }
    return node.parent;
}

/* Like values stand together, which is what lets the compressor do well. */
static void encode_events(const struct kp_stretch *stretch, struct kp_buf *body)
{
    uint64_t time = 0;

    kp_buf_varint(body, stretch->events.count);
    KP_EACH(event, &stretch->events) {
        kp_buf_varint(body, event->time - time);
        time = event->time;
    }
    KP_EACH(event, &stretch->events)
        KP_PUT_NUMBERS(body, event->type, event->detail, event->cpu, event->task, event->other,
                       (uint32_t)(event->node + 1));
    KP_EACH(event, &stretch->events)
        kp_buf_varint(body, event->value);
}

void kp_stretch_encode(const struct kp_stretch *stretch, struct kp_buf *body)
{
    KP_AUTO_BUF struct kp_buf head = {0}, tables = {0};
    const struct kp_subject *slow = &stretch->slow, *typical = &stretch->typical;

    kp_block_encode_parts(stretch->tables, &head, &tables);
    kp_buf_blob(body, head.data, head.size);
    kp_buf_blob(body, tables.data, tables.size);
    KP_PUT_NUMBERS(body, slow->start, slow->elapsed, slow->request, typical->start,
                   typical->elapsed, typical->request, stretch->usual);
    KP_PUT_NUMBERS(body, stretch->trigger, (uint32_t)(stretch->task + 1), stretch->cpu,
                   stretch->context, (uint32_t)(stretch->owner + 1),
                   (uint32_t)(stretch->stack + 1));
    kp_buf_string(body, stretch->device.name);
    kp_buf_string(body, stretch->operation);
    encode_events(stretch, body);
}

static uint64_t get_time(struct kp_cursor *cursor, uint64_t after)
{
    uint64_t time = kp_cursor_varint(cursor);

    if (time >= LATEST_TIME - after) {
        kp_cursor_fail(cursor);
        return after;
    }
    return after + time;
}

static struct kp_subject get_subject(struct kp_cursor *cursor)
{
    struct kp_subject subject = {.start = get_time(cursor, 0)};

    subject.elapsed = get_time(cursor, subject.start) - subject.start;
    subject.request = kp_cursor_varint(cursor);
    return subject;
}

static uint32_t get_node(const struct kp_stretch *stretch, struct kp_cursor *cursor)
{
    return kp_cursor_below(cursor, stretch->tables->nodes.count + 1) - 1;
}

static unsigned count_details(enum kp_happening type)
{
    static const unsigned counts[KP_HAPPENINGS] = {[KP_SWITCH] = TASK_STATES,
                                                   [KP_ENTER] = KP_HANDLER_TYPES,
                                                   [KP_LEAVE] = KP_HANDLER_TYPES,
                                                   [KP_WAITED] = KP_WAIT_REASONS,
                                                   [KP_WAKER] = KP_CONTEXTS};

    return KP_MAX(counts[type], 1U);
}

static void decode_events(struct kp_stretch *stretch, struct kp_cursor *cursor)
{
    const struct kp_block *tables = stretch->tables;
    uint64_t time = 0;

    for (uint32_t left = kp_cursor_count(cursor, 4ULL * KP_MOST_STRETCH_EVENTS); left; left--)
        kp_vec_add(&stretch->events)->time = time = get_time(cursor, time);
    KP_EACH(event, &stretch->events) {
        event->type = (uint8_t)kp_cursor_below(cursor, KP_HAPPENINGS);
        event->detail = (uint8_t)kp_cursor_below(cursor, count_details(event->type));
        event->cpu = kp_cursor_below(cursor, MOST_CPUS);
        event->task = kp_cursor_below(cursor, tables->tasks.count);
        event->other = kp_cursor_below(cursor, tables->tasks.count);
        event->node = get_node(stretch, cursor);
    }
    KP_EACH(event, &stretch->events)
        event->value = get_time(cursor, 0);
}

static bool decode_tables(struct kp_block *tables, struct kp_cursor *cursor)
{
    KP_AUTO_BUF struct kp_buf head = {0}, body = {0};
    struct kp_cursor part = kp_cursor_blob(cursor);

    kp_buf_append(&head, part.at, part.left);
    part = kp_cursor_blob(cursor);
    kp_buf_append(&body, part.at, part.left);
    return !cursor->failed && kp_block_decode_head(tables, &head) &&
           kp_block_decode_body(tables, &body);
}

struct kp_stretch *kp_stretch_decode(const struct kp_buf *body)
{
    struct kp_cursor cursor = kp_cursor_over(body->data, body->size);
    KP_AUTO(kp_stretch) stretch = kp_stretch_create();

    if (!decode_tables(stretch->tables, &cursor))
        return NULL;
    stretch->slow = get_subject(&cursor);
    stretch->typical = get_subject(&cursor);
    stretch->usual = kp_cursor_varint(&cursor);
    stretch->trigger = kp_cursor_below(&cursor, KP_TRIGGERS);
    stretch->task = kp_cursor_below(&cursor, stretch->tables->tasks.count + 1) - 1;
    stretch->cpu = kp_cursor_below(&cursor, MOST_CPUS);
    stretch->context = kp_cursor_below(&cursor, KP_CONTEXTS);
    stretch->owner = get_node(stretch, &cursor);
    stretch->stack = get_node(stretch, &cursor);
    kp_cursor_string_into(&cursor, stretch->device.name, sizeof stretch->device.name);
    kp_cursor_string_into(&cursor, stretch->operation, sizeof stretch->operation);
    decode_events(stretch, &cursor);
    return cursor.failed ? NULL : KP_TAKE(stretch);
}
