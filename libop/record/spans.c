#include "record/spans.h"

#include "base/text.h"

static struct kp_frame frame_at(struct kp_code_map *code, const struct kp_origin *origin,
                                uint64_t address)
{
    struct kp_stack stack;

    kp_stack_resolve(&stack, code, origin,
                     &(struct kp_call_chain){.kernel = &address, .kernel_depth = 1}, 0);
    return stack.frames[0];
}

/* A module's handler that ends in a tail call, as to netif_tx_wake_queue(), has left no frame. */
static void add_lost_handler(struct kp_stack *stack, const struct kp_code_map *code,
                             struct kp_frame handler)
{
    const kp_roles callers = KP_ROLE_RUNS_TIMER | KP_ROLE_RUNS_HRTIMER | KP_ROLE_RUNS_WORK;

    for (size_t i = 0; i < stack->depth && kp_frame_is_in_module(&handler); i++) {
        if (stack->frames[i].region->image == handler.region->image)
            return;
        if (kp_stack_roles(stack, code, i) & callers) {
            kp_stack_insert(stack, i, handler);
            return;
        }
    }
}

static void resolve_probed(struct kp_stack *stack, struct kp_code_map *code,
                           const struct kp_origin *origin, const struct kp_probed_stack *probed)
{
    stack->depth = 0;
    if (!probed->chain.kernel_depth)
        return;
    kp_stack_resolve(stack, code, origin, &probed->chain, 0);
    kp_stack_drop_tracer(stack, code);
    kp_stack_drop_interrupted(stack, code);
    if (probed->handler)
        add_lost_handler(stack, code, frame_at(code, origin, probed->handler));
}

/* The owner, as if the stack that began the span had called it. */
static void resolve_beginning(struct kp_stack *stack, struct kp_code_map *code,
                              const struct kp_span_record *record)
{
    resolve_probed(stack, code, &record->origin, &record->caller);
    if (record->owner || !stack->depth)
        kp_stack_insert(stack, 0, frame_at(code, &record->origin, record->owner));
}

void kp_spans_add(struct kp_aggregate *spans, const struct kp_span_record *record)
{
    bool is_time = kp_kinds[record->kind].unit == KP_WEIGHT_NANOSECONDS;
    struct kp_event_info event = {.unit = is_time ? KP_UNIT_TIME : KP_UNIT_EVENTS,
                                  .flags = KP_EVENT_KERNEL};
    struct kp_collector *collector = spans->collector;
    struct kp_stack stack, ender;
    struct kp_slice slice;

    if (!kp_collector_receive(collector, record->kind, &record->origin, record->count, &slice))
        return;
    kp_copy_string(event.name, sizeof event.name, kp_kinds[record->kind].name);
    resolve_beginning(&stack, collector->code, record);
    resolve_probed(&ender, collector->code, &record->origin, &record->ender);
    if (record->field)
        ender.frames[ender.depth++] = kp_code_map_field(collector->code, record->field);
    const struct kp_sample sample = {.frames = stack.frames,
                                     .depth = stack.depth,
                                     .task = &(struct kp_task){0},
                                     .event = &event,
                                     .slice = slice,
                                     .cpu = record->origin.cpu,
                                     .context = record->context,
                                     .count = record->count,
                                     .weight = record->total,
                                     .kind = record->kind,
                                     .detail = record->detail,
                                     .longest = record->longest,
                                     .runnable = record->work,
                                     .waker = ender.frames,
                                     .waker_depth = ender.depth,
                                     .device = *record->device.name ? &record->device : NULL,
                                     .span = record->class};

    kp_collector_store_when_named(collector, &sample, record->origin.time);
}
