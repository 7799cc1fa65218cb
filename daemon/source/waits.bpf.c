/*
 * Times each stay of a task off the CPU. A switch costs a look at the clock and at the task's own
 * storage. A stack is unwound only for a wait that is kept, when the task comes back: it has not
 * run since, so its stack is still the one that it left.
 *
 * Each CPU has a threshold, which is 0 while it has few waits and rises until it has few records.
 * A wait is kept if it includes a *tick*: a moment at which the clock is a multiple of the
 * threshold that held when it began. So one as long as that is always kept, and a shorter one
 * stands for a whole threshold. Thresholds are powers of two, so when a task waits for another that
 * waits too, the same tick keeps both. Tasks that have lately waited in a module, and new ones,
 * have a threshold of their own, so that a busy machine does not blur a driver's few waits. Of the
 * other waits, those for input or for a CPU are most and tell least, and they get the fewest
 * records.
 *
 * In a pause only the times are kept, so that a wait which outlasts the pause is still seen.
 */
#include "daemon/source/cpu_state.bpf.h"
#include "daemon/source/event_ring.bpf.h"
#include "daemon/source/traced.bpf.h"
#include "daemon/source/worker.bpf.h"

#define WINDOW 100000000ULL /* over which a CPU's records are counted */
#define RECORDS_A_WINDOW 50
#define LARGEST_BURST 2000 /* what a quiet CPU saves up, so that a short job stays exact */
#define CASUAL_PART 5      /* of these two, for BUDGET_CASUAL */
#define SMALLEST_THRESHOLD (1ULL << 17)
#define LARGEST_THRESHOLD (1ULL << 26) /* 67 ms */

#define FAVOURED_WAITS 4 /* kept ones, after the last in a module */
#define MODULE_DEPTH 16
/* From a request's end to the wake-up of its task takes less than this. */
#define LONGEST_COMPLETION 100000

/* include/linux/sched.h */
#define TASK_INTERRUPTIBLE 0x1
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define PF_KTHREAD 0x00200000
/* include/trace/events/lock.h */
#define LCB_F_SPIN 0x1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct {
    unsigned int __state; /* NOLINT(bugprone-reserved-identifier): since Linux 5.14 */
    unsigned int flags;
    int on_cpu, wake_cpu, exit_state, pid, tgid;
    unsigned in_iowait : 1;
    char comm[16];
};
struct trace_event_raw_contention_begin {
    unsigned int flags;
};
struct pt_regs___x86 {
    unsigned long ip, sp;
};
struct pt_regs___arm64 {
    __u64 regs[31], pc;
};
struct bpf_iter__task { /* NOLINT(bugprone-reserved-identifier) */
    struct task_struct *task;
};
#pragma clang attribute pop

struct task_wait {
    __u64 counted_to; /* up to when this wait has been sent; 0 while the task is on a CPU */
    __u64 began, woken_at;
    __u64 woken_early; /* when it was last woken while still on its CPU */
    __u64 lock;        /* the last that it had to sleep for */
    __u64 threshold;
    __u32 state, cpu;
    __u32 plain_waits; /* kept ones since the last in a module, up to FAVOURED_WAITS */
    __u32 is_followed; /* it was woken behind a request's end, and has not switched since */
    struct traced_user_stack user;
    struct traced_user_top top;
    struct traced_waker waker;
};

enum budget {
    BUDGET_FAVOURED,
    BUDGET_UNINTERRUPTIBLE,
    BUDGET_CASUAL,
    BUDGETS
};

struct cpu_budget {
    __u64 threshold, window_start, records, saved;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_wait);
} waits SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BUDGETS);
    __type(key, __u32);
    __type(value, struct cpu_budget);
} budgets SEC(".maps");

/*
 * For the programs of requests.bpf.h that follow a request's waiter. Attached by themselves, they
 * would run at every switch and wake-up, which costs a quarter more: see tests/bench/stalls.
 */
#define FOLLOWER(name)                                                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                                     \
        __uint(max_entries, 1);                                                                    \
        __type(key, __u32);                                                                        \
        __type(value, __u32);                                                                      \
    } name SEC(".maps")

FOLLOWER(after_switch);
FOLLOWER(after_waking);

static __always_inline struct task_wait *wait_of(struct task_struct *task)
{
    return bpf_task_storage_get(&waits, task, NULL, 0);
}

static __always_inline bool is_in_pause(__u64 time)
{
    __u64 since = shared.paused_since;

    return since && time >= since;
}

static __always_inline enum budget class_of(const struct task_wait *wait)
{
    if (wait->plain_waits < FAVOURED_WAITS)
        return BUDGET_FAVOURED;
    return wait->state == TRACED_UNINTERRUPTIBLE ? BUDGET_UNINTERRUPTIBLE : BUDGET_CASUAL;
}

