/* From the pages of ftrace's buffers to plain steps. */
#include <traceevent/kbuffer.h>
#include <unistd.h>

#include "base/bytes.h"
#include "trace/tracer.h"

enum {
    FLAG_HARDIRQ = 0x08,
    FLAG_SOFTIRQ = 0x10,
    FLAG_NMI = 0x40
};
/* A CPU that writes as fast as it is read must not starve the others. */
enum {
    MOST_PAGES_AT_ONCE = 4096
};

static uint8_t level_of(uint8_t flags)
{
    /* A probe that works by a breakpoint runs as if in an NMI, whatever it stopped. */
    return flags & FLAG_NMI       ? KP_LEVEL_UNSURE
           : flags & FLAG_HARDIRQ ? KP_LEVEL_HARDIRQ
           : flags & FLAG_SOFTIRQ ? KP_LEVEL_SOFTIRQ
                                  : KP_LEVEL_TASK;
}

static void add_step(struct kp_tracer *tracer, struct kp_step step, struct kp_cursor event)
{
    struct {
        uint16_t id;
        uint8_t flags, preemption;
        uint32_t tid;
    } common;
    unsigned long place, caller = 0;
    uint64_t function = 0;

    kp_cursor_copy(&event, &common, sizeof common);
    step.type = tracer->types[common.id];
    step.level = level_of(common.flags);
    step.tid = common.tid;
    if (step.type == KP_STEP_CALL || step.type == KP_STEP_RETURN) {
        kp_cursor_copy(&event, &place, sizeof place);
        if (step.type == KP_STEP_CALL)
            kp_cursor_copy(&event, &step.address, sizeof step.address);
        else
            kp_cursor_copy(&event, &caller, sizeof caller);
        kp_cursor_copy(&event, &function, sizeof function);
    }
    step.address |= caller;
    step.function = (uint32_t)function;
    if (step.type != KP_STEP_NONE && !event.failed)
        kp_vec_push(&tracer->pending, step);
}

/* Returns how far in time the CPU has been read. */
static uint64_t read_buffer(struct kp_tracer *tracer, const struct kp_trace_buffer *buffer,
                            struct kbuffer *parser)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    KP_AUTO_FREE uint8_t *page = kp_alloc(size, 1);
    unsigned long long time = 0;

    for (unsigned pages = 0; pages < MOST_PAGES_AT_ONCE; pages++) {
        if (read(buffer->fd, page, size) <= 0 || kbuffer_load_subbuffer(parser, page) != 0)
            return UINT64_MAX;
        const void *event = kbuffer_read_event(parser, &time);

        if (kbuffer_missed_events(parser))
            kp_vec_push(&tracer->pending,
                        (struct kp_step){time, tracer->steps_read++, .cpu = buffer->cpu,
                                         .type = KP_STEP_GAP});
        for (; event; event = kbuffer_next_event(parser, &time))
            add_step(tracer, (struct kp_step){time, tracer->steps_read++, .cpu = buffer->cpu},
                     kp_cursor_over(event, (size_t)kbuffer_event_size(parser)));
    }
    return time;
}

static int compare_steps(const void *left, const void *right)
{
    const struct kp_step *a = left, *b = right;

    return a->time != b->time ? KP_COMPARE(a->time, b->time) : KP_COMPARE(a->order, b->order);
}

void kp_tracer_read(struct kp_tracer *tracer, uint64_t until, kp_step_visitor *visit, void *context)
{
    struct kbuffer *parser = kp_allocated(
        kbuffer_alloc(sizeof(long) == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
                      BYTE_ORDER == BIG_ENDIAN ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE));

    for (uint64_t reached = 0; reached < until;) {
        reached = until;
        KP_EACH(buffer, &tracer->buffers) {
            uint64_t time = read_buffer(tracer, buffer, parser);
            reached = KP_MIN(reached, time);
        }
        kp_vec_sort(&tracer->pending, compare_steps);

        size_t due = kp_vec_count_up_to(&tracer->pending, time, reached);
        for (size_t i = 0; i < due; i++)
            visit(context, &tracer->pending.at[i]);
        kp_vec_erase(&tracer->pending, 0, due);
    }
    kbuffer_free(parser);
}
