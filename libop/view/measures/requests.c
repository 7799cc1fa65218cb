#include "view/measures/requests.h"

#include "profile/load/loader.h"
#include "profile/query/requests.h"
#include "view/figures.h"
#include "view/findings/request.h"
#include "view/report/histogram.h"

static void add_columns(const struct kp_view *view)
{
    static const char *const columns[][2] = {
        {"device", "device"},       {"operation", "operation"}, {"requests", "requests"},
        {"errors", "errors"},       {"p50_ns", "median"},       {"p99_ns", "p99"},
        {"max_ns", "longest"},      {"in_flight", "in flight"}, {"queued_ns", "queued"},
        {"device_ns", "at device"}, {"wakeup_ns", "wake-up"},   {"mean_ns", NULL},
        {"total_ns", NULL},         {"percent", NULL}};
    const struct kp_divisor *divisor = &view->options->divisor;
    KP_AUTO_FREE char *key = kp_format("cost_per_%s", kp_divisor_name(divisor));
    KP_AUTO_FREE char *title = kp_format("time/%s", kp_divisor_name(divisor));

    for (size_t i = 0; i < KP_COUNT(columns); i++)
        kp_table_column(view->table, columns[i][0], columns[i][1], 0);
    if (divisor->given)
        kp_table_column(view->table, key, title, 0);
    kp_add_site_columns(view);
    kp_table_json_column(view->table, "unfinished_ns");
    kp_table_json_column(view->table, "requeued");
    kp_table_json_column(view->table, "kind");
    if (view->options->histogram)
        kp_table_json_column(view->table, "histogram");
}

/* The mean of each part, and of the first two together. */
static void add_parts(struct kp_table *table, const struct kp_request *request)
{
    uint64_t count = KP_MAX(request->all.amount.count, 1U);

    kp_table_duration(table, request->all.work / count);
    kp_table_duration(table, kp_request_time_at_device(request) / count);
    kp_table_duration(table, request->until_waiter_ran / count);
    kp_table_duration(table, request->all.amount.weight / count);
}

static void add_notes(struct kp_strings *notes, const struct kp_request *request)
{
    const char *operation = kp_request_operation(request), *device = kp_request_device(request);
    uint64_t requeued = request->requeued.amount.count;

    if (request->unfinished)
        kp_vec_push(notes,
                    kp_format("a %s on %s had not ended after %s, and is in no column", operation,
                              device, kp_duration_text((double)request->unfinished).text));
    if (requeued)
        kp_vec_push(
            notes,
            kp_format("%ju %s request%s requeued%s%s; the time until the last try counts as queued",
                      (uintmax_t)requeued, operation, kp_plural_were(requeued),
                      *device ? " on " : "", device));
}

static void add_row(const struct kp_view *view, const struct kp_request *request,
                    const struct kp_scale *scale)
{
    const struct kp_span *all = &request->all;
    const char *device = kp_request_device(request);
    double in_flight = (double)kp_request_time_at_device(request) /
                       (double)KP_MAX(view->symbolizer->profile->journals.duration, 1U);
    double cost = (double)all->amount.weight / scale->divisor;
    KP_AUTO_FREE char *in_flight_text = kp_format("%.2f", in_flight);

    kp_table_shown_as(view->table, device, kp_nonempty_or(device, "-"));
    kp_table_text(view->table, kp_request_operation(request));
    kp_table_count(view->table, all->amount.count);
    kp_table_count(view->table, all->outcomes[KP_OUTCOME_FAILED]);
    kp_table_duration(view->table, kp_span_percentile(all, 50));
    kp_table_duration(view->table, kp_span_percentile(all, 99));
    kp_table_duration(view->table, all->longest);
    kp_table_number(view->table, in_flight, in_flight_text);
    add_parts(view->table, request);
    kp_table_duration(view->table, all->amount.weight);
    kp_table_percent(view->table, kp_percent(all->amount.weight, scale->whole));
    if (view->options->divisor.given)
        kp_table_number(view->table, cost, kp_cost_text(cost, scale->unit).text);
    kp_add_site_cells(view, all->site);
    kp_table_count(view->table, request->unfinished);
    kp_table_count(view->table, request->requeued.amount.count);
    kp_table_text(view->table, kp_detail_of(all->kind, all->detail)->name);
    add_notes(&view->table->notes, request);
    if (view->options->histogram)
        kp_add_histogram_cell(view, all, kp_request_operation(request), device);
    kp_table_style(view->table)->heat = kp_percent(all->amount.weight, scale->whole);
}

