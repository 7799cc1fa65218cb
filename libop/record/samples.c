#include "record/samples.h"

#include "record/own_cost.h"

bool kp_samples_repeat(struct kp_samples *samples, const struct kp_sample_record *record,
                       struct kp_slice slice)
{
    if (record->origin.tid || record->in_guest || record->origin.cpu >= samples->last_idle.count)
        return false;
    const struct kp_idle_sample *last = &samples->last_idle.at[record->origin.cpu];
    bool same = last->row.block && last->slice_start == slice.start && last->ip == record->ip &&
                last->depth == record->chain.kernel_depth && last->depth &&
                memcmp(last->chain, record->chain.kernel, last->depth * sizeof *last->chain) == 0 &&
                memcmp(&last->event, record->event, sizeof last->event) == 0;

    if (same)
        kp_batch_repeat_sample(samples->collector->batch, last->row, record->period);
    return same;
}

bool kp_sample_is_idle(const struct kp_code_map *code, const struct kp_sample_record *record)
{
    const struct kp_call_chain *chain = &record->chain;
    kp_roles all = 0;

    if (record->origin.tid)
        return false;
    for (size_t i = 0; i < chain->kernel_depth; i++)
        all |= kp_role_map_at(&code->roles, chain->kernel[i] - (i > 0) - code->kernel.text.start);
    return !(all & (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ)) &&
           (!code->in_pid_namespace || (all & KP_ROLE_IDLE));
}

/* Equal addresses mean the same only in the kernel's own text, which never changes hands. */
static bool may_repeat(const struct kp_code_map *code, const struct kp_stack *stack)
{
    if (stack->context != KP_CONTEXT_IDLE)
        return false;
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].region != &code->kernel.kernel_region)
            return false;
    return stack->depth <= KP_COUNT((struct kp_idle_sample){0}.chain);
}

static void note_repeat(struct kp_samples *samples, const struct kp_sample_record *record,
                        struct kp_slice slice, struct kp_stored_row row)
{
    while (samples->last_idle.count <= record->origin.cpu)
        kp_vec_add(&samples->last_idle);
    struct kp_idle_sample *last = &samples->last_idle.at[record->origin.cpu];

    *last = (struct kp_idle_sample){.row = row,
                                    .slice_start = slice.start,
                                    .ip = record->ip,
                                    .event = *record->event,
                                    .depth = record->chain.kernel_depth};
    for (size_t i = 0; i < last->depth; i++)
        last->chain[i] = record->chain.kernel[i];
}

/* `settled` is the thread for a shard, and NULL for the recorder. */
static void resolve_chain(struct kp_stack *stack, struct kp_code_map *code,
                          const struct kp_thread *settled, const struct kp_origin *origin,
                          const struct kp_call_chain *chain, uint64_t leaf)
{
    if (settled)
        kp_stack_resolve_settled(stack, code, settled, origin, chain, leaf);
    else
        kp_stack_resolve(stack, code, origin, chain, leaf);
}

static void add_precise(struct kp_stack *stack, struct kp_code_map *code,
                        const struct kp_thread *settled, const struct kp_sample_record *record)
{
    const struct kp_call_chain alone = {.kernel = &record->ip,
                                        .user = &record->ip,
                                        .kernel_depth = !record->in_user,
                                        .user_depth = record->in_user};
    struct kp_stack leaf;

    resolve_chain(&leaf, code, settled, &record->origin, &alone, 0);
    kp_stack_add_precise(stack, code, &leaf);
}

static void resolve(struct kp_stack *stack, struct kp_code_map *code,
                    const struct kp_thread *settled, const struct kp_sample_record *record)
{
    struct kp_call_chain chain = record->chain;

    if (record->in_guest) {
        chain = (struct kp_call_chain){0};
    } else if (!chain.kernel_depth && !record->in_user) {
        chain.kernel = &record->ip;
        chain.kernel_depth = 1;
    } else if (!chain.kernel_depth && !chain.user_depth) {
        chain.user = &record->ip;
        chain.user_depth = 1;
    }
    const uint64_t *first = chain.kernel_depth ? chain.kernel : chain.user;
    bool skidded = (record->event->flags & KP_EVENT_PRECISE) && first && *first != record->ip;

    resolve_chain(stack, code, settled, &record->origin, &chain, skidded ? 0 : record->ip);
    if (skidded)
        add_precise(stack, code, settled, record);
    if (record->in_guest)
        stack->frames[0].region = &code->guest;
}

