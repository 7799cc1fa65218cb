/*
 * From the records in ftrace's buffers to plain events. Every offset comes from the kernel's format
 * files, the common header's too: it is 12 bytes, not 8, where lazy preemption was added out of
 * tree (PREEMPT_RT before 6.6, RHEL 9).
 */
#ifndef KP_TRACE_FTRACE_DECODER_H
#define KP_TRACE_FTRACE_DECODER_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/vec.h"
#include "trace/event.h"

struct kp_trace_layout;

/*
 * Zeroed, it knows no event. It owns the layouts; `by_id` points to them, or has NULL, and its
 * last is never NULL. The tracer owns it, on the thread that reads the buffers.
 */
struct kp_trace_decoder {
    KP_VEC(struct kp_trace_layout *) layouts;
    KP_VEC(const struct kp_trace_layout *) by_id;
    uint64_t undecoded; /* records of a known event that were too short for its layout */
};

/*
 * Teaches it an event from the text of its format file. `event` is the last part of that file's
 * directory. An event that lacks a field that is needed is an error.
 */
KP_RESULT kp_trace_decoder_add(struct kp_trace_decoder *decoder, const char *event,
                               enum kp_trace_event_type type, const char *format);
/* Fills in all but the time and the CPU. False for a record that is none of its events. */
bool kp_trace_decoder_decode(struct kp_trace_decoder *decoder, struct kp_cursor record,
                             struct kp_trace_event *event);
void kp_trace_decoder_release(struct kp_trace_decoder *decoder);

#endif
