/*
 * Whether an allocation is a module's, and of which line, without unwinding its stack.
 *
 * It is a module's if a module's frame lies within a few calls of the allocator, and no function
 * between the two has a role that says otherwise (kernel/allocators.h). Finding that out takes the
 * unwinder, but only once. A function's frame has a fixed size, so the same chain of calls leaves
 * the same return addresses at the same distances from the program's context, which is on the stack
 * too. After an unwinding, those distances are looked for and remembered as a path:
 *
 *     key(kmalloc, called from usb_alloc_urb)   ->  read word 31
 *     key(that, and the word is dp_submit+0x4c) ->  read word 43
 *     key(that, and the word is dp_xmit+0x90)   ->  a module's, and this key is its line
 *
 * A word that is new leads to no key, and so to an unwinding. A path has every word that equals one
 * of its return addresses, so a stale copy on the stack can make it longer, but never wrong.
 */
#ifndef KP_DAEMON_SOURCE_MEMORY_LINES_BPF_H
#define KP_DAEMON_SOURCE_MEMORY_LINES_BPF_H

#include "daemon/source/memory_table.bpf.h"

/* Between a module and the allocator, not counting plumbing. What lies deeper is the kernel's. */
#define MOST_CALLS 4
#define SEARCH_DEPTH 32
#define LONGEST_PATH 20
#define MOST_WORDS 1024
/* How far behind its first copy the true return address may lie. */
#define WORDS_BEHIND 128
#define MEMO_SIZE (1U << 17)
#define MEMO_VALUE 0xffffffULL
#define SEARCHES 512

/* What is remembered for a key of a path. Lines are odd, so that these can stand in for one. */
enum {
    UNKNOWN = 0,
    IS_MODULES = 1,
    IS_KERNELS = 2,
    READ_WORD = 3 /* plus the word's number */
};

/* One unwinding. It lies in a map, so that the verifier need not follow the values in it. */
struct search {
    __u64 in_use;
    __u64 stack, key, caller, function;
    __u32 family, depth;
    __u32 first, last; /* the frames that decide */
    __u32 calls, vmallocs, outside, verdict;
    __u32 found, end; /* frames that were met in order on the stack, and the last one's word */
    __u64 frames[SEARCH_DEPTH];
};

struct memo_pair {
    __u64 entries[2]; /* the top of a key, and a value */
};
struct role_bytes {
    __u8 at[8];
};

ARRAY_OF(roles, struct role_bytes, 1, BPF_F_MMAPABLE); /* the daemon sizes and fills it */
ARRAY_OF(memo, struct memo_pair, MEMO_SIZE, 0);
ARRAY_OF(searches, struct search, SEARCHES, 0);

/* Calls `step(argument, 0)`, `step(argument, 1)` and so on, until one returns other than 0. */
#define DEFINE_STEPS(step)                                                                         \
    static long each_##step(__u64 index, const __u64 *argument)                                    \
    {                                                                                              \
        return step(*argument, (__u32)index) != 0;                                                 \
    }
#define TAKE_STEPS(step, argument, most) bpf_loop(most, each_##step, &(__u64){argument}, 0)

struct range {
    __u64 start;
} __attribute__((preserve_access_index));

extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

/* 0 if it cannot be read. A cast makes that a plain load, which is ten times as fast. */
static __always_inline __u64 word_at(__u64 address)
{
    __u64 word;

    if (memory_setup.has_cast) {
        struct range *range =
            bpf_rdonly_cast((void *)address, bpf_core_type_id_kernel(struct range));

        return range->start;
    }
    bpf_probe_read_kernel(&word, sizeof word, (void *)address);
    return word;
}

#define INT_FIELD(type, address, field)                                                            \
    ((__u32)word_at((address) + bpf_core_field_offset(type, field)))

/* The verifier forbids most sums with a pointer, but forgets that a negated one is any. */
static __always_inline __u64 address_of(void *context)
{
    __u64 address = (__u64)context;

    asm volatile("%0 = -%0; %0 = -%0" : "+r"(address));
    return address;
}

static __always_inline __u32 roles_at(__u64 return_address)
{
    __u64 step = (return_address - 1 - setup.text_start) / MEMORY_ROLE_STEP;
    const struct role_bytes *bytes;

    if (!is_in_kernel_text(return_address))
        return 0;
    bytes = element(&roles, (__u32)(step / 8));
    return bytes ? bytes->at[step & 7] : 0;
}

