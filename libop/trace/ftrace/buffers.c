#include "trace/ftrace/buffers.h"

#include <poll.h>
#include <traceevent/kbuffer.h>

#include "base/file.h"
#include "base/merge.h"

/* One CPU's buffer in one instance. */
struct kp_trace_buffer {
    uint32_t cpu;
    int fd;
    KP_VEC(void *) drained; /* pages, of which the first `taken` have been read */
    size_t taken;
    void *page;
    struct kbuffer *parser;
    const void *record;      /* the next one in the page, or NULL */
    unsigned long long time; /* of that, or else of the last one */
    uint64_t gap_end;        /* if not 0, a gap from `time` to this comes before the record */
};

static struct kbuffer *create_parser(void)
{
    return kp_allocated(kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST));
}

void kp_trace_buffers_add(struct kp_trace_buffers *buffers, uint32_t cpu, int fd)
{
    struct kp_trace_buffer *buffer = KP_NEW(struct kp_trace_buffer);

    *buffer = (struct kp_trace_buffer){.cpu = cpu, .fd = fd, .parser = create_parser()};
    kp_vec_push(&buffers->all, buffer);
}

struct kp_error *kp_trace_buffers_open(struct kp_trace_buffers *buffers,
                                       struct tracefs_instance *dir)
{
    KP_AUTO_VEC kp_cpu_list cpus = {0};

    kp_tracefs_list_cpus(dir, &cpus);
    KP_EACH(cpu, &cpus) {
        KP_AUTO_FREE char *name = kp_format("per_cpu/cpu%u/trace_pipe_raw", *cpu);
        int fd = tracefs_instance_file_open(dir, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

        if (fd < 0)
            return kp_error_advise(
                kp_error_os(errno, "cannot open the trace buffer of CPU %u", *cpu),
                "it takes two descriptors a CPU; see 'ulimit -n'");
        kp_trace_buffers_add(buffers, *cpu, fd);
    }
    return NULL;
}

/* The kernel's next page, which the caller frees, or NULL. */
static void *fetch_page(const struct kp_trace_buffer *buffer)
{
    KP_AUTO_FREE void *page = kp_allocated(malloc((size_t)getpagesize()));

    if (read(buffer->fd, page, (size_t)getpagesize()) <= 0)
        return NULL;
    return KP_TAKE(page);
}

/* A page that is half empty is the one being written, and to go on would only chase the writer. */
static void drain(struct kp_trace_buffers *buffers, struct kp_trace_buffer *buffer, size_t most)
{
    struct kbuffer *parser = create_parser();

    for (void *page; buffers->drained < most && (page = fetch_page(buffer));) {
        kp_vec_push(&buffer->drained, page);
        buffers->drained += (size_t)getpagesize();
        if (kbuffer_load_subbuffer(parser, page) != 0 ||
            kbuffer_subbuffer_size(parser) < getpagesize() / 2)
            break;
    }
    kbuffer_free(parser);
}

void kp_trace_buffers_drain(struct kp_trace_buffers *buffers, size_t most)
{
    KP_AUTO_FREE struct pollfd *fds = KP_NEW_ARRAY(struct pollfd, buffers->all.count);

    for (size_t i = 0; i < buffers->all.count; i++)
        fds[i] = (struct pollfd){.fd = buffers->all.at[i]->fd, .events = POLLIN};
    if (poll(fds, buffers->all.count, 0) <= 0)
        return;
    for (size_t i = 0; i < buffers->all.count; i++)
        if (fds[i].revents)
            drain(buffers, buffers->all.at[i], most);
}

static bool turn_page(struct kp_trace_buffers *buffers, struct kp_trace_buffer *buffer)
{
    free(buffer->page);
    if (buffer->taken == buffer->drained.count)
        return (buffer->page = fetch_page(buffer));
    buffer->page = buffer->drained.at[buffer->taken++];
    buffers->drained -= (size_t)getpagesize();
    if (buffer->taken > buffer->drained.count / 2) {
        kp_vec_erase(&buffer->drained, 0, buffer->taken);
        buffer->taken = 0;
    }
    return true;
}

/* The time of its next record or gap, or KP_FOREVER if it has none yet. */
static uint64_t find_record(struct kp_trace_buffers *buffers, struct kp_trace_buffer *buffer)
{
    while (!buffer->record && turn_page(buffers, buffer) &&
           kbuffer_load_subbuffer(buffer->parser, buffer->page) == 0) {
        unsigned long long time = buffer->time;

        buffer->record = kbuffer_read_event(buffer->parser, &time);
        if (kbuffer_missed_events(buffer->parser))
            buffer->gap_end = KP_MAX(time, 1U);
        else if (buffer->record && !buffer->gap_end)
            buffer->time = time;
    }
    return buffer->record ? buffer->time : KP_FOREVER;
}

static void visit_gap(struct kp_trace_buffer *buffer, kp_trace_visitor *visit, void *context)
{
    visit(context, &(struct kp_trace_event){.type = KP_TRACE_GAP,
                                            .time = buffer->time,
                                            .cpu = buffer->cpu,
                                            .value = buffer->gap_end});
    buffer->time = kbuffer_timestamp(buffer->parser);
    buffer->gap_end = 0;
}

static void visit_record(struct kp_trace_buffer *buffer, struct kp_trace_decoder *decoder,
                         kp_trace_visitor *visit, void *context)
{
    size_t size = (size_t)kbuffer_event_size(buffer->parser);
    struct kp_trace_event event;

    if (kp_trace_decoder_decode(decoder, kp_cursor_over(buffer->record, size), &event)) {
        event.time = buffer->time;
        event.cpu = buffer->cpu;
        visit(context, &event);
    }
    buffer->record = kbuffer_next_event(buffer->parser, &buffer->time);
}

void kp_trace_buffers_read(struct kp_trace_buffers *buffers, struct kp_trace_decoder *decoder,
                           uint64_t until, uint64_t most, kp_trace_visitor *visit, void *context)
{
    struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};

    KP_EACH(buffer, &buffers->all)
        kp_merge_add(&merge, *buffer, find_record(buffers, *buffer));
    for (struct kp_trace_buffer *buffer; most && (buffer = kp_merge_first(&merge, until)); most--) {
        if (buffer->gap_end) {
            visit_gap(buffer, visit, context);
        } else {
            visit_record(buffer, decoder, visit, context);
            buffers->records++;
        }
        kp_merge_advance(&merge, find_record(buffers, buffer));
    }
}

void kp_trace_buffers_release(struct kp_trace_buffers *buffers)
{
    KP_EACH(buffer, &buffers->all) {
        kp_close(&(*buffer)->fd);
        kbuffer_free((*buffer)->parser);
        for (size_t i = (*buffer)->taken; i < (*buffer)->drained.count; i++)
            free((*buffer)->drained.at[i]);
        free((*buffer)->drained.at);
        free((*buffer)->page);
        free(*buffer);
    }
    kp_vec_release(&buffers->all);
}
