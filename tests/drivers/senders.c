// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * Interfaces that keep, copy or drop their packets. All of it happens as the module loads: one that
 * copies takes the place of one that kept, and one that drops comes after a crowd of others.
 */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>

#include "dp.h"

#define CROWD 1100
#define PACKETS 10

static struct sk_buff *kept;
static bool keeps;

static DP_DISTINCT netdev_tx_t senders_xmit(struct sk_buff *packet,
                                            struct net_device *device __always_unused)
{
    if (keeps)
        kept = packet;
    else
        dev_kfree_skb(packet);
    return NETDEV_TX_OK;
}

static void set_up(struct net_device *device)
{
    static const struct net_device_ops operations = {.ndo_start_xmit = senders_xmit};

    device->netdev_ops = &operations;
    device->priv_flags |= IFF_NO_QUEUE;
    device->needs_free_netdev = true;
}

static int send(struct net_device *device, unsigned int packets, bool keeping)
{
    keeps = keeping;
    for (; packets; packets--) {
        struct sk_buff *packet = netdev_alloc_skb(device, ETH_ZLEN);

        if (!packet)
            return -ENOMEM;
        skb_put_zero(packet, ETH_ZLEN);
        dev_queue_xmit(packet);
        consume_skb(xchg(&kept, NULL));
    }
    return 0;
}

/* The interface keeps some packets and then frees some at once. It is left on the list. */
static int add(struct list_head *all, const char *name, unsigned int to_keep, unsigned int to_free)
{
    struct net_device *device = alloc_netdev(0, name, NET_NAME_USER, set_up);

    if (!device)
        return -ENOMEM;
    int error = register_netdevice(device);

    if (error) {
        free_netdev(device);
        return error;
    }
    unregister_netdevice_queue(device, all);
    return dev_open(device, NULL) ?: send(device, to_keep, true) ?: send(device, to_free, false);
}

static int use(unsigned int crowd, const char *name, unsigned int to_keep, unsigned int to_free)
{
    char other[IFNAMSIZ];
    int error = 0;
    LIST_HEAD(all);

    rtnl_lock();
    for (; crowd && !error; crowd--) {
        snprintf(other, sizeof other, "crowd%u", crowd);
        error = add(&all, other, 1, 0);
    }
    error = error ?: add(&all, name, to_keep, to_free);
    unregister_netdevice_many(&all);
    rtnl_unlock();
    return error;
}

static int __init senders_init(void)
{
    return use(0, "keeper", 1, 0) ?: use(0, "copier", 0, PACKETS) ?: use(CROWD, "dropper", 1, PACKETS);
}

static void __exit senders_exit(void)
{
}

module_init(senders_init);
module_exit(senders_exit);
MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("Interfaces that keep, copy or drop packets, for kprof's tests");
