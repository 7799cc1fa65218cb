/*
 * Cuts one stall's stretch (store/format/stretch.h) out of the events that were read from the
 * rings. Addresses are placed by the maps of their own times, and tasks get their names.
 *
 * The rings have no stacks, as those would cost more than all the rest. The long waits that were
 * recorded meanwhile supply them: where a task slept, and who woke it.
 */
#ifndef KP_RECORD_STALL_CUT_H
#define KP_RECORD_STALL_CUT_H

#include "record/stack.h"
#include "record/stall_records.h"

/* How long after its end a stall's task may run again, and still be in the stretch. */
#define KP_STALL_TAIL (20 * KP_MILLISECOND)

/* The kernel's part of a stack, innermost first. The frames point into the code map. */
struct kp_short_stack {
    struct kp_frame frames[24];
    size_t depth;
};

struct kp_recent_wait {
    uint64_t began, woken_at, end;
    uint32_t cpu, tid, reason;
    enum kp_context waker_context;
    struct kp_short_stack stack, waker;
};

/* A trigger that waits for its turn. It borrows only frames. */
struct kp_stall {
    struct kp_stall_record record; /* without its chain and operation */
    char operation[KP_OPERATION_SIZE];
    uint32_t tid; /* the task that it was for, or 0 */
    enum kp_context context;
    struct kp_frame owner; /* the region is NULL if there is none */
    struct kp_short_stack stack;
};

/* It borrows all that it points to. */
struct kp_stall_material {
    struct kp_code_map *code;
    const struct kp_ring_reader *reader;
    const kp_ring_events *events; /* in order of time */
    const struct kp_recent_wait *waits;
    size_t wait_count;
    uint64_t wall_offset;
};

struct kp_short_stack kp_short_stack_from(const struct kp_frame *frames, size_t depth);
/* From when on kp_stall_cut() wants the events. */
uint64_t kp_stall_needs_from(const struct kp_stall *stall);
/* Finds the stall's start and its task in the events, where the trigger did not know them. */
void kp_stall_complete(struct kp_stall *stall, const kp_ring_events *events);
struct kp_stretch *kp_stall_cut(const struct kp_stall *stall,
                                const struct kp_stall_material *material);

static inline uint64_t kp_stall_elapsed(const struct kp_stall *stall)
{
    return stall->record.origin.time - stall->record.start;
}

#endif
