/*
 * Sends the allocations that modules make, with their stacks, and the frees of those, whoever does
 * them. The tracepoints' arguments are those of Linux 6.1 and later.
 */
#include "daemon/source/traced.bpf.h"

/* As in kernel/roles.h. */
enum {
    SLAB = 1,
    PAGES = 2,
    VMALLOC = 4,
    SKB = 8
};
/* The frames of this program, of the tracing and of the allocator lie within so many. */
#define ALLOCATOR_DEPTH 14
#define ZERO_SIZE_PTR 16

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kmem_cache {
    unsigned int object_size;
};
struct sk_buff {
    unsigned int truesize;
};
#pragma clang attribute pop

/* Filled by the daemon: the kinds of allocator that each step of the kernel's text is a part of. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 65536);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64);
    __type(value, __u32);
} allocators SEC(".maps");

/* The addresses whose frees matter. It is preallocated, as it changes inside the allocator. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1); /* the daemon sets it */
    __type(key, __u64);
    __type(value, __u8);
} live SEC(".maps");

static __always_inline bool is_allocator(__u64 return_address, __u32 kind)
{
    __u64 step = (return_address - 1) >> TRACED_ALLOCATOR_SHIFT;
    const __u32 *kinds = bpf_map_lookup_elem(&allocators, &step);

    return kinds && (*kinds & kind);
}

/*
 * Whether the first frame behind the allocator's lies outside the kernel's own text. An fexit
 * program's stack starts with the program and its trampoline, which lie outside too. A kernel that
 * enters the trampoline by a jump, as 7.3 does, then shows the caller and not the probed function.
 */
static __always_inline bool is_called_by_module(void *context, __u32 kind)
{
    if (shared.paused_since)
        return false;
    __u64 frames[ALLOCATOR_DEPTH];
    __u32 depth = depth_of(bpf_get_stack(context, frames, sizeof frames, 0));
    __u32 in_allocator = 0, outside = 0;

    for (__u32 i = 0; i < ALLOCATOR_DEPTH && i < depth; i++) {
        if (is_in_kernel_text(frames[i])) {
            if (!is_allocator(frames[i], kind))
                return false;
            in_allocator = i > 0;
        } else if (in_allocator || (kind == SKB && ++outside > 2)) {
            return true;
        }
    }
    return false;
}

/* The last quarter of the ring is left to frees, since a lost one would look like a leak. */
static __always_inline int send_allocation(void *context, __u64 address, __u64 bytes)
{
    struct traced_memory *record = NULL;
    __u8 present = 1;

    if (!ring_is_fuller_than(6))
        record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
    if (!record || bpf_map_update_elem(&live, &address, &present, BPF_ANY)) {
        count_loss(TRACED_LOST_RECORDS, 1);
        if (record)
            bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return 0;
    }
    record->origin = origin_here(TRACED_ALLOCATION);
    record->address = address;
    record->bytes = bytes;
    record->stack.depth =
        depth_of(bpf_get_stack(context, record->stack.at, sizeof record->stack.at, 0));
    read_module_call(&record->stack.call, record->stack.at, BEHIND_PROGRAM, record->stack.depth);
    record->stack.user.depth = depth_of(bpf_get_stack(
        context, record->stack.user.at, sizeof record->stack.user.at, BPF_F_USER_STACK));
    record->stack.user.cut = 0;
    bpf_ringbuf_submit(record, wakeup_flag());
    return 0;
}

/* Also in a pause, for what was allocated before it. */
static __always_inline int send_free(__u64 address)
{
    if (!bpf_map_lookup_elem(&live, &address))
        return 0;
    struct {
        struct traced_origin origin;
        __u64 address;
    } record = {.origin = origin_here(TRACED_FREE), .address = address};

    bpf_map_delete_elem(&live, &address);
    if (bpf_ringbuf_output(&records, &record, sizeof record, wakeup_flag()))
        count_loss(TRACED_LOST_FREES, 1);
    return 0;
}

/* The call site spares nearly all of the kernel's own allocations an unwinding. */
static __always_inline bool is_slab_of_module(struct bpf_raw_tracepoint_args *context)
{
    __u64 site = context->args[0];

    if (shared.paused_since || context->args[1] <= ZERO_SIZE_PTR)
        return false;
    return !is_in_kernel_text(site) ||
           (is_allocator(site, SLAB) && is_called_by_module(context, SLAB));
}

