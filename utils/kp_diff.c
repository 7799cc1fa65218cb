#include "action/turns.h"
#include "render/comparison.h"
#include "render/html.h"
#include "view/diff/gate.h"

#define DEFAULT_THRESHOLD 0.5
#define DEFAULT_LIMIT 5.0
#define DEFAULT_RECORDING "--waits"
enum {
    DEFAULT_MOST_RUNS = 32
};

struct settings {
    struct kp_view_options view;
    struct kp_report_options report;
    struct kp_selection_options selection;
    struct kp_measure_options measure;
    struct kp_strings commands;
    char *by, *format, *per, *record, *keep;
    double fail_over;
    uint64_t most_runs;
    bool summary, html, markdown;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"summary", 0, KP_OPTION_FLAG, AT(summary), NULL,
     "compare all that was recorded, and rank what got worse"},
    {"run", 0, KP_OPTION_REPEATED, AT(commands), "COMMAND",
     "give it twice: record the old and the new command in turns, until the summary is sure"},
    {"max-runs", 0, KP_OPTION_NUMBER, AT(most_runs), "COUNT",
     "with --run, stop at so many of each (32)"},
    {"record", 0, KP_OPTION_TEXT, AT(record), "OPTIONS", "with --run, those of kp_start (--waits)"},
    {"keep", 0, KP_OPTION_TEXT, AT(keep), "DIR",
     "with --run, keep the sessions in this new directory"},
    {"by", 0, KP_OPTION_TEXT, AT(by), "WHAT", "match by symbol, line or image (symbol)"},
    {"per", 0, KP_OPTION_TEXT, AT(per), "packet:IFACE",
     "compare costs for each packet, byte, io:DEVICE request or run, not each second"},
    {"inclusive", 0, KP_OPTION_FLAG, AT(view.inclusive), NULL,
     "count what each function calls as its own cost"},
    {"fail-over", 0, KP_OPTION_PERCENT, AT(fail_over), "PERCENT",
     "exit 1 if something that matters costs over this much more, beyond noise"},
    {"threshold", 't', KP_OPTION_PERCENT, AT(view.threshold), "PERCENT",
     "hide rows that are smaller on both sides (0.5)"},
    {"no-header", 'n', KP_OPTION_FLAG, AT(report.no_header), NULL, "print rows only"},
    {"format", 0, KP_OPTION_TEXT, AT(format), "FORMAT",
     "text, json, csv, markdown, or html for a flame graph (text)"},
    {"output-file", 'o', KP_OPTION_TEXT, AT(report.path), "FILE", "write here, not to stdout"},
    {"symbols", 'l', KP_OPTION_IGNORED, 0, NULL, NULL},
    KP_INCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    KP_EXCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    {0},
};

/* The name of the first of these options that was given, or NULL. */
static const char *find_given(const struct kp_cli *cli, const char *const *names)
{
    while (*names && !kp_cli_gave(cli, *names))
        names++;
    return *names;
}

static struct kp_error *check_turns(const struct kp_cli *cli, struct settings *settings)
{
    const char *unused = find_given(cli, (const char *[]){"max-runs", "record", "keep", NULL});

    if (!settings->commands.count)
        return unused ? kp_error_usage("--%s goes with --run; add that", unused) : NULL;
    if (settings->commands.count != 2)
        return kp_error_usage("give --run twice: the old command, and then the new one");
    if (settings->most_runs < 2 || settings->most_runs > KP_MOST_PAIRS)
        return kp_error_usage("--max-runs takes 2 to %d", KP_MOST_PAIRS);
    settings->summary = true;
    return settings->per ? NULL : kp_divisor_parse("run", &settings->view.divisor);
}

static struct kp_error *check_summary(const struct kp_cli *cli, const struct settings *settings)
{
    const char *unused = find_given(cli, (const char *[]){"by", "inclusive", "threshold", NULL});

    for (const struct kp_option *option = kp_measure_option_table; option->name; option++)
        if (kp_cli_gave(cli, option->name))
            return kp_error_usage("the summary compares every measure that was recorded; leave out "
                                  "--%s, or with --run say what to record in --record=OPTIONS",
                                  option->name);
    if (unused || settings->html)
        return kp_error_usage("--%s does not go with the summary; leave it out",
                              unused ? unused : "format=html");
    return NULL;
}

/* An option holds for both sides, wherever it stands, so one would be compared with itself. */
static struct kp_error *check_directories(const struct kp_cli *cli)
{
    KP_AUTO_STRINGS struct kp_strings directories = {0};

    KP_EACH(given, &cli->given)
        if (kp_starts_with(*given, "--session-dir="))
            kp_strings_add_new(&directories, strchr(*given, '=') + 1);
    if (directories.count < 2 || !kp_has_braces(&cli->words))
        return NULL;
    return kp_error_usage("--session-dir holds for both sides; to compare two directories, write "
                          "archive:%s archive:%s",
                          directories.at[0], directories.at[1]);
}

