#include "trace/count/tally.h"

#include <assert.h>

#include "base/text.h"

/* prev_state of sched_switch: __trace_sched_switch_state() in include/trace/events/sched.h */
enum {
    STATE_ASLEEP = 0xff,
    STATE_ENDED = 0x30
};

/*
 * function_graph counts the calls that it had no room for, but keeps the count from one use to the
 * next. Its stack holds 50 (FTRACE_RETFUNC_DEPTH), or from Linux 6.11 more.
 */
enum {
    NEARLY_TOO_DEEP = 32
};

/* Owned by the tally, from its first event to the switch at which it ends. */
struct kp_traced_task {
    uint64_t key;
    char comm[16];
    enum kp_time_kind state; /* never KP_TIME_INTERRUPT */
    uint64_t accounted;      /* the stacks have been given its time up to here */
    unsigned hardirqs;
    bool softirq;
    bool unannounced;  /* only the flags of a call tell that it is in a hard interrupt */
    uint64_t overruns; /* the kernel's count, as of its last return */
    bool was_deep;
    struct kp_call_stack stacks[KP_LEVELS];
};

KP_DEFINE_MAP_FUNCTIONS_BY(kp_traced_tasks, struct kp_task_entry, key)

static struct kp_traced_task *find_task(const struct kp_tally *tally, uint64_t key)
{
    const struct kp_task_entry *entry =
        kp_traced_tasks_lookup(&tally->tasks, &(struct kp_task_entry){.key = key});

    return entry ? entry->task : NULL;
}

static struct kp_traced_task *task_of(struct kp_tally *tally, uint32_t tid, uint32_t cpu)
{
    static const enum kp_context contexts[KP_LEVELS] = {KP_CONTEXT_UNKNOWN, KP_CONTEXT_SOFTIRQ,
                                                        KP_CONTEXT_HARDIRQ};
    uint64_t key = tid ? tid : ((uint64_t)cpu + 1) << 32;
    struct kp_traced_task *task = find_task(tally, key);

    if (task)
        return task;
    task = KP_NEW(struct kp_traced_task);
    task->key = key;
    for (size_t level = 0; level < KP_LEVELS; level++)
        task->stacks[level] =
            (struct kp_call_stack){.context = contexts[level], .tid = tid, .comm = task->comm};
    kp_traced_tasks_add(&tally->tasks, &(struct kp_task_entry){.key = key, .task = task});
    return task;
}

static void abandon_calls(struct kp_tally *tally, struct kp_traced_task *task, uint64_t time)
{
    for (size_t level = 0; level < KP_LEVELS; level++)
        kp_call_stack_abandon(&task->stacks[level], &tally->counts, time);
}

static void remove_task(struct kp_tally *tally, struct kp_traced_task *task)
{
    abandon_calls(tally, task, KP_NO_TIME);
    for (size_t level = 0; level < KP_LEVELS; level++)
        kp_call_stack_release(&task->stacks[level]);
    kp_traced_tasks_remove(
        &tally->tasks,
        kp_traced_tasks_find(&tally->tasks, &(struct kp_task_entry){.key = task->key}));
    free(task);
}

static enum kp_irq_level level_of(const struct kp_traced_task *task)
{
    if (task->hardirqs)
        return KP_LEVEL_HARDIRQ;
    if (task->softirq)
        return KP_LEVEL_SOFTIRQ;
    return KP_LEVEL_TASK;
}

static void account(struct kp_traced_task *task, uint64_t time)
{
    enum kp_irq_level top = level_of(task);

    assert(task->state != KP_TIME_INTERRUPT);
    if (time <= task->accounted)
        return;
    for (enum kp_irq_level level = 0; level <= top; level++)
        if (task->stacks[level].calls.count)
            kp_call_stack_spend(&task->stacks[level], level < top ? KP_TIME_INTERRUPT : task->state,
                                task->accounted, time);
    task->accounted = time;
}

static void rename_task(struct kp_tally *tally, struct kp_traced_task *task, const char *comm)
{
    strncpy(task->comm, comm, sizeof task->comm - 1);
    for (size_t level = 0; level < KP_LEVELS; level++) {
        if (task->stacks[level].logged_slow_call)
            kp_slow_log_settle_comm(&tally->counts.slow, task->stacks[level].tid, comm);
        task->stacks[level].logged_slow_call = false;
    }
}

static void switch_tasks(struct kp_tally *tally, struct kp_traced_task *previous,
                         const struct kp_trace_event *event)
{
    struct kp_traced_task *next = task_of(tally, event->other_tid, event->cpu);

    account(next, event->time);
    next->state = KP_TIME_CPU;
    rename_task(tally, next, event->other_name);
    previous->state = event->value & STATE_ASLEEP ? KP_TIME_SLEEP : KP_TIME_RUNQUEUE;
    previous->hardirqs = 0;
    rename_task(tally, previous, event->name);
    if (event->value & STATE_ENDED)
        remove_task(tally, previous);
}

