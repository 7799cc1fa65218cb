#include "view/calls/calls.h"

#include "view/calls/slow_calls.h"
#include "view/figures.h"

enum {
    TIME_WIDTH = 9,
    LONGEST_BAR = 40,
    DEEPEST_INDENT = 100,
    MOST_SLOW_ROWS = 20,
    MOST_SLOW_TREES = 5
};

struct figures_row {
    const struct kp_call_row *function;
    const struct kp_call_context *context;
};

static void add_time(struct kp_table *table, uint64_t time)
{
    if (time == KP_NO_TIME)
        kp_table_shown_as(table, "", "-");
    else
        kp_table_number(table, (double)time, kp_cost_text((double)time, KP_UNIT_TIME).text);
}

static char *describe_modules(const struct kp_calls_result *result)
{
    struct kp_buf text = {0};

    KP_EACH(module, &result->modules)
        kp_buf_printf(&text, "%s%s (build %.8s)", kp_buf_separator(&text, ", "), module->name,
                      kp_nonempty_or(module->build_id, "unknown"));
    return kp_buf_text(&text);
}

static void build_heading(struct kp_calls_view *view, const struct kp_calls_result *result)
{
    KP_AUTO_FREE char *modules = describe_modules(result);
    size_t traced = result->rows.count, called = 0;

    KP_EACH(row, &result->rows)
        called += row->figures.calls > 0;
    kp_vec_push(&view->heading,
                kp_format("Calls in %s for %.3f s from %s", modules, kp_seconds(result->duration),
                          kp_moment_text(result->start).text));
    kp_vec_push(&view->heading,
                kp_format("%zu function%s traced, %zu called; the counts are %s", traced,
                          kp_plural(traced), called, result->exact ? "exact" : "not exact"));
    kp_vec_push(&view->heading,
                kp_format("Tracing costs %s a call, which is taken off the times. They are CPU "
                          "time; 'away' is time asleep or interrupted",
                          kp_duration_text((double)result->call_cost).text));
    if (result->overhead != KP_NO_TIME)
        kp_vec_push(
            &view->notes,
            kp_format("tracing with %s added about %s of CPU time, as much as %.1f%% of the "
                      "trace's duration",
                      result->tracer, kp_duration_text((double)result->overhead).text,
                      100.0 * (double)result->overhead / (double)KP_MAX(result->duration, 1U)));
    KP_EACH(remark, &result->remarks)
        kp_vec_push(kp_remark_is_warning(remark) ? &view->warnings : &view->notes,
                    kp_remark_text(remark));
}

static int compare_figures_rows(const void *left, const void *right)
{
    const struct figures_row *a = left, *b = right;
    const struct kp_call_figures *of_a = &a->context->figures, *of_b = &b->context->figures;

    if (of_a->self != of_b->self)
        return KP_COMPARE(of_b->self, of_a->self);
    if (of_a->calls != of_b->calls)
        return KP_COMPARE(of_b->calls, of_a->calls);
    if (a->function != b->function)
        return KP_COMPARE(a->function, b->function);
    return KP_COMPARE(a->context, b->context);
}

static void add_figures_columns(struct kp_table *table, const struct kp_calls_result *result)
{
    static const char *const times[] = {"total", "self", "mean", "p99", "max", "away"};

    kp_table_column(table, "calls", "calls", 10);
    for (size_t i = 0; i < KP_COUNT(times); i++) {
        KP_AUTO_FREE char *key = kp_format("%s_ns", times[i]);
        kp_table_column(table, key, times[i], TIME_WIDTH);
    }
    kp_table_column(table, "context", "context", 9);
    kp_table_column(table, "symbol", "symbol name", 0);
    kp_table_column(table, "image", result->modules.count > 1 ? "" : NULL, 0);
    kp_table_column(table, "elapsed_p50_ns", NULL, 0);
    kp_table_column(table, "elapsed_p99_ns", NULL, 0);
    kp_table_column(table, "elapsed_max_ns", NULL, 0);
    kp_table_column(table, "too_short", "", 0);
}

static void add_mark(struct kp_table *table, const struct kp_call_figures *figures)
{
    if (figures->too_short)
        kp_table_shown_as(table, "total", "(too short to trust)");
    else if (figures->self_too_short)
        kp_table_shown_as(table, "self", "(self too short to trust)");
    else
        kp_table_text(table, "");
}

static void add_image(struct kp_table *table, const char *image)
{
    KP_AUTO_FREE char *shown = kp_format("[%s]", image);

    kp_table_shown_as(table, image, shown);
}

