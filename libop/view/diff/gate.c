#include "view/diff/gate.h"

#include <math.h>
#include <stdio.h>

#include "view/diff/figure.h"
#include "view/diff/risen_line.h"
#include "view/figures.h"

/* What is taken to vary between runs, where a side has only one: of a time, and of what is counted.
 */
#define UNSEEN_IN_TIME 0.10
#define UNSEEN_IN_COUNTS 0.04
#define GRAVE_PART_OF_TOTAL 0.10

/* A figure's total, or one of its rows. */
struct entry {
    const struct kp_figure *figure;
    const struct kp_change *change;
    struct kp_gate_ruling ruling;
    size_t position;
};

typedef KP_VEC(struct entry) entry_list;

static bool is_total(const struct entry *entry)
{
    return entry->change == kp_figure_total(entry->figure);
}

static double rate_of(const struct entry *entry, int side)
{
    return fmax(kp_change_rate(entry->change, side), 0);
}

static bool may_matter(const struct entry *entry)
{
    return fmax(rate_of(entry, 0), rate_of(entry, 1)) > entry->figure->least_rise;
}

static bool is_time(const struct kp_figure *figure)
{
    const struct kp_measure_info *measure = figure->difference.symbolizers[0]->profile->measure;

    return figure->difference.aspect == KP_ASPECT_WEIGHT &&
           (measure->by_event || measure->unit->is_time);
}

static size_t list_entries(entry_list *entries, const struct kp_figures *figures)
{
    size_t tests = 0;

    KP_EACH(figure, &figures->list) {
        kp_vec_push(entries, (struct entry){.figure = *figure, .change = kp_figure_total(*figure)});
        if (!(*figure)->is_elapsed)
            KP_EACH(row, &(*figure)->difference.rows)
                kp_vec_push(entries, (struct entry){.figure = *figure, .change = row});
    }
    KP_EACH(entry, entries) {
        entry->position = (size_t)(entry - entries->at);
        tests += may_matter(entry);
    }
    return KP_MAX(tests, 1U);
}

/* Runs in turns can go on until it is sure, so there a row in doubt is not enough. */
static bool may_be_grave(const struct entry *entry)
{
    double rise = rate_of(entry, 1) - rate_of(entry, 0);

    if (!entry->figure->is_main || is_total(entry))
        return entry->figure->is_main;
    return !entry->figure->difference.paired &&
           rise > GRAVE_PART_OF_TOTAL * kp_change_rate(kp_figure_total(entry->figure), 0);
}

static void rule(struct entry *entry, double limit, size_t tests)
{
    const struct kp_figure *figure = entry->figure;
    const struct kp_extent_compared *sides = figure->difference.sides;
    struct kp_gate_terms terms = {.limit = limit, .least_rise = figure->least_rise, .tests = tests};

    if (sides[0].runs == 1 || sides[1].runs == 1)
        terms.unseen = is_time(figure) ? UNSEEN_IN_TIME : UNSEEN_IN_COUNTS;
    entry->ruling = kp_gate_rule(&entry->change->judgement, &terms);
    entry->ruling.is_grave &= may_be_grave(entry);
    if (figure->is_exact && rate_of(entry, 0) <= 0 && rate_of(entry, 1) > 0 &&
        entry->change->sides[1].amount.count >= sides[1].runs) /* so not in just one run of many */
        entry->ruling.verdict = KP_MORE;
    else if (figure->is_exact && rate_of(entry, 1) <= rate_of(entry, 0) &&
             entry->ruling.verdict == KP_UNSURE)
        entry->ruling.verdict = KP_NOISE;
}

/* As a part of the figure's larger total, so that times, counts and bytes can be ranked together.
 */
static double size_of_rise(const struct entry *entry)
{
    const struct kp_figure *figure = entry->figure;
    double whole = fmax(kp_change_rate(kp_figure_total(figure), 1),
                        figure->least_rise / KP_LEAST_PART_OF_TOTAL);

    return (rate_of(entry, 1) - rate_of(entry, 0)) / whole;
}

