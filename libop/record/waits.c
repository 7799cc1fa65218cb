#include "record/waits.h"

#include <assert.h>

#include "base/map.h"
#include "record/holders.h"
#include "record/own_cost.h"

/* A module's thread that has been seen to wait for work to be given to it. */
struct worker {
    uint32_t tid;
};

KP_DEFINE_MAP_BY(worker_map, struct worker, tid)

struct waits {
    struct kp_aggregate base;
    struct worker_map workers;
    struct kp_holders holders;
};

static const struct {
    kp_roles role;
    enum kp_wait_reason reason;
} reasons[] = {
    {KP_ROLE_MUTEX, KP_WAIT_MUTEX},           {KP_ROLE_RWSEM, KP_WAIT_RWSEM},
    {KP_ROLE_COMPLETION, KP_WAIT_COMPLETION}, {KP_ROLE_WAIT_QUEUE, KP_WAIT_QUEUE},
    {KP_ROLE_SLEEP, KP_WAIT_SLEEP},           {KP_ROLE_IO, KP_WAIT_IO},
    {KP_ROLE_OTHER_WAIT, KP_WAIT_OTHER},
};

/* The wait's own functions lie this near the scheduler. */
enum {
    WAITING_FRAMES = 8
};

static bool was_woken_by_timer(const struct kp_aggregate *waits, const struct kp_stack *waker)
{
    for (size_t i = 0; i < WAITING_FRAMES; i++)
        if (kp_stack_roles(waker, waits->live->code, i) & KP_ROLE_TIMER_EXPIRY)
            return true;
    return kp_stack_roles(waker, waits->live->code, 1) & KP_ROLE_RUNS_TIMER;
}

static enum kp_wait_reason reason_on_stack(const struct kp_aggregate *waits,
                                           const struct kp_stack *stack,
                                           const struct kp_stack *waker)
{
    size_t end = KP_MIN(kp_stack_first_in_module(stack), (size_t)WAITING_FRAMES);
    kp_roles all = 0;

    for (size_t i = 0; i < end; i++) {
        kp_roles roles = kp_stack_roles(stack, waits->live->code, i);

        for (size_t r = 0; r < KP_COUNT(reasons); r++)
            if (roles & reasons[r].role)
                return reasons[r].reason;
        all |= roles;
    }
    if ((all & KP_ROLE_SCHEDULE_TIMEOUT) && was_woken_by_timer(waits, waker))
        return KP_WAIT_SLEEP;
    /* wait_event() is a macro, so all that shows of it is a call of one of these two. */
    if (all & (KP_ROLE_SCHEDULE | KP_ROLE_SCHEDULE_TIMEOUT))
        return KP_WAIT_QUEUE;
    return KP_WAIT_OTHER;
}

/*
 * Where a driver's function ends by jumping to mutex_lock() or its kin, the stack has nothing of
 * the wait: see restore_callee(). Then the way in which it was woken tells.
 */
static enum kp_wait_reason reason_of(const struct kp_aggregate *waits, const struct kp_stack *stack,
                                     const struct kp_stack *waker)
{
    if (!kp_frame_is_in_module(stack->frames) || !waker->depth)
        return reason_on_stack(waits, stack, waker);
    if (was_woken_by_timer(waits, waker))
        return KP_WAIT_SLEEP;
    return reason_on_stack(waits, waker, waker);
}

/*
 * A kernel thread with nothing to do sleeps interruptibly, so as not to count as load. In a module
 * that is taken for idleness only in the thread's own function, and not deep in some work.
 */
static bool waits_for_work(const struct kp_aggregate *waits, const struct kp_stack *stack,
                           const struct kp_wait_record *record)
{
    size_t first = kp_stack_first_in_module(stack);

    if (stack->context != KP_CONTEXT_KTHREAD || record->state == KP_TASK_UNINTERRUPTIBLE)
        return false;
    return first == stack->depth ||
           (kp_stack_roles(stack, waits->live->code, first + 1) & KP_ROLE_KTHREAD) ||
           record->state == KP_TASK_IDLE;
}