/* The roles of the functions in which an allocation is not a module's own. */
static __always_inline __u32 roles_that_hide(__u32 family)
{
    if (family == MEMORY_VMALLOC)
        return MEMORY_ENDS_SEARCH | MEMORY_IN_WRAPPER;
    if (family == MEMORY_PAGES)
        return MEMORY_ENDS_SEARCH | MEMORY_IN_WRAPPER | MEMORY_IN_VMALLOC | MEMORY_IN_SLAB;
    /* Their tracepoints lie inside their own wrappers. */
    if (family == MEMORY_PER_CPU || family == MEMORY_POOL_PAGE || family == MEMORY_MAPPING)
        return MEMORY_ENDS_SEARCH;
    return MEMORY_ENDS_SEARCH | MEMORY_IN_WRAPPER | MEMORY_IN_VMALLOC;
}

/* The memo may forget anything at any time. */
static __always_inline __u32 recall(__u64 key)
{
    const struct memo_pair *pair = element(&memo, (__u32)key & (MEMO_SIZE - 1));

    if (!pair)
        return UNKNOWN;
    __u64 top = key & ~MEMO_VALUE, value = pair->entries[0] ^ top;

    if (value > MEMO_VALUE)
        value = pair->entries[1] ^ top;
    return value > MEMO_VALUE ? UNKNOWN : (__u32)value;
}

__noinline int remember(__u64 key, __u32 value)
{
    struct memo_pair *pair = element(&memo, (__u32)key & (MEMO_SIZE - 1));

    if (!pair)
        return 0;
    if ((pair->entries[0] ^ key) > MEMO_VALUE)
        pair->entries[1] = pair->entries[0];
    pair->entries[0] = (key & ~MEMO_VALUE) | value;
    return 0;
}

/* Returns a line, IS_KERNELS or UNKNOWN. */
__noinline __u64 follow_path(__u64 stack, __u64 key)
{
#pragma nounroll
    for (int i = 0; i < LONGEST_PATH; i++) {
        __u32 value = recall(key);

        if (value == IS_MODULES)
            return key | 1;
        if (value < READ_WORD)
            return value;
        key = mix(key + value, word_at(stack + (value - READ_WORD) * sizeof(__u64)));
    }
    return UNKNOWN;
}

static __always_inline __u64 frame_at(const struct search *search, __u32 index)
{
    return search->frames[index & (SEARCH_DEPTH - 1)];
}

/* arm64 may sign the return addresses on its stacks, in their top bits. */
static __always_inline bool is_same_address(__u64 word, __u64 frame)
{
    return !((word ^ frame) << 25);
}

/*
 * The probed function's caller, or if that is not known, the first frame behind the tracing: the
 * program, a trampoline, the tracepoint's functions and the probed function's entry.
 */
__noinline int find_first_frame(__u64 number, __u32 index)
{
    struct search *search = element(&searches, (__u32)number);

    if (!search || index >= search->depth)
        return 1;
    __u64 frame = frame_at(search, index);

    search->first = index;
    if (search->caller && frame == search->caller)
        return 1;
    if (search->function && frame - search->function <= 16) {
        if (!search->caller)
            return 0;
        /* A frame pointer leads from here past the caller, whose place this is then. */
        if (frame_at(search, index + 1) != search->caller)
            search->frames[index & (SEARCH_DEPTH - 1)] = search->caller;
        return frame_at(search, index) == search->caller;
    }
    if (search->caller)
        return 0;
    if (!is_in_kernel_text(frame))
        return ++search->outside > 2;
    return !(roles_at(frame) & MEMORY_IN_TRACER);
}
DEFINE_STEPS(find_first_frame)

__noinline int judge_frame(__u64 number, __u32 index)
{
    struct search *search = element(&searches, (__u32)number);

    if (!search || search->first + index >= search->depth)
        return 1;
    __u64 frame = frame_at(search, search->first + index);
    __u32 has = roles_at(frame);

    search->last = search->first + index;
    if (search->verdict == IS_MODULES)
        return 1;
    if (is_in_kernel_text(frame)) {
        search->vmallocs += (has & MEMORY_IN_VMALLOC) != 0;
        search->calls += !(has & MEMORY_IN_PLUMBING);
        return (has & roles_that_hide(search->family)) || search->calls > MOST_CALLS;
    }
    /* With none it is vmap(), and with two it is vmalloc's own array of pages. */
    if (search->family == MEMORY_VMALLOC && search->vmallocs != 1)
        return 1;
    search->verdict = IS_MODULES;
    return search->family >= MEMORY_FIRST_HOT;
}
DEFINE_STEPS(judge_frame)

