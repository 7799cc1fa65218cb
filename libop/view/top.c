#include "view/top.h"

#include <inttypes.h>

#include "profile/select/command_words.h"
#include "view/measures/measure_view.h"
#include "view/report/annotation.h"
#include "view/report/flat.h"
#include "view/report/graph.h"

#define SMALLEST_SHARE 0.1
enum {
    MOST_REMARKS = 50
};

static void hear(struct kp_top *top, const char *message, bool is_warning)
{
    kp_note_list_add(&top->screen.warnings, message, is_warning);
    if (kp_note_list_add(&top->remarks, message, is_warning) && top->remarks.count > MOST_REMARKS) {
        free(top->remarks.at[0].text);
        kp_vec_erase(&top->remarks, 0, 1);
    }
}

static void hear_note(void *top, const char *message)
{
    hear(top, message, false);
}

static void hear_warning(void *top, const char *message)
{
    hear(top, message, true);
}

static char *describe_source(const struct kp_top *top)
{
    const struct kp_run *run = kp_live_run(&top->live);
    struct kp_short_text moment = kp_moment_text(top->live.span.end);
    const char *clock = top->live.span.end ? strchr(moment.text, ' ') + 1 : "--:--:--";
    struct kp_buf text = {0};

    kp_buf_printf(&text, "kp_top  %.8s  last %.1f s  ", clock, kp_seconds(top->live.duration));
    if (top->paused)
        kp_buf_puts(&text, "PAUSED  ");
    if (top->live.recent.state.paused && top->live.duration)
        kp_buf_puts(&text, "(the daemon is paused)  ");
    for (size_t i = 0; run && i < run->events.count; i++)
        kp_buf_printf(&text, "%s%s  ", run->events.at[i].name,
                      run->events.at[i].flags & KP_EVENT_FALLBACK ? " (timer)" : "");
    kp_buf_puts(&text, top->is_own_daemon ? "own recording" : top->live.directory);
    return kp_buf_text(&text);
}

/* Of all CPUs, whatever is selected. */
static char *describe_machine(const struct kp_top *top)
{
    struct kp_live_overview overview = kp_live_overview(&top->live);
    const uint64_t *counters = overview.counters;
    struct kp_buf text = {0};

    kp_buf_printf(&text, "%" PRIu64 " sample%s, %" PRIu64 " lost%s", counters[KP_STORED],
                  kp_plural(counters[KP_STORED]),
                  counters[KP_LOST_SAMPLES] + counters[KP_DROPPED_DISK] +
                      counters[KP_DROPPED_MALFORMED],
                  counters[KP_THROTTLED_TIME] ? ", throttled" : "");
    for (enum kp_context context = 0; context < KP_CONTEXTS; context++) {
        double share = kp_percent(overview.by_context[context], overview.weight);

        if (share >= 0.5)
            kp_buf_printf(&text, "  %s %.0f%%", kp_context_name(context), share);
    }
    return kp_buf_text(&text);
}

/* Most rows of a busy machine have a sample or two, and laying them out is much of the cost. */
static double threshold_of(const struct kp_top *top)
{
    if (kp_top_view(top)->level != KP_TOP_FUNCTIONS || top->filter.size)
        return 0;
    return SMALLEST_SHARE;
}

static char *describe_view(const struct kp_top *top, const struct kp_selection *selection)
{
    static const char *const levels[] = {"binaries", "functions", "lines of ",
                                         "callers and callees of "};
    const struct kp_top_view *current = kp_top_view(top);
    KP_AUTO_FREE char *binaries = kp_strings_join(&selection->values[KP_TAG_IMAGE], ","),
                      *others = kp_selection_row_filters(top->selection);
    struct kp_buf text = {0};

    kp_buf_printf(&text, "%s: %s%s%s%s", kp_measure_info(top->measure)->title,
                  levels[current->level], current->function ? current->function : "",
                  *binaries ? " in " : "", binaries);
    for (enum kp_tag tag = KP_TAG_SOURCE; tag <= KP_TAG_FUNCTION; tag++)
        KP_EACH(value, &selection->values[tag])
            kp_buf_printf(&text, ", %s:%s", kp_tag_name(tag), *value);
    if (*others)
        kp_buf_printf(&text, ", %s", others);
    if (kp_measure_info(top->measure)->by_event && !*binaries)
        kp_buf_puts(&text, top->with_idle ? ", with idle time" : ", without idle time");
    if (threshold_of(top) > 0)
        kp_buf_printf(&text, ", from %.1f%% up", threshold_of(top));
    if (top->filter.size)
        kp_buf_printf(&text, ", rows with '%.*s'", (int)top->filter.size, top->filter.data);
    return kp_buf_text(&text);
}

