// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * Stops arm64's cycle counter while the CPU sleeps, as real CPUs do and QEMU's does not. The guest
 * must have one CPU. An interrupt's handler runs before the idle loop tells of its waking, so that
 * starts the counter too.
 */
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/tracepoint.h>

#ifdef CONFIG_ARM64

#define CYCLE_COUNTER BIT(31)
#define LEAVING_IDLE (-1U)

static u64 stopped;

static void wake(void)
{
    write_sysreg(stopped, pmcntenset_el0);
    stopped = 0;
}

static void on_idle(void *data __always_unused, unsigned int state,
                    unsigned int cpu __always_unused)
{
    if (state == LEAVING_IDLE) {
        wake();
        return;
    }
    stopped = read_sysreg(pmcntenset_el0) & CYCLE_COUNTER;
    write_sysreg(stopped, pmcntenclr_el0);
}

static void on_interrupt(void *data __always_unused, int irq __always_unused,
                         struct irqaction *action __always_unused)
{
    wake();
}

/* `change` registers or unregisters. */
static void visit(struct tracepoint *tracepoint, void *change)
{
    typeof(tracepoint_probe_register) *function = change;

    if (!strcmp(tracepoint->name, "cpu_idle"))
        function(tracepoint, on_idle, NULL);
    if (!strcmp(tracepoint->name, "irq_handler_entry"))
        function(tracepoint, on_interrupt, NULL);
}

static int __init halting_init(void)
{
    for_each_kernel_tracepoint(visit, tracepoint_probe_register);
    return 0;
}

static void __exit halting_exit(void)
{
    for_each_kernel_tracepoint(visit, tracepoint_probe_unregister);
    tracepoint_synchronize_unregister();
}

module_init(halting_init);
module_exit(halting_exit);

#endif

MODULE_DESCRIPTION("Stops the cycle counter in idle");
MODULE_LICENSE("GPL");
