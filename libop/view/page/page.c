#include "view/page/page.h"

#include <assert.h>

#include "profile/load/loader.h"
#include "profile/select/command_words.h"
#include "view/calls/slow_calls.h"
#include "view/findings/calls.h"
#include "view/findings/summary.h"
#include "view/measures/measure_view.h"

#define MOST_SLOW_TREES 200

/* What a page is made from. It must not move. */
struct loaded {
    struct kp_note_tap tap; /* it puts what a command would say on stderr in the page too */
    struct kp_reading *reading;
    struct kp_profile *profiles[KP_MEASURES]; /* in the page's order; NULL where unread */
};

static void loaded_release(struct loaded *loaded)
{
    for (size_t i = 0; i < KP_MEASURES; i++)
        kp_profile_destroy(loaded->profiles[i]);
    kp_reading_destroy(loaded->reading);
    kp_note_list_release(&loaded->tap.heard);
}

static struct kp_query query_for(const struct kp_page *page, const struct kp_selection *selection,
                                 enum kp_measure measure)
{
    return (struct kp_query){.measure = measure,
                             .by = KP_BY(STACK) | KP_BY(WAKER),
                             .idle_waits = selection->idle_waits,
                             .non_costs = true,
                             .all_causes = true,
                             .steps = &page->timeline.steps};
}

static struct kp_error *open_selection(struct kp_page *page, struct loaded *loaded,
                                       const struct kp_selection *selection)
{
    struct kp_selection heard = *selection;
    struct kp_query query = query_for(page, selection, selection->measure);

    heard.notes = kp_note_tap_start(&loaded->tap, heard.notes);
    loaded->reading = kp_reading_create(&heard, NULL);
    KP_TRY(kp_reading_open(loaded->reading, &query));
    page->selection = KP_NEW(struct kp_selection);
    *page->selection = kp_selection_portable(&loaded->reading->selection);
    page->selection->notes = selection->notes;
    return NULL;
}

static struct kp_error *load_measure(struct kp_page *page, struct loaded *loaded,
                                     enum kp_measure measure)
{
    struct kp_profile **profile = &loaded->profiles[page->measures.count];
    struct kp_page_measure *entry = kp_vec_add(&page->measures);
    struct kp_error *error =
        kp_reading_query(loaded->reading, query_for(page, page->selection, measure), profile);

    if (!error)
        error = kp_profile_require_data(*profile);
    entry->dataset.measure = measure;
    entry->missing = error ? kp_strdup(error->message) : NULL;
    return error;
}

/* One that has no data only lacks its tab, but one whose files were rewritten meanwhile fails the
 * page. */
static struct kp_error *load_other_measures(struct kp_page *page, struct loaded *loaded)
{
    for (enum kp_measure measure = 0; measure < KP_MEASURES; measure++) {
        if (!kp_measure_info(measure)->has_tab || measure == page->selection->measure)
            continue;
        KP_AUTO(kp_error) error = load_measure(page, loaded, measure);

        if (error && error->code == ESTALE)
            return KP_TAKE(error);
    }
    return NULL;
}

/* A driver that only waited, or that only kp_calls has watched, still makes a page. */
static bool has_anything(const struct kp_page *page, const struct loaded *loaded)
{
    for (size_t i = 0; i < page->measures.count; i++)
        if (loaded->profiles[i] && kp_profile_has_cost(loaded->profiles[i]))
            return true;
    return page->slow_calls.count || page->stalls.stalls.kept.count;
}

static char *fixed_words(const struct kp_selection *selection)
{
    static const enum kp_tag narrowed[] = {KP_TAG_EVENT,  KP_TAG_COMM,  KP_TAG_CONTEXT,
                                           KP_TAG_DEVICE, KP_TAG_SINCE, KP_TAG_UNTIL};
    struct kp_selection rest = *selection;

    for (size_t i = 0; i < KP_COUNT(narrowed); i++)
        rest.values[narrowed[i]] = (struct kp_strings){0};
    rest.values[kp_selection_image_tag(selection)] = (struct kp_strings){0};
    return kp_suggest_command("", &rest);
}

