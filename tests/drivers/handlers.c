// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * One handler of each kind, each of which takes a known time. The interrupts are real ones, from
 * QEMU's edu device. `echo JOB RUNS MICROSECONDS >/sys/module/handlers/parameters/run` returns when
 * they have run. The emulator must go by the instruction clock.
 */
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/random.h>

#include "dp.h"

/* QEMU's docs/specs/edu */
#define EDU_STATUS 0x24
#define EDU_RAISE 0x60
#define EDU_ACKNOWLEDGE 0x64

#define BUSY(microseconds)                                                                         \
    for (u64 end_ = sched_clock() + (microseconds)*1000ULL; sched_clock() < end_;)                 \
        for (int turn_ = 0; turn_ < 100; turn_++)                                                  \
    asm volatile("")

static struct pci_dev *card;
static void __iomem *registers;
static DECLARE_COMPLETION(handled);
static unsigned int length;

static bool acknowledge(void)
{
    u32 status = readl(registers + EDU_STATUS);

    writel(status, registers + EDU_ACKNOWLEDGE);
    return status;
}

static DP_DISTINCT irqreturn_t busy_interrupt(int irq __always_unused, void *device __always_unused)
{
    if (!acknowledge())
        return IRQ_NONE;
    BUSY(length);
    complete(&handled);
    return IRQ_HANDLED;
}

static DP_DISTINCT bool settle(void)
{
    udelay(length); /* the delay's line */
    return readl(registers + EDU_STATUS);
}

static DP_DISTINCT irqreturn_t delaying_interrupt(int irq __always_unused,
                                                  void *device __always_unused)
{
    if (!acknowledge() || settle())
        return IRQ_NONE;
    complete(&handled);
    return IRQ_HANDLED;
}

static DP_DISTINCT irqreturn_t waking_interrupt(int irq __always_unused,
                                                void *device __always_unused)
{
    return acknowledge() ? IRQ_WAKE_THREAD : IRQ_NONE;
}

static DP_DISTINCT irqreturn_t busy_thread(int irq __always_unused, void *device __always_unused)
{
    BUSY(length);
    complete(&handled);
    return IRQ_HANDLED;
}

static DP_DISTINCT enum hrtimer_restart busy_hrtimer(struct hrtimer *timer __always_unused)
{
    BUSY(length);
    complete(&handled);
    return HRTIMER_NORESTART;
}

static DP_DISTINCT void busy_timer(struct timer_list *timer __always_unused)
{
    BUSY(length);
    complete(&handled);
}

static DP_DISTINCT void busy_work(struct work_struct *work __always_unused)
{
    BUSY(length);
    complete(&handled);
}

/* It raises an interrupt that is as long as itself, and so lasts twice its own time. */
static DP_DISTINCT void interrupted_tasklet(struct tasklet_struct *tasklet __always_unused)
{
    writel(1, registers + EDU_RAISE);
    readl(registers + EDU_STATUS);
    BUSY(length);
    complete(&handled);
}

static struct hrtimer hrtimer;
static DEFINE_TIMER(timer, busy_timer);
static DECLARE_WORK(work, busy_work);
static DECLARE_TASKLET(tasklet, interrupted_tasklet);

static void run_once(const char *job)
{
    if (!strcmp(job, "hrtimer")) {
        hrtimer_start(&hrtimer, 100 * NSEC_PER_USEC, HRTIMER_MODE_REL_HARD);
    } else if (!strcmp(job, "timer")) {
        mod_timer(&timer, jiffies + 1);
    } else if (!strcmp(job, "work")) {
        schedule_work(&work);
    } else if (!strcmp(job, "tasklet")) {
        tasklet_schedule(&tasklet);
        wait_for_completion(&handled);
    } else {
        writel(1, registers + EDU_RAISE);
    }
    wait_for_completion(&handled);
}

static int request(const char *job)
{
    unsigned long flags = IRQF_SHARED | IRQF_NO_THREAD;

    if (!strcmp(job, "thread"))
        return request_threaded_irq(card->irq, waking_interrupt, busy_thread, flags, "edu1", card);
    if (!strcmp(job, "delay"))
        return request_irq(card->irq, delaying_interrupt, flags, "edu2", card);
    return request_irq(card->irq, busy_interrupt, flags, "edu0", card);
}

static int run(const char *text, const struct kernel_param *parameter __always_unused)
{
    unsigned int runs;
    char job[16];

    if (!card || sscanf(text, "%15s %u %u", job, &runs, &length) != 3 || request(job))
        return -EINVAL;
    /* Pauses of up to a whole period keep the runs out of step with the sampling timer. */
    for (; runs; runs--) {
        run_once(job);
        udelay(get_random_u32() % 1003);
    }
    flush_work(&work);
    tasklet_kill(&tasklet);
    free_irq(card->irq, card);
    return 0;
}

module_param_cb(run, &(const struct kernel_param_ops){.set = run}, NULL, 0200);

/* On ARM a card has no interrupt until a driver is bound to it. */
static int probe(struct pci_dev *found, const struct pci_device_id *id __always_unused)
{
    if (pci_enable_device(found) || !(registers = pci_iomap(found, 0, 0)))
        return -ENODEV;
    card = found;
    return 0;
}

static void remove(struct pci_dev *found)
{
    pci_iounmap(found, registers);
    pci_disable_device(found);
}

static const struct pci_device_id ids[] = {{PCI_DEVICE(0x1234, 0x11e8)}, {}};
static struct pci_driver driver = {
    .name = "handlers", .id_table = ids, .probe = probe, .remove = remove};

static int __init handlers_init(void)
{
    hrtimer_init(&hrtimer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
    hrtimer.function = busy_hrtimer;
    return pci_register_driver(&driver);
}

static void __exit handlers_exit(void)
{
    pci_unregister_driver(&driver);
}

module_init(handlers_init);
module_exit(handlers_exit);
MODULE_DESCRIPTION("Handlers that take known times");
MODULE_LICENSE("GPL");
