#include "stack.h"

/* Returns the frame's landmarks. */
static unsigned add_kernel_frame(struct recorder *recorder, struct stack *stack, uint64_t address,
                                 uint64_t time)
{
    struct kp_frame *frame = &stack->frames[stack->depth++];

    if (!kernel_map_resolve(&recorder->kernel, address, time, frame)) {
        *frame = (struct kp_frame){&recorder->unknown_kernel, address};
        stack->unplaced = true;
    }
    unsigned landmarks = frame->region == &recorder->kernel.kernel_region
                             ? landmarks_at(&recorder->landmarks, frame->offset)
                             : 0;
    if (!stack->innermost)
        stack->innermost = landmarks & (LANDMARK_HARDIRQ | LANDMARK_SOFTIRQ | LANDMARK_TASK);
    stack->all |= landmarks;
    return landmarks;
}

/* Returns false where the stack has to end: what follows a frame outside all code is noise. */
static bool add_user_frame(struct recorder *recorder, struct stack *stack,
                           const struct process *process, uint64_t address, uint64_t time)
{
    const struct mapping *mapping = stack->mapping;

    if (!mapping || address - mapping->start >= mapping->end - mapping->start)
        stack->mapping = mapping = process_mapping_at(process, address);
    if (!mapping || mapping->binary->mapped_at > time || (stack->all & LANDMARK_EXEC)) {
        if (!stack->depth)
            stack->frames[stack->depth++] = (struct kp_frame){&recorder->unknown_user, 0};
        return false;
    }
    const struct kp_region *region =
        mapping->binary->region.image
            ? &mapping->binary->region
            : binaries_identify(&recorder->binaries, process->tgid, mapping);

    stack->frames[stack->depth++] = (struct kp_frame){
        region,
        region->image->kind == KP_IMAGE_LABEL ? 0 : address - mapping->start + mapping->offset};
    return true;
}

static void resolve(struct recorder *recorder, struct stack *stack, const struct process *process,
                    const struct sample_record *record)
{
    bool user = record->in_user, exact = true;
    size_t frames = 0;

    for (size_t i = 0; i < record->depth && !stack->cut; i++) {
        uint64_t address = record->chain[i];
        if (address >= PERF_CONTEXT_MAX) {
            user = address == PERF_CONTEXT_USER;
            exact = true;
            continue;
        }
        /* A precise event's own address is better than the first of its chain. */
        address = frames++ == 0 && user == record->in_user ? record->ip : address - !exact;
        if (user)
            stack->cut = !add_user_frame(recorder, stack, process, address, record->time);
        exact =
            !user && (add_kernel_frame(recorder, stack, address, record->time) & LANDMARK_ENTRY);
        stack->cut |= stack->depth == KP_DEEPEST_STACK - 1;
    }
    if (!stack->depth && record->in_user)
        add_user_frame(recorder, stack, process, record->ip, record->time);
    else if (!stack->depth)
        add_kernel_frame(recorder, stack, record->ip, record->time);
    /* The kernel does not flag a chain that reached its limit. */
    stack->cut |= frames >= recorder->depth_limit;
    stack->cut_in_kernel = stack->cut && !user;
}

static enum kp_context classify(const struct stack *stack, const struct sample_record *record)
{
    if (stack->innermost & (LANDMARK_HARDIRQ | LANDMARK_SOFTIRQ))
        return stack->innermost & LANDMARK_HARDIRQ ? KP_CONTEXT_HARDIRQ : KP_CONTEXT_SOFTIRQ;
    if (stack->all & LANDMARK_KTHREAD)
        return KP_CONTEXT_KTHREAD;
    if (stack->cut_in_kernel || (stack->unplaced && stack->depth == 1))
        return KP_CONTEXT_UNKNOWN;
    return record->tid == 0 && !record->in_user && !stack->outsider ? KP_CONTEXT_IDLE
                                                                    : KP_CONTEXT_PROCESS;
}

void stack_resolve(struct stack *stack, struct recorder *recorder, const struct process *process,
                   const struct sample_record *record)
{
    memset(&stack->depth, 0, sizeof *stack - offsetof(struct stack, depth));
    if (record->in_guest)
        stack->frames[stack->depth++] = (struct kp_frame){&recorder->guest, 0};
    else
        resolve(recorder, stack, process, record);
    stack->outsider = recorder->confined && !record->tid && !(stack->all & LANDMARK_IDLE);
    stack->context = classify(stack, record);
    if (stack->cut)
        stack->frames[stack->depth++] = (struct kp_frame){&recorder->cut, 0};
}
