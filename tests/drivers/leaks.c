// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * leaks: takes memory and DMA mappings in each way that --memory follows.
 *
 *     echo "all 10" > /sys/module/leaks/parameters/run
 *
 * Each take_ function is called twice in a round: what the first call returns is given back, and
 * what the second returns is lost. The sound_ functions lose nothing, in ways that once looked as
 * if they did. The DMA is for the guest's first e1000 card, which must have no driver.
 */
#include <linux/bio.h>
#include <linux/dma-mapping.h>
#include <linux/dmapool.h>
#include <linux/kfifo.h>
#include <linux/mempool.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/pci.h>
#include <linux/scatterlist.h>
#include <linux/usb.h>
#include <linux/version.h>
#include <linux/vmalloc.h>
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
#include <net/page_pool.h>
#else
#include <net/page_pool/helpers.h>
#endif

#include "dp.h"

#define LARGE (8 << 20)

static struct device *device;
static struct kmem_cache *cache;
static struct dma_pool *dma_pool;
static struct page_pool *page_pool;
static mempool_t *mempool;
static char *buffer;

/* What the latest take_ function has taken. The barrier keeps its last call from being a jump. */
static void *taken;
static void __percpu *counters;
static dma_addr_t handle;
static struct kfifo fifo;
static struct sg_table table;
static struct scatterlist list[2];
static void *objects[4];
static struct page *pages[4];

#define WAY(name, take, give)                                                                      \
    static DP_DISTINCT void take_##name(void)                                                      \
    {                                                                                              \
        take;                                                                                      \
        barrier();                                                                                 \
    }                                                                                              \
    static DP_DISTINCT void give_##name(void)                                                      \
    {                                                                                              \
        give;                                                                                      \
        barrier();                                                                                 \
    }

static __always_inline void take_list(void)
{
    sg_init_table(list, 2);
    sg_set_buf(&list[0], buffer, 100);
    sg_set_buf(&list[1], buffer + 1000, 200);
    WARN_ON(!dma_map_sg(device, list, 2, DMA_TO_DEVICE));
}

static __always_inline void take_pages_in_bulk(void)
{
    memset(pages, 0, sizeof pages);
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 14, 0)
    alloc_pages_bulk_array(GFP_KERNEL, 4, pages);
#else
    alloc_pages_bulk(GFP_KERNEL, 4, pages);
#endif
}

static __always_inline void give_pages_in_bulk(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(pages) && pages[i]; i++)
        __free_page(pages[i]);
}

static __always_inline void make_clone(void)
{
    struct sk_buff *original = alloc_skb(100, GFP_KERNEL);

    taken = skb_clone(original, GFP_KERNEL);
    WARN_ON(pskb_expand_head(taken, 0, 0, GFP_KERNEL));
    consume_skb(original);
}

/* clang-format off */
WAY(kmalloc, taken = kmalloc(100, GFP_KERNEL), kfree(taken))
WAY(string, taken = kasprintf(GFP_KERNEL, "%9d", 1), kfree(taken))
WAY(large, taken = kvmalloc(LARGE, GFP_KERNEL), kvfree(taken))
WAY(exact, taken = alloc_pages_exact(5 * PAGE_SIZE, GFP_KERNEL), free_pages_exact(taken, 5 * PAGE_SIZE))
WAY(per_cpu, counters = __alloc_percpu(1024, 8), free_percpu(counters))
WAY(mempool, taken = mempool_alloc(mempool, GFP_KERNEL), mempool_free(taken, mempool))
WAY(kfifo, WARN_ON(kfifo_alloc(&fifo, 512, GFP_KERNEL)), kfifo_free(&fifo))
WAY(table, WARN_ON(sg_alloc_table(&table, 4, GFP_KERNEL)), sg_free_table(&table))
WAY(objects, WARN_ON(!kmem_cache_alloc_bulk(cache, GFP_KERNEL, 4, objects)), kmem_cache_free_bulk(cache, 4, objects))
WAY(pages, take_pages_in_bulk(), give_pages_in_bulk())
WAY(bio, taken = bio_alloc(NULL, 1, REQ_OP_READ | REQ_ALLOC_CACHE, GFP_KERNEL), bio_put(taken))
WAY(urb, taken = usb_alloc_urb(0, GFP_KERNEL), usb_free_urb(taken))
WAY(workqueue, taken = alloc_ordered_workqueue("leaks", 0), destroy_workqueue(taken))
WAY(skb, taken = alloc_skb(200, GFP_KERNEL), consume_skb(taken))
WAY(clone, make_clone(), consume_skb(taken))
WAY(fragment, taken = netdev_alloc_frag(2048), skb_free_frag(taken))
WAY(pool_page, taken = page_pool_alloc_pages(page_pool, GFP_KERNEL), page_pool_put_full_page(page_pool, taken, false))
WAY(coherent, taken = dma_alloc_coherent(device, 65536, &handle, GFP_KERNEL), dma_free_coherent(device, 65536, taken, handle))
WAY(dma_pool, taken = dma_pool_alloc(dma_pool, GFP_KERNEL, &handle), dma_pool_free(dma_pool, taken, handle))
WAY(single, handle = dma_map_single(device, buffer, 500, DMA_TO_DEVICE), dma_unmap_single(device, handle, 500, DMA_TO_DEVICE))
WAY(sg, take_list(), dma_unmap_sg(device, list, 2, DMA_TO_DEVICE))
/* clang-format on */