static struct kp_error *check(const struct kp_cli *cli, struct settings *settings)
{
    static const char *const names[] = {"symbol", "function", "line", "image"};
    static const unsigned dimensions[] = {KP_BY(SYMBOL), KP_BY(SYMBOL), KP_BY(LINE), KP_BY(IMAGE)};
    int by = settings->by ? kp_find_word(names, KP_COUNT(names), settings->by) : 0;

    if (by < 0)
        return kp_error_usage("--by takes symbol, line or image, not '%s'", settings->by);
    settings->view.by = dimensions[by];
    settings->html = settings->format && kp_same_word(settings->format, "html");
    settings->markdown = settings->format && kp_same_word(settings->format, "markdown");
    if (!settings->html && !settings->markdown &&
        !kp_succeeded(kp_output_format_parse(settings->format, &settings->report.format)))
        return kp_error_usage("--format takes text, json, csv, markdown or html, not '%s'",
                              settings->format);
    KP_TRY(kp_divisor_parse(settings->per, &settings->view.divisor));
    KP_TRY(check_directories(cli));
    KP_TRY(check_turns(cli, settings));
    return settings->summary ? check_summary(cli, settings) : NULL;
}

static struct kp_error *load(struct kp_sides *sides, const struct kp_cli *cli,
                             const struct settings *settings)
{
    for (int i = 0; i < 2; i++)
        KP_TRY(kp_selection_set_measure(&sides->selections[i], &settings->measure));
    KP_TRY(kp_sides_select(sides, &cli->words));
    struct kp_query query = kp_query_make(sides->selections, KP_BY(ADDRESS));

    query.rates = kp_rates_for_difference(&settings->view.divisor);
    if (settings->view.inclusive)
        query.by |= KP_BY(STACK);
    return kp_sides_load(sides, query);
}

static struct kp_error *deliver_page(struct kp_diff_page *page,
                                     const struct kp_comparison *comparison,
                                     const struct kp_difference *difference,
                                     const struct settings *settings)
{
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_diff_page_build(page, comparison, difference, &settings->view));
    KP_TRY(kp_output_open(settings->report.path, &out));
    kp_html_write_diff(out, page);
    return kp_output_close(&out);
}

static struct kp_error *deliver(const struct kp_comparison *comparison,
                                const struct settings *settings)
{
    KP_AUTO_OUTPUT FILE *out = NULL;

    if (!settings->markdown)
        return kp_comparison_deliver(comparison, &settings->report);
    KP_TRY(kp_output_open(settings->report.path, &out));
    kp_comparison_write_markdown(out, comparison);
    return kp_output_close(&out);
}

static struct kp_error *compare_one_measure(struct kp_cli *cli, struct settings *settings)
{
    KP_CLEANUP(kp_diff_page_release) struct kp_diff_page page = {0};
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);
    KP_CLEANUP(kp_difference_release)
    struct kp_difference difference = {.symbolizers = sides.symbolizers,
                                       .inclusive = settings->view.inclusive,
                                       .filter = &settings->view.filter};
    KP_CLEANUP(kp_comparison_release) struct kp_comparison comparison = {0};

    if (settings->html)
        kp_diff_page_listen(&page, sides.selections);
    KP_TRY(load(&sides, cli, settings));
    KP_TRY(kp_difference_compute(&difference, settings->view.by, &settings->view.divisor));
    KP_TRY(kp_explain_no_rows(kp_comparison_of_costs(&comparison, &difference, &settings->view),
                              &settings->view, sides.symbolizers, 2));
    if (!settings->view.inclusive)
        kp_comparison_check_callees(&comparison, &difference, &settings->view);
    if (settings->html)
        KP_TRY(deliver_page(&page, &comparison, &difference, settings));
    else
        KP_TRY(deliver(&comparison, settings));
    if (!kp_cli_gave(cli, "fail-over"))
        return NULL;
    return kp_comparison_check_limit(&difference, &settings->view, settings->fail_over);
}

static struct kp_error *conclude(const struct kp_cli *cli, const struct kp_gate *gate,
                                 const struct settings *settings)
{
    KP_TRY(deliver(&gate->comparison, settings));
    if (kp_cli_gave(cli, "fail-over") && gate->verdict >= KP_GATE_UNJUDGED)
        return kp_error_new("%s", gate->conclusion);
    return NULL;
}

static struct kp_error *summarize(const struct kp_cli *cli, const struct settings *settings)
{
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);
    KP_CLEANUP(kp_gate_release) struct kp_gate gate = {0};

    KP_TRY(kp_sides_select(&sides, &cli->words));
    KP_TRY(kp_gate_compute(&gate, &sides, &settings->view, settings->fail_over));
    return conclude(cli, &gate, settings);
}

static struct kp_error *select_turns(struct kp_sides *sides, const struct kp_cli *cli,
                                     const char *old, const char *new)
{
    for (int i = 0; i < 2; i++) {
        KP_TRY(kp_selection_add_all(&sides->selections[i], &cli->words));
        if (sides->selections[i].values[KP_TAG_SESSION].count ||
            sides->selections[i].values[KP_TAG_ARCHIVE].count)
            return kp_error_usage("--run records both sides itself; name no session or archive");
        KP_TRY(kp_selection_add(&sides->selections[i], i ? new : old));
    }
    return NULL;
}

