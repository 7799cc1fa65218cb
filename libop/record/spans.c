#include "record/spans.h"

#include "base/text.h"

void kp_spans_add(struct kp_aggregate *spans, const struct kp_span_record *record)
{
    struct kp_event_info event = {.unit = KP_UNIT_TIME, .flags = KP_EVENT_KERNEL};
    const struct kp_call_chain owner = {.kernel = &record->owner, .kernel_depth = 1};
    struct kp_collector *collector = spans->collector;
    struct kp_stack stack;
    struct kp_slice slice;

    if (!kp_collector_receive(collector, record->kind, &record->origin, record->count, &slice))
        return;
    kp_copy_string(event.name, sizeof event.name, kp_kinds[record->kind].name);
    kp_stack_resolve(&stack, collector->code, &record->origin, &owner, 0);
    stack.task = (struct kp_task){0};
    stack.depth = 1;
    struct kp_sample sample = kp_collector_sample_of(&stack, &record->origin);

    sample.kind = record->kind;
    sample.event = &event;
    sample.detail = record->detail;
    sample.context = record->context;
    sample.device = *record->device.name ? &record->device : NULL;
    sample.span = record->class;
    sample.count = record->count;
    sample.weight = record->total;
    sample.longest = record->longest;
    sample.runnable = record->work;
    sample.slice = slice;
    kp_collector_store_when_named(collector, &sample, record->origin.time);
}