static void add_figures_row(struct kp_table *table, const struct figures_row *row)
{
    const struct kp_call_figures *figures = &row->context->figures;
    const uint64_t times[] = {figures->total, figures->self, figures->mean,
                              figures->p99,   figures->max,  figures->away};

    kp_table_count(table, figures->calls);
    for (size_t i = 0; i < KP_COUNT(times); i++)
        add_time(table, times[i]);
    kp_table_text(table, row->context->context);
    kp_table_text(table, row->function->symbol);
    add_image(table, row->function->image);
    add_time(table, figures->elapsed_p50);
    add_time(table, figures->elapsed_p99);
    add_time(table, figures->elapsed_max);
    add_mark(table, figures);
}

static void build_figures(struct kp_table *table, const struct kp_calls_result *result)
{
    KP_AUTO_VEC KP_VEC(struct figures_row) rows = {0};

    KP_EACH(function, &result->rows)
        KP_EACH(context, &function->contexts)
            kp_vec_push(&rows, (struct figures_row){.function = function, .context = context});
    kp_vec_sort(&rows, compare_figures_rows);
    add_figures_columns(table, result);
    KP_EACH(row, &rows)
        add_figures_row(table, row);
}

/* The caller frees it. */
static char *name_of(const struct kp_calls_result *result, const struct kp_call_row *row)
{
    if (result->modules.count > 1)
        return kp_format("%s [%s]", row->symbol, row->image);
    return kp_strdup(row->symbol);
}

static void add_callers(struct kp_calls_section *section, const struct kp_calls_result *result)
{
    struct kp_table *table = &section->table;

    kp_table_column(table, NULL, "symbol name", 0);
    kp_table_column(table, NULL, "calls", 0);
    kp_table_column(table, NULL, "called from", 0);
    kp_table_column(table, NULL, "in", 0);
    KP_EACH(row, &result->rows) {
        KP_EACH(caller, &row->callers) {
            kp_table_text(table, caller == row->callers.at ? row->symbol : "");
            kp_table_count(table, caller->calls);
            kp_table_text(table, caller->symbol);
            kp_table_text(table, caller->image);
        }
    }
    kp_table_fit_columns(table);
}

static int compare_longest(const void *left, const void *right)
{
    const struct kp_call_row *a = left, *b = right;

    if (a->figures.elapsed_max != b->figures.elapsed_max)
        return KP_COMPARE(b->figures.elapsed_max, a->figures.elapsed_max);
    return strcmp(a->symbol, b->symbol);
}

static void add_elapsed(struct kp_calls_section *section, const struct kp_calls_result *result)
{
    KP_AUTO_VEC KP_VEC(struct kp_call_row) rows = {0};
    struct kp_table *table = &section->table;

    KP_EACH(row, &result->rows)
        if (row->histogram.count)
            kp_vec_push(&rows, *row);
    kp_vec_sort(&rows, compare_longest);
    if (rows.count)
        kp_strings_add(&section->lines, "Elapsed time from entry to return, sleeping included:");
    kp_table_column(table, NULL, "p50", TIME_WIDTH);
    kp_table_column(table, NULL, "p99", TIME_WIDTH);
    kp_table_column(table, NULL, "longest", TIME_WIDTH);
    kp_table_column(table, NULL, "symbol name", 0);
    KP_EACH(row, &rows) {
        KP_AUTO_FREE char *name = name_of(result, row);

        add_time(table, row->figures.elapsed_p50);
        add_time(table, row->figures.elapsed_p99);
        add_time(table, row->figures.elapsed_max);
        kp_table_text(table, name);
    }
}

static void add_bucket(struct kp_table *table, struct kp_call_bucket bucket, uint64_t highest)
{
    char bar[LONGEST_BAR + 1] = "";
    size_t length = (size_t)((double)bucket.calls / (double)highest * LONGEST_BAR);

    memset(bar, '#', KP_MAX(length, (size_t)(bucket.calls > 0)));
    add_time(table, bucket.from);
    add_time(table, bucket.to);
    kp_table_count(table, bucket.calls);
    kp_table_text(table, bar);
}

static void add_histogram(struct kp_calls_section *section, const struct kp_calls_result *result,
                          const struct kp_call_row *row)
{
    KP_AUTO_FREE char *name = name_of(result, row);
    struct kp_table *table = &section->table;
    uint64_t highest = 1, next = 0;

    kp_vec_push(&section->lines, kp_format("Histogram of the elapsed time of %s:", name));
    kp_table_column(table, NULL, "from", TIME_WIDTH);
    kp_table_column(table, NULL, "below", TIME_WIDTH);
    kp_table_column(table, NULL, "calls", 10);
    kp_table_column(table, NULL, "", 0);
    KP_EACH(bucket, &row->histogram)
        highest = KP_MAX(highest, bucket->calls);
    KP_EACH(bucket, &row->histogram) {
        for (; next > 1 && next < bucket->from; next *= 2)
            add_bucket(table, (struct kp_call_bucket){.from = next, .to = 2 * next}, highest);
        add_bucket(table, *bucket, highest);
        next = bucket->to;
    }
}

