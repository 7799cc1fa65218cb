#include "view/top.h"

#include <inttypes.h>

#include "profile/select/command_words.h"
#include "view/report/annotation.h"
#include "view/report/flat.h"
#include "view/report/graph.h"

#define SMALLEST_SHARE 0.1
enum {
    MOST_REMARKS = 50
};

static const char *const measure_titles[KP_MEASURES] = {[KP_MEASURE_RUNNING] = "Running",
                                                        [KP_MEASURE_WAITS] = "Waiting",
                                                        [KP_MEASURE_IRQS_OFF] = "Interrupts off"};

static void hear_remark(void *context, const char *message)
{
    struct kp_top *top = context;

    kp_strings_add_new(&top->frame.warnings, message);
    if (kp_strings_add_new(&top->remarks, message) && top->remarks.count > MOST_REMARKS) {
        free(top->remarks.at[0]);
        kp_vec_erase(&top->remarks, 0, 1);
    }
}

static char *describe_source(const struct kp_top *top)
{
    const struct kp_run *run = kp_live_run(&top->live);
    struct kp_buf text = {0};

    kp_buf_printf(&text, "kp_top  %.8s  last %.1f s  ",
                  top->live.span.end ? strchr(kp_moment_text(top->live.span.end).text, ' ') + 1
                                     : "--:--:--",
                  kp_seconds(top->live.duration));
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
    return kp_top_place(top)->level == KP_TOP_FUNCTIONS && !top->filter.size ? SMALLEST_SHARE : 0;
}

static char *describe_place(const struct kp_top *top, const struct kp_selection *selection)
{
    static const char *const levels[] = {"binaries", "functions", "lines of ",
                                         "callers and callees of "};
    const struct kp_top_place *place = kp_top_place(top);
    KP_AUTO_FREE char *binaries = kp_strings_join(&selection->values[KP_TAG_IMAGE], ","),
                      *others = kp_selection_row_filters(top->selection);
    struct kp_buf text = {0};

    kp_buf_printf(&text, "%s: %s%s%s%s", measure_titles[top->measure], levels[place->level],
                  place->function ? place->function : "", *binaries ? " in " : "", binaries);
    if (*others)
        kp_buf_printf(&text, ", %s", others);
    if (top->measure == KP_MEASURE_RUNNING && !*binaries)
        kp_buf_puts(&text, top->with_idle ? ", with idle time" : ", without idle time");
    if (threshold_of(top) > 0)
        kp_buf_printf(&text, ", from %.1f%% up", threshold_of(top));
    if (top->filter.size)
        kp_buf_printf(&text, ", rows with '%.*s'", (int)top->filter.size, top->filter.data);
    return kp_buf_text(&text);
}

