#include "view/measures/queue_delays.h"

static uint64_t mean_of(const struct kp_place *place)
{
    return place->amount.weight / KP_MAX(place->amount.count, 1U);
}

static const char *queue_of(const struct kp_place *place)
{
    return kp_detail_of(KP_STACK_QUEUE_DELAYS, place->detail)->name;
}

static void add_columns(const struct kp_view *view, const struct kp_measure_info *measure)
{
    kp_table_column(view->table, measure->count_key, "queued", 0);
    kp_table_column(view->table, "mean_ns", "mean", 0);
    kp_table_column(view->table, "max_ns", "longest", 0);
    kp_table_column(view->table, "kind", "kind", 0);
    kp_add_site_columns(view);
}

static void add_cells(const struct kp_view *view, const struct kp_measure_info *measure,
                      const struct kp_place *place)
{
    (void)measure;
    kp_table_count(view->table, place->amount.count);
    kp_table_duration(view->table, mean_of(place));
    kp_table_duration(view->table, place->longest);
    kp_table_text(view->table, queue_of(place));
    kp_add_site_cells(view, place->site);
}

/* Short delays add up with their number, and are what a queue is for. */
static void find_delay(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                       const struct kp_place *place)
{
    if (place->amount.weight < findings->least_time || mean_of(place) < KP_LONG_STALL)
        return;
    struct kp_finding *finding = kp_findings_add_place(findings, "queue", symbolizer, place);
    KP_AUTO_FREE char *of_many =
        kp_format(" on average, and %s at most", kp_duration_text((double)place->longest).text);

    finding->time = place->amount.weight;
    finding->text = kp_format("This %s started %s after it was queued%s.", queue_of(place),
                              kp_duration_text((double)mean_of(place)).text,
                              place->amount.count > 1 ? of_many : "");
}

const struct kp_measure_view kp_queue_delays_view = {
    .add_columns = add_columns,
    .add_cells = add_cells,
    .find = find_delay,
};