/* The places that got worse, the totals that did, and then the rest as the figures stand. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    bool worse = a->ruling.verdict == KP_MORE;

    if (worse != (b->ruling.verdict == KP_MORE))
        return worse ? -1 : 1;
    if (worse && is_total(a) != is_total(b))
        return is_total(a) ? 1 : -1;
    int order = worse ? KP_COMPARE(size_of_rise(b), size_of_rise(a)) : 0;

    return order ? order : KP_COMPARE(a->position, b->position);
}

static bool is_bytes(const struct kp_difference *difference)
{
    return !kp_aspect_is_count(difference->aspect) &&
           difference->symbolizers[0]->profile->measure->unit->is_bytes;
}

static struct kp_short_text cost_text(const struct entry *entry, double cost)
{
    const struct kp_difference *difference = &entry->figure->difference;
    struct kp_short_text text;

    if (entry->figure->is_elapsed || is_time(entry->figure))
        return kp_cost_text(cost,
                            entry->figure->is_elapsed ? KP_UNIT_TIME : difference->event.unit);
    snprintf(text.text, sizeof text.text, cost < 1000 ? "%.3g%s" : "%.0f%s", cost,
             is_bytes(difference) ? "B" : "");
    return text;
}

static void add_columns(struct kp_table *table)
{
    kp_table_column(table, "verdict", "verdict", 0);
    kp_table_column(table, "change_percent", "change %", 0);
    kp_table_column(table, "old_cost", "old", 0);
    kp_table_column(table, "new_cost", "new", 0);
    kp_table_column(table, "per", "per", 0);
    kp_table_column(table, "figure", "figure", 0);
    kp_table_column(table, "image", NULL, 0);
    kp_table_column(table, "symbol", "symbol name", 0);
    kp_table_column(table, "line", "line", 0);
    kp_table_column(table, "callee", "mostly in", 0);
    kp_table_json_column(table, "greatest_percent");
}

static void add_row(struct kp_table *table, const struct entry *entry)
{
    KP_CLEANUP(kp_risen_line_release) struct kp_risen_line risen = {0};

    if (!is_total(entry) && entry->ruling.verdict != KP_LESS)
        risen = kp_risen_line_find(&entry->figure->difference, entry->change);
    kp_table_text(
        table, entry->ruling.verdict == KP_NOISE ? "ok" : kp_verdict_name(entry->ruling.verdict));
    kp_add_relative_change(table, rate_of(entry, 0), rate_of(entry, 1), 1);
    for (int side = 0; side < 2; side++)
        kp_table_number(table, rate_of(entry, side), cost_text(entry, rate_of(entry, side)).text);
    kp_table_text(table, entry->figure->per);
    kp_table_shown_as(table, entry->figure->key, entry->figure->title);
    kp_table_text(table, is_total(entry) ? "(total)" : entry->change->image);
    kp_table_text(table, is_total(entry) ? "(total)" : entry->change->symbol);
    kp_table_text(table, risen.line ? risen.line : "");
    kp_table_text(table, risen.callee ? risen.callee : "");
    kp_table_number(table, entry->ruling.greatest_rise, "");
}

/* A row that is merely open is shown only if it looks worse, and nothing surely is. */
static bool is_shown(const struct entry *entry, double limit, bool failed)
{
    double rise = rate_of(entry, 1) - rate_of(entry, 0);

    if (is_total(entry))
        return rate_of(entry, 0) > 0 || rate_of(entry, 1) > 0;
    if (entry->ruling.verdict == KP_UNSURE)
        return !failed && rise > fmax(rate_of(entry, 0) * limit / 100, entry->figure->least_rise);
    return entry->ruling.verdict != KP_NOISE;
}

static char *name_of(const struct entry *entry)
{
    if (is_total(entry))
        return kp_format("the total of '%s'", entry->figure->title);
    return kp_format("'%s' in %s", entry->figure->title, entry->change->symbol);
}

static char *describe_rise(const struct entry *entry)
{
    KP_AUTO_FREE char *name = name_of(entry);

    return kp_format("%s went from %s to %s for each %s", name,
                     cost_text(entry, rate_of(entry, 0)).text,
                     cost_text(entry, rate_of(entry, 1)).text, entry->figure->per);
}

/* The first that is open and grave, or else open. */
static const struct entry *find_open(const entry_list *entries)
{
    const struct entry *open = NULL;

    KP_EACH(entry, entries) {
        if (entry->ruling.is_grave)
            return entry;
        if (!open && entry->ruling.verdict == KP_UNSURE)
            open = entry;
    }
    return open;
}