static bool is_timed_sleep(const struct kp_aggregate *waits, const struct kp_stack *stack)
{
    for (size_t i = 0; i < KP_MIN(kp_stack_first_in_module(stack), (size_t)WAITING_FRAMES); i++)
        if (kp_stack_roles(stack, waits->live->code, i) & KP_ROLE_SLEEP)
            return true;
    return false;
}

/* A thread that polls is idle in its msleep(). One that is given work sleeps in the middle of it.
 */
static bool is_idle(struct waits *waits, const struct kp_stack *stack,
                    const struct kp_wait_record *record)
{
    struct worker thread = {.tid = record->origin.tid};

    if (!waits_for_work(&waits->base, stack, record))
        return false;
    if (is_timed_sleep(&waits->base, stack))
        return !worker_map_lookup(&waits->workers, &thread);
    if (kp_stack_first_in_module(stack) < stack->depth)
        worker_map_add(&waits->workers, &thread);
    return true;
}

static bool is_lock(uint32_t reason)
{
    return reason == KP_WAIT_MUTEX || reason == KP_WAIT_RWSEM;
}

static enum kp_wait_reason classify(struct kp_aggregate *waits, const struct kp_stack *stack,
                                    const struct kp_stack *waker,
                                    const struct kp_wait_record *record)
{
    if (record->state == KP_TASK_PREEMPTED)
        return KP_WAIT_PREEMPTED;
    enum kp_wait_reason reason = reason_of(waits, stack, waker);

    if (is_lock(reason))
        return reason;
    if (record->for_io || reason == KP_WAIT_IO)
        return KP_WAIT_IO;
    return is_idle((struct waits *)waits, stack, record) ? KP_WAIT_FOR_WORK : reason;
}

/*
 * stack_trace_save_tsk() leaves out all of .sched.text, and with it mutex_lock() and its kin. The
 * call at the innermost frame that is left tells which of them it was.
 */
static void restore_callee(const struct kp_aggregate *waits, struct kp_stack *stack,
                           const struct kp_wait_record *record)
{
    uint64_t target = kp_code_call_target(record->code_before, record->chain.kernel[0]);
    struct kp_frame callee;

    if (target &&
        kp_kernel_map_resolve(&waits->live->code->kernel, target, record->origin.time, &callee) &&
        callee.region->image->kind != KP_IMAGE_LABEL)
        kp_stack_insert(stack, 0, callee);
}

static void resolve(const struct kp_aggregate *waits, struct kp_stack *stack,
                    const struct kp_wait_record *record)
{
    const struct kp_call_chain *chain = &record->chain;
    bool skips_scheduler = record->code_before && chain->kernel_depth;

    kp_stack_resolve(stack, waits->live->code, &record->origin, chain,
                     skips_scheduler ? chain->kernel[0] - 1 : 0);
    kp_live_code_restore_tail_call(waits->live, stack, chain, record->origin.time);
    if (skips_scheduler)
        restore_callee(waits, stack, record);
    else
        kp_stack_drop_tracer(stack, waits->live->code);
}

/* Returns false if the function that did the waking may be missing from the stack. */
static bool resolve_waker(const struct kp_aggregate *waits, struct kp_stack *waker,
                          const struct kp_wait_record *record)
{
    waker->depth = 0;
    if (!record->waker.kernel_depth)
        return true;
    kp_stack_resolve(waker, waits->live->code, &(struct kp_origin){.time = record->woken_at},
                     &record->waker, 0);
    kp_stack_drop_interrupted(waker, waits->live->code);
    bool whole =
        kp_live_code_restore_tail_call(waits->live, waker, &record->waker, record->woken_at);

    kp_stack_drop_tracer(waker, waits->live->code);
    kp_stack_finish(waits->live->code, waker->frames, waker->depth, record->woken_at);
    return whole;
}

