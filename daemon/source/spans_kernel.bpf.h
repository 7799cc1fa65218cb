/* What spans.bpf.c knows of the kernel: a few constants and members, and where arguments are. */
#ifndef KP_DAEMON_SOURCE_SPANS_KERNEL_BPF_H
#define KP_DAEMON_SOURCE_SPANS_KERNEL_BPF_H

#include "daemon/source/spans.bpf.h"

/* include/linux/irqreturn.h, interrupt.h and timer.h */
#define IRQ_NONE 0
#define IRQ_WAKE_THREAD 2
#define NET_RX_SOFTIRQ 3
#define TIMER_IRQSAFE 0x00200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct irqaction {
    void *handler, *thread_fn;
    const char *name;
    unsigned int irq;
};

struct timerqueue_node {
    __s64 expires;
};

struct hrtimer {
    struct timerqueue_node node;
    __s64 _softexpires;
    void *function;
    __u8 is_soft;
};

struct timer_list {
    void *function;
    __u32 flags;
};

struct tasklet_struct {
    void *func;
};

struct work_struct {
    void *func;
};

struct net_device {
    char name[16];
};

struct napi_struct {
    void *poll;
    struct net_device *dev;
};

struct task_struct {
    int tgid;
    unsigned long nvcsw, nivcsw;
};

struct hw_perf_event {
    struct hrtimer hrtimer;
    __u64 sample_period;
};

struct perf_event {
    struct hw_perf_event hw;
    struct task_struct *owner;
};

struct pt_regs___x86 {
    unsigned long sp, di, si, dx;
};

struct pt_regs___arm64 {
    __u64 regs[31];
};
#pragma clang attribute pop

static __always_inline __u64 word_at(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_kernel(&word, sizeof word, (void *)address);
    return word;
}

/* An argument as a plain number, whatever the verifier takes it for. */
static __always_inline __u64 argument(const __u64 *context, int position)
{
    return word_at((__u64)&context[position]);
}

static __always_inline bool is_x86(void)
{
    return bpf_core_field_exists(((struct pt_regs___x86 *)NULL)->di);
}

/* The first or the second, at a kprobe. */
static __always_inline __u64 register_argument(const void *registers, int position)
{
    const struct pt_regs___x86 *x86 = registers;
    const struct pt_regs___arm64 *arm = registers;

    if (is_x86())
        return position ? BPF_CORE_READ(x86, si) : BPF_CORE_READ(x86, di);
    return position ? BPF_CORE_READ(arm, regs[1]) : BPF_CORE_READ(arm, regs[0]);
}

/* At a function's first instruction, frame pointers lead past its caller. */
static __always_inline __u64 kprobe_caller(const void *registers)
{
    if (is_x86())
        return word_at(BPF_CORE_READ((struct pt_regs___x86 *)registers, sp));
    return BPF_CORE_READ((struct pt_regs___arm64 *)registers, regs[30]);
}

#endif
