#include "view/report/places.h"

#include <assert.h>

#include "profile/query/places.h"
#include "view/figures.h"
#include "view/measures/builtin_gaps.h"
#include "view/measures/measure_view.h"

/* One table of places. */
struct part {
    enum kp_measure measure; /* it has the places of this one's main kind */
    bool idle;               /* only those that are idle, and no cost; else only the others */
};

static bool takes(const struct kp_profile *profile, struct part part, const struct kp_place *place)
{
    bool idle =
        kp_detail_of(place->kind, place->detail)->is_idle && !profile->selection->idle_waits;

    if (place->kind != kp_measure_main_kind(part.measure) || idle != part.idle)
        return false;
    /* A whole machine has hundreds of threads with nothing to do, and the header sums those. */
    if (idle && !profile->images.narrowed)
        return false;
    return !kp_amount_is_zero(place->amount) || !kp_amount_is_zero(place->live);
}

/* Every table starts with the weight, its share and, with --per, its cost. */
static void add_weight_columns(const struct kp_view *view)
{
    const struct kp_weight_info *unit = kp_view_measure(view)->unit;
    const struct kp_divisor *divisor = &view->options->divisor;
    KP_AUTO_FREE char *key = kp_format("cost_per_%s", kp_divisor_name(divisor));
    KP_AUTO_FREE char *title = kp_format("%s/%s", unit->cost_title, kp_divisor_name(divisor));

    kp_table_column(view->table, unit->key, unit->title, 0);
    kp_table_column(view->table, "percent", "%", 0);
    if (divisor->given)
        kp_table_column(view->table, key, title, 0);
}

static void add_weight_cells(const struct kp_view *view, uint64_t weight,
                             const struct kp_scale *scale)
{
    double cost = (double)weight / scale->divisor;

    kp_add_weight_cell(view, weight);
    kp_table_percent(view->table, kp_percent(weight, scale->whole));
    if (view->options->divisor.given)
        kp_table_number(view->table, cost, kp_cost_text(cost, scale->unit).text);
}

/* With --per, how often it happens matters as much as its bytes. */
static bool counts_per_divisor(const struct kp_view *view, const struct kp_measure_info *measure)
{
    return view->options->divisor.given && kp_kinds[measure->main_kind].has_balances;
}

static void add_frequency_column(const struct kp_view *view, const struct kp_measure_info *measure)
{
    const char *divisor = kp_divisor_name(&view->options->divisor);
    KP_AUTO_FREE char *key = kp_format("%s_per_%s", measure->count_key, divisor);
    KP_AUTO_FREE char *title = kp_format("%s/%s", measure->counted, divisor);

    kp_table_column(view->table, key, title, 0);
}

static void add_frequency_cell(const struct kp_view *view, double frequency)
{
    KP_AUTO_FREE char *text = kp_format("%.3f", frequency);

    kp_table_number(view->table, frequency, text);
}

/* Returns how many places it has, hidden ones included. A leak is never hidden. */
static size_t fill(const struct kp_view *view, struct part part, const struct kp_places *places,
                   struct kp_scale scale)
{
    const struct kp_profile *profile = view->symbolizer->profile;
    const struct kp_measure_info *measure = kp_measure_info(part.measure);
    struct kp_measure_view hooks = kp_measure_view_of(part.measure);
    size_t count = 0;

    KP_EACH(place, places)
        if (takes(profile, part, place))
            scale.whole += place->amount.weight;
    add_weight_columns(view);
    if (counts_per_divisor(view, measure))
        add_frequency_column(view, measure);
    hooks.add_columns(view, measure);
    for (size_t i = 0; i < places->count; i++) {
        const struct kp_place *place =
            &places->at[view->options->reverse ? places->count - 1 - i : i];
        double share = kp_percent(place->amount.weight, scale.whole);

        if (!takes(profile, part, place))
            continue;
        count++;
        if (KP_MAX(share, kp_percent(place->live.weight, scale.whole)) < view->options->threshold &&
            !place->leaked.weight)
            continue;
        add_weight_cells(view, place->amount.weight, &scale);
        if (counts_per_divisor(view, measure))
            add_frequency_cell(view, (double)place->amount.count / scale.divisor);
        hooks.add_cells(view, measure, place);
        kp_table_style(view->table)->heat = share;
    }
    kp_table_fit_columns(view->table);
    return count;
}

