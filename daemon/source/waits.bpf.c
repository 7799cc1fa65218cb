/*
 * Times each stay of a task off the CPU. A switch costs a look at the clock and at the task's own
 * storage. A stack is unwound only for a wait that is kept, when the task comes back: it has not
 * run since, so its stack is still the one that it left.
 *
 * Each CPU has a threshold, which is 0 while it has few waits and rises until it has few records.
 * A wait as long as that is always kept. A shorter one adds its share of the threshold to its
 * task's credit, and is kept, standing for a whole threshold, when the credit is used up. Tasks
 * that have lately waited in a module, and new ones, have a threshold of their own, so that a busy
 * machine does not blur a driver's few waits. All this depends only on the past, so it has no bias.
 *
 * In a pause only the times are kept, so that a wait which outlasts the pause is still seen.
 */
#include "daemon/source/traced.bpf.h"

#define WINDOW 100000000ULL /* over which a CPU's records are counted */
#define RECORDS_A_WINDOW 50
#define LARGEST_BURST 2000 /* what a quiet CPU saves up, so that a short job stays exact */
#define SMALLEST_THRESHOLD (1ULL << 17)
#define LARGEST_THRESHOLD (1ULL << 26) /* 67 ms */
#define ONE (1ULL << 20)               /* a whole threshold, as credit */

#define FAVOURED_WAITS 4 /* kept ones, after the last in a module */
#define MODULE_DEPTH 16

/* include/linux/sched.h */
#define TASK_INTERRUPTIBLE 0x1
#define TASK_DEAD 0x80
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
    __u64 lock;   /* the last that it had to sleep for */
    __u64 credit; /* left until a short wait is kept */
    __u32 state, cpu;
    __u32 favoured; /* for so many more kept waits */
    struct traced_user_stack user;
    struct traced_user_top top;
    struct traced_waker waker;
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
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, struct cpu_budget);
} budgets SEC(".maps");

static __always_inline bool is_in_pause(__u64 time)
{
    __u64 since = shared.paused_since;

    return since && time >= since;
}

