#include "trace/count/call_stack.h"

#include <assert.h>

#include "base/text.h"

enum {
    DEEPEST_NESTING = 1024,
    /* Stamps this many times further apart than in the trial had an interrupt between them. */
    COLDEST = 16
};

/* Its own times and its inner ones add up to the time since `start`, less the costs. */
struct kp_open_call {
    struct kp_call_edge edge;
    uint64_t position, return_address, start;
    uint32_t cpu, flow_row;
    bool timed;
    bool recorded;  /* a CALLER event came with it */
    bool tentative; /* an exit function, which has run only if its end is seen */

    int64_t own[KP_TIME_KINDS]; /* outside the traced calls in it */
    uint64_t own_cost;          /* what was taken off own[KP_TIME_CPU] */
    int64_t inner_cpu;          /* these three are of the traced calls in it */
    uint64_t inner_away, inner_cost;

    struct kp_call_tree *tree; /* of the innermost call around it that may be slow, or NULL */
    uint32_t node;
    bool owns_tree;
};

static struct kp_open_call *innermost(const struct kp_call_stack *stack)
{
    return kp_vec_last_or_null(&stack->calls);
}

static struct kp_open_call *outer_of(const struct kp_call_stack *stack, struct kp_open_call *call)
{
    return call == stack->calls.at ? NULL : call - 1;
}

static struct kp_call_sums *sums_of(struct kp_call_counts *counts, uint32_t function,
                                    enum kp_context context)
{
    struct kp_counted_function *counted = &counts->functions.at[function];

    if (!counted->sums)
        counted->sums = KP_NEW_ARRAY(struct kp_call_sums, KP_CONTEXTS);
    return &counted->sums[context];
}

KP_DEFINE_MAP_FUNCTIONS_BY(kp_call_edges, struct kp_call_edge, function, caller_function, caller)

static void count_edge(struct kp_call_counts *counts, struct kp_call_edge edge)
{
    struct kp_call_edge key = {.function = edge.function, .caller_function = edge.caller_function};

    if (edge.caller_function == KP_NONE)
        key.caller = edge.caller;
    kp_call_edges_get(&counts->edges, &key)->calls += edge.calls;
}

void kp_call_stack_spend(struct kp_call_stack *stack, enum kp_time_kind kind, uint64_t start,
                         uint64_t end)
{
    struct kp_open_call *call = innermost(stack);

    if (!call)
        return;
    assert(start < end);
    call->own[kind] += (int64_t)(end - start);
    if (call->tree && kind != KP_TIME_CPU)
        kp_call_tree_add_span(call->tree, (struct kp_call_span){.start = start,
                                                                .end = end,
                                                                .function = call->edge.function,
                                                                .kind = kind});
}

/*
 * After a jump, the return address is that of the call that jumped. The function tracer gives
 * function_graph's trampoline for it, or from Linux 6.13 the address that this stands for.
 */
static bool was_jumped_to(const struct kp_open_call *call, const struct kp_open_call *outer)
{
    if (!call->recorded || call->edge.caller == KP_CALLER_RETURN_HOOK)
        return call->recorded;
    if (call->edge.caller_function != KP_NONE)
        return !outer->tentative || call->edge.caller_function == outer->edge.function;
    if (outer->tentative)
        return call->edge.caller == outer->edge.caller;
    return call->return_address == outer->return_address &&
           call->edge.function != outer->edge.function;
}

static void settle_caller(const struct kp_call_counts *counts, struct kp_open_call *call,
                          const struct kp_open_call *outer)
{
    if (outer && (outer->position == call->position || was_jumped_to(call, outer) ||
                  counts->functions.at[call->edge.function].internal))
        call->edge.caller_function = outer->edge.function;
}

