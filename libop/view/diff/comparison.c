#include "view/diff/comparison.h"

#include <math.h>
#include <stdio.h>

#include "profile/compare/gate_rule.h"
#include "profile/compare/sides.h"
#include "profile/select/command_words.h"
#include "view/figures.h"

/* An unsure change of the inclusive total is worth a warning from this size on. */
#define NOTABLE_CHANGE 0.25
/* A gate does not pass while a rise of the total by this much, and past its limit, is in doubt. */
#define GRAVE_PERCENT 50.0

enum {
    MOST_OUTLYING_ROWS_NAMED = 3
};

static bool is_shown(const struct kp_view_options *options, const struct kp_change *change)
{
    return !(kp_amount_is_zero(change->sides[0].amount) &&
             kp_amount_is_zero(change->sides[1].amount)) &&
           fmax(change->sides[0].share, change->sides[1].share) >= options->threshold;
}

static void add_name_columns(struct kp_table *table, const struct kp_view_options *options,
                             const struct kp_profile *profile)
{
    kp_table_column(table, options->by & KP_BY(LINE) ? "line" : NULL,
                    options->by & KP_BY(LINE) ? "linenr info" : NULL, 28);
    kp_table_column(table, "image",
                    kp_image_set_has_several(&profile->images) || options->by == KP_BY(IMAGE)
                        ? "image name"
                        : NULL,
                    25);
    kp_table_column(table, "symbol", options->by == KP_BY(IMAGE) ? NULL : "symbol name", 0);
}

static void add_name_cells(struct kp_table *table, const struct kp_change *change)
{
    kp_table_text(table, change->line);
    kp_table_text(table, change->image);
    kp_table_text(table, change->symbol);
}

void kp_add_relative_change(struct kp_table *table, double before, double after, int decimals)
{
    double percent = before > 0 ? (after / before - 1) * 100 : NAN;
    KP_AUTO_FREE char *text = kp_format("%+.*f", decimals, percent);

    if (before <= 0)
        kp_table_number(table, percent, "+++");
    else
        kp_table_number(table, percent, after <= 0 ? "---" : text);
}

static void add_doubt_columns(struct kp_table *table)
{
    kp_table_json_column(table, "error_percent");
    kp_table_json_column(table, "outliers");
}

/* The standard error is in the same points as the change. */
static void add_doubt_cells(struct kp_table *table, const struct kp_judgement *judgement)
{
    const struct kp_rate *rates = judgement->rates;

    kp_table_number(table,
                    rates[0].value > 0
                        ? 100 * sqrt(rates[0].variance + rates[1].variance) / rates[0].value
                        : NAN,
                    "");
    kp_table_count(table, rates[0].outliers + rates[1].outliers);
}

static void add_change(struct kp_table *table, const struct kp_change *change,
                       const struct kp_difference *difference)
{
    uint32_t unit = difference->event.unit;

    for (int i = 0; i < 2; i++) {
        kp_table_count(table, change->sides[i].amount.count);
        kp_table_percent(table, change->sides[i].share);
        kp_table_number(table, kp_change_rate(change, i),
                        kp_cost_text(kp_change_rate(change, i), unit).text);
    }
    kp_add_relative_change(table, kp_change_rate(change, 0), kp_change_rate(change, 1), 1);
    kp_table_text(table, kp_verdict_name(change->judgement.verdict));
    add_name_cells(table, change);
    add_doubt_cells(table, &change->judgement);
}

/* A long recording is still too short if the selected code ran in little of it. */
static const char *advise_more_work(const struct kp_difference *difference, int side)
{
    if (difference->symbolizers[side]->profile->journals.duration < 5 * KP_SECOND)
        return "record 5 s or more";
    return "keep the selected code busy for 5 s on end";
}

static char *describe_basis(const struct kp_difference *difference, int side)
{
    size_t runs = difference->sides[side].runs, trials = difference->sides[side].trials;

    if (trials < 2)
        return kp_format("it has too little steady work to judge noise, so nothing is flagged; %s",
                         advise_more_work(difference, side));
    if (difference->paired)
        return kp_format("noise is judged by %zu pairs of runs that took turns", runs);
    if (runs > 1)
        return kp_format("noise is judged by the spread of its %zu runs", runs);
    return kp_format("it is one run, so noise is judged by the spread of %zu stretches of it, %s",
                     trials,
                     difference->is_guide ? "and by what usually varies between runs"
                                          : "which misses what varies between runs");
}

