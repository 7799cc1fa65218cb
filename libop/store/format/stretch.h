/*
 * A stretch of events: the third shape of stored data, beside weighted stacks and spans. It has all
 * that each CPU did while something was slow, in order of time:
 *
 *          0 us  CPU 0  fio/412   KP_ISSUE     request 1, nvme_queue_rq
 *         12 us  CPU 0  fio/412   KP_SWITCH    to swapper/0
 *         41 us  CPU 0  swapper   KP_ENTER     hardirq nvme0q1, nvme_irq
 *
 * It stands alone. Its code, tasks and devices are in the tables of a block that has no rows, so a
 * place is a build id, a section and an offset, as a sample's is. doc/format.md has the layout.
 */
#ifndef KP_STORE_FORMAT_STRETCH_H
#define KP_STORE_FORMAT_STRETCH_H

#include "base/clock.h"
#include "store/format/block.h"
#include "store/format/stretch_event.h"

#define KP_MOST_STRETCH_EVENTS 20000 /* writers leave out the middle of a longer one */
#define KP_OPERATION_SIZE 64

/* stretch_event.h says what the fields mean for each type. */
struct kp_stretch_event {
    uint64_t time;  /* since the epoch */
    uint64_t value; /* also a request's or a work item's number, or a handler's device plus one */
    uint32_t cpu;
    uint32_t task, other; /* `other` is 0 unless the type has one */
    uint32_t node;        /* its function or its stack, or KP_NONE */
    uint8_t type, detail;
};

/* The request, wait or handler that a stretch is about. */
struct kp_subject {
    uint64_t start, elapsed;
    uint64_t request; /* its number among the events, or 0 */
};

struct kp_stretch {
    enum kp_trigger trigger;
    struct kp_subject slow, typical; /* the typical one's `elapsed` is 0 if none was at hand */
    uint64_t usual;                  /* what such a thing takes; 0 if that is not known */
    struct kp_device device;
    char operation[KP_OPERATION_SIZE]; /* "read", a handler's type, or a snapshot's label */
    uint32_t task;                     /* that it was for, or KP_NONE */
    uint32_t cpu, context;             /* where it ended */
    uint32_t owner, stack;             /* nodes or KP_NONE: its function, and where it ended */
    struct kp_block *tables;           /* owned */
    KP_VEC(struct kp_stretch_event) events;
};

/* It has no events yet, and is about no task or code. */
struct kp_stretch *kp_stretch_create(void);
void kp_stretch_destroy(struct kp_stretch *stretch);
KP_DEFINE_AUTO(kp_stretch)

/* Returns the node of the innermost frame, which comes first, or KP_NONE if there is none. */
uint32_t kp_stretch_add_stack(struct kp_stretch *stretch, const struct kp_frame *frames,
                              size_t depth);

/* The events must be in order of time. */
void kp_stretch_encode(const struct kp_stretch *stretch, struct kp_buf *body);
/* Any bytes are safe to give. NULL if they make no sense. */
struct kp_stretch *kp_stretch_decode(const struct kp_buf *body);

static inline uint64_t kp_subject_end(const struct kp_subject *subject)
{
    return subject->start + subject->elapsed;
}

/* How much is kept at both ends, to show what led up to it and what came of it. */
static inline uint64_t kp_stretch_margin(uint64_t elapsed)
{
    return KP_MIN(elapsed / 20, KP_MILLISECOND);
}

static inline bool kp_happening_has_other(enum kp_happening type)
{
    return type == KP_SWITCH || type == KP_WAKE || type == KP_WAKER;
}

/* The others run in an interrupt, on top of whatever task was there. */
static inline bool kp_handler_is_task(enum kp_handler_type type)
{
    return type == KP_HANDLER_THREADED || type == KP_HANDLER_WORK;
}

#endif