struct linked_record {
    struct kp_sample_record record;
    uint64_t chain[KP_DEEPEST_STACK];
};

/*
 * On arm64 a function that calls no other, such as memcpy(), has no frame, so the chain goes on at
 * its caller's caller. If it is the kernel's, a link register that points into a module can only be
 * its return address: after any call of its own, that would point into itself.
 */
static const struct kp_sample_record *restore_caller(struct kp_code_map *code,
                                                     const struct kp_sample_record *record,
                                                     struct linked_record *room)
{
    const struct kp_call_chain *chain = &record->chain;
    size_t depth = chain->kernel_depth;
    struct kp_frame caller;

    if (!record->link || depth < 2 || depth >= KP_COUNT(room->chain) ||
        chain->kernel[1] == record->link ||
        chain->kernel[0] - code->kernel.text.start >= code->kernel.text.size ||
        !kp_kernel_map_resolve_module(&code->kernel, record->link - 1, record->origin.time,
                                      &caller))
        return record;
    room->chain[0] = chain->kernel[0];
    room->chain[1] = record->link;
    memcpy(&room->chain[2], &chain->kernel[1], (depth - 1) * sizeof *room->chain);
    room->record = *record;
    room->record.chain.kernel = room->chain;
    room->record.chain.kernel_depth++;
    return &room->record;
}

/* What a summary needs to know of the whole machine. It takes kprof's own cost off the stack. */
static void count_busy(struct kp_collector *collector, const struct kp_sample_record *record,
                       struct kp_stack *stack, uint64_t periods)
{
    uint64_t *counters = collector->batch->run.counters;

    if (record->event->flags & KP_EVENT_TRACEPOINT)
        return;
    if (kp_own_cost_claim_probe(collector->code, stack))
        counters[KP_OWN_PROBE_SAMPLES] += periods;
    else if (kp_own_cost_claim_task(collector->code, stack))
        counters[KP_OWN_TASK_SAMPLES] += periods;
    else if (stack->context == KP_CONTEXT_IDLE)
        return;
    counters[KP_BUSY_SAMPLES] += periods;
}

static enum kp_sample_detail detail_of(const struct kp_sample_record *record, bool irqs_off)
{
    if (!irqs_off)
        return KP_SAMPLE_RUNNING;
    return record->lateness >= KP_LONG_WINDOW ? KP_SAMPLE_LONG_IRQS_OFF : KP_SAMPLE_IRQS_OFF;
}

/* Its weight is one period, or all that fell due while interrupts were off. */
static void build(struct kp_collector *collector, const struct kp_sample_record *record,
                  struct kp_stack *stack, bool irqs_off, struct kp_sample *sample)
{
    uint64_t duration = kp_sample_duration(record), missed = 0, time = 0;

    if (record->timed && record->lateness >= duration)
        missed = record->lateness / duration;
    uint64_t periods = 1 + (irqs_off ? missed : 0);

    if ((record->event->flags & KP_EVENT_CLOCKED) && stack->context != KP_CONTEXT_IDLE)
        time = periods * duration;
    count_busy(collector, record, stack, periods);
    /* With a member left out, GCC first clears it all, which is slow for so little. */
    *sample = (struct kp_sample){.frames = stack->frames,
                                 .depth = stack->depth,
                                 .task = &stack->task,
                                 .event = record->event,
                                 .slice = {.start = 0, .end = 0},
                                 .cpu = record->origin.cpu,
                                 .context = stack->context,
                                 .count = 1,
                                 .weight = periods * record->period,
                                 .kind = KP_STACK_SAMPLES,
                                 .detail = detail_of(record, irqs_off),
                                 .longest = irqs_off ? record->lateness + 1 : 0,
                                 .runnable = time,
                                 .waker = NULL,
                                 .waker_depth = 0,
                                 .device = NULL,
                                 .span = {.irq = 0, .outcome = 0, .bucket = 0}};
    if (irqs_off || sample->context == KP_CONTEXT_IDLE)
        return;
    collector->batch->run.counters[KP_UNEXPLAINED_TIME] += missed * duration;
    collector->batch->run.counters[KP_LATE_SAMPLES] +=
        record->timed && record->lateness >= KP_LONG_WINDOW;
}

