// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * One fault for each trigger of a stall. `echo JOB >/sys/module/stalling/parameters/run` returns
 * when it is over.
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>

#include "dp.h"
#include "kprof_driver.h"

static DEFINE_MUTEX(lock);
static DECLARE_COMPLETION(held);
static DECLARE_COMPLETION(done);
static unsigned int reset_ms;

static DP_DISTINCT void stalling_reset(struct work_struct *work __always_unused)
{
    msleep(reset_ms); /* the cause */
    barrier();
}

static DECLARE_WORK(reset_work, stalling_reset);

static DP_DISTINCT void stalling_configure(struct work_struct *work __always_unused)
{
    mutex_lock(&lock);
    complete(&held);
    schedule_work(&reset_work);
    flush_work(&reset_work); /* the holder's wait */
    mutex_unlock(&lock);
    barrier();
}

static DECLARE_WORK(configure_work, stalling_configure);

static DP_DISTINCT void stalling_send(unsigned int milliseconds)
{
    flush_work(&configure_work);
    reset_ms = milliseconds;
    schedule_work(&configure_work);
    wait_for_completion(&held);
    mutex_lock(&lock); /* the victim's wait */
    mutex_unlock(&lock);
    barrier();
}

static unsigned int delay_ms;

static DP_DISTINCT void stalling_tick(struct timer_list *timer __always_unused)
{
    for (unsigned int i = 0; i < delay_ms; i++)
        udelay(1000); /* the busy wait */
    complete(&done);
}

static struct timer_list timer;

static void tick(unsigned int milliseconds)
{
    delay_ms = milliseconds;
    mod_timer(&timer, jiffies + 1);
    wait_for_completion_killable(&done);
}

static netdev_tx_t stalling_xmit(struct sk_buff *packet, struct net_device *device)
{
    netif_stop_queue(device);
    dev_consume_skb_any(packet);
    return NETDEV_TX_OK;
}

static void stalling_timeout(struct net_device *device, unsigned int queue __always_unused)
{
    netif_wake_queue(device);
    complete(&done);
}

static int time_out(void)
{
    static const struct net_device_ops operations = {.ndo_start_xmit = stalling_xmit,
                                                     .ndo_tx_timeout = stalling_timeout};
    struct net_device *device = alloc_netdev(0, "stall0", NET_NAME_USER, ether_setup);
    struct sk_buff *packet = device ? netdev_alloc_skb(device, ETH_ZLEN) : NULL;

    if (!packet)
        return -ENOMEM;
    device->netdev_ops = &operations;
    device->watchdog_timeo = HZ / 2;
    eth_hw_addr_random(device);
    rtnl_lock();
    int error = register_netdevice(device) ?: dev_open(device, NULL);

    rtnl_unlock();
    if (error)
        return error;
    skb_put_zero(packet, ETH_ZLEN);
    dev_queue_xmit(packet);
    wait_for_completion_killable(&done);
    unregister_netdev(device);
    free_netdev(device);
    return 0;
}

static DP_DISTINCT void stalling_hang(void)
{
    msleep(3500); /* the hang */
    barrier();
}

static DP_DISTINCT void stalling_warn(void)
{
    WARN(true, "stalling: planted\n"); /* the warning */
    barrier();
}

static int run(const char *job, const struct kernel_param *parameter __always_unused)
{
    if (sysfs_streq(job, "chain"))
        for (int i = 0; i <= 20; i++)
            stalling_send(i < 20 ? 1 : 400);
    if (sysfs_streq(job, "delay"))
        for (int i = 0; i <= 20; i++)
            tick(i < 20 ? 0 : 8);
    if (sysfs_streq(job, "hang"))
        stalling_hang();
    if (sysfs_streq(job, "warn"))
        stalling_warn();
    if (sysfs_streq(job, "snapshot"))
        kprof_snapshot("from the driver");
    return sysfs_streq(job, "timeout") ? time_out() : 0;
}

module_param_cb(run, &(const struct kernel_param_ops){.set = run}, NULL, 0200);

static int __init stalling_init(void)
{
    timer_setup(&timer, stalling_tick, TIMER_IRQSAFE);
    return 0;
}

static void __exit stalling_exit(void)
{
    del_timer_sync(&timer);
    flush_work(&configure_work);
}

module_init(stalling_init);
module_exit(stalling_exit);
MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("Stalls of each kind, for kprof's tests");
