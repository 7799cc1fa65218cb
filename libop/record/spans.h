/* The aggregate for every kind of span (store/format/span.h). Its records are sums already. */
#ifndef KP_RECORD_SPANS_H
#define KP_RECORD_SPANS_H

#include "record/aggregate.h"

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
};

/* `spans` is the aggregate of the record's kind. */
void kp_spans_add(struct kp_aggregate *spans, const struct kp_span_record *record);

#endif