/* NULL for what is no news. */
static const char *verb_for(enum kp_journal_type type)
{
    if (type == KP_JOURNAL_LOAD)
        return "loaded";
    if (type == KP_JOURNAL_UNLOAD)
        return "unloaded";
    return type == KP_JOURNAL_MARK ? "marked" : NULL;
}

static void find_news(struct kp_top *top)
{
    KP_EACH(batch, &top->live.recent.batches) {
        KP_EACH(entry, &batch->journal) {
            const char *what = verb_for(entry->type);

            if (what)
                kp_replace_string(&top->last_news,
                                  kp_format("%.8s %s %s",
                                            strchr(kp_moment_text(entry->time).text, ' ') + 1, what,
                                            entry->text));
        }
    }
}

static size_t find_column(const struct kp_table *table, const char *key)
{
    size_t i = 0;

    while (i < table->columns.count &&
           !(table->columns.at[i].key && kp_equal(table->columns.at[i].key, key)))
        i++;
    return i;
}

static void hide_column(struct kp_table *table, const char *key)
{
    size_t column = find_column(table, key);

    if (column < table->columns.count)
        kp_replace_string(&table->columns.at[column].title, NULL);
}

static struct kp_error *list_lines(const struct kp_view *view)
{
    KP_CLEANUP(kp_annotator_release) struct kp_annotator annotator = {0};

    kp_annotator_start(&annotator, view->symbolizer);
    KP_TRY(kp_hot_lines_view(view, &annotator, &(struct kp_annotation_options){0}, UINT64_MAX));
    hide_column(view->table, "image");
    hide_column(view->table, "symbol");
    return NULL;
}

/* With only what fits beside the names on a narrow screen. */
static struct kp_error *list_spans(const struct kp_view *view, enum kp_measure measure)
{
    static const char *const hidden[] = {"p99_ns",    "unhandled",    "packets",  "empty",
                                         "exhausted", "delay_max_ns", "irq",      "line",
                                         "queued_ns", "device_ns",    "wakeup_ns"};

    KP_TRY(kp_measure_view_of(measure).fill_table(view));
    for (size_t i = 0; i < KP_COUNT(hidden); i++)
        hide_column(view->table, hidden[i]);
    return NULL;
}

static struct kp_error *fill_table(struct kp_top *top, struct kp_symbolizer *symbolizer)
{
    struct kp_top_view *current = kp_top_view(top);
    struct kp_view_options options = {.threshold = threshold_of(top), .is_live = true};
    struct kp_view view = {
        .table = &top->screen.table, .symbolizer = symbolizer, .options = &options};

    if (current->function) {
        options.filter.include = (struct kp_strings){.at = &current->function, .count = 1};
        if (current->level == KP_TOP_LINES)
            return list_lines(&view);
        return kp_callgraph_view(&view);
    }
    if (current->level == KP_TOP_FUNCTIONS && kp_measure_view_of(top->measure).fill_table)
        return list_spans(&view, top->measure);
    options.for_data = true; /* or the binaries would have opreport's layout, which has no keys */
    options.by = (current->level == KP_TOP_BINARIES ? KP_BY(IMAGE) : KP_BY(SYMBOL)) |
                 (symbolizer->profile->query.by & (KP_BY(CONTEXT) | KP_BY(DEVICE)));
    return kp_flat_view(&view);
}