static DP_DISTINCT void lose_seven_pages(void)
{
    free_pages(__get_free_pages(GFP_KERNEL, 3), 0);
    barrier();
}

static DP_DISTINCT void sound_kvrealloc(void)
{
    void *block = kvmalloc(LARGE, GFP_KERNEL);

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
    kvfree(kvrealloc(block, LARGE, 2 * LARGE, GFP_KERNEL));
#else
    kvfree(kvrealloc(block, 2 * LARGE, GFP_KERNEL));
#endif
    barrier();
}

static DP_DISTINCT void sound_split(void)
{
    struct page *page = alloc_pages(GFP_KERNEL, 2);

    split_page(page, 2);
    for (int i = 3; i >= 0; i--)
        __free_page(page + i);
}

struct later {
    struct rcu_head head;
};

static void free_later(struct rcu_head *head)
{
    kfree(container_of(head, struct later, head));
}

static DP_DISTINCT void sound_rcu(void)
{
    struct later *later = kmalloc(sizeof *later, GFP_KERNEL);

    call_rcu(&later->head, free_later);
}

static DP_DISTINCT void sound_cached_bio(void)
{
    bio_put(bio_alloc(NULL, 1, REQ_OP_READ | REQ_ALLOC_CACHE, GFP_KERNEL));
    barrier();
}

#define ROUND(name) (take_##name(), give_##name(), take_##name())

static void do_all(void)
{
    ROUND(kmalloc), ROUND(string), ROUND(large), ROUND(exact), ROUND(per_cpu), ROUND(mempool);
    ROUND(kfifo), ROUND(table), ROUND(objects), ROUND(pages), ROUND(urb), ROUND(workqueue);
    ROUND(skb), ROUND(clone), ROUND(fragment), ROUND(pool_page), ROUND(coherent), ROUND(dma_pool);
    ROUND(single), ROUND(sg), ROUND(bio);
    lose_seven_pages();
    sound_kvrealloc();
    sound_split();
    sound_rcu();
    sound_cached_bio();
}

/* As the guest has memory above 4 GiB, and the card's mask has 32 bits, these bounce. */
static DP_DISTINCT void sound_bounce(void)
{
    dma_unmap_single(device, dma_map_single(device, buffer, 4000, DMA_TO_DEVICE), 4000,
                     DMA_TO_DEVICE);
    barrier();
}

static int leaks_run(const char *text, const struct kernel_param *parameter __always_unused)
{
    unsigned int count;
    char name[16];

    if (sscanf(text, "%15s %u", name, &count) != 2 || count > 1000)
        return -EINVAL;
    while (count--) {
        if (strcmp(name, "all") == 0)
            do_all();
        else
            sound_bounce();
    }
    return 0;
}
module_param_call(run, leaks_run, NULL, NULL, 0200);

/* The pools can never be destroyed, as what is lost is still in them. */
static int __init leaks_init(void)
{
    struct pci_dev *card = pci_get_device(PCI_VENDOR_ID_INTEL, 0x100e, NULL);

    if (!card)
        return -ENODEV;
    device = &card->dev;
    buffer = kmalloc(PAGE_SIZE, GFP_KERNEL);
    cache = kmem_cache_create("leaks", 128, 0, 0, NULL);
    dma_pool = dma_pool_create("leaks", device, 256, 256, 0);
    mempool = mempool_create_kmalloc_pool(1, 300);
    page_pool = page_pool_create(&(struct page_pool_params){.pool_size = 16, .nid = NUMA_NO_NODE});
    return buffer && cache && dma_pool && mempool && !IS_ERR(page_pool) ? 0 : -ENOMEM;
}
module_init(leaks_init);

static void __exit leaks_exit(void)
{
    page_pool_destroy(page_pool);
    rcu_barrier();
}
module_exit(leaks_exit);

MODULE_DESCRIPTION("kprof's sample driver that leaks in every way");
MODULE_LICENSE("GPL");
