/*
 * Gives a stack a number, so that it can be a part of a sum's key. The daemon looks the number up
 * when it takes the sum:
 *
 *     key.ender = unwind(context, 0);
 *
 * Unwinding takes microseconds, so what happens often goes through unwind_like().
 */
#ifndef KP_DAEMON_SOURCE_SPAN_STACKS_BPF_H
#define KP_DAEMON_SOURCE_SPAN_STACKS_BPF_H

#include "daemon/source/spans_kernel.bpf.h"
#include "daemon/source/worker.bpf.h"

#define STACKS_A_SECOND 512

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* the daemon sets it */
    __type(key, __u32);
    __type(value, struct span_stack);
} stacks SEC(".maps");

struct recent_stack {
    __u64 like;
    __u32 number, epoch;
};

struct stack_budget {
    __u32 epoch, spent;
    struct recent_stack recent[64];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct stack_budget);
} stack_budgets SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* It is global, so that it is verified once for a program and not for each frame. */
__noinline int is_entry(__u64 address)
{
#pragma unroll
    for (int i = 0; i < SPAN_ENTRIES; i++)
        if (address - setup.entries[i].start < setup.entries[i].size)
            return true;
    return false;
}

/*
 * What an interrupt happened to stop is left out, or no two stacks would be alike. `caller`, unless
 * it is 0 or there already, stands for the first frame. Returns 0 if there is no stack.
 */
static __noinline __u32 unwind(void *context, __u64 caller)
{
    struct span_stack stack;
    __u64 hash = stack.handler = handler_on(this_cpu());
    __u32 depth = 0;
    bool in_task = true;

    if (bpf_get_stack(context, stack.frames, sizeof stack.frames, 0) <= 0)
        return 0;
    if (caller && stack.frames[1] != caller)
        stack.frames[0] = caller - 1;
#pragma unroll
    for (int i = 0; i < SPAN_STACK_DEPTH; i++) {
        if (!stack.frames[i])
            break;
        hash = mix(hash, stack.frames[i]);
        depth = i + 1;
        if (is_entry(stack.frames[i])) {
            in_task = false;
            break;
        }
    }
    if (in_task && !stack.handler && depth < SPAN_STACK_DEPTH)
        hash = mix(hash, stack.handler = work_of((void *)bpf_get_current_task()));
    __u32 number = (__u32)hash | 1;

    stack.depth = depth;
    if (!bpf_map_lookup_elem(&stacks, &number))
        bpf_map_update_elem(&stacks, &number, &stack, BPF_NOEXIST);
    return number;
}

/* Once this CPU has taken `most` stacks in a slice, its last with the same `like` will do. */
static __always_inline __u32 unwind_unless_known(void *context, __u64 caller, __u64 like,
                                                 __u32 most)
{
    __u32 zero = 0;
    struct stack_budget *budget = bpf_map_lookup_elem(&stack_budgets, &zero);

    if (!budget || shared.paused)
        return 0;
    struct recent_stack *recent = &budget->recent[mix(0, like) % 64];

    if (budget->epoch != shared.epoch)
        budget->spent = 0;
    budget->epoch = shared.epoch;
    if (budget->spent >= most && recent->like == like && recent->epoch == shared.epoch)
        return recent->number;
    __u32 number = unwind(context, caller);

    budget->spent++;
    *recent = (struct recent_stack){.like = like, .number = number, .epoch = shared.epoch};
    return number;
}

static __always_inline __u32 unwind_like(void *context, __u64 caller, __u64 like)
{
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return 0;
    __u64 began = begin_probe(cpu, bpf_ktime_get_ns());
    __u32 number = unwind_unless_known(context, caller, like, STACKS_A_SECOND);

    end_probe(cpu, began);
    return number;
}

#endif