static void wake_task(const struct kp_tally *tally, const struct kp_trace_event *event)
{
    struct kp_traced_task *task = find_task(tally, event->other_tid);

    if (task && task->state == KP_TIME_SLEEP) {
        account(task, event->time);
        task->state = KP_TIME_RUNQUEUE;
    }
}

/* Tracing may have begun inside an interrupt, and not every interrupt has tracepoints. */
static void correct_level(struct kp_traced_task *task, enum kp_irq_level level)
{
    if (level == KP_LEVEL_HARDIRQ && !task->hardirqs) {
        task->hardirqs = 1;
        task->unannounced = true;
    } else if (level < KP_LEVEL_HARDIRQ) {
        task->hardirqs = 0;
        task->softirq = level == KP_LEVEL_SOFTIRQ;
    }
}

static void count_overruns(struct kp_tally *tally, struct kp_traced_task *task, uint64_t overruns)
{
    size_t depth = 0;

    for (size_t level = 0; level < KP_LEVELS; level++)
        depth += task->stacks[level].calls.count;
    task->was_deep |= depth >= NEARLY_TOO_DEEP;
    if (task->was_deep && overruns > task->overruns)
        tally->too_deep += overruns - task->overruns;
    task->overruns = overruns;
}

static enum kp_context context_of_task(const struct kp_tally *tally, uint32_t tid)
{
    if (!tid)
        return KP_CONTEXT_IDLE;
    if (kp_kernel_threads_have(tally->kernel_threads, tid))
        return KP_CONTEXT_KTHREAD;
    return KP_CONTEXT_PROCESS;
}

static void follow_call(struct kp_tally *tally, struct kp_traced_task *task,
                        const struct kp_trace_event *event)
{
    correct_level(task, event->level);
    struct kp_call_stack *stack = &task->stacks[level_of(task)];

    if (stack->context == KP_CONTEXT_UNKNOWN)
        stack->context = context_of_task(tally, event->tid);
    if (event->type == KP_TRACE_RETURN)
        count_overruns(tally, task, event->value);
    kp_call_stack_follow(stack, &tally->counts, event);
    if (task->unannounced && event->type == KP_TRACE_RETURN && !stack->calls.count)
        task->hardirqs = task->unannounced = 0;
}

static void follow_other(struct kp_tally *tally, struct kp_traced_task *task,
                         const struct kp_trace_event *event)
{
    tally->other_events++;
    if (event->type == KP_TRACE_SWITCH) {
        switch_tasks(tally, task, event);
    } else if (event->type == KP_TRACE_WAKEUP) {
        wake_task(tally, event);
    } else if (event->type == KP_TRACE_HARDIRQ_BEGIN) {
        task->hardirqs++;
    } else if (event->type == KP_TRACE_HARDIRQ_END) {
        task->hardirqs -= task->hardirqs > 0;
    } else if (event->type == KP_TRACE_SOFTIRQ_BEGIN || event->type == KP_TRACE_SOFTIRQ_END) {
        task->hardirqs = 0;
        task->softirq = event->type == KP_TRACE_SOFTIRQ_BEGIN;
    }
}

/* The lost events may have been any task's. */
static void follow_gap(struct kp_tally *tally, const struct kp_trace_event *event)
{
    KP_EACH(entry, &tally->tasks) {
        abandon_calls(tally, entry->task, KP_NO_TIME);
        entry->task->hardirqs = 0;
        entry->task->softirq = false;
    }
    tally->counts.blind_until = KP_MAX(tally->counts.blind_until, event->value);
}

void kp_tally_add(struct kp_tally *tally, const struct kp_trace_event *event)
{
    if (event->type == KP_TRACE_GAP) {
        follow_gap(tally, event);
        return;
    }
    struct kp_traced_task *task = task_of(tally, event->tid, event->cpu);

    account(task, event->time);
    task->state = KP_TIME_CPU;
    if (event->function != KP_NONE)
        follow_call(tally, task, event);
    else
        follow_other(tally, task, event);
}

void kp_tally_finish(struct kp_tally *tally, uint64_t time)
{
    KP_EACH(entry, &tally->tasks) {
        account(entry->task, time);
        abandon_calls(tally, entry->task, entry->task->accounted);
    }
    kp_slow_log_finish(&tally->counts.slow);
}

void kp_tally_release(struct kp_tally *tally)
{
    while (tally->tasks.count)
        remove_task(tally, kp_vec_last(&tally->tasks)->task);
    kp_traced_tasks_release(&tally->tasks);
    kp_call_counts_release(&tally->counts);
}
