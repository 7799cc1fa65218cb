/*
 * Counts what modules allocate and map, and the frees of that, whoever does them. No record is sent
 * for either: the daemon reads the counts once in each slice.
 *
 *     memory_probes.bpf.h   a probe fires, here in this file
 *     memory_lines.bpf.h    is it a module's, and of which line?
 *     memory_lots.bpf.h     which lot of that line counts it? A new lot's stack is sent
 *     memory_table.bpf.h    its address is kept with that lot, until its free
 *     memory_parked.bpf.h   after rmmod, is what is left really the module's?
 *
 * The tracepoints' arguments are those of Linux 6.1 and later. The daemon loads only the programs
 * whose tracepoints and functions this kernel has.
 */
#include "daemon/source/memory_parked.bpf.h"
#include "daemon/source/memory_probes.bpf.h"

#define ZERO_SIZE_PTR 16
#define GFP_MOVABLE 0x8
#define GFP_COMPOUND 0x40000
#define DMA_MAPPING_ERROR (~0ULL)
#define SG_CHAIN 1
#define SG_END 2
#define LARGEST_ORDER 13
#define FRAGMENT_ALIGNMENT 32
#define LARGEST_HEADROOM 1024

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kmem_cache {
    unsigned int object_size;
};
struct dma_pool {
    unsigned int size;
};
struct page_pool {
    struct {
        unsigned int order;
    } p;
};
struct bio_set {
    struct kmem_cache *bio_slab;
    unsigned int front_pad;
};
struct bio {
    struct bio_set *bi_pool;
    struct {
        int counter;
    } __bi_cnt; /* NOLINT(bugprone-reserved-identifier) */
};
struct device {
    __u64 *dma_mask;
};
struct scatterlist {
    unsigned long page_link;
    unsigned int length;
    __u64 dma_address;
};
struct sg_table {
    struct scatterlist *sgl;
};
#pragma clang attribute pop

/* An address that is handed out has been freed, if only in some way that no probe shows. */
static __always_inline struct memory_lot *lot_for(struct probe *probe,
                                                  const struct memory_slot *first, __u64 key)
{
    if (first->key == key || first->passed) {
        if (probe->may_repeat && find_entry(key) >= 0)
            return NULL;
        remove_entry(key);
    }
    return lot_of(probe);
}

/* `bytes` is worked out only for a module's allocation. */
#define FOLLOW(probe, key, bytes)                                                                  \
    do {                                                                                           \
        __u64 its_key = key;                                                                       \
        struct memory_slot *first = slot_of(its_key, 0);                                           \
        struct memory_lot *lot = first ? lot_for(probe, first, its_key) : NULL;                    \
                                                                                                   \
        if (lot)                                                                                   \
            add_entry(first, its_key, lot, bytes, true);                                           \
    } while (0)

__noinline int add_to_lot(__u64 key, __u32 number, __u64 bytes, int counts)
{
    struct memory_lot *lot = element(&lots, number);

    if (lot)
        add_entry(slot_of(key, 0), key, lot, bytes, counts);
    return 0;
}

static __always_inline __u32 number_of(const struct memory_lot *lot)
{
    return lot ? lot->number : 0;
}

/* A run of allocations or frees, for bpf_loop(). */
struct run {
    __u64 at, bytes;
    __u32 lot, count;
};

/* Slab. */

static __always_inline __u64 object_size(__u64 cache)
{
    return INT_FIELD(struct kmem_cache, cache, object_size);
}

static long take_listed(__u64 index, const struct run *run)
{
    __u64 key = word_at(run->at + index * sizeof key);

    if (key && find_entry(key) < 0)
        add_to_lot(key, run->lot, run->bytes, true);
    return 0;
}

static __always_inline void take_in_bulk(struct probe *probe, __u64 array, __u64 count, __u64 bytes)
{
    struct run run = {.at = array, .bytes = bytes, .lot = array ? number_of(lot_of(probe)) : 0};

    if (run.lot)
        bpf_loop((__u32)count, take_listed, &run, 0);
}

__noinline int free_listed(__u64 array, __u32 index)
{
    remove_entry(word_at(array + index * sizeof array));
    return 0;
}
DEFINE_STEPS(free_listed)

