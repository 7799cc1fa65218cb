#include "view/report/flat.h"

#include "base/unicode.h"
#include "view/figures.h"

struct flat {
    const struct kp_view *view;
    const struct kp_profile *profile;
    struct kp_totals totals;
    struct kp_scale scales[KP_MOST_COLUMNS];
    double *slice_sizes[KP_MOST_COLUMNS]; /* with --per and --by=time */
};

static void flat_release(struct flat *flat)
{
    kp_totals_release(&flat->totals);
    for (size_t i = 0; i < KP_MOST_COLUMNS; i++)
        free(flat->slice_sizes[i]);
}

static bool sums_by(const struct flat *flat, enum kp_dimension dimension)
{
    return flat->totals.by >> dimension & 1;
}

static enum kp_credit credit_of(const struct kp_view *view)
{
    if (view->options->inclusive)
        return KP_CREDIT_SELECTED;
    return kp_own_credit(view->symbolizer->profile);
}

static struct kp_position position_of(const struct flat *flat, const struct kp_total *row)
{
    struct kp_symbolizer *symbolizer = flat->view->symbolizer;

    if (sums_by(flat, KP_BY_LINE))
        return symbolizer->lines.at[row->key[KP_BY_LINE]].own;
    if (!sums_by(flat, KP_BY_ADDRESS))
        return kp_symbolizer_definition(symbolizer, row->key[KP_BY_SYMBOL]);
    uint32_t line = kp_symbolizer_line(symbolizer, row->key[KP_BY_ADDRESS]);

    return symbolizer->lines.at[line].inner;
}

static uint64_t offset_of(const struct flat *flat, const struct kp_total *row)
{
    if (sums_by(flat, KP_BY_ADDRESS))
        return flat->profile->locations.at[row->key[KP_BY_ADDRESS]].offset;
    return flat->view->symbolizer->functions.at[row->key[KP_BY_SYMBOL]].offset;
}

static const char *app_of(const struct flat *flat, const struct kp_total *row)
{
    return flat->totals.apps.list.at[row->key[KP_BY_APP]];
}

static int compare_by(const struct flat *flat, enum kp_sort_key key, const struct kp_total *a,
                      const struct kp_total *b)
{
    if (key == KP_SORT_SAMPLE)
        return KP_COMPARE(kp_total_sums(&flat->totals, b)->all.weight,
                          kp_total_sums(&flat->totals, a)->all.weight);
    if (key == KP_SORT_APP && sums_by(flat, KP_BY_APP))
        return strcmp(app_of(flat, a), app_of(flat, b));
    if (key == KP_SORT_IMAGE || key == KP_SORT_APP)
        return strcmp(flat->profile->images.at[a->key[KP_BY_IMAGE]]->label,
                      flat->profile->images.at[b->key[KP_BY_IMAGE]]->label);
    if (!sums_by(flat, KP_BY_SYMBOL))
        return 0;
    if (key == KP_SORT_SYMBOL)
        return kp_function_compare(flat->view->symbolizer, a->key[KP_BY_SYMBOL],
                                   b->key[KP_BY_SYMBOL]);
    if (key == KP_SORT_VMA)
        return KP_COMPARE(offset_of(flat, a), offset_of(flat, b));
    struct kp_position left = position_of(flat, a), right = position_of(flat, b);

    return kp_position_compare(&left, &right);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct flat *flat = context;
    const struct kp_view_options *options = flat->view->options;
    const struct kp_total *a = left, *b = right;
    int order = 0;

    for (size_t i = 0; i < options->sort_keys && !order; i++)
        order = compare_by(flat, options->order[i], a, b);
    if (!options->sort_keys && sums_by(flat, KP_BY_TIME))
        order = KP_COMPARE(flat->profile->slices.at[a->key[KP_BY_TIME]].slice.start,
                           flat->profile->slices.at[b->key[KP_BY_TIME]].slice.start);
    if (!order)
        order = kp_totals_compare(&flat->totals, a, b);
    return options->reverse ? -order : order;
}

static void add_figure_columns(const struct flat *flat)
{
    const struct kp_view *view = flat->view;

    KP_EACH(column, &flat->profile->columns) {
        KP_AUTO_FREE char *prefix =
            flat->profile->columns.count > 1 ? kp_format("%s.", column->label) : kp_strdup("");

        kp_add_amount_columns(view, prefix, column->event.unit);
        if (view->options->inclusive)
            kp_add_self_columns(view, prefix, "self");
    }
    if (kp_view_measure(flat->view)->mixes_waiting) {
        kp_table_column(view->table, "running_ns", "running", 10);
        kp_table_column(view->table, "waiting_ns", "waiting", 10);
    }
}

