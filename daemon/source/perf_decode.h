/*
 * From perf's records, laid out as in include/uapi/linux/perf_event.h and in this machine's byte
 * order, to plain ones that point into them. Each returns false for a record that is too short.
 */
#ifndef KP_DAEMON_SOURCE_PERF_DECODE_H
#define KP_DAEMON_SOURCE_PERF_DECODE_H

#include "event/perf_ring.h"
#include "record/records.h"

/*
 * A bit for perf_decode_sample() that the kernel does not have. PERF_SAMPLE_READ gives the count
 * and two times, and with this the losses too.
 */
#define PERF_SAMPLE_READ_LOST (UINT64_C(1) << 62)

/* Adds what gives a chain its `user_top` to an event's attributes. */
void perf_request_user_top(struct perf_event_attr *attributes);
/* Asks for a sample's `link`, where there is such a register. */
void perf_request_link(struct perf_event_attr *attributes);

uint64_t perf_decode_event_id(const struct perf_event_header *header);
/* `depth_limit` is the event's sample_max_stack, or 0 if it has no call chains. */
bool perf_decode_sample(const struct perf_event_header *header, uint64_t sample_type,
                        size_t depth_limit, struct kp_sample_record *record);
/* Splits the words of PERF_SAMPLE_CALLCHAIN. Any before the first marker are of the sample's mode.
 */
struct kp_call_chain perf_decode_chain(const uint64_t *words, size_t count, bool in_user,
                                       size_t depth_limit);
/* Without `with_build_id`, a flag that says otherwise has leaked from another program's event. */
bool perf_decode_mapping(const struct perf_event_header *header, bool with_build_id,
                         struct kp_mapping_record *record);
bool perf_decode_task(const struct perf_event_header *header, struct kp_task_record *record);
bool perf_decode_generated(const struct perf_event_header *header,
                           struct kp_generated_record *record);
/* PERF_RECORD_SWITCH_CPU_WIDE: the task that leaves or comes. */
bool perf_decode_switch(const struct perf_event_header *header, uint32_t *tid);
uint64_t perf_decode_lost(const struct perf_event_header *header);

static inline bool perf_is_task_record(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_COMM || header->type == PERF_RECORD_FORK ||
           header->type == PERF_RECORD_EXIT;
}

#endif