/* Before Linux 6.3, the second argument may be the offset of the rcu_head in the object. */
static __always_inline void free_after_rcu(void *context, __u64 head, __u64 second)
{
    release(context, second < setup.page_size ? head - second : second, 0);
}

/* bios. One that is put may go to a CPU's cache, and come from there, which no tracepoint shows. */

static __always_inline __u64 bio_key(struct bio *bio)
{
    return (__u64)bio - BPF_CORE_READ(bio, bi_pool, front_pad);
}

static __always_inline void take_bio(struct probe *probe, struct bio *bio)
{
    if (bio)
        FOLLOW(probe, bio_key(bio), object_size((__u64)BPF_CORE_READ(bio, bi_pool, bio_slab)));
}

static __always_inline void put_bio(void *context, struct bio *bio)
{
    if (BPF_CORE_READ(bio, __bi_cnt.counter) <= 1)
        release(context, bio_key(bio), 0);
}

/* Pages. Those of a block that is not compound can be freed one by one, so each has an entry. */

static __always_inline __u64 page_after(__u64 page, __u64 pages)
{
    return page + pages * bpf_core_type_size(struct page);
}

/* The middle one counts: alloc_pages_exact() and a free with too low an order both leave that. */
static long take_page(__u64 index, const struct run *run)
{
    if (index)
        remove_entry(page_after(run->at, index));
    add_to_lot(page_after(run->at, index), run->lot, setup.page_size, index == run->count / 2);
    return 0;
}

static __always_inline void take_pages(struct probe *probe, __u64 page, __u32 order, __u64 flags)
{
    /* Movable pages are programs' and the page cache's. */
    if (!page || order > LARGEST_ORDER || (flags & GFP_MOVABLE))
        return;
    const struct memory_slot *first = slot_of(page, 0);
    struct run run = {.at = page, .count = 1U << order};

    if (first)
        run.lot = number_of(lot_for(probe, first, page));
    if (run.lot && (flags & GFP_COMPOUND))
        add_to_lot(page, run.lot, setup.page_size << order, true);
    else if (run.lot)
        bpf_loop(run.count, take_page, &run, 0);
}

__noinline int free_further_page(__u64 first, __u32 index)
{
    return !remove_entry(page_after(first, index + 1));
}
DEFINE_STEPS(free_further_page)

static __always_inline void free_pages(void *context, __u64 page, __u32 order)
{
    if (release(context, page, 0) && order && order <= LARGEST_ORDER)
        TAKE_STEPS(free_further_page, page, (1U << order) - 1);
}

/* The array is the last argument, however many there are. */
static __always_inline void take_pages_in_bulk(struct probe *probe)
{
    void *context = probe->context;

    take_in_bulk(probe, argument(context, (__u32)bpf_get_func_arg_cnt(context) - 1),
                 (__u32)result(context), setup.page_size);
}

static __always_inline __u64 pool_page_size(__u64 pool)
{
    if (!bpf_core_type_exists(struct page_pool))
        return 0;
    return setup.page_size << BPF_CORE_READ((struct page_pool *)pool, p.order);
}

/* skbs. */

static __always_inline void take_skb(struct probe *probe, __u64 skb)
{
    if (skb)
        FOLLOW(probe, skb, INT_FIELD(struct sk_buff, skb, truesize));
}

/* The fragment is the skb's from here on. */
static __always_inline void take_built_skb(struct probe *probe, __u64 skb, __u64 data)
{
    if (skb)
        release(probe->context, key_in(MEMORY_FRAGMENT, data), 0);
    take_skb(probe, skb);
}

/* Frees the fragment that begins so many steps before the address, if it reaches that far. */
__noinline int free_fragment_around(__u64 address, __u32 steps)
{
    __u64 start = (address / FRAGMENT_ALIGNMENT - steps) * FRAGMENT_ALIGNMENT;
    __u64 bytes = bytes_of(key_in(MEMORY_FRAGMENT, start));

    if (start + bytes > address)
        remove_entry(key_in(MEMORY_FRAGMENT, start));
    return bytes != 0;
}
DEFINE_STEPS(free_fragment_around)