static char *describe_side(const struct kp_difference *difference, int side)
{
    KP_AUTO_FREE char *basis = describe_basis(difference, side);

    return kp_format("%s: %.3f s, with %.0f%% of the cost; %s", side ? "New" : "Old",
                     difference->sides[side].seconds, difference->sides[side].percent, basis);
}

static int compare_new_weights(const void *left, const void *right)
{
    const struct kp_change *a = left, *b = right;
    int order = KP_COMPARE(b->sides[1].amount.weight, a->sides[1].amount.weight);

    if (order)
        return order;
    return strcmp(a->symbol, b->symbol);
}

static void add_cost_columns(struct kp_table *table, const struct kp_view_options *options,
                             const char *side)
{
    KP_AUTO_FREE char *samples = kp_format("%s_samples", side),
                      *share = kp_format("%s_percent", side),
                      *share_title = kp_format("%s %%", side), *cost = kp_format("%s_cost", side),
                      *cost_title = kp_format("%s/%s", side, kp_divisor_name(&options->divisor));

    kp_table_column(table, samples, NULL, 0);
    kp_table_column(table, share, share_title, 9);
    kp_table_column(table, cost, cost_title, 13);
}

static void add_side(struct kp_comparison_side *side, const struct kp_difference *difference,
                     int which)
{
    const struct kp_profile *profile = difference->symbolizers[which]->profile;

    side->header = kp_header_make(profile);
    side->extent = difference->sides[which];
    side->summary = describe_side(difference, which);
    KP_EACH(image, &profile->images)
        if (profile->images.narrowed && (*image)->selected)
            kp_strings_add(&side->builds, kp_build_id_full_text(&(*image)->image.id).text);
}

void kp_comparison_describe(struct kp_comparison *comparison,
                            const struct kp_difference *difference,
                            const struct kp_divisor *divisor)
{
    const struct kp_profile *profile = difference->symbolizers[0]->profile;

    for (int i = 0; i < 2; i++)
        add_side(&comparison->sides[i], difference, i);
    comparison->unit =
        kp_column_unit_name(profile, &(struct kp_column){.event = difference->event});
    comparison->per = kp_divisor_name(divisor);
    for (int i = 0; i < 2; i++)
        if (kp_amount_is_zero(difference->total.sides[i].amount) &&
            !kp_measure_info(profile->selection->measure)->by_event)
            kp_vec_push(
                &comparison->warnings,
                kp_format("the %s side has no %s at all; make sure that it was given the same work",
                          i ? "new" : "old",
                          kp_measure_info(profile->selection->measure)->described));
    KP_EACH(warning, &difference->warnings)
        kp_strings_add(&comparison->warnings, *warning);
    KP_EACH(note, &comparison->sides[0].header.notes)
        if (!kp_strings_contain(&comparison->sides[1].header.notes, *note))
            kp_vec_push(&comparison->notes, kp_format("on the old side, %s", *note));
}

struct kp_error *kp_comparison_of_shares(struct kp_comparison *comparison,
                                         struct kp_difference *difference,
                                         const struct kp_view_options *options)
{
    struct kp_table *table = &comparison->table;

    kp_comparison_describe(comparison, difference, &options->divisor);
    kp_vec_sort(&difference->rows, compare_new_weights);
    kp_table_column(table, "samples", "samples", 9);
    kp_table_column(table, "percent", "%", 9);
    kp_table_column(table, "diff_percent", "diff %", 10);
    add_name_columns(table, options, difference->symbolizers[1]->profile);
    KP_EACH(change, &difference->rows) {
        if (!is_shown(options, change))
            continue;
        kp_table_count(table, change->sides[1].amount.count);
        kp_table_percent(table, change->sides[1].share);
        kp_add_relative_change(table, change->sides[0].share, change->sides[1].share, 4);
        add_name_cells(table, change);
    }
    if (!kp_table_rows(table))
        return kp_no_rows_left();
    return NULL;
}

static struct kp_short_text change_text(double before, double after)
{
    struct kp_short_text result = {"new"};

    if (before > 0)
        snprintf(result.text, sizeof result.text, "%+.0f%%", (after / before - 1) * 100);
    return result;
}

