// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * dpSlow: one of each way for a driver to be slow besides running, each timed by itself.
 *
 *     echo "mutex 20" > /sys/module/dpSlow/parameters/run
 *     cat /sys/module/dpSlow/parameters/truth
 *
 * runs 20 rounds of a job in the writing process, and then gives "NAME COUNT NANOSECONDS" lines.
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/device.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/skbuff.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#ifdef CONFIG_X86
#include <asm/apic.h>
#include <asm/irq_vectors.h>
#endif

#include "dp.h"

enum dp_fault {
    DP_MUTEX,
    DP_RWSEM,
    DP_COMPLETION,
    DP_QUEUE,
    DP_SLEEP,
    DP_IO,
    DP_WORK,
    DP_TASKLET,
    DP_IRQ_THREAD,
    DP_LOCKED,
    DP_INLINE,
    DP_UNLOCKED,
    DP_ALLOCATE,
    DP_STUCK,
    DP_FAULTS
};

static struct {
    unsigned int count;
    u64 time;
} dp_truth[DP_FAULTS];

static DEFINE_MUTEX(dp_mutex);
static DECLARE_RWSEM(dp_rwsem);
static DEFINE_RAW_SPINLOCK(dp_lock);
static DECLARE_COMPLETION(dp_answered);
static DECLARE_COMPLETION(dp_ran);
static DECLARE_WAIT_QUEUE_HEAD(dp_waiters);
static DECLARE_WAIT_QUEUE_HEAD(dp_requests);
static struct task_struct *dp_helper;
static int dp_request; /* a fault plus one */
static bool dp_held, dp_ready;
static u64 dp_queued_at;
static int dp_irq;

static void dp_count(enum dp_fault fault, u64 since)
{
    dp_truth[fault].count++;
    dp_truth[fault].time += ktime_get_ns() - since;
}

#define DP_TIMED(fault, statement)                                                                 \
    do {                                                                                           \
        u64 since_ = ktime_get_ns();                                                               \
        statement;                                                                                 \
        dp_count(fault, since_);                                                                   \
    } while (0)

static void dp_ask_helper(enum dp_fault fault)
{
    dp_held = dp_ready = false;
    WRITE_ONCE(dp_request, fault + 1);
    wake_up(&dp_requests);
}

static DP_DISTINCT void dp_await_holder(void)
{
    while (!READ_ONCE(dp_held))
        usleep_range(200, 400);
}

/* These two end in tail calls, as such functions do. */
static DP_DISTINCT void dp_hold_mutex(void)
{
    mutex_lock(&dp_mutex);
    WRITE_ONCE(dp_held, true);
    msleep(30);
    mutex_unlock(&dp_mutex);
}

static DP_DISTINCT void dp_hold_rwsem(void)
{
    down_write(&dp_rwsem);
    WRITE_ONCE(dp_held, true);
    msleep(30);
    up_write(&dp_rwsem);
}

static DP_DISTINCT void dp_answer(void)
{
    msleep(30);
    WRITE_ONCE(dp_ready, true);
    wake_up(&dp_waiters);
    complete(&dp_answered);
    barrier();
}

/* The helper thread takes the other side of each wait. */
static int dp_helper_thread(void *data __always_unused)
{
    int fault;

    while (!kthread_should_stop()) {
        wait_event_interruptible(dp_requests, READ_ONCE(dp_request) || kthread_should_stop());
        fault = xchg(&dp_request, 0) - 1;
        if (fault == DP_MUTEX)
            dp_hold_mutex();
        else if (fault == DP_RWSEM)
            dp_hold_rwsem();
        else if (fault >= 0)
            dp_answer();
    }
    return 0;
}

static DP_DISTINCT void dp_mutex_job(void)
{
    dp_ask_helper(DP_MUTEX);
    dp_await_holder();
    DP_TIMED(DP_MUTEX, mutex_lock(&dp_mutex)); /* the mutex line */
    mutex_unlock(&dp_mutex);
}

static DP_DISTINCT void dp_rwsem_job(void)
{
    dp_ask_helper(DP_RWSEM);
    dp_await_holder();
    DP_TIMED(DP_RWSEM, down_read(&dp_rwsem));
    up_read(&dp_rwsem);
}

static DP_DISTINCT void dp_completion_job(void)
{
    reinit_completion(&dp_answered);
    dp_ask_helper(DP_COMPLETION);
    DP_TIMED(DP_COMPLETION, wait_for_completion(&dp_answered));
}

static DP_DISTINCT void dp_queue_job(void)
{
    dp_ask_helper(DP_QUEUE);
    DP_TIMED(DP_QUEUE, wait_event(dp_waiters, READ_ONCE(dp_ready)));
}

static DP_DISTINCT void dp_sleep_job(void)
{
    DP_TIMED(DP_SLEEP, msleep(30));
}