static __always_inline struct cpu_budget *budget_of(const struct task_wait *wait)
{
    __u32 key = class_of(wait);

    return bpf_map_lookup_elem(&budgets, &key);
}

static __always_inline __u64 raised(__u64 threshold)
{
    if (!threshold)
        return SMALLEST_THRESHOLD;
    return threshold < LARGEST_THRESHOLD ? 2 * threshold : LARGEST_THRESHOLD;
}

static __always_inline __u64 lowered(__u64 threshold, __u64 quiet_windows)
{
    if (threshold <= SMALLEST_THRESHOLD || quiet_windows >= 10)
        return 0;
    return threshold / 2;
}

static __always_inline void review_budget(struct cpu_budget *budget, __u64 part, __u64 now)
{
    __u64 each = RECORDS_A_WINDOW / part;
    __u64 windows = (now - budget->window_start) / WINDOW;

    if (!windows && budget->records <= each + budget->saved)
        return;
    __u64 allowed = each * windows + budget->saved;

    if (budget->records > allowed) {
        budget->threshold = raised(budget->threshold);
        budget->saved = 0;
    } else {
        if (budget->records * 3 < each * windows)
            budget->threshold = lowered(budget->threshold, windows);
        budget->saved = allowed - budget->records;
        if (budget->saved > LARGEST_BURST / part)
            budget->saved = LARGEST_BURST / part;
    }
    budget->window_start = now;
    budget->records = 0;
}

/* The first from the wait's beginning on. Without a threshold that is the beginning itself. */
static __always_inline __u64 tick_of(const struct task_wait *wait)
{
    if (!wait->threshold)
        return wait->began;
    return (wait->began + wait->threshold - 1) & -wait->threshold;
}

/* The part from `from` on, of a wait that lasts until now. */
static __always_inline bool is_kept(const struct task_wait *wait, __u64 from, __u64 now)
{
    return !is_in_pause(from) && (from != wait->began || tick_of(wait) < now);
}

/*
 * How many waits a short one stands for. Its waker is known only if the tick came before the
 * wake-up, so those are the ones that count, unless they are so rare that the sum would be rough.
 */
static __always_inline __u64 count_for(const struct task_wait *wait, __u64 now)
{
    __u64 length = now - wait->began;

    if (wait->woken_at > wait->began + length / 8) {
        if (tick_of(wait) >= wait->woken_at)
            return 0;
        length = wait->woken_at - wait->began;
    }
    return (wait->threshold + bpf_get_prandom_u32() % length) / length;
}

static __always_inline void read_user_stack(struct traced_user_stack *user,
                                            const struct task_wait *wait, struct task_struct *task)
{
    void *registers = (void *)bpf_task_pt_regs(task);

    if (wait->user.depth) {
        bpf_probe_read_kernel(user, sizeof *user, &wait->user);
        return;
    }
    user->depth = user->cut = !(task->flags & PF_KTHREAD);
    if (bpf_core_field_exists(((struct pt_regs___x86 *)registers)->ip))
        user->at[0] = BPF_CORE_READ((struct pt_regs___x86 *)registers, ip);
    else
        user->at[0] = BPF_CORE_READ((struct pt_regs___arm64 *)registers, pc);
}

/*
 * Makes it an exact record of the wait from `from` up to now. The caller reserves it, as the
 * verifier of Linux 6.1 cannot follow a second test for NULL.
 */
static __always_inline void describe(struct traced_wait *record, struct task_struct *task,
                                     const struct task_wait *wait, __u64 from, __u64 now)
{
    record->origin = (struct traced_origin){.time = now,
                                            .cpu = wait->cpu,
                                            .tgid = (__u32)task->tgid,
                                            .tid = (__u32)task->pid,
                                            .type = wait->state};
    record->began = wait->began;
    record->from = from;
    record->woken_at = wait->woken_at;
    record->work = work_of(task);
    record->count = from == wait->began;
    record->sampled_at = record->threshold = 0;
    record->for_io = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
    record->lock = wait->lock;
    record->stack.depth =
        depth_of(bpf_get_task_stack(task, record->stack.at, sizeof record->stack.at, 0));
    bpf_probe_read_kernel(record->code_before, sizeof record->code_before,
                          (void *)(record->stack.at[0] - sizeof record->code_before));
    read_module_call(&record->stack.call, record->stack.at, 1, record->stack.depth);
    read_user_stack(&record->stack.user, wait, task);
    record->top.words = 0;
    if (wait->user.depth)
        bpf_probe_read_kernel(&record->top, sizeof record->top, &wait->top);
    record->waker.depth = 0;
    if (wait->waker.depth && wait->woken_at && wait->state != TRACED_PREEMPTED)
        bpf_probe_read_kernel(&record->waker, sizeof record->waker, &wait->waker);
}

