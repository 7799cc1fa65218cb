#include <unistd.h>

#include "cli/terminal.h"
#include "profile/load/loader.h"
#include "profile/query/attribution.h"
#include "profile/select/command_words.h"
#include "render/callgrind.h"
#include "render/chrome_trace.h"
#include "render/folded.h"
#include "render/html.h"
#include "render/pprof.h"
#include "view/figures.h"
#include "view/header.h"

enum target {
    HTML,
    FOLDED,
    PPROF,
    CALLGRIND,
    CHROME
};

struct settings {
    struct kp_selection_options selection;
    struct kp_measure_options measure;
    struct kp_sources sources;
    char *format, *output;
    bool no_lines;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"format", 0, KP_OPTION_TEXT, AT(format), "FORMAT",
     "html, folded, pprof, callgrind, or chrome for stalls and slow calls (html for -o NAME.html)"},
    {"output-file", 'o', KP_OPTION_TEXT, AT(output), "FILE", "write here, not to stdout"},
    {"no-lines", 0, KP_OPTION_FLAG, AT(no_lines), NULL,
     "leave source lines out of pprof and callgrind, which is faster"},
    {0},
};

static void export(FILE *out, struct kp_symbolizer *symbolizer, enum target target,
                   struct settings *settings)
{
    if (target == FOLDED)
        kp_folded_write(out, symbolizer);
    if (target == PPROF)
        kp_pprof_write(out, symbolizer, !settings->no_lines);
    if (target == CALLGRIND)
        kp_callgrind_write(out, symbolizer, !settings->no_lines);
}

static struct kp_error *export_page(const struct kp_selection *selection,
                                    const struct settings *settings)
{
    KP_CLEANUP(kp_page_release) struct kp_page page = {0};
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_page_build(&page, selection, &settings->sources));
    KP_TRY(kp_output_open(settings->output, &out));
    kp_html_write(out, &page);
    return kp_output_close(&out);
}

static struct kp_error *export_trace(const struct kp_stored_slow_calls *slow,
                                     const struct kp_stalls *stalls, const char *path,
                                     const struct kp_notes *notes)
{
    KP_AUTO_STRINGS struct kp_strings untold = {0};
    KP_AUTO_OUTPUT FILE *out = NULL;

    if (slow->dropped)
        kp_note(notes, "%ju more slow call%s counted but not kept", (uintmax_t)slow->dropped,
                kp_plural_were(slow->dropped));
    kp_stalls_list_untold(stalls, &untold);
    KP_EACH(line, &untold)
        kp_note(notes, "%s", *line);
    KP_TRY(kp_output_open(path, &out));
    kp_chrome_trace_write(out, slow, stalls);
    return kp_output_close(&out);
}

static struct kp_error *export_stalls(const struct kp_selection *selection, const char *path)
{
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_STALLS struct kp_stalls stalls = {0};

    KP_TRY(kp_profile_load(selection, kp_stalls_query(), &profile));
    KP_TRY(kp_profile_require_data(profile));
    kp_stalls_compute(&stalls, profile);
    if (!stalls.kept.count)
        return kp_error_new("no stall is kept in this selection; recording with --stall=TIME keeps "
                            "all that take so long");
    return export_trace(&(struct kp_stored_slow_calls){0}, &stalls, path, selection->notes);
}

/* The names of the modules that kp_calls has traced need not be in any sample. */
static void add_stalls(struct kp_stalls *stalls, struct kp_profile **profile,
                       const struct kp_selection *selection)
{
    struct kp_selection quiet = *selection;

    quiet.notes = NULL;
    if (!kp_succeeded(kp_profile_load(&quiet, kp_stalls_query(), profile)))
        return;
    kp_stalls_compute(stalls, *profile);
    KP_EACH(damage, &(*profile)->damage)
        kp_warn(selection->notes, "%s", *damage);
}

static struct kp_error *export_slow_calls(const struct kp_selection *selection, const char *path,
                                          const struct kp_notes *notes)
{
    KP_AUTO_FREE char *filters = kp_selection_row_filters(selection);
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};
    KP_AUTO_SLOW_CALLS struct kp_stored_slow_calls slow = {0};
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_STALLS struct kp_stalls stalls = {0};

    if (*filters || selection->measure != KP_DEFAULT_MEASURE)
        return kp_error_usage("chrome writes slow calls whole; give it only modules, session: or "
                              "archive:, or add --stalls for those alone");
    KP_TRY(kp_session_set_open(&sessions, selection, notes));
    KP_EACH(session, &sessions)
        kp_stored_slow_calls_add(&slow, *session, &selection->values[KP_TAG_IMAGE], notes);
    add_stalls(&stalls, &profile, selection);
    if (!slow.calls.count && !stalls.kept.count) {
        KP_AUTO_FREE char *command =
            kp_suggest_for_daemon("kp_calls MODULE --slow=FUNCTION:5ms", selection);

        return kp_error_new(
            "no such slow calls are saved in this session, nor stalls; keep some with: %s",
            command);
    }
    return export_trace(&slow, &stalls, path, notes);
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    static const char *const names[] = {"html", "folded", "pprof", "callgrind", "chrome"};
    struct settings *settings = context;
    const char *ending = settings->output ? strrchr(settings->output, '.') : NULL;
    const char *by_ending = ending ? ending + 1 : "";
    int target =
        kp_find_word(names, KP_COUNT(names), settings->format ? settings->format : by_ending);

    if (target < 0)
        return kp_error_usage("give --format=html, folded, pprof, callgrind or chrome");
    if (target == PPROF && !settings->output && kp_terminal_width(stdout))
        return kp_error_usage("pprof is binary; write it to a file with -o");
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);
    KP_AUTO(kp_profile) profile = NULL;
    KP_TRY(kp_selection_set_measure(&selection, &settings->measure));
    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    if (target == HTML)
        return export_page(&selection, settings);
    if (target == CHROME && kp_measure_info(selection.measure)->has_stories)
        return export_stalls(&selection, settings->output);
    if (target == CHROME)
        return export_slow_calls(&selection, settings->output, &cli->notes);
    struct kp_query query = kp_query_make(&selection, KP_BY(STACK));

    if (target == PPROF) {
        query.by |= KP_BY(CONTEXT) | KP_BY(TASK);
        query.non_costs = true;
    }
    KP_TRY(kp_profile_load(&selection, query, &profile));
    KP_TRY(kp_profile_require_cost(profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_require_own_stacks(symbolizer));
    KP_TRY(kp_output_open(settings->output, &out));
    if (!kp_measure_info(selection.measure)->by_event)
        kp_note_caveats(profile);
    export(out, symbolizer, (enum target)target, settings);
    return kp_output_close(&out);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {.name = "kp_export",
                         .manner = KP_CLI_PAGED,
                         .usage = "--format=FORMAT [OPTION]... [BINARY | TAG:VALUE]...",
                         .summary = "Write a profile as an HTML page, folded stacks, pprof or "
                                    "callgrind, and stalls and slow calls for Perfetto.",
                         .groups = {{options, &settings},
                                    {kp_sources_option_table, &settings.sources},
                                    {kp_measure_option_table, &settings.measure},
                                    {kp_selection_option_table, &settings.selection}},
                         .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