/* The same for a wait for a lock, whose waker is to be the one that held it longest. */
static bool resolve_holder(struct waits *waits, struct kp_stack *waker,
                           const struct kp_wait_record *record)
{
    const struct kp_hand_over *longest = kp_holders_find(&waits->holders, record);

    return resolve_waker(
        &waits->base, waker,
        &(struct kp_wait_record){.waker = longest->chain, .woken_at = longest->time});
}

/* The part of from..until that lies at or behind `start`, which is 0 for none. */
static uint64_t time_behind(uint64_t start, uint64_t from, uint64_t until)
{
    if (!start || start >= until)
        return 0;
    return until - KP_MAX(start, from);
}

/* A kept short wait stands for others too, all of which go to the slice in which it ended. */
static void add_estimate(struct kp_collector *collector, struct kp_sample sample,
                         const struct kp_wait_record *record)
{
    uint64_t end = record->origin.time, length = KP_MAX(end - record->from, 1U);

    sample.weight = record->stands_for;
    sample.runnable =
        (uint64_t)((double)record->stands_for *
                   (double)time_behind(record->woken_at, record->from, end) / (double)length);
    if (kp_timeline_slice_at(collector->timeline, end, &sample.slice))
        kp_collector_store_when_named(collector, &sample, end);
    else
        kp_collector_book(collector, KP_STACK_WAITS, KP_DROPPED_PAUSED, sample.count);
}

static void add_parts(struct kp_collector *collector, struct kp_sample sample,
                      const struct kp_wait_record *record)
{
    struct kp_timed_slice part;

    if (record->from < collector->timeline->forgotten_until)
        collector->batch->run.counters[KP_LOST_WAITS]++;
    for (uint64_t from = record->from;
         kp_timeline_next_part(collector->timeline, from, record->origin.time, &part);
         from = part.end) {
        sample.slice = part.wall;
        sample.weight = part.end - part.start;
        sample.runnable = time_behind(record->woken_at, part.start, part.end);
        kp_collector_store_when_named(collector, &sample, record->origin.time);
        sample.count = sample.waker_depth = 0;
    }
    /* The count is left only if there was no part to take it. */
    kp_collector_book(collector, KP_STACK_WAITS, KP_DROPPED_PAUSED, sample.count);
}

void kp_waits_add(struct kp_aggregate *waits, const struct kp_wait_record *record)
{
    struct kp_event_info event = {.name = "waits",
                                  .unit = KP_UNIT_TIME,
                                  .flags = KP_EVENT_KERNEL | KP_EVENT_USER,
                                  .period = record->threshold};
    struct kp_stack stack, waker;

    assert(record->began <= record->from && record->from <= record->origin.time);
    if (!kp_collector_receive(waits->collector, KP_STACK_WAITS, &record->origin, record->count,
                              NULL))
        return;
    resolve(waits, &stack, record);
    bool waker_is_whole = resolve_waker(waits, &waker, record);
    enum kp_wait_reason reason = classify(waits, &stack, &waker, record);

    if (is_lock(reason) && record->lock && waker.depth)
        waker_is_whole = resolve_holder((struct waits *)waits, &waker, record);
    kp_own_cost_claim_task(waits->live->code, &stack);
    struct kp_sample sample = kp_collector_sample_of(&stack, &record->origin);

    sample.kind = KP_STACK_WAITS;
    sample.event = &event;
    sample.detail = reason;
    sample.count = record->count;
    sample.longest = record->origin.time - record->began;
    sample.waker = waker.frames;
    /* A lock's waker is shown as its holder, and unlocking is often a tail call. */
    if (waker_is_whole || !is_lock(sample.detail))
        sample.waker_depth = waker.depth;
    if (record->stands_for)
        add_estimate(waits->collector, sample, record);
    else
        add_parts(waits->collector, sample, record);
}

static void release(struct kp_aggregate *aggregate)
{
    worker_map_release(&((struct waits *)aggregate)->workers);
}

const struct kp_aggregate_type kp_waits_type = {.size = sizeof(struct waits), .release = release};
