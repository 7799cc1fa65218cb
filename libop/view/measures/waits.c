#include "view/measures/waits.h"

#include "view/figures.h"
#include "view/measures/waiting.h"

enum {
    WAKERS_IN_TEXT = 3
};

static const struct kp_detail *reason_of(const struct kp_place *place)
{
    return kp_detail_of(KP_STACK_WAITS, place->detail);
}

/* Holders that share the waits are told apart by their time. */
static void put_share(struct kp_buf *text, const struct kp_place *place,
                      const struct kp_waker *waker)
{
    if (reason_of(place)->is_lock && place->wakers.count > 1)
        kp_buf_printf(text, " for %s", kp_duration_text((double)waker->time).text);
    else
        kp_buf_printf(text, " x%ju", (uintmax_t)waker->waits);
}

static char *list_wakers(const struct kp_symbolizer *symbolizer, const struct kp_place *place)
{
    struct kp_buf text = {0};

    if (place->wakers.count && reason_of(place)->is_lock)
        kp_buf_puts(&text, "held by ");
    for (size_t i = 0; i < KP_MIN(place->wakers.count, (size_t)WAKERS_IN_TEXT); i++) {
        KP_AUTO_FREE char *name = kp_site_text(symbolizer, place->wakers.at[i].site);

        kp_buf_printf(&text, "%s%s", i ? ", " : "", name);
        put_share(&text, place, &place->wakers.at[i]);
    }
    if (place->wakers.count > WAKERS_IN_TEXT)
        kp_buf_printf(&text, " and %zu more", place->wakers.count - WAKERS_IN_TEXT);
    return kp_buf_text(&text);
}

static void add_wakers_cell(const struct kp_view *view, const struct kp_place *place)
{
    KP_AUTO_FREE char *text = list_wakers(view->symbolizer, place);
    struct kp_view list = *view;

    list.table = kp_table_list(view->table, text);
    kp_add_site_columns(&list);
    kp_table_column(list.table, "waits", NULL, 0);
    if (reason_of(place)->is_lock)
        kp_table_column(list.table, "total_ns", NULL, 0);
    KP_EACH(waker, &place->wakers) {
        kp_add_site_cells(&list, waker->site);
        kp_table_count(list.table, waker->waits);
        if (reason_of(place)->is_lock)
            kp_table_duration(list.table, waker->time);
    }
}

static void add_columns(const struct kp_view *view, const struct kp_measure_info *measure)
{
    kp_table_column(view->table, measure->count_key, measure->counted, 0);
    kp_table_column(view->table, "max_ns", "longest", 0);
    kp_table_column(view->table, "runnable_ns", "runnable", 0);
    kp_table_column(view->table, "kind", "kind", 0);
    kp_add_site_columns(view);
    kp_table_column(view->table, "woken_by", "woken by", 0);
    kp_table_json_column(view->table, "part");
}

static void add_cells(const struct kp_view *view, const struct kp_measure_info *measure,
                      const struct kp_place *place)
{
    (void)measure;
    kp_table_count(view->table, place->amount.count);
    kp_table_duration(view->table, place->longest);
    kp_table_duration(view->table, place->runnable);
    kp_table_shown_as(view->table, kp_wait_reason_name(reason_of(place)->reason),
                      reason_of(place)->name);
    kp_add_site_cells(view, place->site);
    add_wakers_cell(view, place);
    kp_table_text(view->table, kp_text_or(reason_of(place)->others_part, "waited"));
}

static void list_caveats(const struct kp_profile *profile, struct kp_strings *lines)
{
    const struct kp_column *column = profile->columns.at;

    if (column->estimated)
        kp_vec_push(
            lines,
            kp_format("waits shorter than %s were sampled, so %.1f%% of this time, and those "
                      "waits' number, is an unbiased estimate; all longer ones were kept",
                      kp_duration_text((double)column->exact_from).text,
                      kp_percent(column->estimated, column->total.weight)));
    if (column->idle)
        kp_vec_push(lines, kp_format("threads that waited %s for work are idle, and in no total; "
                                     "--idle-waits counts them",
                                     kp_duration_text((double)column->idle).text));
}

/* It looks at whole stacks, and naming their frames only adds to the symbolizer's tables. */
static void find_wait(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                      const struct kp_place *place)
{
    kp_find_wait(findings, (struct kp_symbolizer *)symbolizer, place);
}

const struct kp_measure_view kp_waits_view = {
    .add_columns = add_columns,
    .add_cells = add_cells,
    .list_caveats = list_caveats,
    .find = find_wait,
};
