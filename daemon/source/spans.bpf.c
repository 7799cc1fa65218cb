/*
 * The events that begin and end each span of events/spans.def.
 *
 * The daemon loads a program only if the kernel has its event, and one whose name has "_delay" only
 * for --waits. It attaches them in this order, each end before its beginning, so that no span is
 * left open. Hot programs are tp_btf and fentry ones, which read the kernel without a helper.
 */
#include "daemon/source/requests_block.bpf.h"
#include "daemon/source/requests_device.bpf.h"
#include "daemon/source/requests_network.bpf.h"
#include "daemon/source/spans_kernel.bpf.h"
#include "daemon/source/stall_triggers.bpf.h"
#include "daemon/source/worker.bpf.h"

SEC("raw_tp/module_free")
int kp_unload(void *context __attribute__((unused)))
{
    __sync_fetch_and_add(&shared.unloads, 1);
    return 0;
}

/* Queue delays. They are begun in a pause too, since the item may run after it. */

static __always_inline int begin_delay(enum span_name name, __u64 item, __u64 function, __u64 flags)
{
    if (is_wanted(name, function))
        begin_keyed(name, item, (struct open_span){.start = bpf_ktime_get_ns()}, flags);
    return 0;
}

/* `span` is what has waited, and starts at `time`. */
static __always_inline void end_delay(enum span_name name, struct span span, __u64 time)
{
    span.name = name;
    if (is_wanted(name, span.owner))
        end_keyed(&span, time);
}

/* It counts from the interrupt, if it is in one. More may come: it is the first that has waited. */
static __always_inline int begin_delay_at_interrupt(enum span_name name, __u64 item)
{
    struct cpu_state *cpu = this_cpu();
    const struct span *interrupt = cpu ? innermost_nested(cpu) : NULL;

    begin_keyed(name, item,
                (struct open_span){.start = interrupt ? interrupt->start : bpf_ktime_get_ns()},
                BPF_NOEXIST);
    return 0;
}

/* Hard interrupts. The arguments: the number, the irqaction, and at the exit what it returned. */

SEC("tp_btf/irq_handler_exit")
int kp_irq_exit(const __u64 *context)
{
    struct cpu_state *cpu = this_cpu();
    struct span *span = cpu ? innermost_nested(cpu) : NULL;
    int result = (int)context[2];

    if (!cpu || !cpu->depth)
        return 0;
    if (is_recorded(SPAN_THREAD_DELAY) && result == IRQ_WAKE_THREAD)
        begin_delay_at_interrupt(SPAN_THREAD_DELAY, argument(context, 1));
    if (span)
        end_on_cpu(cpu, span,
                   (struct span_result){.outcome = result == IRQ_NONE ? KP_OUTCOME_NOTHING
                                                                      : KP_OUTCOME_DONE});
    else
        __sync_fetch_and_add(&shared.lost[SPAN_HARDIRQ], 1);
    cpu->depth--;
    return 0;
}

static __always_inline void note_counter(struct cpu_state *cpu)
{
    const struct span *softirq = running_softirq(cpu);
    __u64 now = bpf_ktime_get_ns();

    claim_for_counter(cpu, now);
    if (softirq)
        send_device(softirq->device, now, now + SPAN_LONGEST_WAY_OUT, 0);
}

SEC("tp_btf/irq_handler_entry")
int kp_irq_entry(const __u64 *context)
{
    const struct irqaction *action = (void *)context[1];
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return 0;
    struct span *span = innermost_nested(cpu);
    __u64 handler = (__u64)action->handler;

    if (span)
        claim_expiries(cpu, span, bpf_ktime_get_ns(), NULL, 0);
    if (handler == setup.counter_handler)
        note_counter(cpu);
    /* So that a driver with only a thread, as all are under PREEMPT_RT, has its interrupts. */
    if (handler == setup.default_handler)
        handler = (__u64)action->thread_fn;
    cpu->hrtimer.key = 0; /* in case the kernel has skipped its end */
    cpu->depth++;
    if ((span = innermost_nested(cpu)))
        begin_on_cpu(cpu, span,
                     (struct span){.key = 1,
                                   .owner = handler,
                                   .device = (__u64)action->name,
                                   .irq = (__u32)context[0] + 1,
                                   .name = SPAN_HARDIRQ,
                                   .irqs_off = true});
    return 0;
}

