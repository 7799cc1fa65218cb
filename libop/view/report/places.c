#include "view/report/places.h"

#include <assert.h>

#include "profile/query/places.h"
#include "view/figures.h"

enum {
    WAKERS_IN_TEXT = 3
};

/* One table of places: which it has, and how it shows them. */
struct layout {
    bool (*takes)(const struct kp_profile *profile, const struct kp_place *place);
    void (*add_columns)(const struct kp_view *view);
    void (*add_cells)(const struct kp_view *view, const struct kp_place *place);
};

static void add_site_columns(const struct kp_view *view)
{
    bool several = kp_image_set_has_several(&view->symbolizer->profile->images);

    kp_table_column(view->table, "line", "linenr info", 0);
    kp_table_column(view->table, "image", several ? "image name" : NULL, 0);
    kp_table_column(view->table, "symbol", "symbol name", 0);
}

static void add_site_cells(const struct kp_view *view, struct kp_site site)
{
    const struct kp_function *function = &view->symbolizer->functions.at[site.function];
    struct kp_position position = kp_site_position(view->symbolizer, site);

    if (*position.file)
        kp_add_position_cell(view, position);
    else
        kp_table_shown_as(view->table, "", "-");
    kp_table_text(view->table, kp_view_image_name(view, function->image));
    kp_table_text(view->table, function->label);
}

static char *describe_wakers(const struct kp_view *view, const struct kp_place *place)
{
    bool lock = place->detail == KP_WAIT_MUTEX || place->detail == KP_WAIT_RWSEM;
    struct kp_buf text = {0};

    for (size_t i = 0; i < KP_MIN(place->wakers.count, (size_t)WAKERS_IN_TEXT); i++) {
        KP_AUTO_FREE char *name = kp_site_text(view->symbolizer, place->wakers.at[i].site);

        kp_buf_printf(&text, "%s%s x%ju",
                      i      ? ", "
                      : lock ? "held by "
                             : "",
                      name, (uintmax_t)place->wakers.at[i].waits);
    }
    if (place->wakers.count > WAKERS_IN_TEXT)
        kp_buf_printf(&text, " and %zu more", place->wakers.count - WAKERS_IN_TEXT);
    return kp_buf_text(&text);
}

static void add_wakers_cell(const struct kp_view *view, const struct kp_place *place)
{
    KP_AUTO_FREE char *text = describe_wakers(view, place);
    struct kp_view list = {kp_table_list(view->table, text), view->symbolizer, view->options};

    add_site_columns(&list);
    kp_table_column(list.table, "waits", NULL, 0);
    KP_EACH(waker, &place->wakers) {
        add_site_cells(&list, waker->site);
        kp_table_count(list.table, waker->waits);
    }
}

static bool is_wait(const struct kp_profile *profile, const struct kp_place *place)
{
    return place->kind == KP_STACK_WAITS &&
           (place->detail != KP_WAIT_FOR_WORK || profile->selection->idle_waits);
}

/* A whole machine has hundreds of threads with nothing to do, and the header sums those. */
static bool is_idle(const struct kp_profile *profile, const struct kp_place *place)
{
    return place->kind == KP_STACK_WAITS && !is_wait(profile, place) && profile->images.narrowed;
}

static void add_wait_columns(const struct kp_view *view)
{
    kp_table_column(view->table, "waits", "waits", 0);
    kp_table_column(view->table, "max_ns", "longest", 0);
    kp_table_column(view->table, "runnable_ns", "runnable", 0);
    kp_table_column(view->table, "kind", "kind", 0);
    add_site_columns(view);
    kp_table_column(view->table, "woken_by", "woken by", 0);
}

static void add_wait_cells(const struct kp_view *view, const struct kp_place *place)
{
    kp_table_count(view->table, place->amount.count);
    kp_table_duration(view->table, place->longest);
    kp_table_duration(view->table, place->runnable);
    kp_table_text(view->table, kp_wait_reason_name(place->detail));
    add_site_cells(view, place->site);
    add_wakers_cell(view, place);
}

static bool is_queue_delay(const struct kp_profile *profile, const struct kp_place *place)
{
    (void)profile;
    return place->kind == KP_STACK_QUEUE_DELAYS;
}

