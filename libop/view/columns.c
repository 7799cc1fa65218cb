#include "view/columns.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "view/figures.h"

enum {
    MOST_IMAGES_EXPLAINED = 5
};

const char *kp_view_image_name(const struct kp_view *view, uint32_t number)
{
    const struct kp_profile_image *image = view->symbolizer->profile->images.at[number];

    if (view->options->long_names && *image->image.path)
        return image->image.path;
    return image->label;
}

struct kp_error *kp_scale_prepare(struct kp_scale *scale, const struct kp_view *view,
                                  uint32_t column, double **by_slice)
{
    struct kp_profile *profile = view->symbolizer->profile;
    const struct kp_divisor *divisor = &view->options->divisor;
    KP_AUTO_VEC struct kp_denominator denominator = {0};

    assert(column < profile->columns.count);
    scale->unit = profile->columns.at[column].event.unit;
    scale->divisor = 1;
    scale->exact = kp_column_is_exact(&profile->columns.at[column]);
    if (!divisor->given || kp_amount_is_zero(profile->columns.at[column].total))
        return NULL;
    KP_TRY(kp_denominator_compute(&denominator, profile, column, divisor));
    if (divisor->unit != KP_PER_SECOND)
        scale->divisor = kp_denominator_estimate_traffic(&denominator);
    else
        scale->divisor = kp_denominator_size(&denominator);
    if (!by_slice)
        return NULL;
    *by_slice = KP_NEW_ARRAY(double, profile->slices.count);
    KP_EACH(step, &denominator)
        (*by_slice)[step->slice] = step->size;
    return NULL;
}

static void add_column(const struct kp_view *view, const char *prefix, const char *key,
                       const char *title, size_t width)
{
    KP_AUTO_FREE char *full = key ? kp_format("%s%s", prefix, key) : NULL;

    kp_table_column(view->table, full, title, width);
}

void kp_add_weight_cell(const struct kp_view *view, uint64_t weight)
{
    if (kp_view_measure(view)->unit->is_time)
        kp_table_duration(view->table, weight);
    else
        kp_table_count(view->table, weight);
}

/* Samples are alike, so their number tells their weight. Waits and allocations are not. */
static void add_measured_columns(const struct kp_view *view)
{
    const struct kp_measure_info *measure = kp_view_measure(view);
    size_t count_width = measure->counted ? KP_MAX(strlen(measure->counted) + 2, 9U) : 0;

    kp_table_column(view->table, measure->unit->key, measure->unit->title, 12);
    kp_table_column(view->table, "percent", "%", 9);
    kp_table_column(view->table, measure->count_key, measure->counted, count_width);
    if (view->options->accumulated)
        kp_table_column(view->table, "cumulative_percent", "cum. %", 11);
}

static void add_sampled_columns(const struct kp_view *view, const char *prefix)
{
    add_column(view, prefix, "samples", "samples", 9);
    if (view->options->accumulated)
        add_column(view, prefix, "cumulative_samples", "cum. samples", 14);
    add_column(view, prefix, "percent", "%", 9);
    if (view->options->accumulated)
        add_column(view, prefix, "cumulative_percent", "cum. %", 11);
}

static const char *cost_title(const struct kp_view *view, uint32_t unit)
{
    if (!kp_view_measure(view)->by_event)
        return kp_view_measure(view)->unit->cost_title;
    if (unit == KP_UNIT_TIME)
        return "time";
    return kp_unit_name(unit);
}

static void add_cost_column(const struct kp_view *view, const char *prefix, uint32_t unit)
{
    const struct kp_view_options *options = view->options;
    KP_AUTO_FREE char *key = kp_strdup("cost"), *title = kp_strdup(cost_title(view, unit));
    bool shown = options->cost && (kp_view_measure(view)->by_event || options->divisor.given);

    if (options->divisor.given) {
        kp_replace_string(&key, kp_format("cost_per_%s", kp_divisor_name(&options->divisor)));
        kp_replace_string(&title, kp_format("%s/%s", title, kp_divisor_name(&options->divisor)));
    }
    add_column(view, prefix, key, shown ? title : NULL, 15);
}