static char *explain_emptiness(const struct kp_top *top)
{
    KP_AUTO_FREE char *resume = kp_cli_daemon_command("kp_control --resume", top->live.directory);

    if (top->live.recent.state.paused && !top->live.duration)
        return kp_format("The daemon is paused; go on with: %s", resume);
    if (!top->live.duration)
        return kp_strdup("Waiting for the first second of samples.");
    if (kp_run_has_measure(kp_live_run(&top->live), top->measure))
        return kp_format("Nothing here in the last %.1f s.", kp_seconds(top->live.duration));
    const struct kp_measure_info *measure = kp_measure_info(top->measure);

    if (measure->only_irqs_off)
        return kp_strdup(
            "The daemon does not record this; it needs a timer, as in --event=cpu-clock.");
    if (!measure->option)
        return kp_strdup("The daemon cannot record this here; the notes under ? say why.");
    const struct kp_run_note *failure =
        kp_run_find_failure(kp_live_run(&top->live), measure->recorded);

    if (failure) {
        KP_AUTO_FREE char *reason = kp_run_note_text(failure);

        return kp_format("The daemon has %s, but %s.", measure->option, reason);
    }
    KP_AUTO_FREE char *words = kp_format("kp_start %s", measure->option);
    KP_AUTO_FREE char *start = kp_cli_daemon_command(words, top->live.directory);

    return kp_format("The daemon does not record %s; start it with %s", measure->name, start);
}

/* A task waits in its own context, so waits are not split by it. */
static unsigned dimensions_of(const struct kp_top *top)
{
    if (kp_top_view(top)->level == KP_TOP_CALLERS)
        return KP_BY(STACK);
    unsigned by = top->splits_devices ? KP_BY(DEVICE) : 0;

    if (top->contexts_merged || kp_kinds[kp_measure_main_kind(top->measure)].is_off_cpu)
        return by;
    return by | KP_BY(CONTEXT);
}

static struct kp_error *compute_table(struct kp_top *top, const struct kp_selection *selection)
{
    struct kp_live_detail detail = {.by = dimensions_of(top),
                                    .functions_only = kp_top_view(top)->level == KP_TOP_FUNCTIONS,
                                    .least_percent = threshold_of(top)};
    KP_AUTO(kp_profile) profile = NULL;

