// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * A driver whose calls are known, for kp_calls. It does its work in the task that asks:
 *
 *     echo "xmit 100" > /sys/module/timed/parameters/run
 *
 * An emulator stretches any time that is asked for, so the driver also measures what it was given,
 * and logs that as "timed: WHAT NANOSECONDS".
 */
#include <linux/bsearch.h>
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/sched.h>

#include "dp.h"

#define TIMED_STALL_US 30000

static unsigned int init_ms, exit_ms;
static bool fail;
module_param(init_ms, uint, 0);
module_param(exit_ms, uint, 0);
module_param(fail, bool, 0);

static struct task_struct *timed_task;
static DECLARE_COMPLETION(timed_requested);
static DECLARE_COMPLETION(timed_finished);
static unsigned int timed_hog_us;
static bool timed_fired, timed_ending;
static u64 timed_stall; /* the length of the last one */

/* A tracer goes by the clock, whatever the emulator does meanwhile. */
static __always_inline u64 timed_spin(unsigned int microseconds)
{
    u64 start = sched_clock(), now;

    while ((now = sched_clock()) < start + (u64)microseconds * NSEC_PER_USEC)
        barrier();
    return now - start;
}

static __always_inline u64 timed_sleep(unsigned int milliseconds)
{
    u64 start = sched_clock();

    msleep(milliseconds);
    return sched_clock() - start;
}

static DP_DISTINCT void timed_empty(void)
{
    barrier();
}

/* Only the thread's main function, which was entered before any tracing, and one job call this. */
static DP_DISTINCT void timed_hog(unsigned int microseconds)
{
    timed_stall = timed_spin(microseconds);
}

static int timed_thread(void *data __always_unused)
{
    for (;;) {
        if (wait_for_completion_interruptible(&timed_requested))
            continue;
        if (timed_ending)
            kthread_complete_and_exit(&timed_finished, 0);
        timed_hog(timed_hog_us);
        complete(&timed_finished);
    }
}

static DP_DISTINCT void timed_map(void)
{
    timed_spin(200);
}

static DP_DISTINCT void timed_wait_link(void)
{
    timed_stall = timed_sleep(TIMED_STALL_US / 1000);
}

static DP_DISTINCT void timed_reset(void)
{
    timed_stall = timed_spin(TIMED_STALL_US);
}

static DP_DISTINCT enum hrtimer_restart timed_interrupt(struct hrtimer *timer __always_unused)
{
    timed_stall = timed_spin(TIMED_STALL_US);
    WRITE_ONCE(timed_fired, true);
    return HRTIMER_NORESTART;
}

static DP_DISTINCT void timed_poll(void)
{
    static struct hrtimer timer;

    timed_fired = false;
    hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
    timer.function = timed_interrupt;
    hrtimer_start(&timer, 100 * NSEC_PER_USEC, HRTIMER_MODE_REL_PINNED_HARD);
    /* At a cpu_relax(), QEMU would give its one thread to the other CPU for up to 100 ms. */
    while (!READ_ONCE(timed_fired))
        barrier();
    hrtimer_cancel(&timer);
}

/* The real-time thread takes CPU 0, on which the caller must be. */
static DP_DISTINCT void timed_kick(void)
{
    timed_hog_us = TIMED_STALL_US;
    complete(&timed_requested);
    while (!try_wait_for_completion(&timed_finished))
        yield();
}

/* Of each 100 calls, four stall, each in its own way. */
static DP_DISTINCT void timed_xmit(unsigned int round)
{
    timed_map();
    dp_core_checksum("", 0);
    if (round % 100 == 20)
        timed_wait_link();
    if (round % 100 == 40)
        timed_reset();
    if (round % 100 == 60)
        timed_poll();
    if (round % 100 == 80)
        timed_kick();
    barrier();
}

static DP_DISTINCT void timed_job_xmit(unsigned int rounds)
{
    static const char *const kinds[] = {"sleep", "cpu", "interrupt", "runqueue"};

    for (unsigned int i = 0; i < rounds; i++) {
        timed_xmit(i);
        if (i % 20 == 0 && i % 100)
            pr_info("timed: %s %llu\n", kinds[i % 100 / 20 - 1], timed_stall);
    }
}

static DP_DISTINCT int timed_compare(const void *key __always_unused,
                                     const void *item __always_unused)
{
    timed_empty();
    return 0;
}

static DP_DISTINCT void timed_target(void)
{
    barrier();
}

static DP_DISTINCT void timed_jump(void)
{
    timed_target(); /* a tail call */
}

static DP_DISTINCT notrace void timed_unseen(void)
{
    timed_map();
    barrier();
}