void kp_add_amount_columns(const struct kp_view *view, const char *prefix, uint32_t unit)
{
    if (!kp_view_measure(view)->by_event) {
        add_measured_columns(view);
        add_cost_column(view, prefix, unit);
        return;
    }
    add_sampled_columns(view, prefix);
    add_cost_column(view, prefix, unit);
    add_column(view, prefix, "error_percent", view->options->cost ? "error" : NULL, 9);
}

/* The 95% interval of a count of independent samples, as a share of the count. */
static void add_error_cell(const struct kp_view *view, uint64_t count, bool exact)
{
    double error = NAN;
    struct kp_short_text text = {"-"};

    if (exact)
        error = 0;
    else if (count)
        error = 196 / sqrt((double)count);

    if (error > 100)
        text = (struct kp_short_text){">100%"};
    else if (count && view->options->cost)
        snprintf(text.text, sizeof text.text, "+-%.1f%%", error);
    kp_table_number(view->table, error, text.text);
}

static void add_cost_cell(const struct kp_view *view, uint64_t weight, const struct kp_scale *scale)
{
    double cost = scale->divisor > 0 ? (double)weight / scale->divisor : NAN;

    if (!view->options->cost)
        kp_table_number(view->table, cost, "");
    else if (isnan(cost))
        kp_table_number(view->table, cost, "-");
    else
        kp_table_number(view->table, cost, kp_cost_text(cost, scale->unit).text);
}

void kp_add_amount_cells(const struct kp_view *view, struct kp_amount amount,
                         struct kp_scale *scale)
{
    struct kp_table *table = view->table;
    bool sampled = kp_view_measure(view)->by_event;

    kp_amount_add(&scale->so_far, amount);
    if (sampled)
        kp_table_count(table, amount.count);
    else
        kp_add_weight_cell(view, amount.weight);
    if (sampled && view->options->accumulated)
        kp_table_count(table, scale->so_far.count);
    kp_table_percent(table, kp_percent(amount.weight, scale->whole));
    if (!sampled)
        kp_table_count(table, amount.count);
    if (view->options->accumulated)
        kp_table_percent(table, kp_percent(scale->so_far.weight, scale->whole));
    add_cost_cell(view, amount.weight, scale);
    if (sampled)
        add_error_cell(view, amount.count, scale->exact);
}

void kp_add_self_columns(const struct kp_view *view, const char *prefix, const char *title)
{
    add_column(view, prefix, kp_view_measure(view)->unit->self_key, title, 9);
    add_column(view, prefix, "self_percent", "self %", 9);
}

void kp_add_self_cells(const struct kp_view *view, struct kp_amount self, uint64_t whole)
{
    if (kp_view_measure(view)->by_event)
        kp_table_count(view->table, self.count);
    else
        kp_add_weight_cell(view, self.weight);
    kp_table_percent(view->table, kp_percent(self.weight, whole));
}

void kp_add_address_cell(const struct kp_view *view, uint32_t image, uint64_t offset)
{
    uint64_t address = kp_binary_address(kp_symbolizer_binary(view->symbolizer, image), offset);
    KP_AUTO_FREE char *text = kp_format("%0*" PRIx64, address >> 32 ? 16 : 8, address);

    kp_table_text(view->table, text);
}

void kp_add_position_cell(const struct kp_view *view, struct kp_position position)
{
    KP_AUTO_FREE char *text = kp_position_text(&position, view->options->long_names);

    kp_table_shown_as(view->table, *position.file ? text : "", text);
}

void kp_add_inlining_columns(const struct kp_view *view)
{
    kp_table_column(view->table, NULL, "", 0);
    kp_table_column(view->table, "inlined", NULL, 0);
    kp_table_column(view->table, "inlined_into", NULL, 0);
    kp_table_column(view->table, "inlined_samples", NULL, 0);
    kp_table_json_column(view->table, "inlined_function");
    kp_table_json_column(view->table, "helper_function");
}

static const char *inlined_function(const struct kp_line *line)
{
    if (kp_line_is_from_elsewhere(line))
        return line->inner.function;
    if (kp_line_is_in_helper(line))
        return line->own.function;
    return "";
}