static const char *name_of(const struct kp_change *change)
{
    if (!change->symbol)
        return "the total";
    if (*change->symbol)
        return change->symbol;
    return change->image;
}

/* Returns whether the row had any. */
static bool warn_of_outliers_in(struct kp_comparison *comparison,
                                const struct kp_difference *difference,
                                const struct kp_change *change)
{
    const struct kp_judgement *judgement = &change->judgement;
    size_t older = judgement->rates[0].outliers, newer = judgement->rates[1].outliers;

    if (!older && !newer)
        return false;
    const struct kp_profile *side = difference->symbolizers[newer > 0]->profile;
    KP_AUTO_FREE char *command = kp_suggest_with_measure("kp_report --by=time", side->selection);

    kp_vec_push(&comparison->warnings,
                kp_format("%s leaves out %zu old and %zu new stretches that lie far from the "
                          "others; with them its change would be %s; see them with: %s",
                          name_of(change), older, newer,
                          change_text(judgement->plain[0], judgement->plain[1]).text, command));
    return true;
}

static void warn_of_outliers(struct kp_comparison *comparison,
                             const struct kp_difference *difference,
                             const struct kp_view_options *options)
{
    size_t named = warn_of_outliers_in(comparison, difference, &difference->total);

    KP_EACH(change, &difference->rows)
        if (named < MOST_OUTLYING_ROWS_NAMED && is_shown(options, change))
            named += warn_of_outliers_in(comparison, difference, change);
}

/* The most that a cost may have risen by, in percent, as far as two standard errors go. */
static double greatest_rise(const struct kp_change *change)
{
    const struct kp_rate *rates = change->judgement.rates;
    bool open = change->judgement.verdict == KP_NOISE || change->judgement.verdict == KP_UNSURE;
    double highest = rates[1].value + 2 * sqrt(rates[0].variance + rates[1].variance);

    if (open && rates[0].value > 0)
        return 100 * (highest / rates[0].value - 1);
    return 0;
}

static void warn_of_wide_error(struct kp_comparison *comparison,
                               const struct kp_difference *difference)
{
    if (difference->total.judgement.verdict == KP_NOISE &&
        greatest_rise(&difference->total) > GRAVE_PERCENT)
        kp_vec_push(&comparison->warnings,
                    kp_format("the totals are close, but vary so much that the data cannot tell a "
                              "rise of up to %.0f%% from none",
                              greatest_rise(&difference->total)));
}

/* Up, down, or 0 for a change that is noise. */
static int direction_of(const struct kp_change *change)
{
    if (change->judgement.verdict == KP_NOISE)
        return 0;
    return KP_COMPARE(kp_change_rate(change, 1), kp_change_rate(change, 0));
}

static void warn_of_callees(struct kp_comparison *comparison, const struct kp_difference *own,
                            const struct kp_difference *inclusive)
{
    const struct kp_change *all = &inclusive->total;
    double before = kp_change_rate(all, 0), after = kp_change_rate(all, 1);
    bool large = fmax(before, after) > fmin(before, after) * (1 + NOTABLE_CHANGE);

    if (direction_of(all) && direction_of(all) != direction_of(&own->total) &&
        (large || all->judgement.verdict != KP_UNSURE))
        kp_vec_push(
            &comparison->warnings,
            kp_format(
                "this compares the code's own instructions (%s), but with all that it calls the "
                "total is %s%s; add --inclusive",
                change_text(kp_change_rate(&own->total, 0), kp_change_rate(&own->total, 1)).text,
                change_text(before, after).text,
                all->judgement.verdict == KP_UNSURE ? ", though that is unsure" : ""));
}

static struct kp_error *compare_with_callees(struct kp_comparison *comparison,
                                             const struct kp_difference *own,
                                             const struct kp_view_options *options)
{
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = {0};
    KP_CLEANUP(kp_difference_release)
    struct kp_difference inclusive = {
        .symbolizers = sides.symbolizers, .inclusive = true, .filter = own->filter};

    KP_TRY(kp_sides_query_stacks(&sides, own->symbolizers));
    KP_TRY(kp_difference_compute(&inclusive, KP_BY(IMAGE), &options->divisor));
    warn_of_callees(comparison, own, &inclusive);
    return NULL;
}

