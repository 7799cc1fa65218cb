/*
 * What seems live after rmmod and is not the module's to free. The daemon runs `settle` just before
 * it calls anything a leak, so that no packet has to pay for these checks:
 *
 *   - An skb that the network stack has received. It waits in a socket, or in the list of
 *     skb_attempt_defer_free(), and so do the pages and the skbs that hang on it.
 *   - A page fragment whose page is free. put_page() is inline, so no probe sees it.
 */
#ifndef KP_DAEMON_SOURCE_MEMORY_PARKED_BPF_H
#define KP_DAEMON_SOURCE_MEMORY_PARKED_BPF_H

#include "daemon/source/memory_lines.bpf.h"

#define MOST_FRAGS 64
/* bpf_loop() takes too few steps for the largest table. */
#define SLOTS_IN_STEP 8
#define LARGEST_FRAG_ORDER 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sk_buff {
    struct sk_buff *next;
    __u8 cloned : 1, head_frag : 1;
    int skb_iif;
    unsigned int end, truesize;
    unsigned char *head;
};
struct skb_shared_info {
    __u8 nr_frags;
    struct sk_buff *frag_list;
};
/* Each begins with its page, and has two 32-bit numbers besides. */
struct skb_shared_info___frags {
    struct {
        int unused;
    } frags[1];
};
struct page {
    struct {
        int counter;
    } _refcount; /* NOLINT(bugprone-reserved-identifier) */
};
#pragma clang attribute pop

/* Where x86 has its struct pages and its map of all memory; 0 where that is not known. */
__u64 first_page, first_address;

static __always_inline __u64 page_of(__u64 address, __u32 order)
{
    __u64 frame = (address - first_address) / setup.page_size >> order << order;

    return first_page + frame * bpf_core_type_size(struct page);
}

static __always_inline __u64 shared_info_of(__u64 skb)
{
    return (__u64)BPF_CORE_READ((struct sk_buff *)skb, head) +
           BPF_CORE_READ((struct sk_buff *)skb, end);
}

static __always_inline bool settle_page(__u64 page)
{
    return page && (remove_entry(page) || remove_entry(key_in(MEMORY_POOL_PAGE, page)));
}

__noinline int settle_skb(__u64 address)
{
    struct sk_buff *skb = (void *)address;
    __u64 head = (__u64)BPF_CORE_READ(skb, head), info = shared_info_of(address);
    __u64 frags = info + bpf_core_field_offset(struct skb_shared_info___frags, frags);
    __u32 count = BPF_CORE_READ((struct skb_shared_info *)info, nr_frags);

    remove_entry(address);
#pragma nounroll
    for (__u32 i = 0; i < MOST_FRAGS && i < count; i++)
        settle_page(word_at(frags + 2 * sizeof(__u64) * i));
    if (!BPF_CORE_READ_BITFIELD_PROBED(skb, head_frag))
        return head && remove_entry(head);
    for (__u32 order = 0; first_page && order <= LARGEST_FRAG_ORDER; order++)
        if (settle_page(page_of(head, order)))
            break;
    return 0;
}

static __always_inline void settle_with_list(__u64 skb)
{
    struct sk_buff *next = BPF_CORE_READ((struct skb_shared_info *)shared_info_of(skb), frag_list);

    settle_skb(skb);
#pragma nounroll
    for (int i = 0; i < MOST_FRAGS && next; i++, next = BPF_CORE_READ(next, next))
        settle_skb((__u64)next);
}

static __always_inline bool is_page_free(__u64 address, __u32 order)
{
    return !BPF_CORE_READ((struct page *)page_of(address, order), _refcount.counter);
}

__noinline int settle_entry(__u64 key, __u64 value)
{
    const struct memory_lot *lot = lot_in(value);

    if (!lot)
        return 0;
    if (lot->family == MEMORY_SKB && BPF_CORE_READ((struct sk_buff *)key, skb_iif))
        settle_with_list(key);
    __u64 address = key_in(MEMORY_FRAGMENT, key);

    if (lot->family == MEMORY_FRAGMENT && first_page && is_page_free(address, 0) &&
        is_page_free(address, LARGEST_FRAG_ORDER))
        remove_entry(key);
    return 0;
}

static long settle_slots(__u64 step, void *unused __attribute__((unused)))
{
#pragma unroll
    for (__u32 i = 0; i < SLOTS_IN_STEP; i++) {
        const struct memory_slot *slot = element(&live, (__u32)step * SLOTS_IN_STEP + i);

        if (slot && slot->key)
            settle_entry(slot->key, slot->value);
    }
    return 0;
}

#define READ_VARIABLE(name)                                                                        \
    ({                                                                                             \
        char text[] = #name;                                                                       \
        __u64 address = 0;                                                                         \
                                                                                                   \
        bpf_kallsyms_lookup_name(text, sizeof text, 0, &address);                                  \
        word_at(address);                                                                          \
    })

SEC("syscall")
int settle(void *context __attribute__((unused)))
{
    if (memory_setup.is_x86 && !first_address) {
        first_address = READ_VARIABLE(page_offset_base);
        first_page = READ_VARIABLE(vmemmap_base);
    }
    bpf_loop(memory_setup.slots / SLOTS_IN_STEP, settle_slots, NULL, 0);
    return 0;
}

#endif