static __always_inline bool passes_through_module(const struct traced_stack *stack)
{
    for (__u32 i = 0; i < MODULE_DEPTH && i < stack->depth; i++)
        if (!is_in_kernel_text(stack->at[i]))
            return true;
    return false;
}

static __always_inline void send_wait(struct task_struct *task, struct task_wait *wait, __u64 from,
                                      __u64 now)
{
    struct traced_wait *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
    bool is_short = from == wait->began && now - from < wait->threshold;
    __u64 count = is_short ? count_for(wait, now) : 1;

    if (!record) {
        count_loss(TRACED_LOST_RECORDS, count);
        return;
    }
    describe(record, task, wait, from, now);
    if (is_short) {
        record->threshold = wait->threshold;
        record->sampled_at = tick_of(wait);
        record->count = count;
    }
    if (passes_through_module(&record->stack))
        wait->plain_waits = 0;
    else if (wait->plain_waits < FAVOURED_WAITS)
        wait->plain_waits++;
    bpf_ringbuf_submit(record, wakeup_flag());
}

static __always_inline void end_wait(struct task_struct *task, struct task_wait *wait, __u64 now)
{
    __u64 from = __sync_lock_test_and_set(&wait->counted_to, 0);
    struct cpu_budget *budget = budget_of(wait);

    if (!wait->woken_at)
        wait->woken_at = wait->woken_early;
    if (budget)
        review_budget(budget, class_of(wait) == BUDGET_CASUAL ? CASUAL_PART : 1, now);
    if (budget && from && from < now && is_kept(wait, from, now)) {
        send_wait(task, wait, from, now);
        budget->records++;
    }
    wait->woken_early = wait->waker.depth = 0;
}

static __always_inline __u32 state_of(unsigned int state)
{
    if (!state)
        return TRACED_PREEMPTED;
    if (state & TASK_NOLOAD)
        return TRACED_IDLE;
    return state & TASK_INTERRUPTIBLE ? TRACED_INTERRUPTIBLE : TRACED_UNINTERRUPTIBLE;
}

/* A waker may have changed the state by now. Since Linux 5.18 the tracepoint has the earlier one.
 */
static __always_inline __u32 leaving_state(__u64 *context, const struct task_struct *task)
{
    __u64 state = task->__state;

    if ((bool)context[0])
        return TRACED_PREEMPTED;
    if (state == TASK_WAKING && bpf_core_type_exists(struct trace_event_raw_contention_begin))
        bpf_probe_read_kernel(&state, sizeof state, &context[3]);
    return state_of((unsigned int)state);
}

static __always_inline void begin_wait(struct task_wait *wait, __u32 state, __u32 cpu, __u64 now)
{
    wait->began = now;
    wait->state = state;
    wait->woken_at = state == TRACED_PREEMPTED ? now : 0;
    wait->cpu = cpu;
    wait->user.depth = 0;
    wait->counted_to = now;
}

static __always_inline void read_user_top(struct traced_user_top *top, struct task_struct *task)
{
    void *registers = (void *)bpf_task_pt_regs(task);

    if (bpf_core_field_exists(((struct pt_regs___x86 *)registers)->ip)) {
        void *stack = (void *)BPF_CORE_READ((struct pt_regs___x86 *)registers, sp);

        top->words = bpf_probe_read_user(top->at, sizeof top->at, stack) ? 0 : TRACED_TOP_WORDS;
    } else {
        top->at[0] = BPF_CORE_READ((struct pt_regs___arm64 *)registers, regs[30]);
        top->words = 1;
    }
}

static __always_inline void leave_cpu(__u64 *context, struct task_struct *task,
                                      struct task_wait *wait, __u64 now)
{
    if (!wait) {
        if (!shared.paused_since)
            count_loss(TRACED_LOST_RECORDS, 1);
        return;
    }
    begin_wait(wait, leaving_state(context, task), bpf_get_smp_processor_id(), now);
    const struct cpu_budget *budget = budget_of(wait);

    wait->threshold = budget ? budget->threshold : 0;
    /* A user stack can be read only now, so it is only while every wait is kept anyway. */
    if (wait->threshold || shared.paused_since || (task->flags & PF_KTHREAD))
        return;
    wait->user.depth =
        depth_of(bpf_get_stack(context, wait->user.at, sizeof wait->user.at, BPF_F_USER_STACK));
    read_user_top(&wait->top, task);
}

static __always_inline void note_switch(__u64 *context, const struct task_struct *prev,
                                        const struct task_struct *next, __u64 now)
{
    const __u64 *name = (const __u64 *)prev->comm;

    ring_write(ring_what(KP_SWITCH, leaving_state(context, prev), (__u32)next->pid), now, name[0],
               name[1]);
}

