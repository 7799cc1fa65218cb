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

static size_t count_helpers(const struct kp_irqs_off *irqs, const struct kp_stack *stack)
{
    size_t helpers = 0;

    while (kp_stack_roles(stack, irqs->live->code, helpers) & KP_ROLE_ENABLES_IRQS)
        helpers++;
    return helpers;
}

bool kp_irqs_off_may_claim(const struct kp_irqs_off *irqs, const struct kp_stack *stack,
                           const struct kp_sample_record *record)
{
    if (!record->timed || record->in_user || record->in_guest || stack->context == KP_CONTEXT_IDLE)
        return false;
    size_t helpers = count_helpers(irqs, stack);

    /* Reading code is spared for the samples that nothing speaks for. */
    return (helpers || record->lateness >= record->period / 8) &&
           !(kp_stack_roles(stack, irqs->live->code, helpers) & KP_ROLE_RESUMES);
}

bool kp_irqs_off_claim(struct kp_irqs_off *irqs, struct kp_stack *stack,
                       const struct kp_sample_record *record)
{
    if (!kp_irqs_off_may_claim(irqs, stack, record))
        return false;
    size_t helpers = count_helpers(irqs, stack);
    const uint8_t *before = kp_live_code_before(irqs->live, record->ip, record->origin.time);

    if (!(before && kp_code_enables_irqs(before)) &&
        !(helpers && record->lateness >= record->period))
        return false;
    if (helpers && helpers == kp_stack_first_in_module(stack))
        kp_live_code_restore_tail_call(irqs->live, stack, &record->chain, record->origin.time);
    if (helpers < record->chain.kernel_depth)
        kp_stack_drop_innermost(stack, helpers);
    return true;
}
