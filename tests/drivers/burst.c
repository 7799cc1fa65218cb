// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * burst: makes a known number of allocations, frees, waits and work items, as fast as it can.
 *
 *     echo "churn 20000" > /sys/module/burst/parameters/run
 */
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/skbuff.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "dp.h"
#include "kprof_driver.h"

#define BURST_MOST_HELD 16384
#define BURST_WORK_ITEMS 100

static void *burst_held[BURST_MOST_HELD];
static unsigned int burst_holds;
static void *volatile burst_last;
static struct work_struct burst_items[BURST_WORK_ITEMS];

/* What it holds is freed by burst_release(), so it is no leak. */
static DP_DISTINCT void burst_hold(unsigned int count)
{
    for (; count && burst_holds < BURST_MOST_HELD; count--)
        burst_held[burst_holds++] = kmalloc(200, GFP_KERNEL);
}

static DP_DISTINCT void burst_release(unsigned int count __always_unused)
{
    while (burst_holds)
        kfree(burst_held[--burst_holds]);
}

static DP_DISTINCT void burst_churn(unsigned int count)
{
    for (; count; count--) {
        burst_last = kmalloc(64, GFP_KERNEL);
        kfree(burst_last);
    }
}

static DP_DISTINCT void burst_leak(unsigned int count)
{
    for (; count; count--)
        burst_last = kmalloc(100, GFP_KERNEL);
}

static DP_DISTINCT void burst_sleep(unsigned int count)
{
    for (; count; count--)
        usleep_range(3000, 3000);
}

static DP_DISTINCT void burst_work(struct work_struct *work __always_unused)
{
}

/* `count` is a multiple of BURST_WORK_ITEMS. */
static DP_DISTINCT void burst_queue(unsigned int count)
{
    for (; count >= BURST_WORK_ITEMS; count -= BURST_WORK_ITEMS) {
        for (size_t i = 0; i < BURST_WORK_ITEMS; i++)
            schedule_work(&burst_items[i]);
        for (size_t i = 0; i < BURST_WORK_ITEMS; i++)
            flush_work(&burst_items[i]);
    }
}

static unsigned int burst_ticks_left;
static bool burst_takes_fragments;

static __always_inline void burst_fragment(void)
{
    void *fragment = burst_takes_fragments ? netdev_alloc_frag(256) : NULL;

    if (fragment)
        skb_free_frag(fragment);
}

static DP_DISTINCT void burst_tick_fragment(void)
{
    burst_fragment();
    barrier();
}

static DP_DISTINCT enum hrtimer_restart burst_tick(struct hrtimer *timer)
{
    unsigned int left = burst_ticks_left - 1;

    kfree(kmalloc(32, GFP_ATOMIC));
    burst_tick_fragment();
    WRITE_ONCE(burst_ticks_left, left);
    hrtimer_forward_now(timer, NSEC_PER_MSEC);
    return left ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

/* Allocates in `count` interrupts, many of which stop the probes that this task is running. */
static DP_DISTINCT void burst_nest(unsigned int count)
{
    static struct hrtimer timer;

    burst_ticks_left = count;
    hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
    ACCESS_PRIVATE(&timer, function) = burst_tick;
    hrtimer_start(&timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED);
    while (READ_ONCE(burst_ticks_left)) {
        burst_churn(1);
        burst_fragment();
        cond_resched();
    }
    hrtimer_cancel(&timer);
}

/* The same with page fragments too, whose probe has no stand-in. */
static DP_DISTINCT void burst_nest_fragments(unsigned int count)
{
    burst_takes_fragments = true;
    burst_nest(count);
    burst_takes_fragments = false;
}

static int burst_set_marks(void *unused __always_unused)
{
    while (!kthread_should_stop()) {
        kprof_mark("tick");
        usleep_range(2000, 2000);
    }
    return 0;
}

/* One sleep of `milliseconds`, with a mark every two. */
static DP_DISTINCT void burst_nap(unsigned int milliseconds)
{
    struct task_struct *marker = kthread_run(burst_set_marks, NULL, "burst");

    if (IS_ERR(marker))
        return;
    msleep(milliseconds);
    kthread_stop(marker);
}

static int burst_run(const char *text, const struct kernel_param *parameter __always_unused)
{
    static const struct {
        const char *name;
        void (*job)(unsigned int count);
    } jobs[] = {
        {"hold", burst_hold}, {"release", burst_release}, {"churn", burst_churn},
        {"leak", burst_leak}, {"sleep", burst_sleep},     {"queue", burst_queue},
        {"nest", burst_nest}, {"nap", burst_nap},         {"nest_fragments", burst_nest_fragments}};
    unsigned int count;
    char name[16];

    if (sscanf(text, "%15s %u", name, &count) != 2 || !count || count > 100000)
        return -EINVAL;
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        if (strcmp(name, jobs[i].name) == 0) {
            jobs[i].job(count);
            return 0;
        }
    }
    return -EINVAL;
}
module_param_call(run, burst_run, NULL, NULL, 0200);

static int __init burst_init(void)
{
    for (size_t i = 0; i < BURST_WORK_ITEMS; i++)
        INIT_WORK(&burst_items[i], burst_work);
    return 0;
}
module_init(burst_init);

static void __exit burst_exit(void)
{
}
module_exit(burst_exit);

MODULE_DESCRIPTION("kprof's sample driver that fills the rings");
MODULE_LICENSE("GPL");
