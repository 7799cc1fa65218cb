/* The aggregate for every kind of span (store/format/span.h). Its records are sums already,
 * as those of drops are, which come this way too. */
#ifndef KP_RECORD_SPANS_H
#define KP_RECORD_SPANS_H

#include "record/aggregate.h"

/* A stack as a probe has taken it. It may be empty. */
struct kp_probed_stack {
    struct kp_call_chain chain;
    uint64_t handler; /* that was running, or 0 */
};

/* Spans that agree in all but their lengths, and fall in one slice. */
struct kp_span_record {
    enum kp_stack_kind kind;
    uint32_t detail;
    enum kp_context context;
    struct kp_origin origin; /* its time is that of the first, by which the owner is placed */
    uint64_t owner;          /* the function's address, or 0 if it is not known */
    struct kp_device device; /* the name is empty if there is none */
    struct kp_span_class class;
    uint64_t count, total, longest, work;
    struct kp_probed_stack caller, ender; /* that began and ended a request */
    const char *field;                    /* "reason=NO_SOCKET", or NULL */
};

/* `spans` is the aggregate of the record's kind. */
void kp_spans_add(struct kp_aggregate *spans, const struct kp_span_record *record);

#endif
