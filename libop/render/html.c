#include "render/html.h"

#include "base/clock.h"
#include "render/html_stalls.h"
#include "render/json.h"
#include "render/packing.h"

/* See page_assets.S. */
extern const char page_markup[], page_style[], page_loader[], page_profile_script[],
    page_diff_script[];

/* A JavaScript number cannot hold nanoseconds since the epoch, so times count from an origin. */
static void put_time(struct kp_json *json, const char *key, time_t origin, uint64_t time)
{
    kp_json_integer(json, key, (int64_t)(time - (uint64_t)origin * KP_SECOND));
}

/* Tables have each number as the change from the row before, which packs to two thirds. */
static void put_change(struct kp_json *json, uint32_t before, uint32_t number)
{
    /* KP_NONE becomes -1. */
    kp_json_integer(json, NULL, (int64_t)(int32_t)number - (int32_t)before);
}

static void put_tuples(struct kp_json *json, const char *key, const struct kp_tuples *tuples,
                       size_t width)
{
    struct kp_tuple before = {0};

    kp_json_begin_list(json, key);
    KP_EACH(tuple, tuples) {
        for (size_t i = 0; i < width; i++)
            put_change(json, before.fields[i], tuple->fields[i]);
        before = *tuple;
    }
    kp_json_end_list(json);
}

/* Most weights are multiples of one period, which then need not be written each time. */
static uint64_t common_factor(const struct kp_dataset *dataset)
{
    uint64_t factor = 0;

    KP_EACH(cell, &dataset->cells) {
        for (uint64_t other = cell->amount.weight; other;) {
            uint64_t rest = factor % other;

            factor = other;
            other = rest;
        }
    }
    return KP_MAX(factor, 1U);
}

static void put_cells(struct kp_json *json, const struct kp_dataset *dataset)
{
    uint64_t factor = common_factor(dataset);
    struct kp_dataset_cell before = {0};

    kp_json_begin_list(json, "cells");
    KP_EACH(cell, &dataset->cells) {
        put_change(json, before.path, cell->path);
        put_change(json, before.group, cell->group);
        put_change(json, before.step, cell->step);
        before = *cell;
    }
    kp_json_end_list(json);
    kp_json_count(json, "weightFactor", factor);
    kp_json_begin_list(json, "amounts");
    KP_EACH(cell, &dataset->cells) {
        kp_json_count(json, NULL, cell->amount.count);
        kp_json_count(json, NULL, cell->amount.weight / factor);
    }
    kp_json_end_list(json);
    kp_json_begin_list(json, "longest");
    if (kp_measure_info(dataset->measure)->has_longest)
        KP_EACH(cell, &dataset->cells)
            kp_json_count(json, NULL, cell->longest);
    kp_json_end_list(json);
}

static void put_rows(struct kp_json *json, const char *key, const struct kp_listing *listing)
{
    static const char *const kinds[] = {
        [KP_ROW_CODE] = "code", [KP_ROW_COMMENT] = "comment", [KP_ROW_PART] = "part"};

    kp_json_begin_list(json, key);
    KP_EACH(row, &listing->rows) {
        kp_json_begin_list(json, NULL);
        kp_json_text(json, NULL, kinds[row->kind]);
        kp_json_text(json, NULL, row->text);
        kp_json_end_list(json);
    }
    kp_json_end_list(json);
}

