#include "trace/summary.h"

#include <assert.h>
#include <sys/utsname.h>

struct summary {
    const struct kp_trace *trace;
    const struct kp_call_counts *counts;
    struct kp_calls_result *result; /* until the end, its rows are by function number */
};

static const char *keep(const struct summary *summary, const char *text)
{
    return kp_names_keep(&summary->result->names, text);
}

static const char *symbol_of(const struct summary *summary, uint32_t function)
{
    return summary->result->rows.at[function].symbol;
}

/* Only here do the signed sums become times, of which none is negative or below its own part. */
static struct kp_call_figures figures_of(const struct kp_call_sums *sums)
{
    uint64_t self = (uint64_t)KP_MAX(sums->self, 0),
             total = KP_MAX((uint64_t)KP_MAX(sums->total, 0), self);

    return (struct kp_call_figures){.calls = sums->calls,
                                    .total = total,
                                    .self = self,
                                    .mean = KP_MAX((uint64_t)KP_MAX(sums->all, 0), total) /
                                            KP_MAX(sums->cpu.count, 1U),
                                    .p99 = kp_histogram_percentile(&sums->cpu, 0.99),
                                    .max = sums->cpu.longest,
                                    .away = sums->away,
                                    .elapsed_p50 = kp_histogram_percentile(&sums->elapsed, 0.5),
                                    .elapsed_p99 = kp_histogram_percentile(&sums->elapsed, 0.99),
                                    .elapsed_max = sums->elapsed.longest,
                                    .too_short = total < sums->total_cost,
                                    .self_too_short = self < sums->self_cost};
}

static void add_sums(struct kp_call_sums *all, const struct kp_call_sums *sums)
{
    all->calls += sums->calls;
    all->total += KP_MAX(sums->total, KP_MAX(sums->self, 0));
    all->self += KP_MAX(sums->self, 0);
    all->all += sums->all;
    all->away += sums->away;
    all->total_cost += sums->total_cost;
    all->self_cost += sums->self_cost;
    kp_histogram_merge(&all->cpu, &sums->cpu);
    kp_histogram_merge(&all->elapsed, &sums->elapsed);
}

static void add_histogram(struct kp_call_row *row, const struct kp_histogram *elapsed)
{
    uint64_t octaves[KP_HISTOGRAM_OCTAVES] = {0};

    kp_histogram_octaves(elapsed, octaves);
    for (unsigned bits = 0; bits < KP_HISTOGRAM_OCTAVES; bits++)
        if (octaves[bits])
            kp_vec_push(&row->histogram, (struct kp_call_bucket){.from = (UINT64_C(1) << bits) / 2,
                                                                 .to = UINT64_C(1) << bits,
                                                                 .calls = octaves[bits]});
}

static void add_row(const struct summary *summary, uint32_t number)
{
    const struct kp_traced_function *function = &summary->trace->functions.list.at[number];
    const struct kp_call_sums *sums = summary->counts->functions.at[number].sums;
    KP_AUTO_FREE char *label = kp_traced_function_label(function);
    struct kp_call_row row = {.symbol = keep(summary, label),
                              .image = keep(summary, function->module->image.name)};
    struct kp_call_sums all = {0};

    for (enum kp_context context = 0; sums && context < KP_CONTEXTS; context++) {
        if (sums[context].calls)
            kp_vec_push(&row.contexts,
                        (struct kp_call_context){.context = kp_context_name(context),
                                                 .figures = figures_of(&sums[context])});
        add_sums(&all, &sums[context]);
    }
    row.figures = figures_of(&all);
    add_histogram(&row, &all.elapsed);
    kp_histogram_release(&all.cpu);
    kp_histogram_release(&all.elapsed);
    kp_vec_push(&summary->result->rows, row);
}

static struct kp_call_caller name_caller(const struct summary *summary, uint32_t caller,
                                         uint32_t caller_function)
{
    if (caller_function == KP_NONE)
        return kp_resolver_name_caller(&summary->trace->resolver, caller, &summary->result->names);
    const struct kp_call_row *row = &summary->result->rows.at[caller_function];

    return (struct kp_call_caller){.symbol = row->symbol, .image = row->image};
}

static void add_caller(const struct summary *summary, const struct kp_call_edge *edge)
{
    struct kp_call_row *row = &summary->result->rows.at[edge->function];
    struct kp_call_caller caller = name_caller(summary, edge->caller, edge->caller_function);

    KP_EACH(known, &row->callers) {
        if (known->symbol == caller.symbol && known->image == caller.image) {
            known->calls += edge->calls;
            return;
        }
    }
    caller.calls = edge->calls;
    kp_vec_push(&row->callers, caller);
}