static void add_figure_cells(struct flat *flat, const struct kp_total *row)
{
    const struct kp_sum *sums = kp_total_sums(&flat->totals, row);

    for (size_t i = 0; i < flat->profile->columns.count; i++) {
        if (flat->slice_sizes[i])
            flat->scales[i].divisor = flat->slice_sizes[i][row->key[KP_BY_TIME]];
        kp_add_amount_cells(flat->view, sums[i].all, &flat->scales[i]);
        if (flat->view->options->inclusive)
            kp_add_self_cells(flat->view, sums[i].self, flat->scales[i].whole);
    }
    if (kp_view_measure(flat->view)->mixes_waiting) {
        kp_table_duration(flat->view->table, sums->all.weight - sums->waiting);
        kp_table_duration(flat->view->table, sums->waiting);
    }
}

static void add_circumstance_columns(const struct flat *flat)
{
    struct kp_table *table = flat->view->table;

    if (sums_by(flat, KP_BY_TIME)) {
        kp_table_column(table, "time", "time", 25);
        kp_table_column(table, "time_ns", NULL, 0);
        kp_table_column(table, "duration_ns", "length", 9);
    }
    if (sums_by(flat, KP_BY_CPU))
        kp_table_column(table, "cpu", "cpu", 5);
    if (sums_by(flat, KP_BY_CONTEXT))
        kp_table_column(table, "context", "context", 9);
    if (sums_by(flat, KP_BY_DEVICE))
        kp_table_column(table, "device", "device", 17);
    if (sums_by(flat, KP_BY_FIELD))
        kp_table_column(table, "field", flat->profile->query.field, 25);
    if (sums_by(flat, KP_BY_TASK)) {
        kp_table_column(table, "tgid", "tgid", 9);
        kp_table_column(table, "tid", "tid", 9);
        kp_table_column(table, "comm", "task", 17);
    }
}

static void add_circumstance_cells(const struct flat *flat, const struct kp_total *row)
{
    struct kp_table *table = flat->view->table;

    if (sums_by(flat, KP_BY_TIME)) {
        struct kp_slice slice = flat->profile->slices.at[row->key[KP_BY_TIME]].slice;

        kp_table_text(table, kp_moment_text(slice.start).text);
        kp_table_count(table, slice.start);
        kp_table_duration(table, slice.end - slice.start);
    }
    if (sums_by(flat, KP_BY_CPU))
        kp_table_count(table, row->key[KP_BY_CPU]);
    if (sums_by(flat, KP_BY_CONTEXT))
        kp_table_text(table, kp_context_name((enum kp_context)row->key[KP_BY_CONTEXT]));
    if (sums_by(flat, KP_BY_DEVICE)) {
        const char *device = kp_profile_device(flat->profile, row->key[KP_BY_DEVICE]);

        kp_table_shown_as(table, device, kp_nonempty_or(device, "(unknown)"));
    }
    if (sums_by(flat, KP_BY_FIELD)) {
        const char *value = kp_profile_field(flat->profile, row->key[KP_BY_FIELD]);

        kp_table_shown_as(table, value, kp_nonempty_or(value, "(none)"));
    }
    if (sums_by(flat, KP_BY_TASK)) {
        const struct kp_task *task = &flat->profile->tasks.at[row->key[KP_BY_TASK]];

        kp_table_count(table, task->tgid);
        kp_table_count(table, task->tid);
        kp_table_shown_as(table, task->comm, kp_nonempty_or(task->comm, "(unknown)"));
    }
}

static void add_name_columns(const struct flat *flat)
{
    struct kp_table *table = flat->view->table;
    bool several = kp_image_set_has_several(&flat->profile->images);

    if (sums_by(flat, KP_BY_SOURCE))
        kp_table_column(table, "source", "source", 0);
    if (flat->view->options->debug_info)
        kp_table_column(table, "line", "linenr info", 28);
    if (sums_by(flat, KP_BY_IMAGE)) {
        kp_table_column(table, "image",
                        several || !sums_by(flat, KP_BY_SYMBOL) ? "image name" : NULL, 25);
        kp_table_column(table, "build_id", NULL, 0);
    }
    if (sums_by(flat, KP_BY_APP))
        kp_table_column(table, "app", "app name", 25);
    if (sums_by(flat, KP_BY_SYMBOL)) {
        kp_table_column(table, "symbol", "symbol name", 0);
        kp_table_column(table, "section", NULL, 0);
    }
}