static __always_inline struct cpu_budget *budget_of(const struct task_wait *wait)
{
    __u32 key = wait->favoured != 0;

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

static __always_inline void review_budget(struct cpu_budget *budget, __u64 now)
{
    __u64 windows = (now - budget->window_start) / WINDOW;

    if (!windows && budget->records <= RECORDS_A_WINDOW + budget->saved)
        return;
    __u64 allowed = RECORDS_A_WINDOW * windows + budget->saved;

    if (budget->records > allowed) {
        budget->threshold = raised(budget->threshold);
        budget->saved = 0;
    } else {
        if (budget->records * 3 < RECORDS_A_WINDOW * windows)
            budget->threshold = lowered(budget->threshold, windows);
        budget->saved = allowed - budget->records;
        if (budget->saved > LARGEST_BURST)
            budget->saved = LARGEST_BURST;
    }
    budget->window_start = now;
    budget->records = 0;
}

static __always_inline __u64 share_of(__u64 length, __u64 threshold)
{
    return length * ONE / threshold;
}

/* The credit is of random size, so that no pattern of waits can keep step with it. */
static __always_inline __u64 spend_credit(struct task_wait *wait, __u64 share)
{
    __u64 times = 0;

    for (; times < 3 && share >= wait->credit; times++) {
        share -= wait->credit;
        wait->credit = ONE / 2 + bpf_get_prandom_u32() % ONE;
    }
    wait->credit -= share;
    return times;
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
    record->count = from == wait->began;
    record->stands_for = record->threshold = 0;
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
    if (wait->waker.depth)
        bpf_probe_read_kernel(&record->waker, sizeof record->waker, &wait->waker);
}

static __always_inline bool passes_through_module(const struct traced_stack *stack)
{
    for (__u32 i = 0; i < MODULE_DEPTH && i < stack->depth; i++)
        if (!is_in_kernel_text(stack->at[i]))
            return true;
    return false;
}

static __always_inline void end_wait(struct task_struct *task, __u64 now)
{
    struct task_wait *wait = bpf_task_storage_get(&waits, task, NULL, 0);

    if (!wait)
        return;
    __u64 from = __sync_lock_test_and_set(&wait->counted_to, 0);
    struct cpu_budget *budget = budget_of(wait);

    if (!budget || !from || from >= now || is_in_pause(from))
        return;
    review_budget(budget, now);
    __u64 length = now - from, threshold = 0, times = 1;

    if (from == wait->began && length < budget->threshold) {
        threshold = budget->threshold;
        times = spend_credit(wait, share_of(length, threshold));
    }
    if (!times)
        return;
    struct traced_wait *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
    __u64 count = threshold ? (times * threshold + bpf_get_prandom_u32() % length) / length : 1;

    if (!record) {
        count_loss(TRACED_LOST_RECORDS, count);
        return;
    }
    describe(record, task, wait, from, now);
    if (threshold) {
        record->threshold = threshold;
        record->stands_for = times * threshold;
        record->count = count;
    }
    if (passes_through_module(&record->stack))
        wait->favoured = FAVOURED_WAITS;
    else if (wait->favoured)
        wait->favoured--;
    bpf_ringbuf_submit(record, wakeup_flag());
    budget->records++;
}

static __always_inline __u32 state_of(unsigned int state)
{
    if (!state)
        return TRACED_PREEMPTED;
    if (state & TASK_NOLOAD)
        return TRACED_IDLE;
    return state & TASK_INTERRUPTIBLE ? TRACED_INTERRUPTIBLE : TRACED_UNINTERRUPTIBLE;
}

static __always_inline void begin_wait(struct task_wait *wait, __u32 state, __u32 cpu, __u64 now)
{
    wait->began = now;
    wait->state = state;
    wait->woken_at = state == TRACED_PREEMPTED ? now : 0;
    wait->cpu = cpu;
    wait->waker.depth = wait->user.depth = 0;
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

static __always_inline void leave_cpu(__u64 *context, struct task_struct *task, __u64 now)
{
    struct task_wait *wait = bpf_task_storage_get(&waits, task, NULL, 0);
    __u32 state = (bool)context[0] ? TRACED_PREEMPTED : state_of(task->__state);

    if (!wait) {
        if (!shared.paused_since)
            count_loss(TRACED_LOST_RECORDS, 1);
        return;
    }
    const struct cpu_budget *budget = budget_of(wait);

    begin_wait(wait, state, bpf_get_smp_processor_id(), now);
    /* A user stack can be read only now, so it is only while every wait is kept anyway. */
    if (!budget || budget->threshold || shared.paused_since || (task->flags & PF_KTHREAD))
        return;
    wait->user.depth =
        depth_of(bpf_get_stack(context, wait->user.at, sizeof wait->user.at, BPF_F_USER_STACK));
    read_user_top(&wait->top, task);
}

/* Its arguments: whether it preempts, the task that leaves, and the one that comes. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
    struct task_struct *prev = (void *)context[1], *next = (void *)context[2];
    __u64 now = bpf_ktime_get_ns();

    if (prev->pid && !prev->exit_state)
        leave_cpu(context, prev, now);
    if (next->pid)
        end_wait(next, now);
    return 0;
}

/* This runs in the waker, which for a lock is the holder on its way out. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
    struct task_wait *wait =
        bpf_task_storage_get(&waits, (struct task_struct *)context[0], NULL, 0);
    const struct cpu_budget *budget = wait ? budget_of(wait) : NULL;

    if (!budget || !wait->counted_to || wait->woken_at)
        return 0;
    wait->woken_at = bpf_ktime_get_ns();
    __u64 length = wait->woken_at - wait->began, threshold = budget->threshold;

    if (is_in_pause(wait->counted_to))
        return 0;
    if (length < threshold && share_of(length, threshold) < wait->credit)
        return 0;
    wait->waker.depth = depth_of(bpf_get_stack(context, wait->waker.at, sizeof wait->waker.at, 0));
    read_module_call(&wait->waker.call, wait->waker.at, BEHIND_PROGRAM, wait->waker.depth);
    return 0;
}

/* Its arguments: the lock, and flags. The task is about to sleep unless they say that it spins. */
SEC("tp_btf/contention_begin")
int on_contention(const __u64 *context)
{
    if (context[1] & LCB_F_SPIN)
        return 0;
    struct task_wait *wait = bpf_task_storage_get(&waits, bpf_get_current_task_btf(), NULL, 0);

    if (wait)
        wait->lock = context[0];
    return 0;
}

/* Storage is never made under the scheduler's locks, where an allocation could wake kswapd. */
static __always_inline struct task_wait *make_storage(struct task_struct *task)
{
    struct task_wait *wait =
        bpf_task_storage_get(&waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (wait && !wait->credit) {
        wait->credit = 1 + bpf_get_prandom_u32() % ONE;
        wait->favoured = FAVOURED_WAITS;
    }
    return wait;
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
