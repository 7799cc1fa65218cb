/*
 * An aggregate turns the plain records of one kind into rows of the batch. The recorder has one for
 * each kind, and knows nothing else about them. A source asks the recorder for its kind's, and
 * calls the aggregate's own function with each record:
 *
 *     kp_waits_add(kp_recorder_aggregate(recorder, KP_STACK_WAITS), &record);
 *
 * Such a function books the record with kp_collector_receive(), resolves its stack, and gives it to
 * kp_collector_store_when_named(); kp_spans_add() is the shortest. Only an aggregate that
 * remembers something between records needs more: a type, which is listed in aggregates.c.
 *
 * Samples are too many for this way, and take that of samples.h and shard.h.
 */
#ifndef KP_RECORD_AGGREGATE_H
#define KP_RECORD_AGGREGATE_H

#include "record/collector.h"
#include "record/live_code.h"

/* The first member of its type's own struct, if it has one. It belongs to the recorder's thread. */
struct kp_aggregate {
    struct kp_collector *collector;
    struct kp_live_code *live;
    struct kp_aggregate *const *all; /* by kind */
};

/* What the recorder tells the aggregates of. */
struct kp_occasion {
    enum {
        KP_ON_UNLOAD,     /* at `time`, which may be ahead of the records */
        KP_ON_CAUGHT_UP,  /* all records up to `time` have been given */
        KP_ON_BATCH_END,  /* the timeline has been cut for a flush */
        KP_ON_NEW_SESSION /* all before `time` belongs to a session that has ended */
    } what;
    uint64_t time;
    uint64_t module; /* the handle of the one that was unloaded */
};

struct kp_aggregate_type {
    size_t size; /* of its struct, which starts zeroed */
    void (*tell)(struct kp_aggregate *aggregate, const struct kp_occasion *occasion);
    /* Frees what its struct points to. */
    void (*release)(struct kp_aggregate *aggregate);
};

#endif
