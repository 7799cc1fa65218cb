#include "view/measures/waits.h"

#include "view/figures.h"

enum {
    WAKERS_IN_TEXT = 3,
    /* Being preempted now and then is the machine's doing, so it takes this many times more. */
    PREEMPTION_FACTOR = 10
};

static const struct kp_detail *reason_of(const struct kp_place *place)
{
    return kp_detail_of(KP_STACK_WAITS, place->detail);
}

static char *list_wakers(const struct kp_symbolizer *symbolizer, const struct kp_place *place)
{
    struct kp_buf text = {0};

    if (place->wakers.count && reason_of(place)->is_lock)
        kp_buf_puts(&text, "held by ");
    for (size_t i = 0; i < KP_MIN(place->wakers.count, (size_t)WAKERS_IN_TEXT); i++) {
        KP_AUTO_FREE char *name = kp_site_text(symbolizer, place->wakers.at[i].site);

        kp_buf_printf(&text, "%s%s x%ju", i ? ", " : "", name,
                      (uintmax_t)place->wakers.at[i].waits);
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
    KP_EACH(waker, &place->wakers) {
        kp_add_site_cells(&list, waker->site);
        kp_table_count(list.table, waker->waits);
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
}

static void add_cells(const struct kp_view *view, const struct kp_measure_info *measure,
                      const struct kp_place *place)
{
    (void)measure;
    kp_table_count(view->table, place->amount.count);
    kp_table_duration(view->table, place->longest);
    kp_table_duration(view->table, place->runnable);
    kp_table_text(view->table, reason_of(place)->name);
    kp_add_site_cells(view, place->site);
    add_wakers_cell(view, place);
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

static char *describe_waker(const struct kp_symbolizer *symbolizer, const struct kp_place *place)
{
    if (!place->wakers.count || place->detail == KP_WAIT_SLEEP)
        return kp_strdup("");
    KP_AUTO_FREE char *name = kp_site_text(symbolizer, place->wakers.at->site);

    return kp_format("; %s %s%s", reason_of(place)->is_lock ? "the holder was" : "it was woken by",
                     place->wakers.count > 1 ? "mostly " : "", name);
}

static void find_wait(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                      const struct kp_place *place)
{
    static const char *const verbs[KP_WAIT_REASONS] = {
        [KP_WAIT_OTHER] = "was off the CPU",
        [KP_WAIT_MUTEX] = "waited for a mutex",
        [KP_WAIT_RWSEM] = "waited for an rwsem",
        [KP_WAIT_COMPLETION] = "waited for a completion",
        [KP_WAIT_QUEUE] = "waited on a wait queue",
        [KP_WAIT_SLEEP] = "slept",
        [KP_WAIT_IO] = "waited for I/O",
        [KP_WAIT_PREEMPTED] = "was preempted",
    };
    uint64_t least = findings->least_time;

    if (place->detail == KP_WAIT_PREEMPTED)
        least *= PREEMPTION_FACTOR;
    if (reason_of(place)->is_idle || place->amount.weight < least)
        return;
    struct kp_finding *finding = kp_findings_add_place(findings, "wait", symbolizer, place);
    struct kp_short_text total = kp_duration_text((double)place->amount.weight);
    KP_AUTO_FREE char *waker = describe_waker(symbolizer, place);

    finding->time = place->amount.weight;
    if (place->amount.count > 1)
        finding->text = kp_format("It %s %ju times, for %s in all and %s at most%s.",
                                  verbs[place->detail], (uintmax_t)place->amount.count, total.text,
                                  kp_duration_text((double)place->longest).text, waker);
    else
        finding->text = kp_format("It %s for %s%s.", verbs[place->detail], total.text, waker);
}

const struct kp_measure_view kp_waits_view = {
    .add_columns = add_columns,
    .add_cells = add_cells,
    .list_caveats = list_caveats,
    .find = find_wait,
};
