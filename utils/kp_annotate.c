#include "base/numbers.h"
#include "profile/load/loader.h"
#include "render/annotation.h"
#include "render/quickfix.h"

enum {
    SOURCE_CONTEXT = 3,
    ASSEMBLY_CONTEXT = 8,
    HOT_LINES = 20
};
#define DEFAULT_THRESHOLD 1.0

struct settings {
    struct kp_view_options view;
    struct kp_report_options report;
    struct kp_selection_options selection;
    struct kp_measure_options measure;
    struct kp_annotation_options annotation;
    struct kp_annotator annotator;
    char *output_dir, *format, *hot_lines;
    uint64_t ranked_lines;
    bool whole, ranked;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"source", 's', KP_OPTION_FLAG, AT(annotation.source), NULL,
     "show the source of the hot functions"},
    {"assembly", 'a', KP_OPTION_FLAG, AT(annotation.assembly), NULL,
     "show their instructions; with -s, both interleaved"},
    {"hot-lines", 0, KP_OPTION_TEXT, AT(hot_lines), "[COUNT]",
     "rank the hottest lines (20); the default without -s or -a"},
    {"inclusive", 0, KP_OPTION_FLAG, AT(view.inclusive), NULL,
     "credit each call site with what it called, beside its own cost"},
    {"context", 'C', KP_OPTION_NUMBER, AT(annotator.context), "COUNT",
     "lines (3) or instructions (8) to show around those with samples"},
    {"whole", 0, KP_OPTION_FLAG, AT(whole), NULL,
     "show whole source files, or with -a whole functions"},
    {"output-dir", 'o', KP_OPTION_TEXT, AT(output_dir), "DIR",
     "write each annotated source file under DIR"},
    {"threshold", 't', KP_OPTION_PERCENT, AT(view.threshold), "PERCENT",
     "hide smaller functions (1; 0 with -i, -o or --whole)"},
    {"include-file", 0, KP_OPTION_LIST, AT(annotation.include_files), "PATTERNS",
     "show only these source files"},
    {"exclude-file", 0, KP_OPTION_LIST, AT(annotation.exclude_files), "PATTERNS",
     "leave these source files out"},
    {"long-filenames", 'f', KP_OPTION_FLAG, AT(view.long_names), NULL, "show whole paths"},
    {"format", 0, KP_OPTION_TEXT, AT(format), "FORMAT",
     "for the ranked lines: text, json, csv, or quickfix for an editor (text)"},
    {"objdump-params", 0, KP_OPTION_IGNORED, 0, "WORDS", NULL},
    KP_INCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    KP_EXCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    {0},
};

static struct kp_error *check(struct settings *settings)
{
    struct kp_annotation_options *listed = &settings->annotation;

    listed->whole_files = !listed->assembly && (settings->output_dir || settings->whole);
    listed->source |= listed->whole_files;
    settings->ranked = settings->hot_lines || (!listed->source && !listed->assembly);
    if (settings->hot_lines && *settings->hot_lines &&
        !kp_parse_number(settings->hot_lines, &settings->ranked_lines))
        return kp_error_usage("--hot-lines takes a whole number, not '%s'", settings->hot_lines);
    if ((settings->format && (listed->source || listed->assembly)) ||
        (settings->output_dir && (listed->assembly || settings->ranked)))
        return kp_error_usage(
            "--format goes with --hot-lines alone, and --output-dir with -s alone");
    if (kp_is_quickfix(settings->format))
        listed->found_paths = settings->view.long_names = true;
    else if (!kp_succeeded(kp_output_format_parse(settings->format, &settings->report.format)))
        return kp_error_usage("--format takes text, json, csv or quickfix, not '%s'",
                              settings->format);
    return NULL;
}

static uint64_t usual_context(const struct settings *settings)
{
    if (settings->whole)
        return UINT32_MAX;
    return settings->annotation.assembly ? ASSEMBLY_CONTEXT : SOURCE_CONTEXT;
}

static void set_defaults(const struct kp_cli *cli, struct settings *settings)
{
    if (!kp_cli_gave(cli, "context"))
        settings->annotator.context = usual_context(settings);
    if (!kp_cli_gave(cli, "threshold") && !settings->ranked && !settings->whole &&
        !settings->output_dir && !settings->view.filter.include.count)
        settings->view.threshold = DEFAULT_THRESHOLD;
    settings->annotator.long_names = settings->view.long_names;
    settings->annotator.inclusive = settings->view.inclusive;
    if (settings->view.filter.include.count)
        settings->annotator.outside = &settings->view.filter;
    settings->report.notes = &cli->notes;
}

static struct kp_error *rank_lines(struct settings *settings)
{
    KP_AUTO_TABLE struct kp_table table = {0};
    struct kp_view view = {
        .table = &table, .symbolizer = settings->annotator.symbolizer, .options = &settings->view};

    KP_TRY(kp_hot_lines_view(&view, &settings->annotator, &settings->annotation,
                             settings->ranked_lines));
    if (!kp_is_quickfix(settings->format))
        return kp_report_deliver(view.symbolizer->profile, &table, &settings->report);
    kp_note_caveats(view.symbolizer->profile);
    kp_quickfix_write_hot_lines(stdout, &table);
    return NULL;
}

static struct kp_error *list_code(const struct kp_cli *cli, struct settings *settings)
{
    KP_AUTO_FREE char *given = kp_strings_join(&cli->given, " "),
                      *words = kp_strings_join(&cli->words, " ");
    KP_AUTO_FREE char *command = kp_format("kp_annotate %s %s", given, words);
    KP_CLEANUP(kp_annotation_release)
    struct kp_annotation annotation = {.annotator = &settings->annotator, .command = command};

    KP_TRY(kp_annotation_compute(&annotation, &settings->view, &settings->annotation));
    if (settings->output_dir)
        return kp_annotation_write_files(settings->output_dir, &annotation, &cli->notes);
    kp_annotation_write(stdout, &annotation);
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);
    KP_AUTO(kp_profile) profile = NULL;

    KP_TRY(check(settings));
    set_defaults(cli, settings);
    KP_TRY(kp_selection_set_measure(&selection, &settings->measure));
    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    unsigned by = settings->view.inclusive ? KP_BY(STACK) : KP_BY(ADDRESS);

    KP_TRY(kp_profile_load(&selection, kp_query_make(&selection, by), &profile));
    KP_TRY(kp_profile_require_cost(profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    kp_annotator_start(&settings->annotator, symbolizer);
    struct kp_error *error = NULL;

    if (settings->ranked)
        error = rank_lines(settings);
    if (!error && (settings->annotation.source || settings->annotation.assembly))
        error = list_code(cli, settings);
    kp_annotator_release(&settings->annotator);
    return kp_explain_no_rows(error, &settings->view, &symbolizer, 1);
}

int main(int argc, char **argv)
{
    struct settings settings = {.ranked_lines = HOT_LINES};
    struct kp_cli cli = {.name = "kp_annotate",
                         .manner = KP_CLI_PAGED,
                         .usage = "[OPTION]... [BINARY | TAG:VALUE]...",
                         .summary = "Show samples beside source lines and instructions.",
                         .groups = {{options, &settings},

                                    {kp_sources_option_table, &settings.annotator.sources},
                                    {kp_measure_option_table, &settings.measure},
                                    {kp_selection_option_table, &settings.selection}},
                         .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
