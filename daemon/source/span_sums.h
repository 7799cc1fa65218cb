/* What the two sources of spans share: the definitions, and the way from a sum to the recorder. */
#ifndef KP_DAEMON_SOURCE_SPAN_SUMS_H
#define KP_DAEMON_SOURCE_SPAN_SUMS_H

#include "daemon/source/source.h"
#include "daemon/source/spans.h"
#include "event/tracepoint.h"

/* A line of events/spans.def. */
struct span_definition {
    enum kp_stack_kind kind;
    uint32_t detail;
    enum kp_context context;
    enum span_pairing pairing;
    enum span_scope owners;
    const char *begin, *end, *key, *owner, *device;
};

extern const struct span_definition span_definitions[SPAN_NAMES];

/* All but the process, for the spans that the options ask for. */
struct span_setup span_setup_make(const struct source_request *request);

/* Says which kinds the run has, and which of their details it lacks, as it has only `working`. */
void span_sums_announce(const struct sources *sources, uint32_t wanted, uint32_t working);

/* Whether a slice ends by `until`, so that the sums should be taken. */
bool span_sums_are_due(const struct sources *sources, uint64_t until);

/* What the sum of a request or a drop has besides. */
struct span_extras {
    struct span_stack caller, ender;
    const char *field; /* "reason=NO_SOCKET", or NULL */
};

/* That field, from the kfree_skb tracepoint and a drop's `class.irq`. The caller frees it. */
char *span_sums_name_reason(const struct kp_tracepoint *drops, uint32_t reason);
/* `extras` is NULL unless it is paired by SPAN_BY_REQUEST. */
void span_sums_give(const struct sources *sources, const struct span_key *key,
                    const struct span_sum *sum, const struct span_extras *extras);
void span_sums_count_lost(const struct sources *sources, enum span_name name, uint64_t count);

#endif