static __always_inline __u32 stop_following(struct task_wait *wait)
{
    __u32 was_followed = wait ? wait->is_followed : 0;

    if (was_followed)
        wait->is_followed = false;
    return was_followed;
}

/* Its arguments: whether it preempts, the task that leaves, and the one that comes. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
    struct task_struct *prev = (void *)context[1], *next = (void *)context[2];
    __u64 now = bpf_ktime_get_ns();
    __u32 is_followed = 0;

    note_switch(context, prev, next, now);
    if (prev->pid && !prev->exit_state) {
        struct task_wait *left = wait_of(prev);

        is_followed = stop_following(left);
        leave_cpu(context, prev, left, now);
    }
    struct task_wait *ended = next->pid ? wait_of(next) : NULL;

    if (ended)
        end_wait(next, ended, now);
    if (is_followed | stop_following(ended))
        bpf_tail_call(context, &after_switch, 0);
    return 0;
}

static __always_inline void note_waker(__u64 *context, struct cpu_state *cpu,
                                       struct traced_waker *waker, __u64 now)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct worker *worker = worker_of(task);

    waker->depth = depth_of(bpf_get_stack(context, waker->at, sizeof waker->at, 0));
    read_module_call(&waker->call, waker->at, BEHIND_PROGRAM, waker->depth);
    waker->tid = (__u32)task->pid;
    waker->work = work_of(task);
    waker->last_work = worker ? (__u64)BPF_CORE_READ(worker, last_func) : 0;
    waker->handler = handler_on(cpu);
    /* An interrupt may have ended another driver's request meanwhile. */
    waker->completion =
        now - cpu->completion.other_time > LONGEST_COMPLETION ? cpu->completion.function : 0;
    waker->handed_by = cpu->completion.handed_by;
}

/* A task that is still on another CPU may be past its last look at its state, and then leaves. */
static __always_inline void note_waking(__u64 *context, struct cpu_state *cpu,
                                        struct task_wait *wait, __u64 now)
{
    const struct task_struct *task = (void *)context[0];
    bool is_early = !wait->counted_to;

    if (is_early ? task->pid == (int)bpf_get_current_pid_tgid() : wait->woken_at != 0)
        return;
    ring_write(ring_what(KP_WAKE, 0, (__u32)task->pid), now, 0, 0);
    if (is_early)
        wait->woken_early = now;
    else
        wait->woken_at = now;
    wait->waker.depth = 0;
    if (is_early ? !wait->threshold && !shared.paused_since : is_kept(wait, wait->counted_to, now))
        note_waker(context, cpu, &wait->waker, now);
}

/* This runs in the waker, which for a lock is the holder on its way out. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
    __u64 now = bpf_ktime_get_ns();
    struct cpu_state *cpu = this_cpu();
    struct task_wait *wait = wait_of((void *)context[0]);

    if (!wait || !cpu)
        return 0;
    __u64 began = begin_probe(cpu, now);

    note_waking(context, cpu, wait, now);
    end_probe(cpu, began);
    if (cpu->ended_request.time) {
        wait->is_followed = true;
        bpf_tail_call(context, &after_waking, 0);
    }
    return 0;
}

/* Its arguments: the lock, and flags. The task is about to sleep unless they say that it spins. */
SEC("tp_btf/contention_begin")
int on_contention(const __u64 *context)
{
    if (context[1] & LCB_F_SPIN)
        return 0;
    struct task_wait *wait = wait_of(bpf_get_current_task_btf());

    if (wait)
        wait->lock = context[0];
    return 0;
}

/* Storage is never made under the scheduler's locks, where an allocation could wake kswapd. */
static __always_inline struct task_wait *make_storage(struct task_struct *task)
{
    return bpf_task_storage_get(&waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("tp_btf/task_newtask")
int on_new_task(__u64 *context)
{
    make_storage((struct task_struct *)context[0]);
    return 0;
}

/* The daemon runs this at its start, and before each flush: it sends the waits that are open. */
SEC("iter/task")
int each_task(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct task_wait *wait = task && !task->exit_state ? make_storage(task) : NULL;

    if (!wait ||
        (bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu)))
        return 0;
    __u64 from = wait->counted_to, now = bpf_ktime_get_ns();

    if (!wait->began && task->__state)
        begin_wait(wait, state_of(task->__state), (__u32)task->wake_cpu, now);
    if (!from || is_in_pause(from))
        return 0;
    struct traced_wait *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);

    if (!record) {
        count_loss(TRACED_LOST_RECORDS, 1);
        return 0;
    }
    describe(record, task, wait, from, now);
    /* If it has run meanwhile, the stack is of no use, and the switch has sent the wait. */
    if (__sync_val_compare_and_swap(&wait->counted_to, from, now) == from)
        bpf_ringbuf_submit(record, wakeup_flag());
    else
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return 0;
}