/* What runs in softirqs. */

static __always_inline int begin_in_softirq(struct span span)
{
    struct cpu_state *cpu = this_cpu();

    span.tid = (__u32)bpf_get_current_pid_tgid();
    if (cpu && (span.irqs_off || is_wanted(span.name, span.owner) || ring_here()))
        begin_on_cpu(cpu, &cpu->softirq, span);
    return 0;
}

static __always_inline int end_in_softirq(__u64 key)
{
    struct cpu_state *cpu = this_cpu();

    if (cpu && cpu->softirq.key == key)
        end_on_cpu(cpu, &cpu->softirq, (struct span_result){0});
    return 0;
}

SEC("raw_tp/timer_expire_exit")
int kp_timer_exit(const __u64 *context)
{
    return end_in_softirq(context[0]);
}

SEC("raw_tp/timer_expire_entry")
int kp_timer_entry(const __u64 *context)
{
    const struct timer_list *timer = (void *)context[0];

    return begin_in_softirq(
        (struct span){.key = context[0],
                      .owner = (__u64)BPF_CORE_READ(timer, function),
                      .name = SPAN_TIMER,
                      .irqs_off = !!(BPF_CORE_READ(timer, flags) & TIMER_IRQSAFE)});
}

SEC("raw_tp/tasklet_exit")
int kp_tasklet_exit(const __u64 *context)
{
    return end_in_softirq(context[0]);
}

SEC("raw_tp/tasklet_entry")
int kp_tasklet_entry(const __u64 *context)
{
    const struct span span = {.key = context[0], .owner = context[1], .name = SPAN_TASKLET};

    if (is_recorded(SPAN_TASKLET_DELAY))
        end_delay(SPAN_TASKLET_DELAY, span, bpf_ktime_get_ns());
    return begin_in_softirq(span);
}

static __always_inline int begin_tasklet_delay(const __u64 *context)
{
    const struct tasklet_struct *tasklet = (void *)argument(context, 0);

    return begin_delay(SPAN_TASKLET_DELAY, (__u64)tasklet, (__u64)BPF_CORE_READ(tasklet, func),
                       BPF_ANY);
}

SEC("fentry/__tasklet_schedule")
int kp_tasklet_delay(const __u64 *context)
{
    return begin_tasklet_delay(context);
}

SEC("fentry/__tasklet_hi_schedule")
int kp_hi_tasklet_delay(const __u64 *context)
{
    return begin_tasklet_delay(context);
}

/*
 * NAPI polls. The backlog, through which loopback sends each packet, has no device and is left
 * alone. Where __napi_poll() cannot be probed, a poll counts from the softirq or the poll before.
 */

static __always_inline struct span poll_of(const __u64 *context)
{
    const struct napi_struct *napi = (void *)context[0];

    return (struct span){.key = (__u64)napi,
                         .owner = (__u64)napi->poll,
                         .device = (__u64)napi->dev->name,
                         .name = SPAN_POLL};
}

static __always_inline void restart_polls(struct cpu_state *cpu)
{
    cpu->polls_stolen = cpu->stolen;
    cpu->polls_from = bpf_ktime_get_ns();
}

static __always_inline struct span_result result_of_poll(int work, int budget)
{
    if (work <= 0)
        return (struct span_result){.outcome = KP_OUTCOME_NOTHING};
    return (struct span_result){.outcome = work < budget ? KP_OUTCOME_DONE : KP_OUTCOME_EXHAUSTED,
                                .work = (__u64)work};
}