/* Each round makes one call of each kind whose caller is not the traced call around it. */
static DP_DISTINCT void timed_job_callers(unsigned int rounds)
{
    void (*volatile pointer)(void) = timed_target;

    for (timed_hog_us = 0; rounds; rounds--) {
        (void)bsearch("", "", 1, 1, timed_compare);
        timed_jump();
        pointer();
        timed_unseen();
        timed_hog(0);
        complete(&timed_requested);
        wait_for_completion(&timed_finished);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static DP_DISTINCT void timed_job_deep(unsigned int depth)
{
    if (depth > 1)
        timed_job_deep(depth - 1);
    barrier();
}

static DP_DISTINCT void timed_short(void)
{
    static volatile unsigned int sum;

    for (unsigned int i = 0; i < 20000; i++)
        sum += i;
}

/* Calls just after a task switch, when the tracer is at its slowest. */
static DP_DISTINCT void timed_job_cold(unsigned int rounds)
{
    for (; rounds; rounds--) {
        usleep_range(100, 100);
        timed_empty();
        timed_short();
    }
}

/* For the benchmark: a function that only this module calls, and one that anyone could. */
static DP_DISTINCT void timed_job_internal(unsigned int rounds)
{
    u64 start = sched_clock();

    for (; rounds; rounds--)
        timed_empty();
    pr_info("timed: loop %llu\n", sched_clock() - start);
}

static DP_DISTINCT void timed_job_entry(unsigned int rounds)
{
    u64 start = sched_clock();

    for (; rounds; rounds--)
        timed_target();
    pr_info("timed: loop %llu\n", sched_clock() - start);
}

static struct hrtimer timed_storm_timer;
static u64 timed_storm_end;

static DP_DISTINCT enum hrtimer_restart timed_storm(struct hrtimer *timer)
{
    for (int i = 0; i < 50; i++)
        timed_empty();
    hrtimer_set_expires(timer, ktime_add_us(ktime_get(), 100));
    return ktime_get_ns() < READ_ONCE(timed_storm_end) ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

/* Returns at once, and interrupts this CPU for that many seconds, or until it is called with 0. */
static DP_DISTINCT void timed_job_storm(unsigned int seconds)
{
    if (timed_storm_end)
        hrtimer_cancel(&timed_storm_timer);
    WRITE_ONCE(timed_storm_end, seconds ? ktime_get_ns() + (u64)seconds * NSEC_PER_SEC : 0);
    if (!seconds)
        return;
    hrtimer_init(&timed_storm_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
    timed_storm_timer.function = timed_storm;
    hrtimer_start(&timed_storm_timer, 0, HRTIMER_MODE_REL_PINNED_HARD);
}

static int timed_run(const char *text, const struct kernel_param *parameter __always_unused)
{
    static const struct {
        const char *name;
        void (*job)(unsigned int rounds);
    } jobs[] = {{"xmit", timed_job_xmit},         {"callers", timed_job_callers},
                {"deep", timed_job_deep},         {"cold", timed_job_cold},
                {"internal", timed_job_internal}, {"entry", timed_job_entry},
                {"storm", timed_job_storm}};
    char name[16];
    unsigned int rounds;

    if (!timed_task || sscanf(text, "%15s %u", name, &rounds) != 2)
        return -EINVAL;
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        if (strcmp(name, jobs[i].name) == 0) {
            jobs[i].job(jobs[i].job == timed_job_deep ? min(rounds, 300U) : rounds);
            return 0;
        }
    }
    return -EINVAL;
}
module_param_call(run, timed_run, NULL, NULL, 0200);

static DP_DISTINCT int __init timed_probe(void)
{
    pr_info("timed: probe %llu\n", timed_sleep(init_ms));
    return fail ? -ENODEV : 0;
}

static int __init timed_init(void)
{
    struct task_struct *task;
    int error;

    for (int i = 0; i < 3; i++)
        timed_map();
    error = timed_probe();
    task = error ? ERR_PTR(error) : kthread_create(timed_thread, NULL, "timed");
    if (IS_ERR(task))
        return (int)PTR_ERR(task);
    kthread_bind(task, 0);
    sched_set_fifo(task);
    wake_up_process(task);
    timed_task = task;
    return 0;
}
module_init(timed_init);

static DP_DISTINCT void timed_remove(void)
{
    timed_ending = true;
    complete(&timed_requested);
    wait_for_completion(&timed_finished);
}

static void __exit timed_exit(void)
{
    u64 start = sched_clock();

    if (timed_storm_end)
        hrtimer_cancel(&timed_storm_timer);
    timed_remove();
    msleep(exit_ms);
    pr_info("timed: exit %llu\n", sched_clock() - start);
}
module_exit(timed_exit);

MODULE_DESCRIPTION("Test module with known calls, for kp_calls");
MODULE_LICENSE("GPL");
