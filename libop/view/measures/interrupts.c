#include "view/measures/interrupts.h"

#include <math.h>

#include "profile/query/spans.h"
#include "view/figures.h"
#include "view/findings/handler.h"
#include "view/findings/storm.h"
#include "view/report/histogram.h"

struct listing {
    const struct kp_view *view;
    struct kp_spans spans;
    struct kp_scale scale;
    bool has[KP_HANDLER_TYPES], has_delays; /* text leaves out the columns that would be empty */
};

static bool is_listed(const struct listing *listing, const struct kp_span *span)
{
    const struct kp_view *view = listing->view;

    return span->kind == KP_STACK_HANDLERS &&
           kp_symbol_filter_takes(&view->options->filter,
                                  &view->symbolizer->functions.at[span->site.function]);
}

static const struct kp_span *find_delay(const struct listing *listing,
                                        const struct kp_span *handler)
{
    static const uint32_t handler_of[KP_QUEUES] = {[KP_QUEUE_WORK] = KP_HANDLER_WORK,
                                                   [KP_QUEUE_TASKLET] = KP_HANDLER_TASKLET,
                                                   [KP_QUEUE_IRQ_THREAD] = KP_HANDLER_THREADED,
                                                   [KP_QUEUE_NAPI] = KP_HANDLER_NAPI};

    KP_EACH(span, &listing->spans)
        if (span->kind == KP_STACK_QUEUE_DELAYS && handler_of[span->detail] == handler->detail &&
            kp_span_is_like(span, handler))
            return span;
    return NULL;
}

static void add_column(struct kp_table *table, const char *key, const char *title, bool shown)
{
    kp_table_column(table, key, shown ? title : NULL, 0);
}

static void add_columns(const struct listing *listing)
{
    struct kp_table *table = listing->view->table;
    const struct kp_divisor *divisor = &listing->view->options->divisor;
    KP_AUTO_FREE char *key = kp_format("cost_per_%s", kp_divisor_name(divisor));
    KP_AUTO_FREE char *title = kp_format("time/%s", kp_divisor_name(divisor));

    add_column(table, "total_ns", "total", true);
    add_column(table, "percent", "%", false);
    if (divisor->given)
        add_column(table, key, title, true);
    add_column(table, "count", "count", true);
    add_column(table, "p50_ns", "median", true);
    add_column(table, "p99_ns", "p99", true);
    add_column(table, "max_ns", "longest", true);
    add_column(table, "unhandled", "unhandled", listing->has[KP_HANDLER_HARDIRQ]);
    add_column(table, "packets", "packets", listing->has[KP_HANDLER_NAPI]);
    add_column(table, "empty", "empty", listing->has[KP_HANDLER_NAPI]);
    add_column(table, "exhausted", "exhausted", listing->has[KP_HANDLER_NAPI]);
    add_column(table, "delays", NULL, false);
    add_column(table, "delay_total_ns", NULL, false);
    add_column(table, "delay_p50_ns", "delay", listing->has_delays);
    add_column(table, "delay_p99_ns", NULL, false);
    add_column(table, "delay_max_ns", "longest delay", listing->has_delays);
    add_column(table, "kind", "kind", true);
    add_column(table, "irq", "irq", true);
    add_column(table, "device", "device", true);
    kp_add_site_columns(listing->view);
    if (listing->view->options->histogram)
        kp_table_json_column(table, "histogram");
}

/* What does not apply to a row is null in JSON. */
static void add_count(struct kp_table *table, bool applies, uint64_t count)
{
    if (applies)
        kp_table_count(table, count);
    else
        kp_table_number(table, NAN, "-");
}

static void add_duration(struct kp_table *table, bool applies, uint64_t duration)
{
    if (applies)
        kp_table_duration(table, duration);
    else
        kp_table_number(table, NAN, "-");
}

static void add_lengths(struct kp_table *table, const struct kp_span *span)
{
    bool timed = span->amount.count > span->buckets[0].count;

    add_duration(table, timed, kp_span_percentile(span, 50));
    add_duration(table, timed, kp_span_percentile(span, 99));
    add_duration(table, span->longest, span->longest);
}

