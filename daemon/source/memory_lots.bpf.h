/*
 * Which lot an allocation is counted in, and the few stacks that are sent to the daemon.
 *
 * A lot has what one line allocates in one epoch, in one task and with one stack. The address of
 * the program's context, on that stack, stands in for it, so only the first allocation is unwound.
 * A line that has used up its unwindings for the epoch goes on with its latest lot, and when lots
 * run out it falls back on its first, its home. So a line's counts are exact even where its stacks
 * are not.
 */
#ifndef KP_DAEMON_SOURCE_MEMORY_LOTS_BPF_H
#define KP_DAEMON_SOURCE_MEMORY_LOTS_BPF_H

#include "daemon/source/memory_lines.bpf.h"

#define UNWINDINGS_IN_EPOCH 32
#define MOST_LINES 16384
#define TRIES_FOR_A_LOT 32
#define FREES_BETWEEN_STACKS 4096

struct line {
    __u32 home, latest; /* lots */
    __u32 epoch, unwindings;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_LINES);
    __type(key, __u64);
    __type(value, struct line);
} lines SEC(".maps");

/* The state of the search for an unused lot. */
__u64 lots_tried;

static __always_inline struct memory_lot *recall_lot(__u64 key, __u64 line)
{
    struct memory_lot *lot = element(&lots, recall(key));

    if (!lot || lot->line != line || lot->epoch != memory.epoch)
        return NULL;
    return lot;
}

__noinline int claim_lot(__u64 line, __u32 family, int is_home)
{
#pragma nounroll
    for (int i = 0; i < TRIES_FOR_A_LOT; i++) {
        __u32 index = (__u32)(++lots_tried * GOLDEN_RATIO >> 40) & memory_setup.lot_mask;
        struct memory_lot *lot = element(&lots, index);

        if (!index || !lot || __sync_val_compare_and_swap(&lot->line, 0, line))
            continue;
        lot->epoch = memory.epoch;
        lot->family = (__u16)family;
        lot->number = (__u16)index;
        lot->home_in = is_home ? memory.generation : 0;
        return (int)index;
    }
    return 0;
}

/* The frames by which two stacks are told apart. Those behind the stack's end are 0. */
#define HASHED_FRAMES 40

static __always_inline __u64 hash_stack(__u64 hash, const struct traced_stack *stack)
{
#pragma unroll
    for (int i = 0; i < HASHED_FRAMES; i++)
        hash = (hash ^ stack->at[i]) * GOLDEN_RATIO;
    return mix(hash, 0);
}

/* See find_first_frame(). The program and the trampoline come before the function's entry. */
static __always_inline void restore_caller(struct traced_stack *stack, const struct probe *probe)
{
#pragma unroll
    for (int i = 1; i < 4; i++)
        if (probe->caller && stack->at[i] - probe->function <= 16 &&
            stack->at[i + 1] != probe->caller)
            stack->at[i] = probe->caller;
}

static __always_inline struct memory_record *begin_record(void *context, __u32 type)
{
    struct memory_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);

    if (!record)
        return NULL;
    record->origin = origin_here(type);
    record->stack.depth =
        depth_of(bpf_get_stack(context, record->stack.at, sizeof record->stack.at, 0));
    record->stack.call.address = 0;
    record->stack.user.depth = record->stack.user.cut = 0;
    return record;
}

/* Returns the lot of this stack, which may be a new one; or 0. */
static __always_inline __u32 unwind_for_lot(const struct probe *probe, __u64 line, bool is_home)
{
    struct memory_record *record = begin_record(probe->context, MEMORY_NEW_LOT);

    if (!record)
        return 0;
    if (probe->function)
        restore_caller(&record->stack, probe);
    __u64 key = hash_stack(mix(line + record->origin.cpu, record->origin.tid), &record->stack);
    const struct memory_lot *known = is_home ? NULL : recall_lot(key, line);
    __u32 lot = known ? 0 : (__u32)claim_lot(line, probe->family, is_home);

    if (!lot) {
        bpf_ringbuf_discard(record, wakeup_flag());
        return known ? known->number : 0;
    }
    record->lot = lot;
    record->family = probe->family;
    read_module_call(&record->stack.call, record->stack.at, BEHIND_PROGRAM, record->stack.depth);
    record->stack.user.depth = depth_of(bpf_get_stack(
        probe->context, record->stack.user.at, sizeof record->stack.user.at, BPF_F_USER_STACK));
    bpf_ringbuf_submit(record, wakeup_flag());
    remember(key, lot);
    return lot;
}

/* Half of the ring and the last lots are kept for lines that have no lot to fall back on. */
__noinline int lot_without_unwinding(__u64 line)
{
    struct line *known = bpf_map_lookup_elem(&lines, &line);

    if (!known)
        return 0;
    if (known->epoch != memory.epoch)
        *known = (struct line){.home = known->home, .latest = known->home, .epoch = memory.epoch};
    if (known->unwindings >= UNWINDINGS_IN_EPOCH || memory.lots_are_scarce ||
        ring_is_fuller_than(4))
        return (int)known->latest;
    known->unwindings++;
    return -1;
}

/* Returns `lot`, or if that is 0, the one to fall back on. */
__noinline int note_latest_lot(__u64 line, __u32 lot)
{
    struct line *known = bpf_map_lookup_elem(&lines, &line);
    const struct line first = {.home = lot, .latest = lot, .epoch = memory.epoch};

    if (!known) {
        if (lot)
            bpf_map_update_elem(&lines, &line, &first, BPF_ANY);
        else
            count_loss(TRACED_LOST_RECORDS, 1);
        return (int)lot;
    }
    if (lot)
        known->latest = lot;
    return (int)known->latest;
}

/* NULL if the allocation is not to be followed. */
static __always_inline struct memory_lot *lot_of(struct probe *probe)
{
    __u64 line = shared.paused_since ? 0 : line_of(probe);

    if (!line)
        return NULL;
    __u64 key = mix(line, address_of(probe->context));

    /* A new task soon gets the stack of one that has ended. */
    if (probe->family < MEMORY_FIRST_HOT)
        key = mix(key, bpf_get_current_pid_tgid());
    struct memory_lot *lot = recall_lot(key, line);

    if (lot)
        return lot;
    int number = lot_without_unwinding(line);

    if (number <= 0)
        number = note_latest_lot(line, unwind_for_lot(probe, line, number == 0));
    if (!number)
        return NULL;
    remember(key, (__u32)number);
    return element(&lots, (__u32)number);
}

/* A lot's first free, the first from each call site, and one now and then. */
static __always_inline bool wants_freer(struct memory_lot *lot, __u64 caller)
{
    __u64 bit = 1ULL << (caller * GOLDEN_RATIO >> 58);

    if ((lot->freers & bit) && lot->freed % FREES_BETWEEN_STACKS != 2)
        return false;
    lot->freers |= bit;
    return !shared.paused_since && !ring_is_fuller_than(2);
}

/* Counts a free, also in a pause. Returns whether the key was live. */
static __always_inline bool release(void *context, __u64 key, __u64 caller)
{
    struct memory_lot *lot = key ? count_free(key) : NULL;

    if (!lot)
        return false;
    struct memory_record *record =
        wants_freer(lot, caller) ? begin_record(context, MEMORY_FREER) : NULL;

    if (record) {
        record->lot = lot->number;
        bpf_ringbuf_submit(record, wakeup_flag());
    }
    return true;
}

#endif