void kp_comparison_check_callees(struct kp_comparison *comparison, const struct kp_difference *own,
                                 const struct kp_view_options *options)
{
    const struct kp_profile *older = own->symbolizers[0]->profile,
                            *newer = own->symbolizers[1]->profile;

    if (!older->images.narrowed || !newer->images.narrowed ||
        !kp_measure_info(older->selection->measure)->by_event)
        return;
    KP_AUTO(kp_error) error = compare_with_callees(comparison, own, options);

    if (error)
        kp_vec_push(&comparison->warnings,
                    kp_format("the cost of callees could not be checked: %s", error->message));
}

struct kp_error *kp_comparison_of_costs(struct kp_comparison *comparison,
                                        const struct kp_difference *difference,
                                        const struct kp_view_options *options)
{
    struct kp_table *table = &comparison->table;
    struct kp_change total = difference->total;

    kp_comparison_describe(comparison, difference, &options->divisor);
    for (int i = 0; i < 2; i++) {
        kp_strings_add(&comparison->lines, comparison->sides[i].summary);
        add_cost_columns(table, options, i ? "new" : "old");
    }
    kp_table_column(table, "change_percent", "change %", 10);
    kp_table_column(table, "verdict", "verdict", 9);
    add_name_columns(table, options, difference->symbolizers[1]->profile);
    add_doubt_columns(table);
    warn_of_outliers(comparison, difference, options);
    warn_of_wide_error(comparison, difference);
    total.line = "";
    total.image = total.symbol = "(total)";
    add_change(table, &total, difference);
    KP_EACH(change, &difference->rows)
        if (is_shown(options, change))
            add_change(table, change, difference);
    /* Two sides without a wait, say, are alike, and a flat profile still has its total. */
    if (!difference->rows.count && kp_symbol_filter_is_set(&options->filter))
        return kp_no_rows_left();
    return NULL;
}

void kp_comparison_release(struct kp_comparison *comparison)
{
    for (int i = 0; i < 2; i++) {
        kp_header_release(&comparison->sides[i].header);
        free(comparison->sides[i].summary);
        kp_strings_release(&comparison->sides[i].builds);
    }
    kp_strings_release(&comparison->notes);
    kp_strings_release(&comparison->lines);
    kp_strings_release(&comparison->warnings);
    kp_table_release(&comparison->table);
}

static bool exceeds(const struct kp_change *change, enum kp_verdict verdict, double percent)
{
    return change->judgement.verdict == verdict &&
           kp_change_rate(change, 1) > kp_change_rate(change, 0) * (1 + percent / 100);
}

static bool matters(const struct kp_change *row, const struct kp_difference *difference)
{
    return kp_change_rate(row, 1) - kp_change_rate(row, 0) >=
           KP_LEAST_PART_OF_TOTAL * kp_change_rate(&difference->total, 0);
}

/* The first row, or the total, with this verdict that is over the limit; or NULL. */
static const struct kp_change *find_excess(const struct kp_difference *difference,
                                           const struct kp_view_options *options,
                                           enum kp_verdict verdict, double percent)
{
    KP_EACH(change, &difference->rows)
        if (exceeds(change, verdict, percent) && is_shown(options, change) &&
            matters(change, difference))
            return change;
    if (exceeds(&difference->total, verdict, percent))
        return &difference->total;
    return NULL;
}

struct kp_error *kp_comparison_check_limit(const struct kp_difference *difference,
                                           const struct kp_view_options *options, double percent)
{
    const struct kp_change *sure = find_excess(difference, options, KP_MORE, percent),
                           *unsure = find_excess(difference, options, KP_UNSURE, percent);

    if (!kp_difference_is_judged(difference))
        return kp_error_new(
            "--fail-over cannot be checked, as a side is too short to judge noise; %s",
            advise_more_work(difference, difference->sides[0].trials >= 2));
    if (sure)
        return kp_error_new("%s costs over %g%% more than before", name_of(sure), percent);
    if (unsure && KP_MIN(difference->sides[0].trials, difference->sides[1].trials) == 2)
        return kp_error_new("%s seems to cost over %g%% more, but two runs or stretches cannot "
                            "rule out noise; record three or more",
                            name_of(unsure), percent);
    if (unsure || greatest_rise(&difference->total) > fmax(percent, GRAVE_PERCENT))
        return kp_error_new("the data cannot tell whether %s costs over %g%% more, as it varies "
                            "too much; record for longer, or under a steadier load",
                            name_of(unsure ? unsure : &difference->total), percent);
    return NULL;
}
