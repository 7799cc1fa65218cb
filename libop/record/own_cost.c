#include "record/own_cost.h"

static bool has_label(const struct kp_frame *frame, const char *label)
{
    const struct kp_image *image = frame->region->image;

    return image && kp_image_is_label(image, label);
}

/* How many of the innermost frames are a probe's. */
static size_t count_probe_frames(const struct kp_code_map *code, const struct kp_stack *stack)
{
    size_t count = 0;

    for (size_t i = 0; i < stack->depth; i++) {
        const struct kp_frame *frame = &stack->frames[i];
        kp_roles roles = kp_stack_roles(stack, code, i);
        bool is_program = has_label(frame, KP_LABEL_BPF);

        if ((roles & (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ)) ||
            (is_program && !kp_starts_with(frame->region->section, KP_OWN_PROGRAM)) ||
            kp_frame_is_in_module(frame))
            break;
        /* An fexit trampoline also calls the function that it probes, which is no probe's cost. */
        bool leads_to_probe = count == i && (has_label(frame, KP_LABEL_TRAMPOLINES) ||
                                             (count && (roles & KP_ROLE_TRACER)));

        if (leads_to_probe || (roles & KP_ROLE_PROBE) || is_program)
            count = i + 1;
    }
    return count;
}

bool kp_own_cost_claim_probe(const struct kp_code_map *code, struct kp_stack *stack)
{
    size_t count = stack->may_be_in_probe ? count_probe_frames(code, stack) : 0;

    if (!count)
        return false;
    stack->depth = count;
    kp_stack_insert(stack, count, (struct kp_frame){.region = &code->own_probes, .offset = 0});
    return true;
}

bool kp_own_cost_claim_task(const struct kp_code_map *code, struct kp_stack *stack)
{
    if (stack->context != KP_CONTEXT_PROCESS || !kp_is_own_program(stack->task.program))
        return false;
    for (size_t i = stack->depth; i--;) {
        if (kp_frame_is_in_module(&stack->frames[i])) {
            stack->frames[i] = (struct kp_frame){.region = &code->own_requests, .offset = 0};
            kp_stack_drop_innermost(stack, i);
            break;
        }
    }
    return true;
}