static void log_call(struct kp_call_stack *stack, struct kp_call_counts *counts,
                     struct kp_open_call *call, uint64_t elapsed, bool returned)
{
    assert(call->tree);
    if (elapsed <= counts->functions.at[call->edge.function].slow_threshold) {
        if (returned)
            kp_slow_log_add_other(&counts->slow, call->edge.function, call->tree);
        return;
    }
    struct kp_logged_call logged = {.function = call->edge.function,
                                    .caller = call->edge.caller,
                                    .caller_function = call->edge.caller_function,
                                    .tid = stack->tid,
                                    .cpu = call->cpu,
                                    .context = stack->context,
                                    .returned = returned,
                                    .start = call->start,
                                    .elapsed = elapsed,
                                    .tree = *call->tree};

    kp_copy_string(logged.comm, sizeof logged.comm, stack->comm);
    kp_slow_log_add(&counts->slow, &logged);
    *call->tree = logged.tree;
    stack->logged_slow_call = true;
}

static void add_to_tree(struct kp_open_call *call, const struct kp_open_call *outer, uint64_t end)
{
    struct kp_call_node *node = &call->tree->nodes.at[call->node];

    assert(call->owns_tree ? call->node == 0 : outer && outer->tree == call->tree);

    node->calls += call->owns_tree || call->node != outer->node;
    for (size_t kind = 0; kind < KP_TIME_KINDS; kind++)
        node->time[kind] += call->own[kind];
    kp_call_tree_add_span(call->tree, (struct kp_call_span){.start = call->start,
                                                            .end = end,
                                                            .function = call->edge.function,
                                                            .kind = KP_SPAN_CALL});
    if (!call->owns_tree || !outer || !outer->tree)
        return;
    kp_call_tree_merge(outer->tree, outer->node, call->tree);
    KP_EACH(span, &call->tree->spans)
        kp_call_tree_add_span(outer->tree, *span);
}

static bool is_recursive(const struct kp_call_stack *stack, const struct kp_open_call *call)
{
    for (const struct kp_open_call *outer = stack->calls.at; outer < call; outer++)
        if (outer->edge.function == call->edge.function)
            return true;
    return false;
}

static uint64_t at_least_zero(int64_t time)
{
    return (uint64_t)KP_MAX(time, 0);
}

static void add_to_sums(const struct kp_call_stack *stack, struct kp_call_counts *counts,
                        const struct kp_open_call *call, int64_t cpu, uint64_t away)
{
    struct kp_call_sums *sums = sums_of(counts, call->edge.function, stack->context);

    if (!is_recursive(stack, call)) {
        sums->total += cpu;
        sums->total_cost += call->own_cost + call->inner_cost;
        sums->away += away;
    }
    sums->self += call->own[KP_TIME_CPU];
    sums->self_cost += call->own_cost;
    sums->all += cpu;
    kp_histogram_add(&sums->cpu, at_least_zero(cpu));
    kp_histogram_add(&sums->elapsed, at_least_zero(cpu) + away);
    if (call->flow_row != KP_NONE) {
        counts->flow_rows.at[call->flow_row].time = at_least_zero(cpu);
        counts->flow_rows.at[call->flow_row].elapsed = at_least_zero(cpu) + away;
    }
}

/* Hands the innermost call's times on. Those of one that did not return are no figures. */
static void pass_times_on(struct kp_call_stack *stack, struct kp_call_counts *counts, uint64_t end,
                          bool returned, bool worth_logging)
{
    struct kp_open_call *call = innermost(stack), *outer = outer_of(stack, call);
    int64_t cpu = call->own[KP_TIME_CPU] + call->inner_cpu;
    uint64_t away =
        call->inner_away + (uint64_t)(call->own[KP_TIME_SLEEP] + call->own[KP_TIME_RUNQUEUE] +
                                      call->own[KP_TIME_INTERRUPT]);

    if (returned)
        add_to_sums(stack, counts, call, cpu, away);
    if (call->tree)
        add_to_tree(call, outer, end);
    if (call->owns_tree && worth_logging)
        log_call(stack, counts, call, at_least_zero(cpu) + away, returned);
    if (outer) {
        outer->inner_cpu += cpu;
        outer->inner_away += away;
        outer->inner_cost += call->own_cost + call->inner_cost;
    }
}