static void add_flow(struct kp_table *table, const struct kp_flow *flow, size_t number)
{
    KP_AUTO_FREE char *title = kp_format("flow %zu, in %s context", number, flow->context);

    kp_table_column(table, NULL, "total", TIME_WIDTH);
    kp_table_column(table, NULL, "elapsed", TIME_WIDTH);
    kp_table_column(table, NULL, title, 0);
    KP_EACH(call, &flow->calls) {
        KP_AUTO_FREE char *name =
            kp_format("%*s%s", 2 * (int)KP_MIN(call->depth, DEEPEST_INDENT), "", call->symbol);

        add_time(table, call->total);
        add_time(table, call->elapsed);
        kp_table_text(table, name);
    }
}

static void add_slow_list(struct kp_calls_section *section, const struct kp_calls_result *result)
{
    KP_AUTO_VEC KP_VEC(const struct kp_slow_call *) calls = {0};

    kp_slow_calls_describe(result, &section->lines);
    for (size_t i = 0; i < KP_MIN(result->slow.count, MOST_SLOW_ROWS); i++)
        kp_vec_push(&calls, &result->slow.at[i]);
    if (calls.count < result->slow.count)
        kp_vec_push(&section->lines,
                    kp_format("These are the slowest %zu; --format=json has all %zu", calls.count,
                              result->slow.count));
    kp_slow_calls_table(&section->table, calls.at, calls.count);
}

static void add_slow_trees(struct kp_calls_view *view, const struct kp_calls_result *result)
{
    KP_AUTO_NAMES struct kp_names shown = {0};

    KP_EACH(call, &result->slow) {
        if (kp_names_find(&shown, call->symbol) != KP_NONE || shown.list.count == MOST_SLOW_TREES)
            continue;
        struct kp_calls_section *section = kp_vec_add(&view->sections);

        kp_names_add(&shown, call->symbol);
        kp_slow_call_tree(&section->table, &section->lines, result, call);
    }
}

static void add_untraced(struct kp_calls_view *view, const struct kp_calls_result *result)
{
    static const char *const reasons[][2] = {
        {"no match", "Not traced, as no function has such a name"},
        {"notrace", "Not traced, as the kernel forbids it (notrace)"},
        {"shared name", "Not traced, as a probe placed before the load needs a name of its own"},
        {"inlined", "Not traced, as they are inlined"},
        {"partly inlined", "Not counted where they are inlined"}};

    for (size_t i = 0; i < KP_COUNT(reasons); i++) {
        KP_AUTO_BUF struct kp_buf names = {0};

        KP_EACH(function, &result->untraced)
            if (kp_equal(function->reason, reasons[i][0]))
                kp_buf_printf(&names, " %s", function->symbol);
        if (!names.size)
            continue;
        struct kp_calls_section *section = kp_vec_add(&view->sections);

        kp_vec_push(&section->lines, kp_format("%s:%s", reasons[i][1], kp_buf_text(&names)));
    }
}

void kp_calls_view_build(struct kp_calls_view *view, const struct kp_calls_result *result,
                         bool histograms)
{
    build_heading(view, result);
    if (histograms && result->rows.count && result->rows.at[0].figures.elapsed_max == KP_NO_TIME)
        kp_strings_add(&view->notes, "this result is from a kprof that kept no histograms");
    build_figures(&view->figures, result);
    add_callers(kp_vec_add(&view->sections), result);
    add_elapsed(kp_vec_add(&view->sections), result);
    KP_EACH(row, &result->rows)
        if (histograms && row->histogram.count)
            add_histogram(kp_vec_add(&view->sections), result, row);
    for (size_t i = 0; i < result->flows.count; i++)
        add_flow(&kp_vec_add(&view->sections)->table, &result->flows.at[i], i + 1);
    add_slow_list(kp_vec_add(&view->sections), result);
    add_slow_trees(view, result);
    add_untraced(view, result);
}

void kp_calls_view_release(struct kp_calls_view *view)
{
    KP_EACH(section, &view->sections) {
        kp_strings_release(&section->lines);
        kp_table_release(&section->table);
    }
    kp_vec_release(&view->sections);
    kp_table_release(&view->figures);
    kp_strings_release(&view->heading);
    kp_strings_release(&view->notes);
    kp_strings_release(&view->warnings);
}