static DP_DISTINCT void dp_io_job(void)
{
    set_current_state(TASK_UNINTERRUPTIBLE);
    DP_TIMED(DP_IO, io_schedule_timeout(msecs_to_jiffies(30)));
}

static DP_DISTINCT void dp_stuck_job(void)
{
    DP_TIMED(DP_STUCK, msleep_interruptible(100000));
}

static DP_DISTINCT void dp_work_function(struct work_struct *work __always_unused)
{
    dp_count(DP_WORK, dp_queued_at);
    complete(&dp_ran);
}
static DECLARE_WORK(dp_work, dp_work_function);

static DP_DISTINCT void dp_tasklet_function(struct tasklet_struct *tasklet __always_unused)
{
    dp_count(DP_TASKLET, dp_queued_at);
    complete(&dp_ran);
}
static DECLARE_TASKLET(dp_tasklet, dp_tasklet_function);

static DP_DISTINCT irqreturn_t dp_irq_thread(int irq __always_unused, void *data __always_unused)
{
    dp_count(DP_IRQ_THREAD, dp_queued_at);
    complete(&dp_ran);
    return IRQ_HANDLED;
}

/* By the clock, whatever an emulator does meanwhile. */
static __always_inline void dp_busy(unsigned int milliseconds)
{
    for (u64 end = ktime_get_ns() + milliseconds * NSEC_PER_MSEC; ktime_get_ns() < end;)
        for (int turn = 0; turn < 20000; turn++)
            asm volatile("");
}

/*
 * What it queues on this CPU cannot run until it lets go of that. On another it may run at once, so
 * the time is stored first.
 */
#define DP_HOLD_UP(queue)                                                                          \
    do {                                                                                           \
        local_bh_disable();                                                                        \
        preempt_disable(); /* which the line above does not do under PREEMPT_RT */                 \
        dp_queued_at = ktime_get_ns();                                                             \
        queue;                                                                                     \
        dp_busy(30);                                                                               \
        preempt_enable();                                                                          \
        local_bh_enable();                                                                         \
        wait_for_completion(&dp_ran);                                                              \
    } while (0)

static DP_DISTINCT void dp_work_job(void)
{
    DP_HOLD_UP(schedule_work_on(smp_processor_id(), &dp_work));
}

static DP_DISTINCT void dp_tasklet_job(void)
{
    DP_HOLD_UP(tasklet_schedule(&dp_tasklet));
}

static DP_DISTINCT void dp_irq_job(void)
{
    DP_HOLD_UP(irq_wake_thread(dp_irq, &dp_irq));
}

/*
 * An emulator on a busy host raises a timer's interrupt late, which would make one window of two.
 * So a window lasts until that interrupt is pending, as it long would be on a real machine.
 */
static void dp_busy_until_timer_is_pending(void)
{
    dp_busy(20);
#ifdef CONFIG_X86
    for (int left = 1000; left && !boot_cpu_has(X86_FEATURE_X2APIC); left--) {
        if (native_apic_mem_read(APIC_IRR + LOCAL_TIMER_VECTOR / 32 * 0x10) &
            BIT(LOCAL_TIMER_VECTOR % 32))
            break;
        dp_busy(1);
    }
#endif
}

static DP_DISTINCT void dp_locked_job(void)
{
    unsigned long flags;

    raw_spin_lock_irqsave(&dp_lock, flags);
    DP_TIMED(DP_LOCKED, dp_busy_until_timer_is_pending());
    raw_spin_unlock_irqrestore(&dp_lock, flags);
    barrier(); /* called through a pointer, so a tail call would leave no trace of this function */
}

static DP_DISTINCT void dp_inline_job(void)
{
    local_irq_disable();
    DP_TIMED(DP_INLINE, dp_busy_until_timer_is_pending());
    local_irq_enable(); /* the enabling line */
    barrier();
}

static DP_DISTINCT void dp_unlocked_job(void)
{
    DP_TIMED(DP_UNLOCKED, dp_busy(20));
}

static struct device *dp_device;
static struct kmem_cache *dp_cache;
static void *volatile dp_leaked;

/* One of each kind is left behind. */
static DP_DISTINCT void dp_leak_kmalloc(void)
{
    dp_leaked = kmalloc(100, GFP_KERNEL); /* the leaking line */
}

static DP_DISTINCT void dp_leak_vmalloc(void)
{
    dp_leaked = vmalloc(3 * PAGE_SIZE);
}

static DP_DISTINCT void dp_leak_pages(void)
{
    dp_leaked = (void *)__get_free_pages(GFP_KERNEL, 1);
}

static DP_DISTINCT void dp_leak_skb(void)
{
    dp_leaked = alloc_skb(200, GFP_KERNEL);
}