bool kp_samples_build_settled(struct kp_samples *samples, const struct kp_thread *thread,
                              const struct kp_sample_record *record, struct kp_stack *stack,
                              struct kp_sample *sample)
{
    struct linked_record room;

    record = restore_caller(samples->collector->code, record, &room);
    resolve(stack, samples->collector->code, thread, record);
    if (stack->unplaced || stack->unidentified ||
        kp_irqs_off_may_claim(samples->irqs_off, stack, record))
        return false;
    build(samples->collector, record, stack, false, sample);
    return true;
}

void kp_samples_store(struct kp_samples *samples, const struct kp_sample_record *record,
                      const struct kp_stack *stack, const struct kp_sample *sample)
{
    struct kp_stored_row row = kp_collector_store(samples->collector, sample);

    if (may_repeat(samples->collector->code, stack))
        note_repeat(samples, record, sample->slice, row);
}

static enum kp_context add_new(struct kp_samples *samples, const struct kp_sample_record *record,
                               struct kp_slice slice, const struct kp_device *device)
{
    struct kp_collector *collector = samples->collector;
    struct kp_stack stack;
    struct kp_sample sample;
    struct linked_record room;
    struct kp_frame fields[KP_MOST_FIELDS];

    record = restore_caller(collector->code, record, &room);
    resolve(&stack, collector->code, NULL, record);
    build(collector, record, &stack, kp_irqs_off_claim(samples->irqs_off, &stack, record), &sample);
    sample.slice = slice;
    sample.device = device;
    if (record->format) {
        sample.detail = KP_SAMPLE_WITH_FIELDS;
        sample.waker = fields;
        sample.waker_depth = kp_fields_label(&samples->fields, collector->code, record, fields);
    }
    if (record->format || stack.unplaced || stack.unidentified)
        kp_collector_store_when_named(collector, &sample, record->origin.time);
    else
        kp_samples_store(samples, record, &stack, &sample);
    return stack.context;
}

static enum kp_context drop(struct kp_collector *collector, enum kp_counter cause)
{
    collector->batch->run.counters[cause]++;
    return KP_CONTEXT_UNKNOWN;
}

static enum kp_context add(struct kp_samples *samples, const struct kp_sample_record *record,
                           const struct kp_device *device)
{
    struct kp_collector *collector = samples->collector;
    struct kp_slice slice;

    kp_timeline_advance(collector->timeline, record->origin.time);
    if (!kp_timeline_slice_at(collector->timeline, record->origin.time, &slice))
        return drop(collector, KP_DROPPED_PAUSED);
    collector->timeline->received++;
    if (kp_samples_repeat(samples, record, slice))
        return KP_CONTEXT_IDLE;
    if (!kp_collector_takes_task(collector, &record->origin))
        return drop(collector, KP_DROPPED_FILTERED);
    return add_new(samples, record, slice, device);
}

enum kp_context kp_samples_add(struct kp_samples *samples, const struct kp_sample_record *record)
{
    if (!kp_claims_concern(samples->claims, &record->origin))
        return add(samples, record, NULL);
    struct kp_claimed left = kp_claims_settle(samples->claims, record);
    struct kp_sample_record rest = *record;

    if (left.is_replaced)
        return KP_CONTEXT_HARDIRQ;
    rest.lateness = left.lateness;
    return add(samples, &rest, *left.device.name ? &left.device : NULL);
}

void kp_samples_end_batch(struct kp_samples *samples)
{
    kp_vec_release(&samples->last_idle);
}