static __always_inline void begin_poll_late(struct cpu_state *cpu, const __u64 *context)
{
    cpu->softirq = poll_of(context);
    cpu->flood.polls++;
    if (shared.flooded)
        cpu->polls_from = 0;
    cpu->softirq.start = cpu->polls_from;
    cpu->softirq.stolen = cpu->polls_stolen;
    if (!cpu->polls_from)
        return;
    note_handler(KP_ENTER, &cpu->softirq, cpu->polls_from);
    end_delay(SPAN_POLL_DELAY, cpu->softirq, cpu->polls_from);
    if (cpu->sampled_at > cpu->polls_from)
        send_device(cpu->softirq.device, cpu->sampled_at, cpu->sampled_at + cpu->period / 2,
                    cpu->period);
}

/* The arguments: the napi_struct, the work done and the budget. */
SEC("tp_btf/napi_poll")
int kp_poll_exit(const __u64 *context)
{
    struct cpu_state *cpu = ((struct napi_struct *)context[0])->dev ? this_cpu() : NULL;

    if (!cpu)
        return 0;
    if (cpu->softirq.key != context[0])
        begin_poll_late(cpu, context);
    end_on_cpu(cpu, &cpu->softirq, result_of_poll((int)context[1], (int)context[2]));
    if (cpu->polls_from)
        restart_polls(cpu);
    return 0;
}

SEC("fentry/__napi_poll")
int kp_poll_entry(const __u64 *context)
{
    if (!((struct napi_struct *)context[0])->dev)
        return 0;
    const struct span span = poll_of(context);

    if (is_recorded(SPAN_POLL_DELAY))
        end_delay(SPAN_POLL_DELAY, span, bpf_ktime_get_ns());
    return begin_in_softirq(span);
}

SEC("raw_tp/softirq_exit")
int kp_polls_exit(const __u64 *context)
{
    struct cpu_state *cpu = (__u32)context[0] == NET_RX_SOFTIRQ ? this_cpu() : NULL;

    if (cpu)
        cpu->polls_from = 0;
    return 0;
}

SEC("raw_tp/softirq_entry")
int kp_polls_entry(const __u64 *context)
{
    struct cpu_state *cpu = (__u32)context[0] == NET_RX_SOFTIRQ ? this_cpu() : NULL;

    if (!cpu || shared.flooded)
        return 0;
    restart_polls(cpu);
    if (span_flood_count(&cpu->flood, cpu->polls_from)) {
        shared.flooded = true;
        /* Too short for a claim: it only wakes the daemon. */
        bpf_ringbuf_output(&claims, &cpu->polls_from, sizeof cpu->polls_from, BPF_RB_FORCE_WAKEUP);
    }
    return 0;
}

SEC("fentry/__napi_schedule")
int kp_poll_delay(const __u64 *context)
{
    return begin_delay_at_interrupt(SPAN_POLL_DELAY, argument(context, 0));
}

SEC("fentry/__napi_schedule_irqoff")
int kp_irqoff_poll_delay(const __u64 *context)
{
    return begin_delay_at_interrupt(SPAN_POLL_DELAY, argument(context, 0));
}

/* Interrupt threads and work items. Their time includes their sleep. */

