/*
 * ftrace's per-CPU ring buffers, read as one stream in order of time. Each buffer is in order by
 * itself, so the stream is a merge.
 *
 * Decoding and counting an event costs about as much as tracing it, and would take that from what
 * is being timed. Copying its page costs little. So pages are drained into memory as the kernel's
 * buffers fill, and can be read later.
 */
#ifndef KP_TRACE_FTRACE_BUFFERS_H
#define KP_TRACE_FTRACE_BUFFERS_H

#include "trace/ftrace/decoder.h"
#include "trace/ftrace/tracefs.h"

struct kp_trace_buffer;

/*
 * Zeroed, it has no buffer. It owns them and their descriptors. The tracer owns it, and it belongs
 * to one thread.
 */
struct kp_trace_buffers {
    KP_VEC(struct kp_trace_buffer *) all;
    size_t drained;   /* bytes of the pages that wait in memory */
    uint64_t records; /* how many have been read, of any kind */
};

/*
 * Adds those of the top directory or an instance. Its tracer cannot be changed from then on:
 * tracing_set_tracer() in kernel/trace/trace.c refuses while a pipe is open.
 */
KP_RESULT kp_trace_buffers_open(struct kp_trace_buffers *buffers, struct tracefs_instance *dir);
/* Adds one, and takes `fd` over. A read of it must give one whole page, and never block. */
void kp_trace_buffers_add(struct kp_trace_buffers *buffers, uint32_t cpu, int fd);
/*
 * Drains those that are as full as buffer_percent says, until `most` bytes wait. That is half full,
 * but before Linux 6.1 (42fb0a1e84ff) any event is enough.
 */
void kp_trace_buffers_drain(struct kp_trace_buffers *buffers, size_t most);
/* Visits the events up to a time on the trace clock, but no more than `most` of them. */
void kp_trace_buffers_read(struct kp_trace_buffers *buffers, struct kp_trace_decoder *decoder,
                           uint64_t until, uint64_t most, kp_trace_visitor *visit, void *context);
void kp_trace_buffers_release(struct kp_trace_buffers *buffers);

#endif