static void add_delay_columns(const struct kp_view *view)
{
    kp_table_column(view->table, "delays", "queued", 0);
    kp_table_column(view->table, "mean_ns", "mean", 0);
    kp_table_column(view->table, "max_ns", "longest", 0);
    kp_table_column(view->table, "kind", "kind", 0);
    add_site_columns(view);
}

static void add_delay_cells(const struct kp_view *view, const struct kp_place *place)
{
    kp_table_count(view->table, place->amount.count);
    kp_table_duration(view->table, place->amount.weight / KP_MAX(place->amount.count, 1U));
    kp_table_duration(view->table, place->longest);
    kp_table_text(view->table, kp_queue_name(place->detail));
    add_site_cells(view, place->site);
}

static bool is_any(const struct kp_profile *profile, const struct kp_place *place)
{
    (void)profile;
    return !kp_amount_is_zero(place->amount);
}

static void add_window_columns(const struct kp_view *view)
{
    kp_table_column(view->table, "windows", "windows", 0);
    kp_table_column(view->table, "max_ns", "longest", 0);
    add_site_columns(view);
}

static void add_window_cells(const struct kp_view *view, const struct kp_place *place)
{
    kp_table_count(view->table, place->amount.count);
    kp_table_duration(view->table, place->longest);
    add_site_cells(view, place->site);
}

static void add_memory_columns(const struct kp_view *view)
{
    kp_table_column(view->table, "allocations", "allocations", 0);
    kp_table_column(view->table, "live_bytes", "live bytes", 0);
    kp_table_column(view->table, "live_allocations", "live", 0);
    kp_table_column(view->table, "leaked_bytes", "bytes at rmmod", 0);
    kp_table_column(view->table, "leaked_allocations", NULL, 0);
    add_site_columns(view);
}

static void add_memory_cells(const struct kp_view *view, const struct kp_place *place)
{
    kp_table_count(view->table, place->amount.count);
    kp_table_count(view->table, place->live.weight);
    kp_table_count(view->table, place->live.count);
    kp_table_count(view->table, place->leaked.weight);
    kp_table_count(view->table, place->leaked.count);
    add_site_cells(view, place->site);
}

/* Every table starts with the weight, its share and, with --per, its cost. */
static void add_weight_columns(const struct kp_view *view, bool memory)
{
    const struct kp_divisor *divisor = &view->options->divisor;
    KP_AUTO_FREE char *key = kp_format("cost_per_%s", kp_divisor_name(divisor)),
                      *title =
                          kp_format("%s/%s", memory ? "bytes" : "time", kp_divisor_name(divisor));

    kp_table_column(view->table, memory ? "bytes" : "total_ns", memory ? "bytes" : "total", 0);
    kp_table_column(view->table, "percent", "%", 0);
    if (divisor->given)
        kp_table_column(view->table, key, title, 0);
}

static void add_weight_cells(const struct kp_view *view, uint64_t weight,
                             const struct kp_scale *scale)
{
    double cost = (double)weight / scale->divisor;

    (scale->unit == KP_UNIT_TIME ? kp_table_duration : kp_table_count)(view->table, weight);
    kp_table_percent(view->table, kp_percent(weight, scale->whole));
    if (view->options->divisor.given)
        kp_table_number(view->table, cost, kp_cost_text(cost, scale->unit).text);
}

/* Returns how many places it has, hidden ones included. A leak is never hidden. */
static size_t fill(const struct kp_view *view, const struct layout *layout,
                   const struct kp_places *places, struct kp_scale scale)
{
    const struct kp_profile *profile = view->symbolizer->profile;
    size_t count = 0;

    KP_EACH(place, places)
        scale.whole += layout->takes(profile, place) ? place->amount.weight : 0;
    add_weight_columns(view, scale.unit != KP_UNIT_TIME);
    layout->add_columns(view);
    for (size_t i = 0; i < places->count; i++) {
        const struct kp_place *place =
            &places->at[view->options->reverse ? places->count - 1 - i : i];
        double share = kp_percent(place->amount.weight, scale.whole);

        count += layout->takes(profile, place);
        if (!layout->takes(profile, place) ||
            (share < view->options->threshold && !place->leaked.count))
            continue;
        add_weight_cells(view, place->amount.weight, &scale);
        layout->add_cells(view, place);
        kp_table_style(view->table)->heat = share;
    }
    kp_table_fit_columns(view->table);
    return count;
}