static void add_outcomes(struct kp_table *table, const struct kp_span *span)
{
    bool polls = span->detail == KP_HANDLER_NAPI;

    add_count(table, span->detail == KP_HANDLER_HARDIRQ, span->outcomes[KP_OUTCOME_NOTHING]);
    add_count(table, polls, span->work);
    add_count(table, polls, span->outcomes[KP_OUTCOME_NOTHING]);
    add_count(table, polls, span->outcomes[KP_OUTCOME_EXHAUSTED]);
}

static void add_delay(struct kp_table *table, const struct kp_span *delay)
{
    static const struct kp_span none;

    if (!delay)
        delay = &none;
    add_count(table, delay != &none, delay->amount.count);
    add_duration(table, delay != &none, delay->amount.weight);
    add_lengths(table, delay);
}

static void add_row(const struct listing *listing, const struct kp_span *span)
{
    const struct kp_view *view = listing->view;
    double share = kp_percent(span->amount.weight, listing->scale.whole);
    double cost = (double)span->amount.weight / listing->scale.divisor;

    if (share < view->options->threshold)
        return;
    kp_table_duration(view->table, span->amount.weight);
    kp_table_percent(view->table, share);
    if (view->options->divisor.given)
        kp_table_number(view->table, cost, kp_cost_text(cost, listing->scale.unit).text);
    kp_table_count(view->table, span->amount.count);
    add_lengths(view->table, span);
    add_outcomes(view->table, span);
    add_delay(view->table, find_delay(listing, span));
    kp_table_text(view->table, kp_detail_of(span->kind, span->detail)->name);
    add_count(view->table, span->irq, span->irq - 1);
    kp_table_shown_as(view->table, span->device, *span->device ? span->device : "-");
    kp_add_site_cells(view, span->site);
    if (view->options->histogram)
        kp_add_histogram_cell(view, span, view->symbolizer->functions.at[span->site.function].label,
                              span->device);
    kp_table_style(view->table)->heat = share;
}

static int compare_by_symbol(const void *left, const void *right, void *symbolizer)
{
    const struct kp_span *a = left, *b = right;
    int order = kp_function_compare(symbolizer, a->site.function, b->site.function);

    return order ? order : KP_COMPARE(b->amount.weight, a->amount.weight);
}

static void add_rows(struct listing *listing)
{
    const struct kp_view_options *options = listing->view->options;
    struct kp_spans *spans = &listing->spans;

    KP_EACH(span, spans) {
        if (!is_listed(listing, span))
            continue;
        listing->scale.whole += span->amount.weight;
        listing->has[span->detail] = true;
        listing->has_delays |= find_delay(listing, span) != NULL;
    }
    if (options->sort_keys && options->order[0] == KP_SORT_SYMBOL)
        kp_vec_sort_with(spans, compare_by_symbol, listing->view->symbolizer);
    add_columns(listing);
    for (size_t i = 0; i < spans->count; i++) {
        const struct kp_span *span = &spans->at[options->reverse ? spans->count - 1 - i : i];

        if (is_listed(listing, span))
            add_row(listing, span);
    }
    kp_table_fit_columns(listing->view->table);
}

static void note_untimed(const struct listing *listing)
{
    uint64_t untimed = 0;

    KP_EACH(span, &listing->spans)
        if (is_listed(listing, span))
            untimed += span->buckets[0].count;
    if (untimed)
        kp_vec_push(&listing->view->table->notes,
                    kp_format("%ju poll%s counted but not timed, as the start could not be seen, "
                              "so the totals are low",
                              (uintmax_t)untimed, kp_plural_were(untimed)));
}

static struct kp_error *fill_table(const struct kp_view *view)
{
    struct listing listing = {.view = view};

    KP_TRY(kp_scale_prepare(&listing.scale, view, 0, NULL));
    kp_spans_compute(&listing.spans, view->symbolizer);
    add_rows(&listing);
    note_untimed(&listing);
    kp_vec_release(&listing.spans);
    return kp_table_rows(view->table) ? NULL : kp_no_rows_left();
}

static struct kp_error *find_in_all(struct kp_findings *findings, struct kp_reading *reading)
{
    KP_CLEANUP(kp_handlers_release) struct kp_handlers handlers = {.findings = findings};

    KP_TRY(kp_handlers_load(&handlers, reading));
    kp_find_storms(&handlers);
    return kp_find_slow_handlers(&handlers);
}

const struct kp_measure_view kp_interrupts_view = {
    .fill_table = fill_table, .find_in_all = find_in_all, .has_histograms = true};
