#include "trace/tally.h"

enum {
    STEPS_AN_OCTAVE = 32,
    BUCKETS = 60 * STEPS_AN_OCTAVE,
    MOST_ROWS_A_FLOW = 200,
    DEEPEST_NESTING = 1024
};

struct open_call {
    uint32_t function, context, jumper, flow_row;
    uint64_t stack_pointer, began_at, clock;
    uint64_t inner_time,
        inner_calls; /* of the traced calls in it: the direct ones' time, and the number of all */
};

struct kp_lane {
    uint64_t key, clock;
    enum kp_context context;
    uint32_t flow, flow_depth, flow_rows; /* the flow being recorded, if there are rows */
    KP_VEC(struct open_call) calls;
};

struct kp_traced_cpu {
    uint64_t last_step;
    unsigned hardirqs;
    bool softirq;
};

static size_t bucket_of(uint64_t time)
{
    unsigned shift = time < 2UL * STEPS_AN_OCTAVE ? 0 : 58 - (unsigned)__builtin_clzll(time);

    return (size_t)shift * STEPS_AN_OCTAVE + (time >> shift);
}

static uint64_t top_of_bucket(size_t bucket)
{
    size_t shift = bucket < 2UL * STEPS_AN_OCTAVE ? 0 : bucket / STEPS_AN_OCTAVE - 1;

    return ((uint64_t)(bucket - shift * STEPS_AN_OCTAVE + 1) << shift) - 1;
}

static uint64_t *histogram_of(struct kp_call_figures *figures)
{
    return figures->histogram ? figures->histogram
                              : (figures->histogram = KP_NEW_ARRAY(uint64_t, BUCKETS));
}

void kp_call_figures_add(struct kp_call_figures *sum, const struct kp_call_figures *figures)
{
    sum->calls += figures->calls;
    sum->returns += figures->returns;
    sum->total += figures->total;
    sum->self += figures->self;
    sum->sum += figures->sum;
    sum->away += figures->away;
    sum->longest = KP_MAX(sum->longest, figures->longest);
    for (size_t i = 0; figures->histogram && i < BUCKETS; i++)
        histogram_of(sum)[i] += figures->histogram[i];
}

uint64_t kp_call_figures_percentile(const struct kp_call_figures *figures, double share)
{
    uint64_t seen = 0;

    for (size_t i = 0; figures->histogram && i < BUCKETS; i++)
        if ((double)(seen += figures->histogram[i]) >= share * (double)figures->returns)
            return KP_MIN(top_of_bucket(i), figures->longest);
    return 0;
}

static void count_edge(struct kp_tally *tally, const struct open_call *call, uint64_t caller)
{
    struct kp_call_edge edge = {call->function, call->context, call->jumper == KP_NONE ? caller : 0,
                                call->jumper, 1};
    uint64_t hash = kp_hash_mix(kp_hash_pair(edge.function, edge.jumper), edge.caller);

    KP_INDEX_EACH(i, &tally->edge_index, hash) {
        struct kp_call_edge *known = &tally->edges.at[i];
        if (known->function == edge.function && known->context == edge.context &&
            known->caller == edge.caller && known->jumper == edge.jumper) {
            known->calls++;
            return;
        }
    }
    kp_index_add(&tally->edge_index, hash, kp_vec_push(&tally->edges, edge));
}

static void pop(struct kp_tally *tally, struct kp_lane *lane, uint64_t caller)
{
    count_edge(tally, kp_vec_last(&lane->calls), caller);
    if (--lane->calls.count <= lane->flow_depth)
        lane->flow_rows = 0;
}

static void abandon_calls(struct kp_tally *tally, struct kp_lane *lane, size_t keep)
{
    while (lane->calls.count > keep)
        pop(tally, lane, 0);
}