/* Seven allocations, each freed in another way. */
static DP_DISTINCT void dp_no_leak(void)
{
    struct {
        long padding;
        struct rcu_head head;
    } *later = kmalloc(sizeof *later, GFP_KERNEL);

    if (later)
        kfree_rcu(later, head);
    kfree(kmalloc(64, GFP_KERNEL));
    kmem_cache_free(dp_cache, kmem_cache_alloc(dp_cache, GFP_KERNEL));
    vfree(vmalloc(PAGE_SIZE));
    free_pages(__get_free_pages(GFP_KERNEL, 0), 0);
    consume_skb(dev_alloc_skb(100));
    dp_leaked = devm_kmalloc(dp_device, 32, GFP_KERNEL);
}

static DP_DISTINCT void dp_allocate_job(void)
{
    dp_leak_kmalloc();
    dp_leak_vmalloc();
    dp_leak_pages();
    dp_leak_skb();
    DP_TIMED(DP_ALLOCATE, dp_no_leak());
}

static const struct {
    const char *name;
    void (*job)(void);
} dp_jobs[DP_FAULTS] = {
    {"mutex", dp_mutex_job},       {"rwsem", dp_rwsem_job},     {"completion", dp_completion_job},
    {"queue", dp_queue_job},       {"sleep", dp_sleep_job},     {"io", dp_io_job},
    {"work", dp_work_job},         {"tasklet", dp_tasklet_job}, {"irq", dp_irq_job},
    {"locked", dp_locked_job},     {"inline", dp_inline_job},   {"unlocked", dp_unlocked_job},
    {"allocate", dp_allocate_job}, {"stuck", dp_stuck_job}};

static int dp_run(const char *text, const struct kernel_param *parameter __always_unused)
{
    unsigned int rounds;
    char name[16];

    if (!dp_helper || sscanf(text, "%15s %u", name, &rounds) != 2 || rounds > 100000)
        return -EINVAL;
    for (size_t i = 0; i < DP_FAULTS; i++) {
        if (strcmp(name, dp_jobs[i].name) != 0)
            continue;
        for (; rounds; rounds--) {
            dp_jobs[i].job();
            cond_resched();
        }
        return 0;
    }
    return -EINVAL;
}
module_param_call(run, dp_run, NULL, NULL, 0200);

static int dp_tell_truth(char *text, const struct kernel_param *parameter __always_unused)
{
    int length = 0;

    for (size_t i = 0; i < DP_FAULTS; i++)
        length += scnprintf(text + length, PAGE_SIZE - length, "%s %u %llu\n", dp_jobs[i].name,
                            dp_truth[i].count, dp_truth[i].time);
    return length;
}
module_param_call(truth, NULL, dp_tell_truth, NULL, 0400);

/* An interrupt that no hardware raises. */
static int __init dp_make_irq(void)
{
    int error;

    dp_irq = __irq_alloc_descs(-1, 0, 1, NUMA_NO_NODE, NULL,
                               NULL); /* no owner, who could not be unloaded */
    if (dp_irq < 0)
        return dp_irq;
    irq_set_chip_and_handler(dp_irq, &dummy_irq_chip, handle_simple_irq);
    irq_clear_status_flags(dp_irq, IRQ_NOREQUEST); /* which 32-bit ARM sets */
    error = request_threaded_irq(dp_irq, NULL, dp_irq_thread, IRQF_ONESHOT, "dpSlow", &dp_irq);
    if (error)
        irq_free_desc(dp_irq);
    return error;
}

static void dp_release(void)
{
    if (dp_helper)
        kthread_stop(dp_helper);
    if (!IS_ERR(dp_device))
        root_device_unregister(dp_device);
    kmem_cache_destroy(dp_cache);
    tasklet_kill(&dp_tasklet);
    cancel_work_sync(&dp_work);
    free_irq(dp_irq, &dp_irq);
    irq_free_desc(dp_irq);
}

static int __init dp_slow_init(void)
{
    int error = dp_make_irq();
    struct task_struct *helper;

    if (error)
        return error;
    dp_device = root_device_register("dpSlow");
    dp_cache = kmem_cache_create("dpSlow", 48, 0, 0, NULL);
    helper = kthread_run(dp_helper_thread, NULL, "dpSlow");
    dp_helper = IS_ERR(helper) ? NULL : helper;
    if (!dp_helper || !dp_cache || IS_ERR(dp_device)) {
        dp_release();
        return -ENOMEM;
    }
    msleep(50); /* a slow probe */
    return 0;
}
module_init(dp_slow_init);

static void __exit dp_slow_exit(void)
{
    dp_release();
}
module_exit(dp_slow_exit);

MODULE_DESCRIPTION("kprof's sample driver with known waits, delays and leaks");
MODULE_LICENSE("GPL");