static void put_listings(struct kp_json *json, const struct kp_dataset *dataset)
{
    kp_json_begin_list(json, "listings");
    KP_EACH(listing, &dataset->listings) {
        kp_json_begin_object(json, NULL);
        kp_json_count(json, "symbol", listing->symbol);
        kp_json_flag(json, "doubted", listing->doubted);
        kp_json_text(json, "problem", listing->problem);
        put_rows(json, "source", &listing->source);
        put_rows(json, "assembly", &listing->assembly);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void put_events(struct kp_json *json, const struct kp_dataset *dataset)
{
    kp_json_begin_list(json, "events");
    KP_EACH(event, &dataset->events) {
        kp_json_begin_object(json, NULL);
        kp_json_text(json, "unit", event->unit);
        kp_json_text(json, "label", event->label);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void put_measure(struct kp_json *json, const struct kp_dataset *dataset)
{
    const struct kp_measure_info *measure = kp_measure_info(dataset->measure);
    KP_AUTO_STRINGS struct kp_strings options = {0};

    if (!measure->is_internal)
        kp_vec_push(&options, kp_format("--%s", measure->name));
    if (dataset->idle_waits)
        kp_strings_add(&options, "--idle-waits");
    kp_json_begin_object(json, "measure");
    kp_json_text(json, "name", measure->name);
    kp_json_text(json, "title", measure->title);
    kp_json_count(json, "rank", dataset->measure);
    kp_json_texts(json, "options", &options);
    kp_json_flag(json, "byEvent", measure->by_event);
    kp_json_flag(json, "onlyIrqsOff", measure->only_irqs_off);
    kp_json_flag(json, "hasPlaces", measure->has_places);
    kp_json_flag(json, "hasLongest", measure->has_longest);
    kp_json_flag(json, "hasWakers", measure->has_places && kp_kinds[measure->main_kind].is_off_cpu);
    kp_json_flag(json, "hasBalances", kp_kinds[measure->main_kind].has_balances);
    kp_json_end_object(json);
}

static void put_detail(struct kp_json *json, enum kp_stack_kind kind,
                       const struct kp_detail *detail)
{
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "name",
                 kp_kind_shows_details(kind) || detail->is_irqs_off ? detail->name : "");
    kp_json_flag(json, "isIrqsOff", detail->is_irqs_off);
    kp_json_flag(json, "isLock", detail->is_lock);
    kp_json_begin_object(json, "signs");
    kp_json_integer(json, "made", !detail->is_sequel);
    kp_json_integer(json, "live", detail->live);
    kp_json_integer(json, "leaked", detail->leaked);
    kp_json_integer(json, "held", detail->held);
    kp_json_end_object(json);
    kp_json_end_object(json);
}

static void put_kinds(struct kp_json *json, enum kp_measure measure)
{
    kp_json_begin_list(json, "kinds");
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        const struct kp_measure_info *own = kp_measure_info(kp_measure_of_kind(kind));

        kp_json_begin_object(json, NULL);
        kp_json_text(json, "title", own->title);
        kp_json_text(json, "counted", own->counted);
        kp_json_flag(json, "isOffCpu", kp_kinds[kind].is_off_cpu);
        kp_json_flag(json, "isBeside", kp_measure_has_beside(measure, kind));
        kp_json_begin_list(json, "details");
        for (unsigned i = 0; i < kp_kinds[kind].detail_count; i++)
            put_detail(json, kind, kp_detail_of(kind, i));
        kp_json_end_list(json);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void put_note(struct kp_json *json, const char *text, bool is_warning)
{
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "text", text);
    kp_json_flag(json, "isWarning", is_warning);
    kp_json_end_object(json);
}

static void put_notes(struct kp_json *json, const struct kp_note_list *heard,
                      const struct kp_strings *others)
{
    kp_json_begin_list(json, "notes");
    KP_EACH(note, heard)
        put_note(json, note->text, note->is_warning);
    KP_EACH(note, others)
        put_note(json, *note, false);
    kp_json_end_list(json);
}

/* As members of an object that the caller has begun. */
static void put_dataset(struct kp_json *json, const struct kp_dataset *dataset)
{
    put_measure(json, dataset);
    put_kinds(json, dataset->measure);
    kp_json_text(json, "counted", kp_measure_info(dataset->measure)->counted);
    kp_json_flag(json, "narrowed", dataset->narrowed);
    put_events(json, dataset);
    put_notes(json, &dataset->heard, &dataset->notes);
    kp_json_texts(json, "names", &dataset->names.list);
    put_tuples(json, "binaries", &dataset->binaries, KP_BINARY_FIELDS);
    put_tuples(json, "symbols", &dataset->symbols, KP_SYMBOL_FIELDS);
    put_tuples(json, "sites", &dataset->sites, KP_SITE_FIELDS);
    put_tuples(json, "frames", &dataset->frames, KP_FRAME_FIELDS);
    put_tuples(json, "paths", &dataset->paths, KP_PATH_FIELDS);
    put_tuples(json, "throughs", &dataset->throughs, KP_THROUGH_FIELDS);
    put_tuples(json, "groups", &dataset->groups, KP_GROUP_FIELDS);
    put_cells(json, dataset);
    put_listings(json, dataset);
}

static void put_timeline(struct kp_json *json, const struct kp_time_axis *timeline, time_t origin)
{
    struct tm local = {0};

    localtime_r(&origin, &local);
    kp_json_integer(json, "origin", origin);
    kp_json_integer(json, "utcOffset", local.tm_gmtoff);
    kp_json_begin_list(json, "steps");
    KP_EACH(step, &timeline->steps) {
        kp_json_begin_list(json, NULL);
        put_time(json, NULL, origin, step->start);
        put_time(json, NULL, origin, step->end);
        kp_json_end_list(json);
    }
    kp_json_end_list(json);
    kp_json_begin_list(json, "moments");
    KP_EACH(moment, &timeline->moments) {
        kp_json_begin_object(json, NULL);
        kp_json_text(json, "kind", moment->kind);
        put_time(json, "time", origin, moment->time);
        kp_json_text(json, "text", moment->text);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

/* Its text and, if it is one, its number. */
static void put_cell(struct kp_json *json, const struct kp_table_cell *cell)
{
    kp_json_begin_list(json, NULL);
    kp_json_text(json, NULL, cell->text);
    if (cell->numeric) {
        KP_AUTO_FREE char *digits = kp_table_cell_data(cell);

        kp_json_number(json, NULL, digits);
    }
    kp_json_end_list(json);
}

static void put_table(struct kp_json *json, const char *key, const struct kp_table *table)
{
    kp_json_begin_object(json, key);
    kp_json_begin_list(json, "columns");
    KP_EACH(column, &table->columns) {
        kp_json_begin_object(json, NULL);
        kp_json_text(json, "key", column->key);
        kp_json_text(json, "title", column->title);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    kp_json_begin_list(json, "cells");
    KP_EACH(position, &table->cells)
        put_cell(json, &table->distinct.at[*position]);
    kp_json_end_list(json);
    kp_json_end_object(json);
}

static void put_findings(struct kp_json *json, const struct kp_findings *findings)
{
    kp_json_begin_list(json, "findings");
    KP_EACH(finding, findings) {
        kp_json_begin_object(json, NULL);
        kp_json_count(json, "time", finding->time);
        kp_json_count(json, "bytes", finding->bytes);
        kp_json_count(json, "packets", finding->packets);
        kp_json_text(json, "kind", finding->kind);
        kp_json_flag(json, "suspect", finding->suspect);
        kp_json_text(json, "symbol", finding->symbol);
        kp_json_text(json, "image", finding->image);
        kp_json_text(json, "line", finding->line);
        kp_json_text(json, "text", finding->text);
        kp_json_text(json, "measure", kp_measure_info(finding->lead.measure)->name);
        kp_json_flag(json, "isOfCalls", kp_finding_is_of_calls(finding));
        kp_json_text(json, "command", finding->command);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void put_slow_call(struct kp_json *json, const struct kp_page_slow_call *slow, time_t origin)
{
    const struct kp_slow_call *call = slow->call;

    kp_json_begin_object(json, NULL);
    put_time(json, "time", origin, call->start);
    kp_json_count(json, "elapsed", call->elapsed);
    kp_json_count(json, "tid", call->tid);
    kp_json_count(json, "cpu", call->cpu);
    kp_json_flag(json, "returned", call->returned);
    kp_json_text(json, "symbol", call->symbol);
    kp_json_text(json, "image", call->image);
    kp_json_text(json, "caller", call->caller);
    kp_json_text(json, "context", call->context);
    kp_json_text(json, "comm", call->comm);
    kp_json_text(json, "cause", slow->cause);
    kp_json_text(json, "command", slow->command);
    kp_json_texts(json, "lines", &slow->lines);
    if (slow->tree.cells.count) {
        put_table(json, "tree", &slow->tree);
        kp_html_put_call_lanes(json, call);
    }
    kp_json_end_object(json);
}

static void put_selection(struct kp_json *json, const struct kp_page *page)
{
    kp_json_text(json, "words", page->words);
    kp_json_begin_list(json, "flags");
    if (page->selection->options->no_idle)
        kp_json_text(json, NULL, "--no-idle");
    if (page->selection->options->exclude_dependent)
        kp_json_text(json, NULL, "-x");
    kp_json_end_list(json);
    kp_json_begin_object(json, "tags");
    for (enum kp_tag tag = 0; tag < KP_TAGS; tag++)
        kp_json_texts(json, kp_tag_name(tag), &page->selection->values[tag]);
    kp_json_end_object(json);
}

/* Returns the writer of the page's data, within its one object. end_page() takes it back. */
static struct kp_json *begin_page(void)
{
    struct kp_json *json = kp_json_create(NULL, KP_JSON_COMPACT);

    kp_json_begin_object(json, NULL);
    return json;
}

/* loader.js unpacks the data, and then runs the script. */
static void end_page(FILE *out, struct kp_json *json, const char *script)
{
    KP_AUTO_BUF struct kp_buf packed = {0}, text = {0};

    kp_json_end_object(json);
    KP_AUTO_FREE char *plain = kp_json_document(json);

    kp_json_destroy(json);
    kp_append_gzipped(&packed, plain, strlen(plain), KP_GZIP_SMALL);
    kp_append_base64(&text, &packed);
    fprintf(out,
            "%s<style>\n%s</style>\n"
            "<script type=\"text/plain\" id=\"data\">%s</script>\n"
            "<script type=\"text/plain\" id=\"program\">\n%s</script>\n"
            "<script type=\"module\">\n%s</script>\n",
            page_markup, page_style, kp_buf_text(&text), script, page_loader);
}

void kp_html_write(FILE *out, const struct kp_page *page)
{
    struct kp_json *json = begin_page();
    time_t origin = 0;

    if (page->timeline.steps.count)
        origin = (time_t)(page->timeline.steps.at->start / KP_SECOND);
    kp_json_text(json, "host", page->host);
    kp_json_text(json, "kernel", page->kernel);
    put_selection(json, page);
    put_timeline(json, &page->timeline, origin);
    kp_json_text(json, "verdict", page->verdict);
    put_findings(json, &page->findings);
    kp_json_texts(json, "remarks", &page->remarks);
    kp_json_count(json, "slowCallsLeftOut", page->slow_calls_left_out);
    kp_json_texts(json, "slowLines", &page->slow_lines);
    kp_json_begin_list(json, "slowCalls");
    KP_EACH(slow, &page->slow_calls)
        put_slow_call(json, slow, origin);
    kp_json_end_list(json);
    kp_html_put_stalls(json, &page->stalls, (uint64_t)origin * KP_SECOND);
    kp_json_begin_list(json, "datasets");
    KP_EACH(measure, &page->measures) {
        kp_json_begin_object(json, NULL);
        put_dataset(json, &measure->dataset);
        kp_json_text(json, "missing", measure->missing);
        if (measure->table.cells.count)
            put_table(json, "table", &measure->table);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    end_page(out, json, page_profile_script);
}

void kp_html_write_diff(FILE *out, const struct kp_diff_page *page)
{
    const struct kp_comparison *comparison = page->comparison;
    struct kp_json *json = begin_page();

    kp_json_text(json, "host", comparison->sides[1].header.host);
    kp_json_text(json, "unit", comparison->unit);
    kp_json_text(json, "per", comparison->per);
    kp_json_text(json, "filter", page->filter);
    kp_json_flag(json, "inclusive", page->inclusive);
    put_notes(json, &page->tap.heard, &comparison->notes);
    put_table(json, "table", &comparison->table);
    put_table(json, "functions", &page->functions);
    kp_json_begin_list(json, "sides");
    for (size_t i = 0; i < KP_COUNT(page->sides); i++) {
        KP_AUTO_FREE char *size = kp_format("%.17g", page->sides[i].size);

        kp_json_begin_object(json, NULL);
        put_dataset(json, &page->sides[i].dataset);
        kp_json_text(json, "words", page->sides[i].words);
        kp_json_text(json, "summary", comparison->sides[i].summary);
        kp_json_count(json, "event", page->sides[i].event);
        kp_json_number(json, "size", size);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    end_page(out, json, page_diff_script);
}