SEC("raw_tp/kmalloc")
int on_kmalloc(struct bpf_raw_tracepoint_args *context)
{
    if (!is_slab_of_module(context))
        return 0;
    return send_allocation(context, context->args[1], context->args[2]);
}

SEC("raw_tp/kmem_cache_alloc")
int on_cache_alloc(struct bpf_raw_tracepoint_args *context)
{
    __u64 cache = context->args[2];

    if (!is_slab_of_module(context))
        return 0;
    return send_allocation(context, context->args[1],
                           BPF_CORE_READ((struct kmem_cache *)cache, object_size));
}

/* A page goes by the address of its struct page. */
SEC("raw_tp/mm_page_alloc")
int on_page_alloc(struct bpf_raw_tracepoint_args *context)
{
    if (!context->args[0] || !is_called_by_module(context, PAGES))
        return 0;
    return send_allocation(context, context->args[0], setup.page_size << (__u32)context->args[1]);
}

#define AT_TRACEPOINT(name, argument)                                                              \
    SEC("raw_tp/" #name)                                                                           \
    int on_##name(struct bpf_raw_tracepoint_args *context)                                         \
    {                                                                                              \
        return send_free(context->args[argument]);                                                 \
    }

AT_TRACEPOINT(kfree, 1)
AT_TRACEPOINT(kmem_cache_free, 1)
AT_TRACEPOINT(mm_page_free, 0)

/* The rest have no tracepoints. The daemon loads those whose functions this kernel has. */

static __always_inline __u64 argument(void *context, __u32 number)
{
    __u64 value = 0;

    bpf_get_func_arg(context, number, &value);
    return value;
}

#define AT_SKB_RETURN(function)                                                                    \
    SEC("fexit/" #function)                                                                        \
    int at_##function(void *context)                                                               \
    {                                                                                              \
        __u64 skb = 0;                                                                             \
        bpf_get_func_ret(context, &skb);                                                           \
        if (!skb || !is_called_by_module(context, SKB))                                            \
            return 0;                                                                              \
        return send_allocation(context, skb, BPF_CORE_READ((struct sk_buff *)skb, truesize));      \
    }

#define AT_FREE(function)                                                                          \
    SEC("fentry/" #function)                                                                       \
    int at_##function(void *context)                                                               \
    {                                                                                              \
        return send_free(argument(context, 0));                                                    \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier): the kernel's names */
AT_SKB_RETURN(__alloc_skb)
AT_SKB_RETURN(__netdev_alloc_skb)
AT_SKB_RETURN(__napi_alloc_skb)
AT_SKB_RETURN(napi_alloc_skb)
AT_SKB_RETURN(build_skb)
AT_SKB_RETURN(napi_build_skb)
AT_SKB_RETURN(slab_build_skb)
AT_SKB_RETURN(skb_clone)
AT_SKB_RETURN(skb_copy)
AT_SKB_RETURN(skb_copy_expand)
/* NOLINTEND(bugprone-reserved-identifier) */

/* vmalloc is seen as it maps its pages: __vmalloc_node_range() has too many arguments for
 * Linux 6.1. */
SEC("fentry/__vmap_pages_range_noflush")
int at_vmap_pages(void *context)
{
    __u64 start = argument(context, 0);

    if (!is_called_by_module(context, VMALLOC))
        return 0;
    return send_allocation(context, start, argument(context, 1) - start);
}

AT_FREE(vfree)
AT_FREE(vfree_atomic)
/* An skb's head may go to NAPI's cache, which no tracepoint shows. */
AT_FREE(skb_release_data)
AT_FREE(napi_skb_free_stolen_head)

/* Before Linux 6.3, the second argument may be the offset of the rcu_head in the object. */
SEC("fentry/kvfree_call_rcu")
int at_kvfree_call_rcu(void *context)
{
    __u64 second = argument(context, 1);

    return send_free(second < setup.page_size ? argument(context, 0) - second : second);
}

static long free_one(__u64 index, const __u64 *array)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof address, (void *)(*array + index * sizeof address));
    return send_free(address);
}

SEC("fentry/kmem_cache_free_bulk")
int at_kmem_cache_free_bulk(void *context)
{
    __u64 array = argument(context, 2);

    bpf_loop((__u32)argument(context, 1), free_one, &array, 0);
    return 0;
}
