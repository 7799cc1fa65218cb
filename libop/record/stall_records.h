/* What a source tells of stalls, as plain records: see records.h and stalls.h. */
#ifndef KP_RECORD_STALL_RECORDS_H
#define KP_RECORD_STALL_RECORDS_H

#include "record/records.h"
#include "store/format/stretch.h"

/* One event out of a CPU's ring. store/format/stretch_event.h says what each type means. */
struct kp_ring_event {
    uint64_t time;
    union {
        struct {
            uint64_t key;  /* a request, a work item or a handler's device; or nanoseconds */
            uint64_t code; /* an address, or 0 */
        };
        char comm[16]; /* at a switch: that of the task that leaves */
    };
    uint32_t cpu, tid, other;
    uint32_t order; /* the aggregate sets it, to keep events of one time as they were added */
    uint8_t type, detail;
};

typedef KP_VEC(struct kp_ring_event) kp_ring_events;

struct kp_ring_reader {
    /*
     * Adds the events from `from` on, ring by ring. Where a ring no longer reaches back so far, it
     * adds a KP_GAP. NULL while stalls are not recorded.
     */
    void (*read)(void *context, uint64_t from, kp_ring_events *events);
    /* The name of the device in a handler's event. It is empty if there is none. */
    struct kp_device (*name_device)(void *context, const struct kp_ring_event *event);
    void *context;
    uint64_t limit;  /* --stall, or 0 */
    bool is_virtual; /* a host may stop this machine's CPUs */
};

/* Something was slow, or someone wants to know what has just happened. */
struct kp_stall_record {
    enum kp_trigger trigger;
    struct kp_origin origin;    /* where and when it ended */
    struct kp_call_chain chain; /* its stack there; may be empty */
    uint64_t start;             /* 0 if only the events can tell */
    uint64_t key, owner;        /* as its events have them, or 0 */
    uint64_t usual;             /* 0 if that is not known */
    uint64_t limit; /* from which it counted as slow; 0 if it is a stall at any length */
    struct kp_device device;
    const char *operation;
};

#endif