static void find_news(struct kp_top *top)
{
    KP_EACH(batch, &top->live.recent.batches) {
        KP_EACH(entry, &batch->journal) {
            const char *what = entry->type == KP_JOURNAL_LOAD     ? "loaded"
                               : entry->type == KP_JOURNAL_UNLOAD ? "unloaded"
                               : entry->type == KP_JOURNAL_MARK   ? "marked"
                                                                  : NULL;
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

static struct kp_error *fill_table(struct kp_top *top, struct kp_symbolizer *symbolizer)
{
    struct kp_top_place *place = kp_top_place(top);
    struct kp_view_options options = {.for_terminal = true, .threshold = threshold_of(top)};
    struct kp_view view = {&top->frame.table, symbolizer, &options};

    if (place->function) {
        options.filter.include = (struct kp_strings){&place->function, 1, 1};
        return (place->level == KP_TOP_LINES ? list_lines : kp_callgraph_view)(&view);
    }
    options.for_data = true; /* or the binaries would have opreport's layout, which has no keys */
    options.by = (place->level == KP_TOP_BINARIES ? KP_BY(IMAGE) : KP_BY(SYMBOL)) |
                 (symbolizer->profile->query.by & KP_BY(CONTEXT));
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

    if (!measure->option)
        return kp_strdup(
            "The daemon does not record this; it needs a timer, as in --event=cpu-clock.");
    KP_AUTO_FREE char *words = kp_format("kp_start %s", measure->option);
    KP_AUTO_FREE char *start = kp_cli_daemon_command(words, top->live.directory);

    return kp_format("The daemon does not record %s; start it with %s", measure->name, start);
}

static struct kp_error *compute_table(struct kp_top *top, const struct kp_selection *selection)
{
    bool by_context = top->measure != KP_MEASURE_WAITS && !top->contexts_merged;
    enum kp_top_level level = kp_top_place(top)->level;
    struct kp_live_detail detail = {level == KP_TOP_CALLERS ? KP_BY(STACK)
                                    : by_context            ? KP_BY(CONTEXT)
                                                            : 0,
                                    level == KP_TOP_FUNCTIONS, threshold_of(top)};
    KP_AUTO(kp_profile) profile = NULL;

    KP_TRY(kp_live_load(&top->live, selection, detail, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_live_create_symbolizer(&top->live, profile);
    KP_AUTO_HEADER struct kp_header header = kp_header_make(profile);

    KP_EACH(note, &header.notes)
        kp_strings_add(kp_strings_contain(&header.gaps, *note) ? &top->frame.warnings
                                                               : &top->frame.notes,
                       *note);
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
    const struct kp_table *table = &top->frame.table;

    for (size_t i = 0; top->filter.size && i < table->columns.count; i++)
        if (table->columns.at[i].title && !kp_table_cell(table, row, i)->numeric &&
            strcasestr(kp_table_cell(table, row, i)->text, kp_buf_text(&top->filter)))
            return true;
    return !top->filter.size;
}

static void release_frame(struct kp_top_frame *frame)
{
    kp_strings_release(&frame->heading);
    kp_table_release(&frame->table);
    kp_strings_release(&frame->warnings);
    kp_strings_release(&frame->notes);
    free(frame->rows.at);
    free(frame->instead);
    *frame = (struct kp_top_frame){0};
}

void kp_top_compute(struct kp_top *top)
{
    struct kp_top_frame *frame = &top->frame;
    struct kp_selection_options options = *top->selection->options;
    struct kp_selection selection = *top->selection;

    release_frame(frame);
    options.no_idle = !top->with_idle;
    selection.options = &options;
    selection.measure = top->measure;
    selection.all_builds = true;
    selection.notes = &top->listener;
    if (kp_top_place(top)->binary)
        selection.values[KP_TAG_IMAGE] = (struct kp_strings){&kp_top_place(top)->binary, 1, 1};
    if (top->trouble)
        kp_strings_add(&frame->warnings, top->trouble);
    kp_vec_push(&frame->heading, describe_source(top));
    kp_vec_push(&frame->heading, describe_machine(top));
    kp_vec_push(&frame->heading, describe_place(top, &selection));
    find_news(top);
    if (kp_live_run(&top->live))
        kp_note_error(&top->listener, compute_table(top, &selection));
    for (size_t i = 0; i < kp_table_rows(&frame->table); i++)
        if (passes_filter(top, i) && !stands_for_small_functions(&frame->table, i))
            kp_vec_push(&frame->rows, i);
    if (!frame->rows.count)
        frame->instead = kp_live_run(&top->live) ? explain_emptiness(top) : kp_strdup("");
}

/* A row's value in a column, or NULL. */
static const char *value_of(const struct kp_top *top, size_t row, const char *key)
{
    const struct kp_table *table = &top->frame.table;
    size_t column = find_column(table, key);

    if (row >= top->frame.rows.count || column == table->columns.count)
        return NULL;
    const struct kp_table_cell *cell = kp_table_cell(table, top->frame.rows.at[row], column);

    return cell->value ? cell->value : cell->text;
}

char *kp_top_row_key(const struct kp_top *top, size_t row)
{
    static const char *const keys[] = {"role", "context", "image", "symbol", "line"};
    struct kp_buf key = {0};

    for (size_t i = 0; i < KP_COUNT(keys); i++)
        if (value_of(top, row, keys[i]))
            kp_buf_printf(&key, "%s\n", value_of(top, row, keys[i]));
    return kp_buf_text(&key);
}

static void pop_place(struct kp_top *top)
{
    struct kp_top_place *place = kp_top_place(top);

    free(place->binary);
    free(place->function);
    free(place->chosen);
    top->path.count--;
    top->filter.size = 0;
}

void kp_top_open(struct kp_top *top, size_t row, enum kp_top_level level)
{
    const char *binary = value_of(top, row, "image"), *function = value_of(top, row, "symbol");

    if (!binary || (level >= KP_TOP_LINES && !function))
        return;
    size_t length =
        kp_is_build_label(binary) ? (size_t)(strrchr(binary, '@') - binary) : strlen(binary);

    kp_replace_string(&kp_top_place(top)->chosen, kp_top_row_key(top, row));
    kp_vec_push(&top->path,
                (struct kp_top_place){level, kp_strndup(binary, length),
                                      level >= KP_TOP_LINES ? kp_strdup(function) : NULL});
    top->filter.size = 0;
}

void kp_top_go_back(struct kp_top *top)
{
    if (top->path.count > 1)
        pop_place(top);
}

void kp_top_go_home(struct kp_top *top, enum kp_top_level level)
{
    while (top->path.count)
        pop_place(top);
    kp_vec_push(&top->path, (struct kp_top_place){KP_TOP_BINARIES});
    if (level == KP_TOP_FUNCTIONS)
        kp_vec_push(&top->path, (struct kp_top_place){level});
}

void kp_top_start(struct kp_top *top)
{
    top->listener = (struct kp_notes){hear_remark, top};
    kp_top_go_home(top, KP_TOP_FUNCTIONS);
}

void kp_top_release(struct kp_top *top)
{
    while (top->path.count)
        pop_place(top);
    kp_vec_release(&top->path);
    release_frame(&top->frame);
    kp_live_release(&top->live);
    kp_buf_release(&top->filter);
    kp_strings_release(&top->remarks);
    free(top->last_news);
}
