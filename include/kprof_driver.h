/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Marks, pause and resume, and requests from a driver. Copy this file into the driver: it uses no
 * symbol of kprof's, so the module loads and runs the same whether kprof is there or not. The calls
 * work in any context but NMI, and do nothing where kprofd runs without BPF.
 *
 * A mark, a pause or a resume is put in a section that kprofd knows by name, and a get and put of
 * the module's own reference fires the module_put tracepoint, on which kprofd reads it. So those do
 * nothing in code that is built into the kernel.
 */
#ifndef KPROF_DRIVER_H
#define KPROF_DRIVER_H

#include <linux/module.h>
#include <linux/smp.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <trace/events/power.h>

/*
 * kprofd reads copies that drivers took from any release, so the layout and the numbers are fixed.
 */
struct kprof_mailbox {
    u32 cpu; /* the sender's, plus one; 0 when there is no request */
    u32 request;
    char label[64];
};

/* Weak, so that all of a module's files share the first. */
__weak __section(".kprof.mailbox") struct kprof_mailbox kprof_mailbox;
__weak DEFINE_RAW_SPINLOCK(kprof_mailbox_lock);

static inline void kprof_request(u32 request, const char *label)
{
    unsigned long flags;

    raw_spin_lock_irqsave(&kprof_mailbox_lock, flags);
    kprof_mailbox.request = request;
    snprintf(kprof_mailbox.label, sizeof(kprof_mailbox.label), "%s", label);
    WRITE_ONCE(kprof_mailbox.cpu, smp_processor_id() + 1);
    __module_get(THIS_MODULE);
    module_put(THIS_MODULE);
    WRITE_ONCE(kprof_mailbox.cpu, 0);
    raw_spin_unlock_irqrestore(&kprof_mailbox_lock, flags);
}

/* A label is cut at 63 bytes. A mark within a millisecond of the module's last is passed over. */
#define kprof_mark(label) kprof_request(1, label)
#define kprof_pause() kprof_request(2, "")
#define kprof_resume() kprof_request(3, "")
/* Keeps the events of the last second for kp_report --stalls. It is spaced as marks are. */
#define kprof_snapshot(label) kprof_request(4, label)

/*
 * These fire the suspend_resume tracepoint, which the kernel exports to GPL modules and hardly uses
 * itself. So they cost a no-op until kprofd listens. The top bit tells them from the kernel's own.
 */
static inline void kprof_span(const char *name, u64 key, bool begins)
{
    trace_suspend_resume(name, (int)((u32)(key ^ key >> 31 ^ key >> 62) | 1U << 31), begins);
}

/*
 * A request for kp_report --requests, from its kprof_begin() to the kprof_end() with the same name
 * and key. The name is a string constant, of which 31 bytes count. The key is a pointer or a number
 * that no other request in flight has.
 */
#define kprof_begin(name, key) kprof_span(name, (unsigned long)(key), true)
#define kprof_end(name, key) kprof_span(name, (unsigned long)(key), false)

#endif
