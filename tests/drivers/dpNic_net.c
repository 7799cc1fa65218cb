// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/* dpNic's network side: a virtual Ethernet card, dp0, that receives all that it sends. */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/netdevice.h>

#include "dpNic.h"

#define DP_QUEUE_LIMIT 256

struct dp_card {
    struct napi_struct napi;
    struct sk_buff_head wire;
    u32 checksum;
};

static struct net_device *dp_device;

static DP_DISTINCT void dp_receive(struct dp_card *card, struct sk_buff *skb)
{
    dp_device->stats.rx_packets++;
    dp_device->stats.rx_bytes += skb->len;
    card->checksum += dp_core_checksum(skb->data, skb_headlen(skb));
    skb->protocol = eth_type_trans(skb, dp_device);
    netif_receive_skb(skb);
}

static int dp_poll(struct napi_struct *napi, int budget)
{
    struct dp_card *card = container_of(napi, struct dp_card, napi);
    struct sk_buff *skb;
    int done = 0;

    for (; done < budget && (skb = skb_dequeue(&card->wire)); done++)
        dp_receive(card, skb);
    if (done < budget)
        napi_complete_done(napi, done);
    return done;
}

static netdev_tx_t dp_transmit(struct sk_buff *skb, struct net_device *device)
{
    struct dp_card *card = netdev_priv(device);

    if (skb_queue_len(&card->wire) >= DP_QUEUE_LIMIT) {
        device->stats.tx_dropped++;
        dev_kfree_skb_any(skb);
        return NETDEV_TX_OK;
    }
    device->stats.tx_packets++;
    device->stats.tx_bytes += skb->len;
    skb_orphan(skb);
    skb_queue_tail(&card->wire, skb);
    napi_schedule(&card->napi);
    return NETDEV_TX_OK;
}

static int dp_open(struct net_device *device)
{
    napi_enable(&((struct dp_card *)netdev_priv(device))->napi);
    return 0;
}

static int dp_close(struct net_device *device)
{
    struct dp_card *card = netdev_priv(device);

    napi_disable(&card->napi);
    skb_queue_purge(&card->wire);
    return 0;
}

void dp_send_frame(void)
{
    struct sk_buff *skb = netdev_alloc_skb(dp_device, ETH_FRAME_LEN);

    if (!skb)
        return;
    eth_broadcast_addr(skb_put_zero(skb, ETH_FRAME_LEN));
    skb_reset_network_header(skb);
    skb->protocol = htons(ETH_P_802_EX1);
    dev_queue_xmit(skb);
}

int dp_net_create(void)
{
    static const struct net_device_ops operations = {
        .ndo_open = dp_open, .ndo_stop = dp_close, .ndo_start_xmit = dp_transmit};
    struct dp_card *card;
    int error;

    dp_device = alloc_netdev(sizeof(*card), "dp%d", NET_NAME_ENUM, ether_setup);
    if (!dp_device)
        return -ENOMEM;
    card = netdev_priv(dp_device);
    skb_queue_head_init(&card->wire);
    netif_napi_add(dp_device, &card->napi, dp_poll);
    dp_device->netdev_ops = &operations;
    eth_hw_addr_random(dp_device);
    error = register_netdev(dp_device);
    if (error)
        free_netdev(dp_device);
    return error;
}

void dp_net_destroy(void)
{
    unregister_netdev(dp_device);
    free_netdev(dp_device);
}