static void add_flows(const struct summary *summary)
{
    struct kp_calls_result *result = summary->result;

    KP_EACH(row, &summary->counts->flow_rows) {
        if (!row->depth)
            kp_vec_push(&result->flows, (struct kp_flow){.context = kp_context_name(row->context)});
        kp_vec_push(&result->flows.at[row->flow].calls,
                    (struct kp_flow_call){.depth = row->depth,
                                          .symbol = symbol_of(summary, row->function),
                                          .total = row->time,
                                          .elapsed = row->elapsed});
    }
}

static void add_paths(const struct summary *summary, const struct kp_call_tree *tree,
                      uint32_t number, uint64_t depth, kp_call_paths *paths)
{
    const struct kp_call_node *node = &tree->nodes.at[number];
    struct kp_call_path path = {
        .depth = depth, .symbol = symbol_of(summary, node->function), .calls = node->calls};

    for (size_t kind = 0; kind < KP_TIME_KINDS; kind++)
        path.time[kind] = (uint64_t)node->time[kind];
    kp_vec_push(paths, path);
    for (uint32_t i = node->first_child; i != KP_NONE; i = tree->nodes.at[i].next_sibling)
        add_paths(summary, tree, i, depth + 1, paths);
}

static void add_part(struct kp_slow_call *call, struct kp_slow_part part)
{
    KP_EACH(known, &call->parts) {
        if (known->symbol == part.symbol && known->kind == part.kind) {
            known->time += part.time;
            return;
        }
    }
    kp_vec_push(&call->parts, part);
}

static int compare_parts(const void *left, const void *right)
{
    const struct kp_slow_part *a = left, *b = right;

    if (a->time != b->time)
        return KP_COMPARE(b->time, a->time);
    return strcmp(a->symbol, b->symbol);
}

static void describe_time(const struct summary *summary, const struct kp_logged_call *logged,
                          struct kp_slow_call *call)
{
    add_paths(summary, &logged->tree, 0, 0, &call->tree);
    KP_EACH(path, &call->tree)
        for (enum kp_time_kind kind = 0; kind < KP_TIME_KINDS; kind++)
            if (path->time[kind])
                add_part(call, (struct kp_slow_part){.symbol = path->symbol,
                                                     .kind = kp_time_kind_name(kind),
                                                     .time = path->time[kind]});
    kp_vec_sort(&call->parts, compare_parts);
    KP_EACH(span, &logged->tree.spans)
        kp_vec_push(&call->spans,
                    (struct kp_slow_span){
                        .symbol = symbol_of(summary, span->function),
                        .kind = span->kind == KP_SPAN_CALL ? "call" : kp_time_kind_name(span->kind),
                        .start = span->start - KP_MIN(span->start, logged->start),
                        .duration = span->end - span->start});
}

static void add_slow_call(const struct summary *summary, const struct kp_logged_call *logged)
{
    const struct kp_call_row *row = &summary->result->rows.at[logged->function];
    struct kp_call_caller caller = name_caller(summary, logged->caller, logged->caller_function);
    struct kp_slow_call call = {.symbol = row->symbol,
                                .image = row->image,
                                .caller = caller.symbol,
                                .caller_image = caller.image,
                                .context = kp_context_name(logged->context),
                                .comm = keep(summary, logged->comm),
                                .start = summary->trace->started_at + logged->start -
                                         summary->trace->clock_start,
                                .elapsed = logged->elapsed,
                                .tid = logged->tid,
                                .cpu = logged->cpu,
                                .returned = logged->returned};

    describe_time(summary, logged, &call);
    kp_vec_push(&summary->result->slow, call);
}

static void add_slow_function(const struct summary *summary, uint32_t number)
{
    const struct kp_call_row *row = &summary->result->rows.at[number];
    const struct kp_logged_function *logged = &summary->counts->slow.functions.at[number];
    struct kp_slow_function function = {.symbol = row->symbol,
                                        .image = row->image,
                                        .threshold =
                                            summary->counts->functions.at[number].slow_threshold,
                                        .slow_calls = logged->slow_calls,
                                        .slow_time = logged->slow_time,
                                        .other_calls = logged->other_calls};

    if (logged->other_calls)
        add_paths(summary, &logged->others, 0, 0, &function.others);
    if (logged->slow_calls || logged->other_calls)
        kp_vec_push(&summary->result->slow_functions, function);
    summary->result->slow_dropped += logged->slow_calls - logged->kept;
}