__noinline int find_last_word(__u64 number, __u32 index)
{
    struct search *search = element(&searches, (__u32)number);
    __u64 word;

    if (!search ||
        bpf_probe_read_kernel(&word, sizeof word, (void *)(search->stack + index * sizeof word)))
        return 1;
    if (search->found <= search->last && is_same_address(word, frame_at(search, search->found)))
        search->found++;
    if (search->found <= search->last)
        return 0;
    if (is_same_address(word, frame_at(search, search->last)))
        search->end = index;
    return index > search->end + WORDS_BEHIND;
}
DEFINE_STEPS(find_last_word)

__noinline int add_to_path(__u64 number, __u32 index)
{
    struct search *search = element(&searches, (__u32)number);

    if (!search)
        return 1;
    __u64 word = word_at(search->stack + index * sizeof word);

#pragma nounroll
    for (__u32 i = 0; i < LONGEST_PATH && search->first + i <= search->last; i++) {
        if (is_same_address(word, frame_at(search, search->first + i))) {
            remember(search->key, READ_WORD + index);
            search->key = mix(search->key + READ_WORD + index, word);
            break;
        }
    }
    return 0;
}
DEFINE_STEPS(add_to_path)

__noinline int hash_frame(__u64 number, __u32 index)
{
    struct search *search = element(&searches, (__u32)number);

    if (!search || search->first + index > search->last)
        return 1;
    search->key = mix(search->key, frame_at(search, search->first + index));
    return 0;
}
DEFINE_STEPS(hash_frame)

/* Returns a line or IS_KERNELS. A tracer that hooks returns leaves no path to be remembered. */
__noinline __u64 learn_path(__u32 number)
{
    struct search *search = element(&searches, number);

    if (!search)
        return IS_KERNELS;
    search->first = search->calls = search->vmallocs = search->outside = 0;
    search->verdict = IS_KERNELS;
    TAKE_STEPS(find_first_frame, number, SEARCH_DEPTH);
    search->last = search->found = search->first;
    TAKE_STEPS(judge_frame, number, SEARCH_DEPTH);
    TAKE_STEPS(find_last_word, number, MOST_WORDS);
    if (search->found > search->last) {
        TAKE_STEPS(add_to_path, number, search->end + 1);
        remember(search->key, search->verdict);
    } else {
        TAKE_STEPS(hash_frame, number, SEARCH_DEPTH);
    }
    return search->verdict == IS_MODULES ? search->key | 1 : IS_KERNELS;
}

/* Returns its index, or SEARCHES. Programs can interrupt and preempt each other. */
__noinline int claim_search(void)
{
    __u32 first = bpf_get_smp_processor_id() * 4;

#pragma nounroll
    for (__u32 i = 0; i < 8; i++) {
        struct search *search = element(&searches, (first + i) % SEARCHES);

        if (search && !__sync_val_compare_and_swap(&search->in_use, 0, 1))
            return (int)((first + i) % SEARCHES);
    }
    return SEARCHES;
}

/* Where a probe has fired. */
struct probe {
    void *context;
    enum memory_family family;
    __u64 caller;    /* the allocator's return address, or 0 if that is not known */
    __u64 function;  /* the address of the allocator, or 0 for a tracepoint */
    bool may_repeat; /* the other program of the probe may have seen this event */
};

static __always_inline __u64 unwind_for_line(const struct probe *probe, __u64 key)
{
    __u32 number = (__u32)claim_search();
    struct search *search = element(&searches, number);

    if (!search) {
        count_loss(TRACED_LOST_RECORDS, 1);
        return IS_KERNELS;
    }
    search->depth =
        depth_of(bpf_get_stack(probe->context, search->frames, sizeof search->frames, 0));
    search->stack = address_of(probe->context);
    search->key = key;
    search->caller = probe->caller;
    search->function = probe->function;
    search->family = probe->family;
    __u64 line = learn_path(number);

    __sync_lock_test_and_set(&search->in_use, 0);
    return line;
}

/* 0 unless the allocation is a module's. Addresses mean other code in each generation. */
static __always_inline __u64 line_of(struct probe *probe)
{
    if (probe->family >= MEMORY_FIRST_HOT && probe->caller && !is_in_kernel_text(probe->caller))
        return (probe->caller << 24) + (memory.generation << 5) + (probe->family << 1 | 1);
    __u32 has = roles_at(probe->caller);

    if (has & roles_that_hide(probe->family))
        return 0;
    if (has & MEMORY_RETURN_HOOK)
        probe->caller = 0;
    __u64 key = mix(probe->family + 1, probe->caller);
    __u64 line = follow_path(address_of(probe->context), key);

    if (line == UNKNOWN)
        line = unwind_for_line(probe, key);
    return line == IS_KERNELS ? 0 : line + 2 * memory.generation;
}

#endif