static void pop(struct kp_call_stack *stack, struct kp_call_counts *counts, uint64_t end,
                bool returned, bool worth_logging)
{
    struct kp_open_call *call = innermost(stack);
    bool happened = returned || !call->tentative;

    settle_caller(counts, call, outer_of(stack, call));
    pass_times_on(stack, counts, end, returned && call->timed,
                  worth_logging && happened && call->timed);
    if (happened) {
        sums_of(counts, call->edge.function, stack->context)->calls++;
        count_edge(counts, call->edge);
    }
    if (call->owns_tree) {
        kp_call_tree_release(call->tree);
        free(call->tree);
    }
    if (--stack->calls.count <= stack->flow_depth)
        stack->flow_rows = 0;
}

static uint32_t add_flow_row(struct kp_call_stack *stack, struct kp_call_counts *counts,
                             uint32_t function)
{
    if (!stack->flow_rows) {
        if (!counts->functions.at[function].starts_flow || counts->flows == counts->flows_wanted)
            return KP_NONE;
        assert(counts->flows < counts->flows_wanted);
        stack->flow = counts->flows++;
        stack->flow_depth = (uint32_t)stack->calls.count;
    }
    if (stack->flow_rows == KP_MOST_ROWS_A_FLOW) {
        counts->flows_cut = true;
        return KP_NONE;
    }
    stack->flow_rows++;
    return kp_vec_push(
        &counts->flow_rows,
        (struct kp_flow_row){.flow = stack->flow,
                             .depth = (uint32_t)stack->calls.count - stack->flow_depth,
                             .function = function,
                             .context = stack->context,
                             .time = KP_NO_TIME,
                             .elapsed = KP_NO_TIME});
}

static void join_tree(struct kp_open_call *call, const struct kp_open_call *outer, bool may_be_slow)
{
    call->owns_tree = may_be_slow;
    if (may_be_slow) {
        call->tree = KP_NEW(struct kp_call_tree);
        call->node = kp_call_tree_child(call->tree, KP_NONE, call->edge.function);
    } else if (outer && outer->tree) {
        call->tree = outer->tree;
        call->node = kp_call_tree_child(call->tree, outer->node, call->edge.function);
    }
}

static void set_caller(struct kp_open_call *call, uint32_t caller, uint32_t caller_function,
                       uint64_t return_address)
{
    call->edge.caller = caller;
    call->edge.caller_function = caller_function;
    call->return_address = return_address;
}

/* No call that is still under way lies below a new one, or is the same function in its place. */
static bool has_ended_unseen(const struct kp_open_call *call, uint32_t function, uint64_t position)
{
    return call->position < position ||
           (call->position == position && (call->edge.function == function || call->tentative));
}

static void enter(struct kp_call_stack *stack, struct kp_call_counts *counts,
                  const struct kp_trace_event *event)
{
    bool tentative = event->type == KP_TRACE_EXIT_BEGIN;
    struct kp_open_call call = {
        .edge = {.function = event->function, .caller_function = KP_NONE, .calls = 1},
        .position = tentative ? UINT64_MAX : event->position,
        .start = event->time,
        .cpu = event->cpu,
        .timed = event->time >= counts->blind_until,
        .tentative = tentative};

    while (stack->calls.count == DEEPEST_NESTING ||
           (innermost(stack) && has_ended_unseen(innermost(stack), event->function, call.position)))
        pop(stack, counts, event->time, false, false);
    call.recorded = stack->next.return_address && stack->next.function == event->function;
    if (call.recorded)
        set_caller(&call, stack->next.caller, stack->next.caller_function,
                   stack->next.return_address);
    if (tentative)
        set_caller(&call, event->caller, KP_NONE, event->return_address);
    stack->next.return_address = 0;
    call.flow_row = add_flow_row(stack, counts, event->function);
    join_tree(&call, innermost(stack),
              counts->functions.at[event->function].slow_threshold != KP_NO_TIME);
    assert(!innermost(stack) || innermost(stack)->position >= call.position);
    kp_vec_push(&stack->calls, call);
}