/* A suggested command is of no use if its sessions are about to go. */
static void cut_command(char *text, const char *directory)
{
    char *named = strstr(text, directory);
    char *clause = named ? memrchr(text, ';', (size_t)(named - text)) : NULL;

    if (clause)
        *clause = '\0';
}

static struct kp_error *compute_turns(struct kp_gate *gate, struct kp_sides *sides,
                                      const struct kp_cli *cli, const struct settings *settings)
{
    struct kp_error *error = kp_gate_compute(gate, sides, &settings->view, settings->fail_over);

    if (settings->keep)
        return error;
    if (error)
        cut_command(error->message, cli->session_dir);
    KP_EACH(note, &gate->comparison.notes)
        cut_command(*note, cli->session_dir);
    KP_EACH(note, &gate->comparison.sides[1].header.notes)
        cut_command(*note, cli->session_dir);
    return error;
}

/* Concludes if the verdict is sure, or no more runs are allowed. */
static struct kp_error *look_at_turns(const struct kp_cli *cli, const struct settings *settings,
                                      size_t pairs, bool *done)
{
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);
    KP_CLEANUP(kp_gate_release) struct kp_gate gate = {0};

    KP_TRY(select_turns(&sides, cli, "session:old-*", "session:new-*"));
    KP_TRY(compute_turns(&gate, &sides, cli, settings));
    *done = gate.verdict == KP_GATE_PASS || gate.verdict == KP_GATE_FAIL ||
            pairs == settings->most_runs;
    if (*done)
        return conclude(cli, &gate, settings);
    kp_note(&cli->notes, "not sure after %zu runs of each; going on, to %ju at most", pairs,
            (uintmax_t)settings->most_runs);
    return NULL;
}

static struct kp_error *check_words(const struct kp_cli *cli, const struct settings *settings)
{
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);

    return select_turns(&sides, cli, "session:current", "session:current");
}

static bool selects_any_binary(const struct kp_profile *profile)
{
    KP_EACH(image, &profile->images)
        if ((*image)->selected)
            return true;
    return false;
}

/* The warm-up shows a name or device that is not there. Samples that are rare may yet come. */
static struct kp_error *check_warm_up(const struct kp_cli *cli, const struct settings *settings)
{
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);
    KP_CLEANUP(kp_gate_release) struct kp_gate gate = {0};

    sides.selections[0].notes = sides.selections[1].notes = NULL;
    KP_TRY(select_turns(&sides, cli, "session:current", "session:current"));
    KP_AUTO_ERROR struct kp_error *error = compute_turns(&gate, &sides, cli, settings);

    if (sides.profiles[0] && !selects_any_binary(sides.profiles[0]))
        return KP_TAKE(error);
    if (sides.symbolizers[1] && *settings->view.divisor.device)
        return KP_TAKE(error);
    return NULL;
}

static struct kp_error *take_turns(struct kp_cli *cli, const struct settings *settings)
{
    KP_CLEANUP(kp_turns_release)
    struct kp_turns turns = {.commands = &settings->commands,
                             .recording_options =
                                 settings->record ? settings->record : DEFAULT_RECORDING,
                             .kept_in = settings->keep};

    KP_TRY(check_words(cli, settings));
    KP_TRY(kp_output_check(settings->report.path));
    KP_TRY(kp_turns_start(&turns, cli));
    if (cli->status)
        return NULL;
    kp_replace_string(&cli->session_dir, kp_strdup(turns.directory));
    KP_TRY(check_warm_up(cli, settings));
    for (bool done = false; !done;) {
        KP_TRY(kp_turns_record(
            &turns, (size_t)KP_MIN(kp_gate_next_look(turns.pairs), settings->most_runs)));
        KP_TRY(look_at_turns(cli, settings, turns.pairs, &done));
    }
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;

    settings->report.notes = &cli->notes;
    KP_TRY(check(cli, settings));
    if (settings->commands.count)
        return take_turns(cli, settings);
    return settings->summary ? summarize(cli, settings) : compare_one_measure(cli, settings);
}

int main(int argc, char **argv)
{
    struct settings settings = {.view.threshold = DEFAULT_THRESHOLD,
                                .fail_over = DEFAULT_LIMIT,
                                .most_runs = DEFAULT_MOST_RUNS};
    struct kp_cli cli = {
        .name = "kp_diff",
        .manner = KP_CLI_PAGED,
        .usage = "[OPTION]... MODULE | OLD NEW | [SHARED]... { OLD } { NEW }",
        .summary = "Compare two builds, sessions, archives or time ranges, with noise marked.",
        .groups = {{options, &settings},

                   {kp_measure_option_table, &settings.measure},
                   {kp_selection_option_table, &settings.selection}},
        .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