/* Any address in a fragment frees it, and drivers give one behind the headroom. An skb does not. */
static __always_inline void free_fragment(void *context)
{
    __u64 address = argument(context, 0);

    if (!release(context, key_in(MEMORY_FRAGMENT, address), 0) &&
        !(roles_at(caller_of(context, false)) & MEMORY_ENDS_SEARCH))
        TAKE_STEPS(free_fragment_around, address, LARGEST_HEADROOM / FRAGMENT_ALIGNMENT);
}

/* pskb_expand_head() and its kin release the data of a clone that lives on. */
static __always_inline void free_skb_data(__u64 *context)
{
    struct sk_buff *skb = (void *)context[0];

    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
    if (!BPF_CORE_READ_BITFIELD(skb, cloned) ||
        !(roles_at(caller_of(context, false)) & MEMORY_IN_WRAPPER))
        release(context, argument(context, 0), 0);
}

/* For an allocator that returns an address. */
#define TAKE_RESULT(family, bytes)                                                                 \
    __u64 address = result(context);                                                               \
    if (address)                                                                                   \
    FOLLOW(RETURN(family), key_in(family, address), bytes)
#define TAKE_SKB take_skb(RETURN(MEMORY_SKB), result(context))
#define TAKE_BUILT_SKB take_built_skb(RETURN(MEMORY_SKB), result(context), ARGUMENT(0))

/* DMA mappings. */

static __always_inline __u64 mapping_key(__u64 device, __u64 address, __u64 size)
{
    return ((address * GOLDEN_RATIO ^ device) + (size << 40)) | 1;
}

/* By CPU: the device whose mapping has just gone through swiotlb. */
#define BOUNCE_CPUS 256
__u64 bounced_for[BOUNCE_CPUS];
bool has_bounced;

static __always_inline void note_bounce(__u64 device)
{
    bounced_for[bpf_get_smp_processor_id() % BOUNCE_CPUS] = device;
    has_bounced = true;
}

__noinline int count_bounce(__u32 number, __u64 bytes, __u64 device)
{
    __u64 *latest = &bounced_for[bpf_get_smp_processor_id() % BOUNCE_CPUS];
    struct memory_lot *lot = element(&lots, number);

    if (*latest != device)
        return 0;
    *latest = 0;
    if (!number || !lot)
        return 0;
    lot->dma_mask = word_at(word_at(device + bpf_core_field_offset(struct device, dma_mask)));
    __sync_fetch_and_add(&lot->bounced_bytes, bytes);
    __sync_fetch_and_add(&lot->bounced, 1);
    return 0;
}

static __always_inline void add_mapping(__u64 key, struct memory_lot *lot, __u64 bytes,
                                        __u64 device)
{
    struct memory_slot *first = slot_of(key, 0);

    if (lot && first && !((first->key == key || first->passed) && add_copy(key, lot->line, bytes)))
        add_entry(first, key, lot, bytes, true);
    if (has_bounced)
        count_bounce(number_of(lot), bytes, device);
}

static __always_inline void map(struct probe *probe, __u64 device, __u64 address, __u64 size)
{
    if (address != DMA_MAPPING_ERROR)
        add_mapping(mapping_key(device, address, size), lot_of(probe), size, device);
}

/* A list goes by its first entry, as a driver may unmap a copy of it. */
static __always_inline __u64 list_key(__u64 device, __u64 list)
{
    struct scatterlist *first = (void *)list;

    return mapping_key(device, BPF_CORE_READ(first, dma_address),
                       ~(__u64)BPF_CORE_READ(first, length));
}

static long measure_entry(__u64 index __attribute__((unused)), struct run *run)
{
    struct scatterlist *entry = (void *)run->at;
    __u64 link = BPF_CORE_READ(entry, page_link);

    if (link & SG_CHAIN) {
        entry = (void *)(link & ~(__u64)(SG_CHAIN | SG_END));
        link = BPF_CORE_READ(entry, page_link);
    }
    run->bytes += BPF_CORE_READ(entry, length);
    run->at = (__u64)entry + bpf_core_type_size(struct scatterlist);
    return (link & SG_END) != 0;
}

static __always_inline void map_list(struct probe *probe, __u64 device, __u64 list, __u32 entries)
{
    struct memory_lot *lot = lot_of(probe);
    struct run run = {.at = list};

    if (lot)
        bpf_loop(entries, measure_entry, &run, 0);
    add_mapping(list_key(device, list), lot, run.bytes, device);
}