static void conclude_open(struct kp_gate *gate, const struct entry *open, bool in_turns)
{
    const char *remedy = in_turns ? "allow more runs, or make each longer or steadier"
                                  : "kp_diff --run records the two in turns until it can tell";
    KP_AUTO_FREE char *rise = describe_rise(open), *name = name_of(open);

    gate->verdict = KP_GATE_UNSURE;
    if (open->ruling.is_grave) {
        gate->verdict = KP_GATE_UNJUDGED;
        gate->conclusion = kp_format("%s, which is probably no chance; %s", rise, remedy);
    } else if (isfinite(open->ruling.greatest_rise)) {
        gate->conclusion =
            kp_format("nothing is surely worse, but noise could hide a rise of %.0f%% of %s; %s",
                      open->ruling.greatest_rise, name, remedy);
    } else {
        gate->conclusion = kp_format("nothing is surely worse, but %s; %s", rise, remedy);
    }
}

static void conclude(struct kp_gate *gate, const entry_list *entries,
                     const struct kp_difference *running, double limit)
{
    const struct entry *open = find_open(entries);

    assert(entries->at); /* there is always a total */
    if (entries->at->ruling.verdict == KP_MORE) {
        gate->verdict = KP_GATE_FAIL;
        gate->conclusion = describe_rise(entries->at);
    } else if (!kp_difference_is_judged(running)) {
        gate->verdict = KP_GATE_UNJUDGED;
        gate->conclusion = kp_strdup("a side is too short to judge noise; keep the driver busy for "
                                     "5 s on end, or record several runs");
    } else if (open) {
        conclude_open(gate, open, running->paired);
    } else {
        gate->conclusion = kp_format("nothing that matters costs over %g%% more", limit);
    }
}

static void describe(struct kp_gate *gate, const struct kp_figures *figures)
{
    const struct kp_difference *running = &figures->list.at[0]->difference;
    struct kp_comparison *comparison = &gate->comparison;

    kp_comparison_describe(comparison, running, &figures->divisor);
    for (int i = 0; i < 2; i++)
        kp_strings_add(&comparison->lines, comparison->sides[i].summary);
    if (*figures->divisor.device)
        kp_vec_push(
            &comparison->lines,
            kp_format("Costs are for each %s of %s%s", comparison->per, figures->divisor.device,
                      figures->divisor.given ? "" : ", the busiest device; --per names another"));
    KP_EACH(warning, &figures->warnings)
        kp_strings_add(&comparison->warnings, *warning);
}

struct kp_error *kp_gate_compute(struct kp_gate *gate, struct kp_sides *sides,
                                 const struct kp_view_options *options, double limit)
{
    KP_CLEANUP(kp_figures_release) struct kp_figures figures = {0};
    KP_AUTO_VEC entry_list entries = {0};

    KP_TRY(kp_figures_compute(&figures, sides, options));
    if (!figures.list.at[0]->difference.rows.count)
        return kp_no_rows_left();
    size_t tests = list_entries(&entries, &figures);

    KP_EACH(entry, &entries)
        rule(entry, limit, tests);
    kp_vec_sort(&entries, compare_entries);
    conclude(gate, &entries, &figures.list.at[0]->difference, limit);
    describe(gate, &figures);
    add_columns(&gate->comparison.table);
    KP_EACH(entry, &entries)
        if (is_shown(entry, limit, gate->verdict == KP_GATE_FAIL))
            add_row(&gate->comparison.table, entry);
    kp_table_fit_columns(&gate->comparison.table);
    gate->comparison.verdict = kp_gate_verdict_name(gate->verdict);
    gate->comparison.conclusion = gate->conclusion;
    return NULL;
}

void kp_gate_release(struct kp_gate *gate)
{
    kp_comparison_release(&gate->comparison);
    free(gate->conclusion);
    *gate = (struct kp_gate){0};
}

const char *kp_gate_verdict_name(enum kp_gate_verdict verdict)
{
    static const char *const names[] = {[KP_GATE_PASS] = "pass",
                                        [KP_GATE_UNSURE] = "unsure",
                                        [KP_GATE_UNJUDGED] = "unjudged",
                                        [KP_GATE_FAIL] = "fail"};

    return names[verdict];
}
