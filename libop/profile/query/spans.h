/*
 * A profile's spans (store/format/span.h), summed by kind, detail, owner and device, each with its
 * histogram:
 *
 *     KP_AUTO_SPANS struct kp_spans spans = {0};
 *
 *     kp_spans_compute(&spans, symbolizer);
 *     KP_EACH(span, &spans)
 *         printf("%s: %ju\n", span->device, kp_span_percentile(span, 99));
 */
#ifndef KP_PROFILE_QUERY_SPANS_H
#define KP_PROFILE_QUERY_SPANS_H

#include "profile/query/places.h"

struct kp_span {
    enum kp_stack_kind kind;
    uint32_t detail;
    struct kp_site site; /* of the owner */
    const char *device;  /* the profile's; "" if there is none */
    uint32_t irq;        /* plus one, or 0 */

    enum kp_context context; /* if the profile tells those apart */
    struct kp_amount amount;
    uint64_t longest, work;
    uint64_t outcomes[KP_OUTCOMES];
    struct kp_amount buckets[KP_SPAN_BUCKETS];
};

/* Laid out as a KP_VEC. The heaviest comes first. */
struct kp_spans {
    struct kp_span *at;
    size_t count, capacity;
};

void kp_spans_compute(struct kp_spans *spans, struct kp_symbolizer *symbolizer);
#define KP_AUTO_SPANS KP_AUTO_VEC

/* Reading the kernel's lines takes seconds, so it has one only if that was asked for by name. */
struct kp_site kp_span_site(struct kp_symbolizer *symbolizer, uint32_t location);
/* Adds all but what tells them apart. */
void kp_span_add(struct kp_span *sum, const struct kp_span *more);
/*
 * The mean of the bucket that holds it, and so within a quarter of the true length; much nearer
 * where the spans are alike. It is 0 if none was timed.
 */
uint64_t kp_span_percentile(const struct kp_span *span, double percent);
/* The spans in the buckets whose mean is at least that long. */
struct kp_amount kp_span_from(const struct kp_span *span, uint64_t length);

static inline bool kp_span_is_like(const struct kp_span *a, const struct kp_span *b)
{
    return a->site.function == b->site.function && a->device == b->device && a->irq == b->irq;
}

#endif