static __always_inline void map_table(struct probe *probe)
{
    struct sg_table *table = (void *)argument(probe->context, 1);

    map_list(probe, argument(probe->context, 0), (__u64)BPF_CORE_READ(table, sgl), 1U << 20);
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-reserved-identifier): the kernel's names */
AT_TRACEPOINT(take, kmalloc,
    if (context[1] > ZERO_SIZE_PTR)
        FOLLOW(TRACEPOINT(MEMORY_SLAB, context[0]), context[1], context[2]))
AT_TRACEPOINT(take, kmem_cache_alloc,
    if (context[1])
        FOLLOW(TRACEPOINT(MEMORY_SLAB, context[0]), context[1], object_size(context[2])))
#define TAKE_OBJECTS                                                                               \
    if ((__u8)result(context) || (__u32)result(context) == ARGUMENT(2))                            \
        take_in_bulk(RETURN(MEMORY_SLAB), ARGUMENT(3), ARGUMENT(2), object_size(ARGUMENT(0)))
AT_RETURN(take, kmem_cache_alloc_bulk, TAKE_OBJECTS)
AT_RETURN(take, kmem_cache_alloc_bulk_noprof, TAKE_OBJECTS)
AT_TRACEPOINT(free, kfree, release(context, context[1], context[0]))
AT_TRACEPOINT(free, kmem_cache_free, release(context, context[1], context[0]))
AT_ENTRY(free, kmem_cache_free_bulk, TAKE_STEPS(free_listed, ARGUMENT(2), (__u32)ARGUMENT(1)))
AT_ENTRY(free, kvfree_call_rcu, free_after_rcu(context, ARGUMENT(0), ARGUMENT(1)))

ONCE_AT_RETURN(take, bio_alloc_bioset, take_bio(RETURN(MEMORY_SLAB), (void *)result(context)))
AT_ENTRY(free, bio_put, put_bio(context, (void *)ARGUMENT(0)))

AT_TRACEPOINT(take, mm_page_alloc,
    take_pages(TRACEPOINT(MEMORY_PAGES, 0), context[0], (__u32)context[1], context[2]))
AT_RETURN(take, __alloc_pages_bulk, take_pages_in_bulk(RETURN(MEMORY_PAGES)))
AT_RETURN(take, alloc_pages_bulk_noprof, take_pages_in_bulk(RETURN(MEMORY_PAGES)))
AT_TRACEPOINT(free, mm_page_free, free_pages(context, context[0], (__u32)context[1]))

/* vmalloc is seen as it maps its pages: __vmalloc_node_range() has too many arguments for 6.1. */
AT_RETURN(take, __vmap_pages_range_noflush,
    FOLLOW(RETURN(MEMORY_VMALLOC), ARGUMENT(0), ARGUMENT(1) - ARGUMENT(0)))
AT_ENTRY(free, remove_vm_area, release(context, ARGUMENT(0), 0))

AT_TRACEPOINT(take, percpu_alloc_percpu,
    FOLLOW(TRACEPOINT(MEMORY_PER_CPU, context[0]), key_in(MEMORY_PER_CPU, context[7]),
           context[3] * memory_setup.cpus))
AT_TRACEPOINT(free, percpu_free_percpu, release(context, key_in(MEMORY_PER_CPU, context[2]), 0))

AT_TRACEPOINT(take, page_pool_state_hold,
    FOLLOW(TRACEPOINT(MEMORY_POOL_PAGE, 0), key_in(MEMORY_POOL_PAGE, context[1]),
           pool_page_size(context[0])))
AT_TRACEPOINT(free, page_pool_state_release,
    release(context, key_in(MEMORY_POOL_PAGE, context[1]), 0))

ONCE_AT_RETURN(take, __netdev_alloc_frag_align, TAKE_RESULT(MEMORY_FRAGMENT, (__u32)ARGUMENT(0)))
ONCE_AT_RETURN(take, __napi_alloc_frag_align, TAKE_RESULT(MEMORY_FRAGMENT, (__u32)ARGUMENT(0)))
AT_ENTRY(free, page_frag_free, free_fragment(context))