static void add_name_cells(const struct flat *flat, const struct kp_total *row, bool detail)
{
    const struct kp_view *view = flat->view;
    uint32_t image = row->key[KP_BY_IMAGE];

    if (sums_by(flat, KP_BY_SOURCE))
        kp_table_text(view->table, flat->totals.sources.list.at[row->key[KP_BY_SOURCE]]);
    if (view->options->debug_info)
        kp_add_position_cell(view, position_of(flat, row));
    if (sums_by(flat, KP_BY_IMAGE)) {
        kp_table_text(view->table, detail ? "" : kp_view_image_name(view, image));
        kp_table_text(view->table,
                      kp_build_id_full_text(&flat->profile->images.at[image]->image.id).text);
    }
    if (sums_by(flat, KP_BY_APP))
        kp_table_shown_as(view->table, app_of(flat, row),
                          kp_nonempty_or(app_of(flat, row), "(kernel)"));
    if (sums_by(flat, KP_BY_SYMBOL)) {
        const struct kp_function *function =
            &view->symbolizer->functions.at[row->key[KP_BY_SYMBOL]];

        kp_table_text(view->table, detail ? "" : function->label);
        kp_table_text(view->table, function->section);
    }
}

static void add_columns(const struct flat *flat)
{
    if (flat->view->options->show_address)
        kp_table_column(flat->view->table, "vma", "vma", 9);
    add_figure_columns(flat);
    add_circumstance_columns(flat);
    add_name_columns(flat);
    if (sums_by(flat, KP_BY_LINE))
        kp_add_inlining_columns(flat->view);
    if (sums_by(flat, KP_BY_SYMBOL))
        kp_add_irqs_off_columns(flat->view);
}

/* A `detail` is an address under its function's row: indented, and with no names of its own. */
static void add_row(struct flat *flat, const struct kp_total *row, bool detail)
{
    const struct kp_view *view = flat->view;

    if (view->options->show_address)
        kp_add_address_cell(view, row->key[KP_BY_IMAGE], offset_of(flat, row));
    add_figure_cells(flat, row);
    add_circumstance_cells(flat, row);
    add_name_cells(flat, row, detail);
    if (sums_by(flat, KP_BY_LINE))
        kp_add_inlining_cells(view, &flat->totals, row);
    if (sums_by(flat, KP_BY_SYMBOL))
        kp_add_irqs_off_cells(view, kp_total_sums(&flat->totals, row));
    *kp_table_style(view->table) =
        (struct kp_table_row_style){.indented = detail, .heat = kp_total_share(&flat->totals, row)};
}

/* As in opreport, leaving functions out makes the shares those of the ones that remain. */
static void set_wholes(struct flat *flat)
{
    for (size_t i = 0; i < flat->profile->columns.count; i++) {
        KP_EACH(row, &flat->totals.rows)
            flat->scales[i].whole += kp_total_sums(&flat->totals, row)[i].all.weight;
        if (flat->view->options->inclusive)
            flat->scales[i].whole = flat->totals.whole[i].weight;
    }
}

static struct kp_error *compute(struct flat *flat, unsigned by)
{
    const struct kp_view *view = flat->view;

    for (uint32_t i = 0; i < flat->profile->columns.count; i++)
        KP_TRY(kp_scale_prepare(&flat->scales[i], view, i,
                                by & KP_BY(TIME) ? &flat->slice_sizes[i] : NULL));
    kp_totals_compute_credited(&flat->totals, view->symbolizer, by, credit_of(view));
    if ((by & KP_BY(LINE)) && !view->options->details)
        kp_totals_merge_lines(&flat->totals);
    kp_totals_filter(&flat->totals, &view->options->filter);
    set_wholes(flat);
    return NULL;
}

static bool is_shown(const struct flat *flat, const struct kp_total *row)
{
    for (size_t i = 0; i < flat->profile->columns.count; i++)
        if (kp_percent(kp_total_sums(&flat->totals, row)[i].all.weight, flat->scales[i].whole) >=
            flat->view->options->threshold)
            return true;
    return false;
}

/* The count that opreport writes behind an event's name. */
static uint64_t count_of(const struct kp_event_info *event)
{
    if (event->count)
        return event->count;
    return event->period ? event->period : event->rate;
}

static void add_summary_titles(const struct flat *flat)
{
    struct kp_buf lines[3] = {0};

    KP_EACH(column, &flat->profile->columns) {
        uint64_t count = count_of(&column->event);
        KP_AUTO_FREE char *title = kp_format("%s:%ju", column->label, (uintmax_t)count);
        KP_AUTO_FREE char *printable = kp_printable(title);

        kp_buf_printf(&lines[0], strlen(printable) > 17 ? "%.14s...|" : "%17s|", printable);
        kp_buf_puts(&lines[1], "  samples|      %|");
        kp_buf_puts(&lines[2], "------------------");
        kp_table_column(flat->view->table, NULL, "", 10);
        kp_table_column(flat->view->table, NULL, "", 8);
    }
    kp_table_column(flat->view->table, NULL, "", 0);
    for (size_t i = 0; i < KP_COUNT(lines); i++)
        kp_vec_push(&flat->view->table->title_lines, kp_buf_text(&lines[i]));
}