static void add_section(const struct kp_view *view, const char *key, const char *title,
                        const struct layout *layout, const struct kp_places *places,
                        struct kp_scale scale)
{
    struct kp_view section = {kp_table_section(view->table, key, title), view->symbolizer,
                              view->options};

    fill(&section, layout, places, scale);
}

static void note_leaks(const struct kp_view *view, const struct kp_places *places)
{
    const struct kp_profile *profile = view->symbolizer->profile;
    KP_AUTO_FREE struct kp_amount *leaks = KP_NEW_ARRAY(struct kp_amount, profile->images.count);

    KP_EACH(place, places)
        kp_amount_add(&leaks[view->symbolizer->functions.at[place->site.function].image],
                      place->leaked);
    for (size_t i = 0; i < profile->images.count; i++)
        if (leaks[i].count)
            kp_vec_push(&view->table->notes,
                        kp_format("%s leaked %ju bytes in %ju allocation%s: they were still "
                                  "allocated at rmmod, and have not been freed since",
                                  profile->images.at[i]->label, (uintmax_t)leaks[i].weight,
                                  (uintmax_t)leaks[i].count, kp_plural(leaks[i].count)));
}

static void note_interrupts_left_out(const struct kp_view *view, const struct kp_places *places)
{
    uint64_t all = view->symbolizer->profile->columns.at->total.count, placed = 0;

    KP_EACH(place, places)
        placed += place->amount.count;
    if (placed < all && !kp_symbol_filter_is_set(&view->options->filter))
        kp_vec_push(&view->table->notes, kp_format("%ju of these were in interrupts that only "
                                                   "stopped the selected code, and are left out",
                                                   (uintmax_t)(all - placed)));
}

static int compare_by_symbol(const void *left, const void *right, void *symbolizer)
{
    const struct kp_place *a = left, *b = right;
    int order = kp_function_compare(symbolizer, a->site.function, b->site.function);

    return order ? order : KP_COMPARE(b->amount.weight, a->amount.weight);
}

static void explain_lines(const struct kp_view *view, const struct kp_places *places)
{
    KP_EACH(place, places)
        if (place->site.line != KP_NONE &&
            (view->symbolizer->profile->images.narrowed || view->options->debug_info))
            kp_symbolizer_explain_lines(view->symbolizer,
                                        view->symbolizer->functions.at[place->site.function].image);
}

struct kp_error *kp_places_view(const struct kp_view *view)
{
    static const struct layout layouts[KP_MEASURES] = {
        [KP_MEASURE_WAITS] = {is_wait, add_wait_columns, add_wait_cells},
        [KP_MEASURE_IRQS_OFF] = {is_any, add_window_columns, add_window_cells},
        [KP_MEASURE_MEMORY] = {is_any, add_memory_columns, add_memory_cells}};
    const struct kp_view_options *options = view->options;
    enum kp_measure measure = view->symbolizer->profile->selection->measure;
    KP_AUTO_PLACES struct kp_places places = {0};
    struct kp_scale scale = {0};

    assert(layouts[measure].takes);
    assert(view->symbolizer->profile->query.non_costs);
    KP_TRY(kp_scale_prepare(&scale, view, 0, NULL));
    kp_places_compute(&places, view->symbolizer, &options->filter, options->debug_info);
    explain_lines(view, &places);
    if (options->sort_keys && options->order[0] == KP_SORT_SYMBOL)
        kp_vec_sort_with(&places, compare_by_symbol, view->symbolizer);
    size_t count = fill(view, &layouts[measure], &places, scale);

    if (!kp_table_rows(view->table) &&
        (count || (!places.count && kp_symbol_filter_is_set(&options->filter))))
        return kp_no_rows_left();
    if (!count)
        kp_vec_push(&view->table->notes,
                    kp_format("the selection has no %s", kp_measure_info(measure)->described));
    if (measure == KP_MEASURE_WAITS) {
        add_section(view, "queue_delays", "From being queued to running:",
                    &(struct layout){is_queue_delay, add_delay_columns, add_delay_cells}, &places,
                    scale);
        add_section(view, "idle", "Idle, waiting for work:",
                    &(struct layout){is_idle, add_wait_columns, add_wait_cells}, &places, scale);
    }
    note_interrupts_left_out(view, &places);
    note_leaks(view, &places);
    return NULL;
}