AT_RETURN(take, __alloc_skb, TAKE_SKB)
AT_RETURN(take, __netdev_alloc_skb, TAKE_SKB)
ONCE_AT_RETURN(take, __napi_alloc_skb, TAKE_SKB)
ONCE_AT_RETURN(take, napi_alloc_skb, TAKE_SKB)
AT_RETURN(take, skb_clone, TAKE_SKB)
ONCE_AT_RETURN(take, build_skb, TAKE_BUILT_SKB)
ONCE_AT_RETURN(take, napi_build_skb, TAKE_BUILT_SKB)
ONCE_AT_RETURN(take, slab_build_skb, TAKE_SKB)
/* An skb's head may go to NAPI's cache, which no tracepoint shows. */
AT_ENTRY(free, skb_release_data, free_skb_data(context))
ONCE_AT_ENTRY(free, napi_skb_free_stolen_head, release(context, ARGUMENT(0), 0))

AT_RETURN(take, dma_alloc_attrs, TAKE_RESULT(MEMORY_COHERENT, ARGUMENT(1)))
AT_ENTRY(free, dma_free_attrs, release(context, key_in(MEMORY_COHERENT, ARGUMENT(2)), 0))
AT_RETURN(take, dma_pool_alloc,
    TAKE_RESULT(MEMORY_DMA_POOL, BPF_CORE_READ((struct dma_pool *)ARGUMENT(0), size)))
AT_ENTRY(free, dma_pool_free, release(context, key_in(MEMORY_DMA_POOL, ARGUMENT(1)), 0))

/* Where there is a tracepoint, the function is left alone: dma_unmap_page came in Linux 6.12, and
 * the two for physical addresses in 6.18. */
ONCE_AT_TRACEPOINT(take, dma_map_phys,
    map(TRACEPOINT(MEMORY_MAPPING, 0), context[0], context[2], context[3]))
AT_TRACEPOINT(free, dma_unmap_phys,
    release(context, mapping_key(context[0], context[1], context[2]), 0))
ONCE_AT_RETURN(take, dma_map_page_attrs,
    map(RETURN(MEMORY_MAPPING), ARGUMENT(0), result(context), ARGUMENT(3)))
AT_TRACEPOINT(free, dma_unmap_page,
    release(context, mapping_key(context[0], context[1], context[2]), 0))
AT_ENTRY(free, dma_unmap_page_attrs,
    release(context, mapping_key(ARGUMENT(0), ARGUMENT(1), ARGUMENT(2)), 0))
ONCE_AT_RETURN(take, dma_map_sg_attrs,
    if ((__u32)result(context))
        map_list(RETURN(MEMORY_MAPPING), ARGUMENT(0), ARGUMENT(1), (__u32)ARGUMENT(2)))
ONCE_AT_RETURN(take, dma_map_sgtable, if (!(__u32)result(context)) map_table(RETURN(MEMORY_MAPPING)))
AT_ENTRY(free, dma_unmap_sg_attrs, release(context, list_key(ARGUMENT(0), ARGUMENT(1)), 0))
ONCE_AT_TRACEPOINT(take, swiotlb_bounced, note_bounce(context[0]))
/* NOLINTEND(bugprone-reserved-identifier) */
/* clang-format on */

/*
 * arm64 has no fentry before Linux 6.4. These two stand in for the frees of what the tracepoints
 * have counted, which would otherwise seem to leak. Its registers x0, x1 and x2 come first.
 */
SEC("kprobe/kmem_cache_free_bulk")
int kprobe_free_bulk(__u64 *context)
{
    TAKE_STEPS(free_listed, context[2], (__u32)context[1]);
    return 0;
}

SEC("kprobe/kvfree_call_rcu")
int kprobe_free_rcu(__u64 *context)
{
    free_after_rcu(context, context[0], context[1]);
    return 0;
}

SEC("raw_tp/module_load")
int on_module_load(void *context __attribute__((unused)))
{
    __sync_fetch_and_add(&memory.generation, 1);
    return 0;
}

SEC("raw_tp/module_free")
int on_module_free(void *context __attribute__((unused)))
{
    __sync_fetch_and_add(&memory.generation, 1);
    return 0;
}