/* opreport's list of binaries has a layout of its own. */
static void add_summary(const struct flat *flat)
{
    struct kp_table *table = flat->view->table;

    add_summary_titles(flat);
    KP_EACH(row, &flat->totals.rows) {
        if (!is_shown(flat, row))
            continue;
        for (size_t i = 0; i < flat->profile->columns.count; i++) {
            struct kp_amount amount = kp_total_sums(&flat->totals, row)[i].all;
            KP_AUTO_FREE char *count = kp_format("%9ju", (uintmax_t)amount.count);

            kp_table_count_as(table, amount.count, count);
            kp_table_percent(table, kp_percent(amount.weight, flat->scales[i].whole));
        }
        kp_table_text(table, kp_view_image_name(flat->view, row->key[KP_BY_IMAGE]));
    }
}

/* Orders by all dimensions but the address, which is the last. */
static int compare_owners(const struct kp_total *a, const struct kp_total *b)
{
    return memcmp(a->key, b->key, KP_BY_ADDRESS * sizeof *a->key);
}

static int compare_details(const void *left, const void *right, void *flat)
{
    int order = compare_owners(left, right);

    if (order)
        return order;
    return KP_COMPARE(offset_of(flat, left), offset_of(flat, right));
}

/* The first of the sorted addresses that does not come before the row's own. */
static const struct kp_total *first_detail(const struct flat *details, const struct kp_total *row)
{
    size_t low = 0, high = details->totals.rows.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_owners(&details->totals.rows.at[middle], row) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return details->totals.rows.at + low;
}

static void add_details(struct flat *details, const struct flat *flat, const struct kp_total *row)
{
    const struct kp_total *detail = first_detail(details, row);
    const struct kp_total *end = details->totals.rows.at + details->totals.rows.count;

    for (size_t i = 0; i < flat->profile->columns.count && !flat->view->options->global_percent;
         i++) {
        details->scales[i].whole = kp_total_sums(&flat->totals, row)[i].all.weight;
        details->scales[i].so_far = (struct kp_amount){0};
    }
    for (; detail < end && compare_owners(detail, row) == 0; detail++)
        add_row(details, detail, true);
}

static struct kp_error *add_rows(struct flat *flat, bool with_details)
{
    KP_CLEANUP(flat_release) struct flat details = {.view = flat->view, .profile = flat->profile};

    if (with_details) {
        KP_TRY(compute(&details, flat->totals.by | KP_BY(ADDRESS)));
        kp_vec_sort_with(&details.totals.rows, compare_details, &details);
    }
    add_columns(flat);
    KP_EACH(row, &flat->totals.rows) {
        if (!is_shown(flat, row))
            continue;
        add_row(flat, row, false);
        if (with_details)
            add_details(&details, flat, row);
    }
    return NULL;
}

static struct kp_error *check_field(const struct kp_profile *profile)
{
    if (!kp_profile_has(profile, KP_BY(FIELD)) || profile->field_values.list.count)
        return NULL;
    if (!profile->field_names.list.count)
        return kp_error_new("only tracepoints and drops have fields; record one, as with "
                            "kp_record -e skb:kfree_skb, or give --drops");
    KP_AUTO_FREE char *names = kp_strings_join(&profile->field_names.list, ", ");

    return kp_error_new("no field '%s' was recorded; there are: %s", profile->query.field, names);
}

static void explain_missing_folders(struct kp_symbolizer *symbolizer)
{
    const struct kp_image_set *images = &symbolizer->profile->images;

    for (uint32_t i = 0; i < images->count; i++)
        if (images->at[i]->selected &&
            (images->narrowed || images->at[i]->image.kind == KP_IMAGE_KERNEL))
            kp_symbolizer_explain_lines(symbolizer, i);
}

struct kp_error *kp_flat_view(const struct kp_view *view)
{
    const struct kp_view_options *options = view->options;
    KP_CLEANUP(flat_release)
    struct flat flat = {.view = view, .profile = view->symbolizer->profile};

    KP_TRY(check_field(flat.profile));
    if (options->by & KP_BY(SOURCE))
        explain_missing_folders(view->symbolizer);
    if (options->debug_info)
        kp_explain_missing_lines(view->symbolizer, credit_of(view));
    unsigned by = options->by;

    if (options->details && options->for_data)
        by |= KP_BY(ADDRESS);
    KP_TRY(compute(&flat, by));
    if (options->sort_keys || options->reverse || sums_by(&flat, KP_BY_TIME))
        kp_vec_sort_with(&flat.totals.rows, compare_rows, &flat);
    if (!options->for_data && options->by == KP_BY(IMAGE) && !options->cost &&
        !options->accumulated && credit_of(view) == KP_CREDIT_INNERMOST)
        add_summary(&flat);
    else
        KP_TRY(add_rows(&flat, options->details && !options->for_data));
    if (!kp_table_rows(view->table))
        return kp_no_rows_left();
    return NULL;
}