static void add_sections(const struct kp_view *view, enum kp_measure measure,
                         const struct kp_places *places, struct kp_scale scale)
{
    struct kp_view section = *view;

    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        const struct kp_measure_info *beside = kp_measure_info(kp_measure_of_kind(kind));
        KP_AUTO_FREE char *title = kp_format("%s:", beside->title);

        if (!kp_measure_has_beside(measure, kind))
            continue;
        section.table = kp_table_section(view->table, beside->key, title);
        fill(&section, (struct part){.measure = kp_measure_of_kind(kind)}, places, scale);
    }
    if (kp_measure_has_idle(measure)) {
        section.table = kp_table_section(view->table, "idle", "Idle, waiting for work:");
        fill(&section, (struct part){.measure = measure, .idle = true}, places, scale);
    }
}

static void note_leaks(const struct kp_view *view, const struct kp_places *places,
                       enum kp_stack_kind kind)
{
    const char *counted = kp_measure_info(kp_measure_of_kind(kind))->counted;
    const struct kp_profile *profile = view->symbolizer->profile;
    KP_AUTO_FREE struct kp_amount *leaks = KP_NEW_ARRAY(struct kp_amount, profile->images.count);

    KP_EACH(place, places)
        if (place->kind == kind)
            kp_amount_add(&leaks[view->symbolizer->functions.at[place->site.function].image],
                          place->leaked);
    for (size_t i = 0; i < profile->images.count; i++)
        if (leaks[i].weight && leaks[i].count > kp_profile_counter(profile, KP_LOST_FREES))
            kp_vec_push(&view->table->notes,
                        kp_format("%s leaked %ju bytes in %ju %.*s: they were still "
                                  "there at rmmod, and have not been freed since",
                                  profile->images.at[i]->label, (uintmax_t)leaks[i].weight,
                                  (uintmax_t)leaks[i].count,
                                  (int)strlen(counted) - (leaks[i].count == 1), counted));
}

static void note_interrupts_left_out(const struct kp_view *view, const struct kp_places *places)
{
    uint64_t all = view->symbolizer->profile->columns.at->total.count, placed = 0;

    KP_EACH(place, places)
        if (!kp_measure_has_beside(view->symbolizer->profile->query.measure, place->kind))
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

    if (order)
        return order;
    return KP_COMPARE(b->amount.weight, a->amount.weight);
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
    const struct kp_view_options *options = view->options;
    enum kp_measure measure = view->symbolizer->profile->selection->measure;
    KP_AUTO_PLACES struct kp_places places = {0};
    struct kp_scale scale = {0};

    assert(kp_measure_info(measure)->has_places);
    assert(view->symbolizer->profile->query.non_costs);
    if (kp_measure_view_of(measure).fill_table)
        return kp_measure_view_of(measure).fill_table(view);
    KP_TRY(kp_scale_prepare(&scale, view, 0, NULL));
    kp_places_compute(&places, view->symbolizer, &options->filter, options->debug_info);
    explain_lines(view, &places);
    if (options->sort_keys && options->order[0] == KP_SORT_SYMBOL)
        kp_vec_sort_with(&places, compare_by_symbol, view->symbolizer);
    size_t count = fill(view, (struct part){.measure = measure}, &places, scale);

    if (!kp_table_rows(view->table) &&
        (count || (!places.count && kp_symbol_filter_is_set(&options->filter))))
        return kp_no_rows_left();
    if (!count && !kp_builtin_gap(view->symbolizer->profile, kp_measure_main_kind(measure)))
        kp_vec_push(&view->table->notes,
                    kp_format("the selection has no %s", kp_measure_info(measure)->described));
    add_sections(view, measure, &places, scale);
    note_interrupts_left_out(view, &places);
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].has_balances)
            note_leaks(view, &places, kind);
    return NULL;
}