static void summarize(struct kp_page *page, struct kp_reading *reading)
{
    KP_AUTO_SUMMARY struct kp_summary summary = {0};
    KP_AUTO(kp_error) error = kp_summary_of_reading(&summary, reading);

    page->verdict =
        error ? kp_format("There is no summary: %s", error->message) : KP_TAKE(summary.verdict);
    if (summary.own_cost)
        kp_vec_push(&page->remarks, kp_format("%s.", summary.own_cost));
    KP_EACH(missing, &summary.not_recorded) {
        KP_AUTO_FREE char *text = kp_not_recorded_text(missing);

        kp_vec_push(&page->remarks, kp_format("Not recorded: %s", text));
    }
    page->findings = summary.findings;
    page->findings.selection = page->selection;
    summary.findings = (struct kp_findings){0};
}

static int compare_slow_calls(const void *left, const void *right)
{
    const struct kp_page_slow_call *a = left, *b = right;

    if (a->call->elapsed != b->call->elapsed)
        return KP_COMPARE(b->call->elapsed, a->call->elapsed);
    return KP_COMPARE(a->call->start, b->call->start);
}

static const struct kp_calls_result *result_of(const struct kp_page *page,
                                               const struct kp_slow_call *call)
{
    KP_EACH(result, &page->stored.results)
        if ((uintptr_t)call - (uintptr_t)result->slow.at < result->slow.count * sizeof *call)
            return result;
    return NULL;
}

/* kp_calls --show prints only a module's latest result. */
static char *command_for(const struct kp_page *page, const struct kp_profile *profile,
                         const struct kp_slow_call *call)
{
    const char *file = page->stored.files.at[result_of(page, call) - page->stored.results.at];
    bool latest =
        kp_calls_file_is_latest(profile->sessions.at, profile->sessions.count, call->image, file);
    KP_AUTO_FREE char *module = kp_shell_word(call->image);
    KP_AUTO_FREE char *start = kp_format(
        "%s %s", latest ? "kp_calls --show" : "kp_export --format=chrome -o slow-calls.json",
        module);

    return kp_suggest_for_sessions(start, page->selection);
}

static void add_slow_calls(struct kp_page *page, const struct kp_profile *profile, size_t session)
{
    page->stored.calls.count = 0;
    kp_stored_slow_calls_add(&page->stored, profile->sessions.at[session],
                             &page->selection->values[KP_TAG_IMAGE], profile->selection->notes);
    KP_EACH(call, &page->stored.calls) {
        if (kp_selection_takes_slow_call(page->selection, profile->journals.ranges.at[session],
                                         *call) &&
            kp_call_is_of_selected_code(profile, result_of(page, *call), *call))
            kp_vec_push(&page->slow_calls,
                        (struct kp_page_slow_call){.call = *call,
                                                   .cause = kp_slow_call_cause(*call),
                                                   .command = command_for(page, profile, *call)});
        else
            page->slow_calls_left_out++;
    }
}

static void read_slow_calls(struct kp_page *page, const struct kp_profile *profile)
{
    assert(profile); /* the first measure was loaded */
    for (size_t i = 0; i < profile->sessions.count; i++)
        add_slow_calls(page, profile, i);
    kp_vec_sort(&page->slow_calls, compare_slow_calls);
    KP_EACH(result, &page->stored.results)
        kp_slow_calls_describe(result, &page->slow_lines);
    for (size_t i = 0; i < KP_MIN(page->slow_calls.count, (size_t)MOST_SLOW_TREES); i++) {
        struct kp_page_slow_call *slow = &page->slow_calls.at[i];

        kp_slow_call_tree(&slow->tree, &slow->lines, result_of(page, slow->call), slow->call);
    }
}

