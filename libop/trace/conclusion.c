#include "trace/conclusion.h"

#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "trace/setup.h"
#include "trace/summary.h"

/* Of the trace's duration: tracing that costs more than this gets a warning. */
#define BEARABLE_OVERHEAD 0.1
enum {
    MOST_SUGGESTED = 3
};

/* A count of 0 gives no remark. */
static void remark_on_count(struct kp_trace *trace, enum kp_remark_kind kind, uint64_t count)
{
    KP_AUTO_FREE char *text = kp_format("%" PRIu64, count);

    if (count)
        KP_REMARK(trace, kind, text);
}

/* An unload always runs the exit function, but a kernel that inlines the lookup gives no mark. */
static void count_unmarked_exit(struct kp_trace *trace, const struct kp_traced_module *module)
{
    struct kp_call_counts *counts = &trace->tally.counts;

    if (module->exit_function == KP_NONE || !module->live->freed || module->init_result < 0 ||
        counts->functions.at[module->exit_function].sums)
        return;
    kp_call_counts_add_unseen(counts, module->exit_function, 1);
    KP_REMARK(trace, KP_REMARK_EXIT_UNTIMED, module->image.name);
}

static void remark_on_module(struct kp_trace *trace, const struct kp_traced_module *module)
{
    const char *name = module->image.name;
    KP_AUTO_FREE char *result = kp_format("%d", module->init_result);

    if (module->init_result < 0)
        KP_REMARK(trace, KP_REMARK_INIT_FAILED, name, module->init_symbol, result,
                  strerror(-module->init_result));
    if (!module->live && !module->loads)
        KP_REMARK(trace, KP_REMARK_NEVER_LOADED, name);
    else if (!module->live && trace->new_modules.lost)
        KP_REMARK(trace, KP_REMARK_LOAD_EVENTS_LOST, name);
    else if (!module->live)
        KP_REMARK(trace, KP_REMARK_NO_NAMES, name);
    else if (module->live->stripping == KP_STRIPPED)
        KP_REMARK(trace, KP_REMARK_STRIPPED, name);
    else if (module->live->stripping == KP_PERHAPS_STRIPPED)
        KP_REMARK(trace, KP_REMARK_PERHAPS_STRIPPED, name);
    if (module->live && module->awaited && !module->live->code->has_call_sites)
        KP_REMARK(trace, KP_REMARK_NO_CALL_SITES, name);
    if (module->loads > module->awaited)
        KP_REMARK(trace, KP_REMARK_RELOADED, name);
    else if (module->live && module->live->freed && module->init_result >= 0)
        KP_REMARK(trace, KP_REMARK_UNLOADED, name);
}

static void remark_on_losses(struct kp_trace *trace)
{
    remark_on_count(trace, KP_REMARK_BUFFER_FULL, trace->losses.overruns);
    remark_on_count(trace, KP_REMARK_PROBES_SKIPPED, trace->losses.skipped_probes);
    remark_on_count(trace, KP_REMARK_UNDECODED, trace->losses.undecoded);
    if (trace->losses.disturbed)
        KP_REMARK(trace, KP_REMARK_DISTURBED, NULL);
    remark_on_count(trace, KP_REMARK_TOO_DEEP, trace->tally.too_deep);
    remark_on_count(trace, KP_REMARK_UNNAMED_CALLS, trace->resolver.unnamed_calls);
    if (trace->tally.counts.flows_cut)
        remark_on_count(trace, KP_REMARK_FLOW_CUT, KP_MOST_ROWS_A_FLOW);
    KP_EACH(call, &trace->tally.counts.slow.calls)
        if (call->tree.cut)
            remark_on_count(trace, KP_REMARK_TREE_CUT, KP_MOST_TREE_NODES);
}

static int compare_calls(const void *left, const void *right)
{
    return KP_COMPARE(((const struct kp_call_row *)right)->figures.calls,
                      ((const struct kp_call_row *)left)->figures.calls);
}

/* The caller frees it. */
static char *advise_narrowing(const struct kp_calls_result *result)
{
    KP_AUTO_VEC KP_VEC(struct kp_call_row) rows = {0};
    KP_AUTO_BUF struct kp_buf names = {0};
    uint64_t all = 0, busiest = 0;

    KP_EACH(row, &result->rows) {
        all += row->figures.calls;
        if (row->figures.calls)
            kp_vec_push(&rows, *row);
    }
    if (rows.count < 2)
        return kp_strdup("--no-callers makes each call cheaper");
    kp_vec_sort(&rows, compare_calls);
    for (size_t i = 0; i < KP_MIN(rows.count - 1, MOST_SUGGESTED) && busiest < all * 3 / 4; i++) {
        kp_buf_printf(&names, "%s%.*s", kp_buf_separator(&names, ","),
                      (int)strcspn(rows.at[i].symbol, "["), rows.at[i].symbol);
        busiest += rows.at[i].figures.calls;
    }
    return kp_format("narrow it with --functions, or leave out %" PRIu64
                     "%% of the calls with --exclude=%s",
                     100 * busiest / all, kp_buf_text(&names));
}

static void remark_on_slowdown(struct kp_trace *trace, const struct kp_calls_result *result)
{
    uint64_t cost = trace->tally.counts.timed_cost, own = 0;

    if ((double)result->overhead < BEARABLE_OVERHEAD * (double)result->duration || !cost)
        return;
    KP_AUTO_FREE char *advice = advise_narrowing(result);

    KP_EACH(row, &result->rows)
        own += row->figures.self;
    /* What is left of a time that is below its correction is largely the correction's error. */
    KP_AUTO_FREE char *ratio = kp_format("%s %.1f", cost < own ? "about" : "at least",
                                         1 + (double)cost / (double)KP_MAX(own, cost / 9 + 1));

    KP_REMARK(trace, KP_REMARK_SLOWED, ratio, kp_duration_text((double)trace->drain_time).text,
              advice);
}

static struct kp_error *check_some_module_came(const struct kp_trace *trace)
{
    KP_AUTO_FREE char *names = kp_traced_modules_join(&trace->modules, " or ");

    KP_EACH(module, &trace->modules)
        if (module->live || module->loads)
            return NULL;
    return kp_error_new(
        "no module %s was loaded during the trace; check the name, and see dmesg for "
        "a load that the kernel refused",
        names);
}

struct kp_error *kp_trace_conclude(struct kp_trace *trace)
{
    struct kp_calls_result *result = &trace->result;
    bool named = false;

    assert(!trace->tracer && !result->rows.count);
    KP_TRY(check_some_module_came(trace));
    kp_trace_list_inlined(trace);
    KP_EACH(module, &trace->modules) {
        count_unmarked_exit(trace, module);
        remark_on_module(trace, module);
        named |= module->live != NULL;
    }
    if (named && kp_trace_awaits_module(trace)) {
        KP_AUTO_ERROR struct kp_error *unmatched = kp_trace_check_names(trace);

        if (unmatched)
            KP_REMARK(trace, KP_REMARK_NOT_TRACED, unmatched->message);
    }
    remark_on_losses(trace);
    kp_calls_summarize(trace);
    remark_on_slowdown(trace, result);
    result->exact = true;
    KP_EACH(remark, &result->remarks)
        result->exact &= !kp_remark_spoils_counts(remark);
    return NULL;
}