static bool is_listed(const struct kp_view *view, const struct kp_request *request)
{
    return kp_symbol_filter_takes(&view->options->filter,
                                  &view->symbolizer->functions.at[request->all.site.function]);
}

static void note_other_code(const struct kp_view *view, const struct kp_request *request)
{
    uint32_t number = view->symbolizer->functions.at[request->all.site.function].image;
    const struct kp_profile_image *image = view->symbolizer->profile->images.at[number];
    KP_AUTO_FREE char *note = kp_format(
        "%s is the selected driver's, but %s takes its requests, so they are not in the total",
        request->all.device, image->label);

    if (!image->selected && view->symbolizer->profile->images.narrowed)
        kp_strings_add_new(&view->table->notes, note);
}

static int compare_by_symbol(const void *left, const void *right, void *symbolizer)
{
    const struct kp_span *a = left, *b = right;
    int order = kp_function_compare(symbolizer, a->site.function, b->site.function);

    return order ? order : KP_COMPARE(b->amount.weight, a->amount.weight);
}

static void add_rows(const struct kp_view *view, struct kp_requests *requests,
                     struct kp_scale scale)
{
    const struct kp_view_options *options = view->options;

    KP_EACH(request, requests)
        if (is_listed(view, request))
            scale.whole += request->all.amount.weight;
    if (options->sort_keys && options->order[0] == KP_SORT_SYMBOL)
        kp_vec_sort_with(requests, compare_by_symbol, view->symbolizer);
    add_columns(view);
    for (size_t i = 0; i < requests->count; i++) {
        const struct kp_request *request =
            &requests->at[options->reverse ? requests->count - 1 - i : i];

        note_other_code(view, request);
        if (is_listed(view, request) &&
            kp_percent(request->all.amount.weight, scale.whole) >= options->threshold)
            add_row(view, request, &scale);
    }
    kp_table_fit_columns(view->table);
}

static struct kp_error *list_requests(const struct kp_view *view, struct kp_scale scale)
{
    KP_AUTO_REQUESTS struct kp_requests requests = {0};

    kp_requests_compute(&requests, view->symbolizer);
    add_rows(view, &requests, scale);
    if (!requests.count)
        kp_strings_add(&view->table->notes, "the selection has no requests");
    return kp_table_rows(view->table) || !requests.count ? NULL : kp_no_rows_left();
}

/* For a driver it reads again, with the other binaries' rows: see kp_requests_compute(). */
static struct kp_error *fill_table(const struct kp_view *view)
{
    const struct kp_profile *own = view->symbolizer->profile;
    KP_AUTO(kp_profile) profile = NULL;
    struct kp_scale scale = {0};

    KP_TRY(kp_scale_prepare(&scale, view, 0, NULL));
    if (!own->images.narrowed || view->options->is_live)
        return list_requests(view, scale);
    KP_TRY(kp_reading_query(own->reading, kp_requests_query(KP_MEASURE_REQUESTS), &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    return list_requests(&(struct kp_view){view->table, symbolizer, view->options}, scale);
}

static struct kp_error *find_in_all(struct kp_findings *findings, struct kp_reading *reading)
{
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_REQUESTS struct kp_requests requests = {0};

    KP_TRY(kp_reading_query(reading, kp_requests_query(KP_MEASURE_REQUESTS), &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    kp_requests_compute(&requests, symbolizer);
    kp_find_slow_requests(findings, symbolizer, &requests);
    return NULL;
}

const struct kp_measure_view kp_requests_view = {
    .fill_table = fill_table, .find_in_all = find_in_all, .has_histograms = true};
