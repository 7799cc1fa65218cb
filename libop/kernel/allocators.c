#include "kernel/allocators.h"

#include "base/memory.h"
#include "kernel/roles.h"

#define NAMES(...)                                                                                 \
    (const char *const[])                                                                          \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

/* The names are those of Linux 6.1 to 7.3. */
static const struct {
    enum kp_allocator_role role;
    const char *const *names;
} table[] = {
    {KP_IN_SLAB, NAMES("kmalloc_large*", "__kmalloc*", "___kmalloc*", "__kvmalloc*")},
    {KP_IN_VMALLOC, NAMES("__vmalloc_node_range*")},

    /* daemon/source/memory.bpf.c has a probe for each of these, */
    {KP_IN_WRAPPER,
     NAMES("__alloc_skb", "__netdev_alloc_skb", "__napi_alloc_skb", "napi_alloc_skb", "build_skb",
           "napi_build_skb", "slab_build_skb", "skb_clone", "__netdev_alloc_frag_align",
           "__napi_alloc_frag_align", "page_pool_alloc*", "__page_pool_alloc*", "dma_alloc_attrs",
           "dma_pool_alloc", "pcpu_alloc", "pcpu_alloc_noprof", "kmem_cache_alloc_bulk*",
           "__alloc_pages_bulk", "alloc_pages_bulk_noprof", "dma_map_*", "bio_alloc_bioset")},
    /* and these give an skb other data. */
    {KP_IN_WRAPPER, NAMES("kmalloc_reserve", "pskb_expand_head", "pskb_carve*", "skb_morph")},

    /* The allocators' own books, and page tables. */
    {KP_FOR_THE_KERNEL,
     NAMES("___slab_alloc", "new_slab", "allocate_slab", "alloc_slab_*", "__pcs_*",
           "__alloc_empty_sheaf", "alloc_empty_sheaf", "memcg_*", "__memcg_*", "kvfree_call_rcu",
           "__kfree_rcu_sheaf", "alloc_vmap_area", "pcpu_create_chunk", "pcpu_populate_chunk",
           "pte_alloc_one*", "__pte_alloc*", "__pmd_alloc", "__pud_alloc", "__p4d_alloc",
           "__change_page_attr*", "swiotlb_*", "iommu_dma_*", "__iommu_*", "alloc_iova*",
           "stack_depot_*")},
    /* Nodes of trees that many share, and that are set aside on each CPU. */
    {KP_FOR_THE_KERNEL,
     NAMES("radix_tree_*", "__radix_tree_*", "idr_preload", "idr_get_free", "ida_alloc_range",
           "xas_*", "__xas_nomem", "mas_*", "mt_alloc_*", "rhashtable_insert_slow")},
    /* What the first user makes, and later ones share. */
    {KP_FOR_THE_KERNEL, NAMES("kmem_cache_create*", "__kmem_cache_create*", "get_unbound_pool",
                              "create_worker", "get_device_parent")},
    /* The caches of files, and what programs hold open. */
    {KP_FOR_THE_KERNEL,
     NAMES("d_alloc*", "__d_alloc", "alloc_inode", "filemap_*", "__filemap_*", "page_cache_*",
           "alloc_buffer_head", "shmem_*", "alloc_empty_file*", "alloc_fdtable", "getname*",
           "vm_area_*", "anon_vma_*", "__anon_vma_prepare", "handle_mm_fault", "prepare_creds",
           "__kernfs_new_node", "kernfs_*", "fsnotify*", "__pollwait", "ep_ptable_queue_proc")},
    /* Messages to programs, and the protocols' work on a driver's packets. */
    {KP_FOR_THE_KERNEL,
     NAMES("kobject_uevent*", "alloc_uevent_skb", "rtmsg_*", "rtnl_notify", "netlink_*", "audit_*",
           "call_usermodehelper*", "notifier_call_chain", "raw_notifier_call_chain",
           "call_netdevice_notifiers*", "__netif_receive_skb*", "dev_gro_receive",
           "dev_queue_xmit_nit", "tcp_*", "__tcp_*", "sk_page_frag_refill", "dst_alloc", "neigh_*",
           "___neigh_create", "__sigqueue_alloc", "skb_release_data", "skb_free_head")},
    /* These need no unmap where dma_need_unmap() says so. */
    {KP_FOR_THE_KERNEL,
     NAMES("blk_dma_map_*", "blk_rq_dma_map_iter_*", "blk_rq_integrity_dma_map_*")},
    /* No module lies behind these, and their frames have no fixed size. */
    {KP_FOR_THE_KERNEL,
     NAMES("do_syscall_64", "do_int80_*", "__do_fast_syscall_32", "invoke_syscall")},
};

enum kp_allocator_role kp_allocator_role(const char *function)
{
    for (size_t i = 0; i < KP_COUNT(table); i++)
        for (const char *const *name = table[i].names; *name; name++)
            if (**name == *function && kp_function_matches(*name, function))
                return table[i].role;
    return KP_FOR_ITS_CALLER;
}