static void describe(struct kp_page *page, const struct loaded *loaded)
{
    const struct kp_run *run = kp_profile_last_run(loaded->profiles[0]);

    page->host = kp_strdup(run ? run->host : "");
    page->kernel = kp_strdup(run ? run->release : "");
    page->words = fixed_words(page->selection);
    read_slow_calls(page, loaded->profiles[0]);
}

/* Percentiles cannot be worked out from a dataset. */
static void add_own_table(struct kp_page_measure *measure, struct kp_symbolizer *symbolizer)
{
    struct kp_measure_view hooks = kp_measure_view_of(measure->dataset.measure);

    if (hooks.fill_table)
        kp_error_destroy(hooks.fill_table(
            &(struct kp_view){&measure->table, symbolizer, &(struct kp_view_options){0}}));
}

static struct kp_error *build_datasets(struct kp_page *page, const struct loaded *loaded,
                                       const struct kp_sources *sources)
{
    for (size_t i = 0; i < page->measures.count; i++) {
        if (page->measures.at[i].missing)
            continue;
        KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(loaded->profiles[i]);

        add_own_table(&page->measures.at[i], symbolizer);
        KP_TRY(kp_dataset_build(
            &page->measures.at[i].dataset, symbolizer,
            &(struct kp_dataset_options){.timeline = &page->timeline, .sources = sources}));
    }
    for (size_t i = 0; i < page->measures.count; i++)
        if (loaded->profiles[i])
            KP_EACH(known, &loaded->profiles[i]->slices)
                kp_steps_cover(&page->timeline.steps, known->slice);
    for (size_t i = 0; i < page->measures.count; i++)
        if (!page->measures.at[i].missing)
            kp_dataset_number_steps(&page->measures.at[i].dataset, loaded->profiles[i],
                                    &page->timeline);
    KP_EACH(measure, &page->measures)
        KP_EACH(note, &loaded->tap.heard)
            kp_note_list_add(&measure->dataset.heard, note->text, note->is_warning);
    return NULL;
}

struct kp_error *kp_page_build(struct kp_page *page, const struct kp_selection *selection,
                               const struct kp_sources *sources)
{
    KP_CLEANUP(loaded_release) struct loaded loaded = {0};

    KP_TRY(open_selection(page, &loaded, selection));
    KP_TRY(kp_time_axis_read(&page->timeline, loaded.reading));
    summarize(page, loaded.reading);
    KP_AUTO(kp_error) error = load_measure(page, &loaded, selection->measure);

    if (error && (!loaded.profiles[0] || selection->measure != KP_DEFAULT_MEASURE))
        return KP_TAKE(error);
    KP_TRY(load_other_measures(page, &loaded));
    describe(page, &loaded);
    KP_TRY(kp_page_stalls_build(&page->stalls, loaded.reading, sources));
    if (error && !has_anything(page, &loaded))
        return KP_TAKE(error);
    return build_datasets(page, &loaded, sources);
}

void kp_page_release(struct kp_page *page)
{
    KP_EACH(measure, &page->measures) {
        kp_dataset_release(&measure->dataset);
        free(measure->missing);
        kp_table_release(&measure->table);
    }
    KP_EACH(slow, &page->slow_calls) {
        free(slow->cause);
        free(slow->command);
        kp_strings_release(&slow->lines);
        kp_table_release(&slow->tree);
    }
    kp_vec_release(&page->measures);
    kp_vec_release(&page->slow_calls);
    kp_stored_slow_calls_release(&page->stored);
    kp_strings_release(&page->slow_lines);
    kp_page_stalls_release(&page->stalls);
    kp_findings_release(&page->findings);
    kp_strings_release(&page->remarks);
    kp_time_axis_release(&page->timeline);
    free(page->verdict);
    free(page->host);
    free(page->kernel);
    free(page->words);
    if (page->selection)
        kp_selection_release(page->selection);
    free(page->selection);
}
