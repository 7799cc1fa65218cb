// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * Its init code has tasks queue behind one long holder of a mutex, waits by tail calls, and makes a
 * chain of waits: for a mutex, whose holder flushes a work item, which sleeps.
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#include "dp.h"

#define USERS 8

static DEFINE_MUTEX(queueing_lock);
static DECLARE_COMPLETION(queueing_done);

static DP_DISTINCT int queueing_use(void *unused __always_unused)
{
    mutex_lock(&queueing_lock);
    mutex_unlock(&queueing_lock);
    complete(&queueing_done);
    return 0;
}

static DP_DISTINCT void queueing_hog(void)
{
    mutex_lock(&queueing_lock);
    for (int i = 0; i < USERS; i++)
        kthread_run(queueing_use, NULL, "user");
    msleep(500);
    mutex_unlock(&queueing_lock);
    barrier();
}

static DP_DISTINCT int queueing_hold(void *unused __always_unused)
{
    msleep(30);
    mutex_lock(&queueing_lock);
    complete(&queueing_done);
    msleep(30);
    mutex_unlock(&queueing_lock);
    return 0;
}

static DP_DISTINCT void queueing_take(void)
{
    mutex_lock(&queueing_lock); /* the jump to the lock */
}

static DP_DISTINCT void queueing_await(void)
{
    wait_for_completion(&queueing_done);
}

static DP_DISTINCT void queueing_sleep(struct work_struct *work __always_unused)
{
    msleep(100); /* the jump to the sleep */
}
static DECLARE_WORK(queueing_sleeper, queueing_sleep);

static DP_DISTINCT int queueing_follow(void *unused __always_unused)
{
    mutex_lock(&queueing_lock);
    mutex_unlock(&queueing_lock);
    complete(&queueing_done);
    return 0;
}

static DP_DISTINCT void queueing_flush(void)
{
    mutex_lock(&queueing_lock);
    kthread_run(queueing_follow, NULL, "follower");
    schedule_work(&queueing_sleeper);
    flush_work(&queueing_sleeper);
    mutex_unlock(&queueing_lock);
    wait_for_completion(&queueing_done);
}

static DP_DISTINCT void queueing_drain(void)
{
    struct workqueue_struct *queue = alloc_ordered_workqueue("queueing", 0);

    if (!queue)
        return;
    queue_work(queue, &queueing_sleeper);
    flush_workqueue(queue);
    destroy_workqueue(queue);
}

static DP_DISTINCT void queueing_synchronize(void)
{
    synchronize_rcu();
    barrier();
}

static DP_DISTINCT void queueing_answer(struct work_struct *work __always_unused)
{
    complete(&queueing_done);
}
static DECLARE_WORK(queueing_answerer, queueing_answer);

/* In a softirq, where the kernel has such queues. */
static DP_DISTINCT void queueing_ask(void)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 9, 0)
    queue_work(system_bh_wq, &queueing_answerer);
#else
    schedule_work(&queueing_answerer);
#endif
    wait_for_completion(&queueing_done);
}

static int __init queueing_init(void)
{
    queueing_hog();
    for (int i = 0; i < USERS; i++)
        wait_for_completion(&queueing_done);
    for (int i = 0; i < 3; i++) {
        kthread_run(queueing_hold, NULL, "holder");
        queueing_await();
        queueing_take();
        mutex_unlock(&queueing_lock);
    }
    queueing_flush();
    queueing_drain();
    queueing_synchronize();
    queueing_ask();
    return 0;
}

/* Its threads have returned by then. */
static void __exit queueing_exit(void)
{
    msleep(100);
}

module_init(queueing_init);
module_exit(queueing_exit);
MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("Tasks that queue for a lock");