static uint32_t add_flow_row(struct kp_tally *tally, struct kp_lane *lane, uint32_t function)
{
    if (!lane->flow_rows) {
        if (!tally->flows_from || !tally->flows_from[function] ||
            tally->flows == tally->flows_wanted)
            return KP_NONE;
        lane->flow = tally->flows++;
        lane->flow_depth = (uint32_t)lane->calls.count;
    }
    if (lane->flow_rows == MOST_ROWS_A_FLOW) {
        tally->flows_cut = true;
        return KP_NONE;
    }
    lane->flow_rows++;
    return kp_vec_push(&tally->flow_rows,
                       (struct kp_flow_row){lane->flow,
                                            (uint32_t)lane->calls.count - lane->flow_depth,
                                            function, lane->context});
}

/*
 * Stacks grow down, so no call that is still under way lies below a new one, or in its very place.
 */
static bool has_ended_unseen(const struct open_call *call, const struct kp_step *step)
{
    return call->stack_pointer < step->address ||
           (call->stack_pointer == step->address && call->function == step->function);
}

static void enter(struct kp_tally *tally, struct kp_lane *lane, const struct kp_step *step)
{
    while (lane->calls.count && (has_ended_unseen(kp_vec_last(&lane->calls), step) ||
                                 lane->calls.count == DEEPEST_NESTING))
        pop(tally, lane, 0);
    const struct open_call *outer = lane->calls.count ? kp_vec_last(&lane->calls) : NULL;
    uint32_t jumper = outer && outer->stack_pointer == step->address ? outer->function : KP_NONE;

    tally->figures[step->function][lane->context].calls++;
    kp_vec_push(&lane->calls, (struct open_call){step->function, lane->context, jumper,
                                                 add_flow_row(tally, lane, step->function),
                                                 step->address, step->time, lane->clock});
}

static uint64_t less(uint64_t value, uint64_t amount)
{
    return value - KP_MIN(value, amount);
}

static void leave(struct kp_tally *tally, struct kp_lane *lane, const struct kp_step *step)
{
    size_t depth = lane->calls.count;
    bool recursive = false;

    while (depth && lane->calls.at[depth - 1].function != step->function)
        depth--;
    if (!depth) /* it was called before tracing began */
        return;
    abandon_calls(tally, lane, depth);

    const struct open_call *call = kp_vec_last(&lane->calls);
    struct kp_call_figures *figures = &tally->figures[call->function][call->context];
    uint64_t measured = lane->clock - call->clock,
             away = less(step->time - call->began_at, measured);
    uint64_t time = less(measured, tally->cost.inside + call->inner_calls * tally->cost.whole);

    time = KP_MAX(time, call->inner_time);
    for (size_t i = 0; i + 1 < depth; i++)
        recursive |= lane->calls.at[i].function == call->function;
    figures->returns++;
    figures->total += recursive ? 0 : time;
    figures->away += recursive ? 0 : away;
    figures->self += time - call->inner_time;
    figures->sum += time;
    figures->longest = KP_MAX(figures->longest, time);
    histogram_of(figures)[bucket_of(time)]++;
    if (call->flow_row != KP_NONE) {
        struct kp_flow_row *row = &tally->flow_rows.at[call->flow_row];
        *row = (struct kp_flow_row){row->flow, row->depth,  row->function, row->context,
                                    time,      time + away, true};
    }
    if (depth > 1) {
        lane->calls.at[depth - 2].inner_time += time;
        lane->calls.at[depth - 2].inner_calls += call->inner_calls + 1;
    }
    pop(tally, lane, step->address);
}