    KP_TRY(kp_live_load(&top->live, selection, detail, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_live_create_symbolizer(&top->live, profile);
    KP_AUTO_HEADER struct kp_header header = kp_header_make(profile);

    KP_EACH(note, &header.notes) {
        if (kp_strings_contain(&header.gaps, *note))
            kp_note_list_add(&top->screen.warnings, *note, false);
        else
            kp_strings_add(&top->screen.notes, *note);
    }
    /* A view fails when it has no rows, which here only means that there are none yet. */
    if (profile->cells.count)
        kp_error_destroy(fill_table(top, symbolizer));
    return NULL;
}

static bool stands_for_small_functions(const struct kp_table *table, size_t row)
{
    size_t column = find_column(table, "image");

    return column < table->columns.count &&
           kp_equal(kp_table_cell(table, row, column)->text, KP_LABEL_SMALL);
}

static bool passes_filter(struct kp_top *top, size_t row)
{
    const struct kp_table *table = &top->screen.table;

    for (size_t i = 0; top->filter.size && i < table->columns.count; i++)
        if (table->columns.at[i].title && !kp_table_cell(table, row, i)->numeric &&
            strcasestr(kp_table_cell(table, row, i)->text, kp_buf_text(&top->filter)))
            return true;
    return !top->filter.size;
}

static void release_screen(struct kp_top_screen *screen)
{
    kp_strings_release(&screen->heading);
    kp_table_release(&screen->table);
    kp_note_list_release(&screen->warnings);
    kp_strings_release(&screen->notes);
    free(screen->rows.at);
    free(screen->instead);
    *screen = (struct kp_top_screen){0};
}

void kp_top_compute(struct kp_top *top)
{
    struct kp_top_screen *screen = &top->screen;
    struct kp_selection_options options = *top->selection->options;
    struct kp_selection selection = *top->selection;

    release_screen(screen);
    options.no_idle = !top->with_idle;
    selection.options = &options;
    selection.measure = top->measure;
    selection.all_builds = true;
    selection.notes = &top->listener;
    if (kp_top_view(top)->binary)
        selection.values[KP_TAG_IMAGE] =
            (struct kp_strings){.at = &kp_top_view(top)->binary, .count = 1};
    if (top->trouble)
        kp_note_list_add(&screen->warnings, top->trouble, false);
    kp_vec_push(&screen->heading, describe_source(top));
    kp_vec_push(&screen->heading, describe_machine(top));
    kp_vec_push(&screen->heading, describe_view(top, &selection));
    find_news(top);
    if (kp_live_run(&top->live))
        kp_note_error(&top->listener, compute_table(top, &selection));
    for (size_t i = 0; i < kp_table_rows(&screen->table); i++)
        if (passes_filter(top, i) && !stands_for_small_functions(&screen->table, i))
            kp_vec_push(&screen->rows, i);
    if (!screen->rows.count)
        screen->instead = kp_live_run(&top->live) ? explain_emptiness(top) : kp_strdup("");
}

/* A row's value in a column, or NULL. */
static const char *value_of(const struct kp_top *top, size_t row, const char *key)
{
    const struct kp_table *table = &top->screen.table;
    size_t column = find_column(table, key);

    if (row >= top->screen.rows.count || column == table->columns.count)
        return NULL;
    const struct kp_table_cell *cell = kp_table_cell(table, top->screen.rows.at[row], column);

    return cell->value ? cell->value : cell->text;
}

char *kp_top_row_key(const struct kp_top *top, size_t row)
{
    static const char *const keys[] = {"role",   "context", "kind",   "device", "operation",
                                       "reason", "image",   "symbol", "line"};
    struct kp_buf key = {0};

    for (size_t i = 0; i < KP_COUNT(keys); i++)
        if (value_of(top, row, keys[i]))
            kp_buf_printf(&key, "%s\n", value_of(top, row, keys[i]));
    return kp_buf_text(&key);
}

static void pop_view(struct kp_top *top)
{
    struct kp_top_view *current = kp_top_view(top);

    free(current->binary);
    free(current->function);
    free(current->chosen);
    top->path.count--;
    top->filter.size = 0;
}

void kp_top_open(struct kp_top *top, size_t row, enum kp_top_level level)
{
    const char *binary = value_of(top, row, "image"), *function = value_of(top, row, "symbol");

    if (!binary || (level >= KP_TOP_LINES && !function))
        return;
    size_t length = strlen(binary);

    if (kp_is_build_label(binary))
        length = (size_t)(strrchr(binary, '@') - binary);
    kp_replace_string(&kp_top_view(top)->chosen, kp_top_row_key(top, row));
    kp_vec_push(&top->path, (struct kp_top_view){
                                .level = level,
                                .binary = kp_strndup(binary, length),
                                .function = level >= KP_TOP_LINES ? kp_strdup(function) : NULL});
    top->filter.size = 0;
}

void kp_top_go_back(struct kp_top *top)
{
    if (top->path.count > 1)
        pop_view(top);
}

void kp_top_go_home(struct kp_top *top, enum kp_top_level level)
{
    while (top->path.count)
        pop_view(top);
    kp_vec_push(&top->path, (struct kp_top_view){.level = KP_TOP_BINARIES});
    if (level == KP_TOP_FUNCTIONS)
        kp_vec_push(&top->path, (struct kp_top_view){.level = level});
}

void kp_top_start(struct kp_top *top)
{
    top->listener = (struct kp_notes){.emit = hear_note, .context = top, .warn = hear_warning};
    kp_top_go_home(top, KP_TOP_FUNCTIONS);
}

void kp_top_release(struct kp_top *top)
{
    while (top->path.count)
        pop_view(top);
    kp_vec_release(&top->path);
    release_screen(&top->screen);
    kp_live_release(&top->live);
    kp_buf_release(&top->filter);
    kp_note_list_release(&top->remarks);
    free(top->last_news);
}