void kp_add_inlining_cells(const struct kp_view *view, const struct kp_totals *totals,
                           const struct kp_total *row)
{
    const struct kp_line *line = &view->symbolizer->lines.at[row->key[KP_BY_LINE]];
    bool long_names = view->options->long_names, elsewhere = kp_line_is_from_elsewhere(line),
         helper = kp_line_is_in_helper(line);
    KP_AUTO_FREE char *text = kp_inlining_text(line, long_names),
                      *inner = kp_position_text(&line->inner, long_names),
                      *outer = kp_position_text(&line->outer, long_names);
    uint64_t samples = 0;

    for (size_t i = 0; i < totals->profile->columns.count; i++)
        samples += kp_total_sums(totals, row)[i].all.count;
    uint64_t part = row->part_samples || !*text ? row->part_samples : samples;

    if (part && part < samples)
        kp_replace_string(&text, kp_format("%ju of them %s", (uintmax_t)part, text));
    if (*text)
        kp_replace_string(&text, kp_format(" /* %s */", text));
    kp_table_text(view->table, text);
    kp_table_text(view->table, elsewhere ? inner : "");
    kp_table_text(view->table, helper ? outer : "");
    kp_table_count(view->table, part);
    kp_table_text(view->table, inlined_function(line));
    kp_table_text(view->table, helper ? line->own.function : "");
}

/* The first column that has time with interrupts off beside other time, or KP_NONE. */
static uint32_t irqs_off_column(const struct kp_view *view)
{
    const struct kp_profile *profile = view->symbolizer->profile;

    if (kp_view_measure(view)->only_irqs_off)
        return KP_NONE;
    for (uint32_t i = 0; i < profile->columns.count; i++)
        if (profile->columns.at[i].irqs_off)
            return i;
    return KP_NONE;
}

void kp_add_irqs_off_columns(const struct kp_view *view)
{
    uint32_t column = irqs_off_column(view);

    if (column == KP_NONE)
        return;
    if (view->symbolizer->profile->columns.at[column].event.unit == KP_UNIT_CYCLES)
        kp_table_column(view->table, "irqs_off_cycles", "", 0);
    else
        kp_table_column(view->table, "irqs_off_ns", "", 0);
}

void kp_add_irqs_off_cells(const struct kp_view *view, const struct kp_sum *sums)
{
    uint32_t column = irqs_off_column(view);

    if (column == KP_NONE)
        return;
    uint64_t time = sums[column].irqs_off;

    if (!time) {
        kp_table_count_as(view->table, 0, "");
        return;
    }
    uint32_t unit = view->symbolizer->profile->columns.at[column].event.unit;
    KP_AUTO_FREE char *text =
        kp_format("[interrupts off: %s, %.0f%% of it]", kp_cost_with_unit(time, unit).text,
                  kp_percent(time, sums[column].all.weight));

    kp_table_count_as(view->table, time, text);
}

void kp_add_function_columns(const struct kp_view *view)
{
    if (view->options->debug_info)
        kp_table_column(view->table, "line", "linenr info", 28);
    kp_table_column(view->table, "image", "image name", 25);
    kp_table_column(view->table, "symbol", "symbol name", 0);
}

void kp_add_function_cells(const struct kp_view *view, uint32_t number, const char *shown)
{
    const struct kp_function *function = &view->symbolizer->functions.at[number];

    if (view->options->debug_info)
        kp_add_position_cell(view, kp_symbolizer_definition(view->symbolizer, number));
    kp_table_text(view->table, kp_view_image_name(view, function->image));
    kp_table_shown_as(view->table, function->label, kp_text_or(shown, function->label));
}

void kp_add_site_columns(const struct kp_view *view)
{
    bool several = kp_image_set_has_several(&view->symbolizer->profile->images);

    kp_table_column(view->table, "line", "linenr info", 0);
    kp_table_column(view->table, "image", several ? "image name" : NULL, 0);
    kp_table_column(view->table, "symbol", "symbol name", 0);
}

void kp_add_site_cells(const struct kp_view *view, struct kp_site site)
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

void kp_explain_missing_lines(struct kp_symbolizer *symbolizer, enum kp_credit credit)
{
    KP_AUTO_TOTALS struct kp_totals images = {0};

    kp_totals_compute_credited(&images, symbolizer, KP_BY(IMAGE), credit);
    for (size_t i = 0; i < KP_MIN(images.rows.count, (size_t)MOST_IMAGES_EXPLAINED); i++)
        kp_symbolizer_explain_lines(symbolizer, images.rows.at[i].key[KP_BY_IMAGE]);
}