/* The function tracer runs before function_graph, but their events may have the same time. */
static void note_caller(struct kp_call_stack *stack, const struct kp_trace_event *event)
{
    struct kp_open_call *call = innermost(stack);

    if (call && call->edge.function == event->function && !call->recorded &&
        !call->own[KP_TIME_CPU]) {
        set_caller(call, event->caller, event->caller_function, event->return_address);
        call->recorded = true;
        return;
    }
    stack->next = (__typeof__(stack->next)){.function = event->function,
                                            .caller = event->caller,
                                            .caller_function = event->caller_function,
                                            .return_address = event->return_address};
}

/* How many times as long as in the trial the tracer took for this call: see cost.h. */
static double coldness(const struct kp_trace_cost *cost, const struct kp_open_call *call,
                       const struct kp_trace_event *event)
{
    if (!cost->stamps || event->entered_at > call->start || event->left_at > event->time)
        return 1;
    double factor =
        (double)(call->start - event->entered_at + event->time - event->left_at) / cost->stamps;

    return factor < COLDEST ? factor : 1;
}

static void take_off(struct kp_open_call *call, double cost)
{
    call->own[KP_TIME_CPU] -= (int64_t)cost;
    call->own_cost += (uint64_t)cost;
}

static void take_cost_off(struct kp_call_stack *stack, struct kp_call_counts *counts,
                          const struct kp_trace_event *event)
{
    struct kp_open_call *call = innermost(stack), *outer = outer_of(stack, call);
    double factor = coldness(&counts->cost, call, event);
    double inside = factor * counts->cost.inside,
           outside = factor * (counts->cost.outside + (call->recorded ? counts->cost.caller : 0));

    take_off(call, inside);
    if (outer)
        take_off(outer, outside);
    counts->timed_calls++;
    counts->timed_cost += (uint64_t)(inside + outside);
}

static void leave(struct kp_call_stack *stack, struct kp_call_counts *counts,
                  const struct kp_trace_event *event)
{
    size_t depth = stack->calls.count;

    while (depth && stack->calls.at[depth - 1].edge.function != event->function)
        depth--;
    if (!depth) /* it was called before tracing began */
        return;
    while (stack->calls.count > depth)
        pop(stack, counts, event->time, false, false);
    if (event->return_address)
        set_caller(innermost(stack), event->caller, event->caller_function, event->return_address);
    if (event->type == KP_TRACE_RETURN)
        take_cost_off(stack, counts, event);
    pop(stack, counts, event->time, true, true);
}

void kp_call_stack_follow(struct kp_call_stack *stack, struct kp_call_counts *counts,
                          const struct kp_trace_event *event)
{
    assert(event->function < counts->functions.count);
    if (event->type == KP_TRACE_CALLER)
        note_caller(stack, event);
    else if (event->type == KP_TRACE_CALL || event->type == KP_TRACE_EXIT_BEGIN)
        enter(stack, counts, event);
    else
        leave(stack, counts, event);
}

void kp_call_stack_abandon(struct kp_call_stack *stack, struct kp_call_counts *counts,
                           uint64_t time)
{
    while (stack->calls.count)
        pop(stack, counts, time, false, time != KP_NO_TIME);
    stack->next.return_address = 0;
}

void kp_call_stack_release(struct kp_call_stack *stack)
{
    assert(!stack->calls.count);
    kp_vec_release(&stack->calls);
}

void kp_call_counts_add_unseen(struct kp_call_counts *counts, uint32_t function, uint64_t calls)
{
    assert(function < counts->functions.count);
    sums_of(counts, function, KP_CONTEXT_UNKNOWN)->calls += calls;
    count_edge(counts, (struct kp_call_edge){
                           .function = function, .caller_function = KP_NONE, .calls = calls});
}

void kp_call_counts_release(struct kp_call_counts *counts)
{
    KP_EACH(function, &counts->functions) {
        for (size_t context = 0; function->sums && context < KP_CONTEXTS; context++) {
            kp_histogram_release(&function->sums[context].cpu);
            kp_histogram_release(&function->sums[context].elapsed);
        }
        free(function->sums);
    }
    kp_vec_release(&counts->functions);
    kp_call_edges_release(&counts->edges);
    kp_vec_release(&counts->flow_rows);
    kp_slow_log_release(&counts->slow);
}
