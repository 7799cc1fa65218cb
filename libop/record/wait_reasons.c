#include "record/wait_reasons.h"

KP_DEFINE_MAP_FUNCTIONS_BY(kp_served_threads, struct kp_served_thread, tid)

struct sign {
    kp_roles role;
    enum kp_wait_reason reason;
};

/* The innermost of these tells. */
static const struct sign primitives[] = {
    {KP_ROLE_MUTEX, KP_WAIT_MUTEX},           {KP_ROLE_RWSEM, KP_WAIT_RWSEM},
    {KP_ROLE_COMPLETION, KP_WAIT_COMPLETION}, {KP_ROLE_WAIT_QUEUE, KP_WAIT_QUEUE},
    {KP_ROLE_SLEEP, KP_WAIT_SLEEP},           {KP_ROLE_IO, KP_WAIT_IO},
    {KP_ROLE_OTHER_WAIT, KP_WAIT_OTHER},
};

/* These are built on those, and say more. */
static const struct sign calls[] = {
    {KP_ROLE_AWAITS_RCU, KP_WAIT_RCU},
    {KP_ROLE_FLUSHES_WORK, KP_WAIT_FLUSH_WORK},
    {KP_ROLE_FLUSHES_QUEUE, KP_WAIT_FLUSH_QUEUE},
    {KP_ROLE_GETS_TAG, KP_WAIT_TAG},
};

/* The wait's own functions lie this near the scheduler. */
enum {
    WAITING_FRAMES = 8
};

static kp_roles roles_within(const struct kp_resolved_wait *wait, const struct kp_stack *stack,
                             size_t depth)
{
    kp_roles all = 0;

    for (size_t i = 0; i < depth; i++)
        all |= kp_stack_roles(stack, wait->code, i);
    return all;
}

static size_t count_waiting_frames(const struct kp_stack *stack)
{
    return KP_MIN(kp_stack_first_in_module(stack), (size_t)WAITING_FRAMES);
}

static kp_roles waiting_roles(const struct kp_resolved_wait *wait)
{
    return roles_within(wait, wait->stack, count_waiting_frames(wait->stack));
}

bool kp_wait_has_run_out(const struct kp_resolved_wait *wait)
{
    return (roles_within(wait, wait->waker, WAITING_FRAMES) & KP_ROLE_TIMER_EXPIRY) ||
           (kp_stack_roles(wait->waker, wait->code, 1) & KP_ROLE_RUNS_TIMER);
}

static enum kp_wait_reason reason_on_stack(const struct kp_resolved_wait *wait,
                                           const struct kp_stack *stack)
{
    size_t end = count_waiting_frames(stack);
    kp_roles all = roles_within(wait, stack, end);

    for (size_t i = 0; i < end; i++)
        for (size_t r = 0; r < KP_COUNT(primitives); r++)
            if (kp_stack_roles(stack, wait->code, i) & primitives[r].role)
                return primitives[r].reason;
    if ((all & KP_ROLE_SCHEDULE_TIMEOUT) && kp_wait_has_run_out(wait))
        return KP_WAIT_SLEEP;
    /* wait_event() is a macro, so all that shows of it is a call of one of these two. */
    if (all & (KP_ROLE_SCHEDULE | KP_ROLE_SCHEDULE_TIMEOUT))
        return KP_WAIT_QUEUE;
    return KP_WAIT_OTHER;
}

/*
 * Where a function ends by jumping to mutex_lock() or its kin, the stack has nothing of the wait:
 * see wait_stacks.c. Then the way in which it was woken tells.
 */
static enum kp_wait_reason primitive_of(const struct kp_resolved_wait *wait)
{
    if ((waiting_roles(wait) & KP_ROLES_WAIT) || !wait->waker->depth)
        return reason_on_stack(wait, wait->stack);
    if (kp_wait_has_run_out(wait))
        return KP_WAIT_SLEEP;
    return reason_on_stack(wait, wait->waker);
}

/*
 * A kernel thread with nothing to do sleeps interruptibly, so as not to count as load. In a module
 * that is taken for idleness only in the thread's own function, and not deep in some work.
 */
static bool waits_for_work(const struct kp_resolved_wait *wait)
{
    const struct kp_stack *stack = wait->stack;
    size_t first = kp_stack_first_in_module(stack);

    if (stack->context != KP_CONTEXT_KTHREAD || wait->record->state == KP_TASK_UNINTERRUPTIBLE)
        return false;
    return first == stack->depth ||
           (kp_stack_roles(stack, wait->code, first + 1) & KP_ROLE_KTHREAD) ||
           wait->record->state == KP_TASK_IDLE;
}

/* A thread that polls is idle in its msleep(). One that is given work sleeps amid that work. */
static bool is_idle(const struct kp_resolved_wait *wait, struct kp_served_threads *threads)
{
    struct kp_served_thread thread = {.tid = wait->record->origin.tid};

    if (!waits_for_work(wait))
        return false;
    if (waiting_roles(wait) & KP_ROLE_SLEEP)
        return !kp_served_threads_lookup(threads, &thread);
    if (kp_stack_first_in_module(wait->stack) < wait->stack->depth)
        kp_served_threads_add(threads, &thread);
    return true;
}

enum kp_wait_reason kp_wait_classify(const struct kp_resolved_wait *wait,
                                     struct kp_served_threads *threads)
{
    if (wait->record->state == KP_TASK_PREEMPTED)
        return KP_WAIT_PREEMPTED;
    enum kp_wait_reason reason = primitive_of(wait);
    kp_roles roles = waiting_roles(wait);

    if (kp_wait_is_for_lock(reason))
        return reason;
    for (size_t i = 0; i < KP_COUNT(calls); i++)
        if (roles & calls[i].role)
            return calls[i].reason;
    if (wait->record->for_io || reason == KP_WAIT_IO)
        return KP_WAIT_IO;
    if (is_idle(wait, threads))
        return KP_WAIT_FOR_WORK;
    if (reason == KP_WAIT_QUEUE &&
        (roles_within(wait, wait->waker, wait->waker->depth) & KP_ROLE_RECEIVES))
        return KP_WAIT_PACKET;
    return reason;
}

void kp_served_threads_free(struct kp_served_threads *threads)
{
    kp_served_threads_release(threads);
}