static bool has_threshold(const struct summary *summary, const struct kp_traced_module *module)
{
    for (size_t i = 0; i < summary->trace->functions.list.count; i++)
        if (summary->trace->functions.list.at[i].module == module &&
            summary->counts->functions.at[i].slow_threshold != KP_NO_TIME)
            return true;
    return false;
}

static void add_modules(const struct summary *summary)
{
    struct kp_calls_result *result = summary->result;
    KP_AUTO_FREE char *names = kp_traced_modules_join(&summary->trace->modules, ",");

    KP_EACH(module, &summary->trace->modules) {
        const char *name = keep(summary, module->image.name);
        const struct kp_build_id *id = &module->image.id;

        kp_vec_push(&result->modules,
                    (struct kp_calls_module){
                        .name = name,
                        .build_id = keep(summary, id->size ? kp_build_id_text(id).text : ""),
                        .slow_calls_sought = has_threshold(summary, module)});
        if (module->init_symbol)
            kp_vec_push(&result->inits,
                        (struct kp_module_init){
                            .module = name,
                            .symbol = keep(summary, module->init_symbol),
                            .error = (uint64_t)KP_MAX(-(int64_t)module->init_result, 0)});
    }
    result->module = keep(summary, names);
    result->build_id = result->modules.at[0].build_id;
}

/* Each of the other events is one write to a buffer, and so costs about half of a call. */
static void add_cost(const struct summary *summary)
{
    const struct kp_call_counts *counts = summary->counts;
    struct kp_calls_result *result = summary->result;

    result->call_cost = (uint64_t)(counts->cost.inside + counts->cost.outside);
    if (counts->timed_calls)
        result->call_cost = counts->timed_cost / counts->timed_calls;
    result->overhead = counts->timed_cost;
    if (!summary->trace->resolver.by_probes)
        result->overhead += summary->trace->tally.other_events * result->call_cost / 2;
}

static void add_heading(const struct summary *summary)
{
    const struct kp_trace *trace = summary->trace;
    struct kp_calls_result *result = summary->result;
    struct utsname names;

    uname(&names);
    result->host = keep(summary, names.nodename);
    result->kernel = keep(summary, names.release);
    result->tracer = trace->resolver.by_probes ? "kprobes" : "function_graph";
    result->start = trace->started_at;
    result->duration = trace->duration;
    result->missed = trace->losses.overruns + trace->losses.skipped_probes +
                     trace->losses.undecoded + trace->tally.too_deep;
    add_modules(summary);
    add_cost(summary);
}

static int compare_callers(const void *left, const void *right)
{
    const struct kp_call_caller *a = left, *b = right;

    if (a->calls != b->calls)
        return KP_COMPARE(b->calls, a->calls);
    return strcmp(a->symbol, b->symbol);
}

static int compare_rows(const void *left, const void *right)
{
    const struct kp_call_row *a = left, *b = right;

    if (a->figures.self != b->figures.self)
        return KP_COMPARE(b->figures.self, a->figures.self);
    if (a->figures.calls != b->figures.calls)
        return KP_COMPARE(b->figures.calls, a->figures.calls);
    return strcmp(a->symbol, b->symbol);
}

void kp_calls_summarize(struct kp_trace *trace)
{
    struct kp_calls_result *result = &trace->result;
    const struct summary summary = {
        .trace = trace, .counts = &trace->tally.counts, .result = result};

    assert(!trace->tracer && !result->rows.count);
    add_heading(&summary);
    for (uint32_t i = 0; i < trace->functions.list.count; i++)
        add_row(&summary, i);
    for (size_t i = 0; !trace->options->no_callers && i < summary.counts->edges.count; i++)
        add_caller(&summary, &summary.counts->edges.at[i]);
    add_flows(&summary);
    KP_EACH(call, &summary.counts->slow.calls)
        add_slow_call(&summary, call);
    for (uint32_t i = 0; i < summary.counts->slow.functions.count; i++)
        add_slow_function(&summary, i);
    KP_EACH(function, &trace->functions.untraced)
        kp_vec_push(&result->untraced,
                    (struct kp_untraced_function){.symbol = keep(&summary, function->symbol),
                                                  .reason = function->reason});
    KP_EACH(row, &result->rows)
        kp_vec_sort(&row->callers, compare_callers);
    kp_vec_sort(&result->rows, compare_rows);
}