/* The lane that has the CPU. It is made on its first call, so most tasks never get one. */
static struct kp_lane *running_lane(struct kp_tally *tally, const struct kp_traced_cpu *cpu,
                                    const struct kp_step *step)
{
    enum kp_context context = cpu->hardirqs  ? KP_CONTEXT_HARDIRQ
                              : cpu->softirq ? KP_CONTEXT_SOFTIRQ
                              : step->tid    ? KP_CONTEXT_PROCESS
                                             : KP_CONTEXT_IDLE;
    uint64_t key =
                 (uint64_t)context << 32 | (context == KP_CONTEXT_PROCESS ? step->tid : step->cpu),
             hash = kp_hash_mix(1, key);

    KP_INDEX_EACH(i, &tally->lane_index, hash)
        if (tally->lanes.at[i]->key == key)
            return tally->lanes.at[i];
    if (step->type != KP_STEP_CALL)
        return NULL;
    struct kp_lane *lane = KP_NEW(struct kp_lane);

    lane->key = key;
    lane->context = context == KP_CONTEXT_PROCESS && tally->is_kernel_thread(step->tid)
                        ? KP_CONTEXT_KTHREAD
                        : context;
    kp_index_add(&tally->lane_index, hash, kp_vec_push(&tally->lanes, lane));
    return lane;
}

static void follow_interrupts(struct kp_traced_cpu *cpu, enum kp_step_type type)
{
    if (type == KP_STEP_HARDIRQ_BEGIN)
        cpu->hardirqs++;
    else if (type == KP_STEP_HARDIRQ_END)
        cpu->hardirqs -= cpu->hardirqs > 0;
    else
        *cpu = (struct kp_traced_cpu){cpu->last_step, 0, type == KP_STEP_SOFTIRQ_BEGIN};
}

void kp_tally_step(void *context, const struct kp_step *step)
{
    struct kp_tally *tally = context;
    bool probe = step->type == KP_STEP_CALL || step->type == KP_STEP_RETURN;

    while (tally->cpus.count <= step->cpu)
        kp_vec_push(&tally->cpus, KP_NEW(struct kp_traced_cpu));
    struct kp_traced_cpu *cpu = tally->cpus.at[step->cpu];

    if (step->type == KP_STEP_GAP)
        kp_tally_finish(tally);
    if (probe && step->level != KP_LEVEL_UNSURE) { /* tracing may have begun inside an interrupt */
        cpu->hardirqs = step->level == KP_LEVEL_HARDIRQ ? KP_MAX(cpu->hardirqs, 1U) : 0;
        cpu->softirq =
            step->level == KP_LEVEL_HARDIRQ ? cpu->softirq : step->level == KP_LEVEL_SOFTIRQ;
    }
    struct kp_lane *lane = running_lane(tally, cpu, step);

    if (lane && cpu->last_step)
        lane->clock += less(step->time, cpu->last_step);
    cpu->last_step = step->time;
    if (!probe)
        follow_interrupts(cpu, (enum kp_step_type)step->type);
    else if (lane && step->function < tally->functions)
        (step->type == KP_STEP_CALL ? enter : leave)(tally, lane, step);
}

void kp_tally_start(struct kp_tally *tally)
{
    tally->figures = kp_alloc(tally->functions, sizeof *tally->figures);
}

void kp_tally_add_unseen(struct kp_tally *tally, uint32_t function, uint64_t calls)
{
    tally->figures[function][KP_CONTEXT_UNKNOWN].calls += calls;
    if (calls)
        kp_vec_push(&tally->edges,
                    (struct kp_call_edge){function, KP_CONTEXT_UNKNOWN, 0, KP_NONE, calls});
}

void kp_tally_finish(struct kp_tally *tally)
{
    KP_EACH(lane, &tally->lanes)
        abandon_calls(tally, *lane, 0);
}

void kp_tally_release(struct kp_tally *tally)
{
    for (size_t i = 0; tally->figures && i < tally->functions; i++)
        for (size_t context = 0; context < KP_CONTEXTS; context++)
            free(tally->figures[i][context].histogram);
    KP_EACH(lane, &tally->lanes) {
        free((*lane)->calls.at);
        free(*lane);
    }
    KP_EACH(cpu, &tally->cpus)
        free(*cpu);
    free(tally->figures);
    free(tally->edges.at);
    free(tally->flow_rows.at);
    free(tally->lanes.at);
    free(tally->cpus.at);
    kp_index_release(&tally->lane_index);
    kp_index_release(&tally->edge_index);
}
