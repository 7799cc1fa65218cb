#include "record/claims.h"

/* Less than the time for which the recorder remembers an unloaded module. */
#define LONGEST_WAIT (KP_SECOND / 4)
#define LARGEST_HANDLER 16384

void kp_claims_add(struct kp_claims *claims, const struct kp_claim *claim)
{
    while (claims->cpus.count <= claim->origin.cpu)
        kp_vec_add(&claims->cpus);
    kp_vec_push(&claims->cpus.at[claim->origin.cpu].all, *claim);
}

/* The frames up to the handler's own, which is the first return address behind its start. */
static size_t depth_to_owner(const struct kp_claim *claim)
{
    uint64_t nearest = LARGEST_HANDLER;
    size_t depth = claim->depth;

    for (size_t i = 1; i < claim->depth; i++) {
        if (claim->frames[i] - claim->owner < nearest) {
            nearest = claim->frames[i] - claim->owner;
            depth = i + 1;
        }
    }
    return depth;
}

/* Its stack starts at the handler, so that a tree has all of a handler's time in one place. */
static void resolve(struct kp_stack *stack, struct kp_code_map *code, const struct kp_claim *claim)
{
    struct kp_call_chain chain = {.kernel = &claim->owner, .kernel_depth = 1};

    if (claim->depth)
        chain =
            (struct kp_call_chain){.kernel = claim->frames, .kernel_depth = depth_to_owner(claim)};
    kp_stack_resolve(stack, code, &claim->origin, &chain, 0);
    stack->depth = KP_MIN(stack->depth, chain.kernel_depth);
    kp_stack_drop_interrupted(stack, code);
    if (claim->owner == KP_CLAIM_OF_PROBES)
        stack->frames[0] = (struct kp_frame){.region = &code->own_probes};
    stack->context = KP_CONTEXT_HARDIRQ;
}

static void store(struct kp_claims *claims, const struct kp_claim *claim, uint64_t periods,
                  uint64_t time)
{
    struct kp_collector *collector = claims->collector;
    struct kp_origin origin = claim->origin;
    struct kp_stack stack;
    struct kp_slice slice;

    origin.time = time;
    if (!kp_collector_receive(collector, KP_STACK_SAMPLES, &origin, periods, &slice))
        return;
    collector->timeline->received += periods;
    collector->batch->run.counters[KP_BUSY_SAMPLES] += periods;
    if (claim->owner == KP_CLAIM_OF_PROBES)
        collector->batch->run.counters[KP_OWN_PROBE_SAMPLES] += periods;
    resolve(&stack, collector->code, claim);
    struct kp_sample sample = kp_collector_sample_of(&stack, &origin);

    sample.event = &claims->timer;
    sample.slice = slice;
    sample.detail = claim->depth ? KP_SAMPLE_RUNNING : KP_SAMPLE_IN_HANDLER;
    sample.device = *claim->device.name ? &claim->device : NULL;
    sample.count = periods;
    sample.weight = periods * claims->period;
    if (claims->timer.flags & KP_EVENT_CLOCKED)
        sample.runnable = periods * claims->duration;
    kp_collector_store_when_named(collector, &sample, claim->origin.time);
}

static bool is_for(const struct kp_claim *claim, const struct kp_sample_record *record)
{
    if (claim->period)
        return record->timed && claim->period == record->period;
    if (claim->owner)
        return record->timed;
    return !(record->timed && record->event->unit == KP_UNIT_TIME) &&
           !(record->event->flags & KP_EVENT_TRACEPOINT);
}

/* The expiries of the sample's timer, from the first that it stands for up to `time`. */
static uint64_t expiries_before(const struct kp_sample_record *record, uint64_t time)
{
    uint64_t due = record->origin.time - record->lateness;

    return time > due ? (time - due - 1) / kp_sample_duration(record) + 1 : 0;
}

/* Those in its time that no claim within it has taken. Such ones ended first, and so came first. */
static uint64_t expiries_left(const struct kp_claim *first, const struct kp_claim *claim,
                              const struct kp_sample_record *record)
{
    uint64_t until = KP_MIN(claim->until, record->origin.time);
    uint64_t left = expiries_before(record, until) - expiries_before(record, claim->origin.time);

    for (const struct kp_claim *inner = first; left && inner < claim; inner++)
        if (inner->origin.time >= claim->origin.time && inner->origin.time < until)
            left -= KP_MIN(left, inner->taken);
    return left;
}

/* Returns how many of the sample's own periods it takes. */
static uint64_t settle(struct kp_claims *claims, const struct kp_claim *first,
                       struct kp_claim *claim, const struct kp_sample_record *record)
{
    uint64_t periods = claim->periods;

    if (!periods)
        periods = claim->taken = expiries_left(first, claim, record);
    if (!periods)
        return 0;
    claims->timer = *record->event;
    claims->period = record->period;
    claims->duration = kp_sample_duration(record);
    store(claims, claim, periods, record->origin.time);
    /* The sample that an older one was for has been lost, or was not wanted. */
    bool is_older =
        claim->periods && claim->origin.time + periods * record->period <
                              record->origin.time - record->lateness + record->period / 2;

    return is_older ? 0 : periods;
}

static void pass_settled(struct kp_cpu_claims *cpu)
{
    while (cpu->first < cpu->all.count && cpu->all.at[cpu->first].settled)
        cpu->first++;
}

struct kp_claimed kp_claims_settle(struct kp_claims *claims, const struct kp_sample_record *record)
{
    struct kp_cpu_claims *cpu = &claims->cpus.at[record->origin.cpu];
    struct kp_claimed left = {0};
    uint64_t taken = 0; /* in nanoseconds */

    for (size_t i = cpu->first; i < cpu->all.count; i++) {
        struct kp_claim *claim = &cpu->all.at[i];

        if (claim->origin.time > record->origin.time)
            break;
        if (claim->settled || !is_for(claim, record))
            continue;
        claim->settled = true;
        if (claim->owner)
            taken += settle(claims, &cpu->all.at[cpu->first], claim, record) *
                     kp_sample_duration(record);
        else if (record->origin.time <= claim->until)
            left.device = claim->device;
    }
    pass_settled(cpu);
    left.is_replaced = taken > record->lateness;
    if (left.is_replaced)
        claims->collector->batch->run.counters[KP_RECEIVED]--;
    else
        left.lateness = record->lateness - taken;
    return left;
}

static void expire_on_cpu(struct kp_claims *claims, struct kp_cpu_claims *cpu, uint64_t time)
{
    for (; cpu->first < cpu->all.count; cpu->first++) {
        const struct kp_claim *claim = &cpu->all.at[cpu->first];

        if (claim->origin.time + LONGEST_WAIT > time)
            break;
        if (!claim->settled && claim->periods && claim->period == claims->timer.period)
            store(claims, claim, claim->periods, time);
    }
    pass_settled(cpu);
    kp_vec_erase(&cpu->all, 0, cpu->first);
    cpu->first = 0;
}

void kp_claims_expire(struct kp_claims *claims, uint64_t time)
{
    KP_EACH(cpu, &claims->cpus)
        expire_on_cpu(claims, cpu, time);
}

void kp_claims_release(struct kp_claims *claims)
{
    KP_EACH(cpu, &claims->cpus)
        kp_vec_release(&cpu->all);
    kp_vec_release(&claims->cpus);
}