/* If this is the same at both ends, the task has kept its CPU. */
static __always_inline __u64 count_switches(void)
{
    const struct task_struct *task = (void *)bpf_get_current_task();

    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline int begin_in_task(const struct span *span, __u64 action, bool is_forced)
{
    const struct cpu_state *cpu = this_cpu();
    __u64 now = bpf_ktime_get_ns();

    note_handler(KP_ENTER, span, now);
    if (cpu)
        begin_keyed(span->name, span->key,
                    (struct open_span){.switches = count_switches(),
                                       .action = action,
                                       .is_forced = is_forced,
                                       .stolen = cpu->stolen,
                                       .start = now},
                    BPF_ANY);
    return 0;
}

static __always_inline int end_in_task(struct span *span)
{
    struct cpu_state *cpu = this_cpu();
    __u64 now = bpf_ktime_get_ns();
    struct open_span open;

    note_handler(KP_LEAVE, span, now);
    if (!cpu || !take_keyed(span, now, &open))
        return 0;
    span->start = open.start;
    review_handler(span, now, KP_SHORTEST_STALL);
    span->stolen = open.stolen;
    add_to_sum(span,
               open.switches == count_switches() ? close_on_cpu(cpu, span, now) : now - open.start,
               (struct span_result){0}, now);
    return 0;
}

/* It goes by its task, so that a sample can find it. */
static __always_inline struct span thread_of(const struct irqaction *action)
{
    return (struct span){.key = bpf_get_current_pid_tgid(),
                         .owner = (__u64)BPF_CORE_READ(action, thread_fn),
                         .device = (__u64)BPF_CORE_READ(action, name),
                         .irq = BPF_CORE_READ(action, irq) + 1,
                         .name = SPAN_THREAD};
}

static __always_inline const struct open_span *running_thread(void)
{
    const struct open_key key = {.key = bpf_get_current_pid_tgid(), .name = SPAN_THREAD};

    return bpf_map_lookup_elem(&open_spans, &key);
}

static __always_inline int begin_thread(__u64 action, bool is_forced)
{
    const struct span span = thread_of((void *)action);
    struct span delayed = span;

    delayed.key = action;
    end_delay(SPAN_THREAD_DELAY, delayed, bpf_ktime_get_ns());
    return begin_in_task(&span, action, is_forced);
}

static __always_inline int end_thread(bool only_forced)
{
    const struct open_span *open = running_thread();

    if (!open || (only_forced && !open->is_forced))
        return 0;
    struct span span = thread_of((void *)open->action);

    return end_in_task(&span);
}

/* The kprobes are for kernels that let no fentry program at these two. */
#define THREAD_PROGRAMS(name, function, is_forced)                                                 \
    SEC("fexit/" function) int kp_##name##_exit(void *context __attribute__((unused)))             \
    {                                                                                              \
        return end_thread(false);                                                                  \
    }                                                                                              \
    SEC("fentry/" function) int kp_##name##_entry(const __u64 *context)                            \
    {                                                                                              \
        return begin_thread(argument(context, 1), is_forced);                                      \
    }                                                                                              \
    SEC("kretprobe/" function) int kp_##name##_kretprobe(void *registers __attribute__((unused)))  \
    {                                                                                              \
        return end_thread(false);                                                                  \
    }                                                                                              \
    SEC("kprobe/" function) int kp_##name##_kprobe(void *registers)                                \
    {                                                                                              \
        return begin_thread(register_argument(registers, 1), is_forced);                           \
    }

THREAD_PROGRAMS(thread, "irq_thread_fn", false)
THREAD_PROGRAMS(forced, "irq_forced_thread_fn", true)

/* irq_forced_thread_fn() goes on to run the softirqs that its handler has raised. */
SEC("raw_tp/softirq_entry")
int kp_forced_done(void *context __attribute__((unused)))
{
    return end_thread(true);
}

/* For irq_wake_thread(). A real interrupt is seen at its exit, as this is inlined there at times.
 */
SEC("fentry/__irq_wake_thread")
int kp_thread_delay(const __u64 *context)
{
    return begin_delay_at_interrupt(SPAN_THREAD_DELAY, argument(context, 1));
}

/* Since Linux 6.9, the items of a WQ_BH queue run in a softirq, on the stack of any task. */
static __always_inline bool is_bh_work(__u64 work)
{
    const struct worker *worker = worker_of((void *)bpf_get_current_task());

    return !worker || (__u64)BPF_CORE_READ(worker, current_work) != work;
}

/* Where an item would run was not known when it was queued. */
static __always_inline int begin_bh_work(struct span span)
{
    __u64 now = bpf_ktime_get_ns();
    struct open_span open;

    span.name = SPAN_WORK_DELAY;
    if (take_keyed(&span, now, &open)) {
        span.name = SPAN_BH_WORK_DELAY;
        add_to_sum(&span, now - open.start, (struct span_result){0}, now);
    }
    span.name = SPAN_BH_WORK;
    return begin_in_softirq(span);
}

/* The kernel's own items are not summed, and only go to the ring of recent events. */
static __always_inline int note_kernels_work(enum kp_happening type, struct span span)
{
    if (!ring_here())
        return 0;
    if (is_bh_work(span.key))
        span.name = SPAN_BH_WORK;
    note_handler(type, &span, bpf_ktime_get_ns());
    return 0;
}

/* The arguments: the work_struct, which may be gone, and its function. */
SEC("raw_tp/workqueue_execute_end")
int kp_work_exit(const __u64 *context)
{
    struct span span = {.key = context[0], .owner = context[1], .name = SPAN_WORK};

    if (!is_wanted(SPAN_WORK, span.owner))
        return note_kernels_work(KP_LEAVE, span);
    return is_bh_work(span.key) ? end_in_softirq(span.key) : end_in_task(&span);
}

SEC("raw_tp/workqueue_execute_start")
int kp_work_entry(const __u64 *context)
{
    const struct work_struct *work = (void *)context[0];
    const struct span span = {
        .key = context[0], .owner = (__u64)BPF_CORE_READ(work, func), .name = SPAN_WORK};

    if (!is_wanted(SPAN_WORK, span.owner))
        return note_kernels_work(KP_ENTER, span);
    if (is_bh_work(span.key))
        return begin_bh_work(span);
    end_delay(SPAN_WORK_DELAY, span, bpf_ktime_get_ns());
    return begin_in_task(&span, 0, false);
}

/* Delayed work comes here when its timer has run out. */
SEC("raw_tp/workqueue_queue_work")
int kp_work_delay(const __u64 *context)
{
    const struct work_struct *work = (void *)context[2];
    __u64 function = (__u64)BPF_CORE_READ(work, func);

    ring_note(KP_QUEUE, bpf_ktime_get_ns(), context[2], function);
    return begin_delay(SPAN_WORK_DELAY, context[2], function, BPF_ANY);
}

/* hrtimers, one of which takes the daemon's samples. */

/* That of `span`, or else of the interrupt thread that runs. */
static __always_inline void claim_device(const struct span *span, __u64 from, __u64 until,
                                         __u64 period)
{
    const struct open_span *open = span ? NULL : running_thread();
    const struct irqaction *action = open ? (void *)open->action : NULL;
    __u64 device = 0;

    if (span)
        device = span->device;
    else if (action)
        device = (__u64)BPF_CORE_READ(action, name);
    send_device(device, from, until, period);
}

/* Follows one of the daemon's timers, for as long as that keeps firing. */
static __always_inline void note_sampler(struct cpu_state *cpu, __u64 timer, __u64 now)
{
    const struct perf_event *event = (void *)(timer - bpf_core_field_offset(struct perf_event, hw) -
                                              bpf_core_field_offset(struct hw_perf_event, hrtimer));

    if ((__u32)BPF_CORE_READ(event, owner, tgid) != setup.daemon ||
        (timer != cpu->sampler && cpu->due && now < cpu->due + cpu->period))
        return;
    cpu->sampler = timer;
    cpu->period = BPF_CORE_READ(event, hw.sample_period);
    cpu->due = 0;
    cpu->sampled_at = now;
    /* On ARM the timer's own interrupt has a handler, which is not what the sample is of. */
    claim_device(running_softirq(cpu), now, now + cpu->period / 2, cpu->period);
}

SEC("raw_tp/hrtimer_expire_exit")
int kp_hrtimer_exit(const __u64 *context)
{
    struct cpu_state *cpu = this_cpu();

    if (!cpu || cpu->hrtimer.key != context[0])
        return end_in_softirq(context[0]);
    if (cpu->hrtimer.owner != setup.sampler) {
        end_on_cpu(cpu, &cpu->hrtimer, (struct span_result){0});
        return 0;
    }
    close_on_cpu(cpu, &cpu->hrtimer, bpf_ktime_get_ns());
    if (cpu->sampler != context[0])
        return 0;
    struct ring_cpu *ring = ring_here();

    cpu->due = (__u64)BPF_CORE_READ((struct hrtimer *)context[0], _softexpires);
    if (ring)
        ring->due = cpu->due;
    return 0;
}

/* A timer that was started when it had expired already is not late: see record/standstill.h. */
static __always_inline void note_lateness(const struct hrtimer *timer, __u64 previous, __u64 now)
{
    __u64 expiry = ring_here() ? (__u64)BPF_CORE_READ(timer, node.expires) : 0;

    if (expiry > previous && expiry < now - RING_LATE)
        ring_note(KP_LATE, now, now - expiry, 0);
}

SEC("raw_tp/hrtimer_expire_entry")
int kp_hrtimer_entry(const __u64 *context)
{
    const struct hrtimer *timer = (void *)context[0];
    struct span span = {.key = context[0], .owner = (__u64)BPF_CORE_READ(timer, function)};
    struct cpu_state *cpu = this_cpu();

    if (BPF_CORE_READ_BITFIELD_PROBED(timer, is_soft)) {
        span.name = SPAN_SOFT_HRTIMER;
        return begin_in_softirq(span);
    }
    if (!cpu)
        return 0;
    span.name = SPAN_HRTIMER;
    span.irqs_off = span.owner != setup.sampler;
    __u64 previous = cpu->hrtimer.start;

    begin_on_cpu(cpu, &cpu->hrtimer, span);
    note_lateness(timer, previous, cpu->hrtimer.start);
    if (span.owner == setup.sampler)
        note_sampler(cpu, span.key, cpu->hrtimer.start);
    return 0;
}

/* x86 tells of an NMI after its handler. The arguments: that, its time, and whether it had work. */
SEC("raw_tp/nmi_handler")
int kp_nmi(const __u64 *context)
{
    struct cpu_state *cpu = this_cpu();
    __u64 now = bpf_ktime_get_ns();

    if (cpu && (int)context[2])
        claim_device(innermost(cpu), now - context[1], now, 0);
    return 0;
}

/* Any delay may hold up a counter. A shorter one is not worth its stack, and stays its handler's.
 */
#define SHORTEST_CLAIMED_DELAY 5000

static __always_inline void claim_delay_for_counter(const struct span *span, __u64 now,
                                                    __u64 length, void *registers, __u64 caller)
{
    if (!span->irqs_off || length < SHORTEST_CLAIMED_DELAY)
        return;
    struct span_claim claim = {.time = now, .until = now + length, .owner = span->owner};

    send_with_stack(&claim, span->device, registers, caller);
}

/* udelay() and mdelay() come here, with a time in units of 2^-32 seconds: lib/delay.c */
static __always_inline int claim_delay(void *registers, __u64 scale)
{
    struct cpu_state *cpu = this_cpu();
    const struct span *span = cpu && (cpu->due || setup.counter_handler) ? innermost(cpu) : NULL;

    if (!span && !ring_here())
        return 0;
    __u64 length = register_argument(registers, 0), now = bpf_ktime_get_ns();
    __u64 caller = kprobe_caller(registers);

    ring_note(KP_DELAY, now, length * scale >> 16, caller - 1);
    if (!span)
        return 0;
    if (setup.counter_handler) {
        claim_delay_for_counter(span, now, length * scale >> 16, registers, caller);
        return 0;
    }
    claim_expiries(cpu, span, now, NULL, 0);
    claim_expiries(cpu, span, now + (length * scale >> 16), registers, caller);
    return 0;
}

SEC("kprobe/__const_udelay")
int kp_const_udelay(void *registers)
{
    return claim_delay(registers, 1000000000 >> 16);
}

SEC("kprobe/__udelay")
int kp_udelay(void *registers)
{
    return claim_delay(registers, 1000 << 16);
}
