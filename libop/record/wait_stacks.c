#include "record/wait_stacks.h"

/* The position of the innermost frame with that role, or the depth. */
static size_t find_role(const struct kp_live_code *live, const struct kp_stack *stack,
                        kp_roles role)
{
    size_t at = 0;

    while (at < stack->depth && !(kp_stack_roles(stack, live->code, at) & role))
        at++;
    return at;
}

/* The kernel's function with that role has called `callback`, which may have jumped on. */
static void restore_callback(struct kp_live_code *live, struct kp_stack *stack, kp_roles role,
                             uint64_t callback, uint64_t time)
{
    struct kp_frame frame;

    if (!callback || !kp_kernel_map_resolve(&live->code->kernel, callback, time, &frame) ||
        !kp_frame_is_in_module(&frame))
        return;
    size_t caller = find_role(live, stack, role);

    for (size_t i = 0; i < caller; i++)
        if (stack->frames[i].region->image == frame.region->image &&
            kp_frame_is_in_module(&stack->frames[i]))
            return;
    if (caller < stack->depth)
        kp_stack_insert(stack, caller, frame);
}

/*
 * stack_trace_save_tsk() leaves out all of .sched.text, and with it mutex_lock() and its kin. The
 * call at the innermost frame that is left tells which of them it was.
 */
static void restore_callee(struct kp_live_code *live, struct kp_stack *stack,
                           const struct kp_wait_record *record)
{
    uint64_t target = kp_live_code_call_target(live, record->code_before, record->chain.kernel[0],
                                               record->origin.time);
    struct kp_frame callee;

    if (target &&
        kp_kernel_map_resolve(&live->code->kernel, target, record->origin.time, &callee) &&
        callee.region->image->kind != KP_IMAGE_LABEL)
        kp_stack_insert(stack, 0, callee);
}

void kp_wait_resolve_sleeper(struct kp_live_code *live, struct kp_stack *stack,
                             const struct kp_wait_record *record)
{
    const struct kp_call_chain *chain = &record->chain;
    bool skips_scheduler = record->code_before && chain->kernel_depth;

    kp_stack_resolve(stack, live->code, &record->origin, chain,
                     skips_scheduler ? chain->kernel[0] - 1 : 0);
    kp_live_code_restore_tail_call(live, stack, chain, record->origin.time);
    if (skips_scheduler)
        restore_callee(live, stack, record);
    else
        kp_stack_drop_tracer(stack, live->code);
    /* A worker can also be preempted just before and behind its item. */
    if (record->state != KP_TASK_PREEMPTED)
        restore_callback(live, stack, KP_ROLE_RUNS_WORK, record->work, record->origin.time);
}

bool kp_wait_resolve_waker(struct kp_live_code *live, struct kp_stack *waker,
                           const struct kp_wait_record *record)
{
    uint64_t time = record->woken_at;

    waker->depth = 0;
    if (!record->waker.kernel_depth)
        return true;
    kp_stack_resolve(waker, live->code, &(struct kp_origin){.time = time}, &record->waker, 0);
    kp_stack_drop_interrupted(waker, live->code);
    bool whole = kp_live_code_restore_tail_call(live, waker, &record->waker, time);

    kp_stack_drop_tracer(waker, live->code);
    restore_callback(live, waker, KP_ROLE_RUNS_WORK, record->woken_by.work, time);
    restore_callback(live, waker, KP_ROLES_RUN_CALLBACK, record->woken_by.handler, time);
    restore_callback(live, waker, KP_ROLE_ENDS_REQUESTS, record->woken_by.completion, time);
    kp_stack_finish(live->code, waker->frames, waker->depth, time);
    return whole;
}

uint64_t kp_wait_find_entry(struct kp_live_code *live, const struct kp_call_chain *chain,
                            uint64_t driver, uint64_t time)
{
    struct kp_frame own, frame;

    if (!kp_kernel_map_resolve_module(&live->code->kernel, driver, time, &own))
        return 0;
    for (size_t i = chain->kernel_depth; i--;)
        if (kp_kernel_map_resolve_module(&live->code->kernel, chain->kernel[i] - 1, time, &frame) &&
            frame.region->image == own.region->image)
            return chain->kernel[i] - 1;
    return 0;
}

void kp_wait_name_work_item(struct kp_live_code *live, struct kp_stack *waker,
                            const struct kp_wait_record *record)
{
    size_t worker = find_role(live, waker, KP_ROLE_RUNS_WORK);
    struct kp_frame item;

    if (worker == waker->depth || !record->woken_by.last_work ||
        !kp_kernel_map_resolve(&live->code->kernel, record->woken_by.last_work, record->woken_at,
                               &item) ||
        item.region->image->kind == KP_IMAGE_LABEL)
        return;
    kp_stack_drop_innermost(waker, worker);
    kp_stack_insert(waker, 0, item);
}
