#include "record/irqs_off.h"

uint64_t kp_timer_grid_lateness(struct kp_timer_grid *grid, uint64_t time, uint64_t period)
{
    uint64_t due = grid->due + period;

    /* No sample is early, so one that seems to be shows where the steps really lie. */
    if (!grid->due || time < due) {
        grid->due = time;
        return 0;
    }
    grid->due = time - (time - due) % period;
    return time - due;
}

/*
 * The next period counts from where the last was due, unless a whole one has been missed: see
 * armpmu_event_set_period(). Whether just a whole one was cannot always be told, so
 * two samples in a row that seem equally late show where the steps really lie.
 */
uint64_t kp_counter_lateness(struct kp_timer_grid *grid, const struct kp_sample_record *record,
                             double scale, double ns_per_cycle)
{
    uint64_t period = (uint64_t)((double)record->period / KP_MAX(scale, 1) + 0.5);
    uint64_t counted = record->count - grid->count, carried = grid->late;
    uint64_t excess = KP_MAX(counted, period) - KP_MIN(counted, period);
    uint64_t late = 0, gap = record->origin.time - KP_MIN(record->origin.time, grid->due);

    if (carried >= period || excess < carried / 8)
        carried = 0;
    if (grid->due && record->count > grid->count && counted + carried > period)
        late = counted + carried - period;
    *grid =
        (struct kp_timer_grid){.due = record->origin.time, .count = record->count, .late = late};
    /* The clock is an average, but no sample fell due before the last one came. */
    return KP_MIN((uint64_t)((double)late * ns_per_cycle), gap);
}

static size_t count_helpers(const struct kp_irqs_off *irqs, const struct kp_stack *stack)
{
    size_t helpers = 0;

    while (kp_stack_roles(stack, irqs->live->code, helpers) & KP_ROLE_ENABLES_IRQS)
        helpers++;
    return helpers;
}

/* Preemption can begin in any helper, so its windows would be charged to whoever called that. */
static bool is_in_task_switch(const struct kp_irqs_off *irqs, const struct kp_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        kp_roles roles = kp_stack_roles(stack, irqs->live->code, i);

        if (roles & (KP_ROLE_SWITCHES | KP_ROLE_SOFTIRQ | KP_ROLE_HARDIRQ))
            return roles & KP_ROLE_SWITCHES;
    }
    return false;
}

bool kp_irqs_off_may_claim(const struct kp_irqs_off *irqs, const struct kp_stack *stack,
                           const struct kp_sample_record *record)
{
    if (!record->timed || record->in_user || record->in_guest || stack->context == KP_CONTEXT_IDLE)
        return false;
    size_t helpers = count_helpers(irqs, stack);

    /* Reading code is spared for the samples that nothing speaks for. */
    return (helpers || record->lateness >= kp_sample_duration(record) / 8) &&
           !(kp_stack_roles(stack, irqs->live->code, helpers) & KP_ROLE_RESUMES) &&
           !is_in_task_switch(irqs, stack);
}

bool kp_irqs_off_claim(struct kp_irqs_off *irqs, struct kp_stack *stack,
                       const struct kp_sample_record *record)
{
    if (!kp_irqs_off_may_claim(irqs, stack, record))
        return false;
    size_t helpers = count_helpers(irqs, stack);
    const uint8_t *before = kp_live_code_before(irqs->live, record->ip, record->origin.time);

    if (!(before && kp_code_enables_irqs(before)) &&
        !(helpers && record->lateness >= kp_sample_duration(record)))
        return false;
    if (helpers && helpers == kp_stack_first_in_module(stack))
        kp_live_code_restore_tail_call(irqs->live, stack, &record->chain, record->origin.time);
    if (helpers < record->chain.kernel_depth)
        kp_stack_drop_innermost(stack, helpers);
    return true;
}
