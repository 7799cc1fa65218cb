#include "profile/compare/sides.h"
#include "render/comparison.h"
#include "render/html.h"

#define DEFAULT_THRESHOLD 0.5

struct settings {
    struct kp_view_options view;
    struct kp_report_options report;
    struct kp_selection_options selection;
    struct kp_measure_options measure;
    char *by, *format, *per;
    double fail_over;
    bool html;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"by", 0, KP_OPTION_TEXT, AT(by), "WHAT", "match by symbol, line or image (symbol)"},
    {"per", 0, KP_OPTION_TEXT, AT(per), "packet:IFACE",
     "compare costs for each packet, byte or io:DEVICE request, not each second"},
    {"inclusive", 0, KP_OPTION_FLAG, AT(view.inclusive), NULL,
     "count what each function calls as its own cost"},
    {"fail-over", 0, KP_OPTION_PERCENT, AT(fail_over), "PERCENT",
     "exit 1 if a row costs over this much more, beyond noise"},
    {"threshold", 't', KP_OPTION_PERCENT, AT(view.threshold), "PERCENT",
     "hide rows that are smaller on both sides (0.5)"},
    {"no-header", 'n', KP_OPTION_FLAG, AT(report.no_header), NULL, "print rows only"},
    {"format", 0, KP_OPTION_TEXT, AT(format), "FORMAT",
     "text, json, csv, or html for a flame graph (text)"},
    {"output-file", 'o', KP_OPTION_TEXT, AT(report.path), "FILE", "write here, not to stdout"},
    {"symbols", 'l', KP_OPTION_IGNORED, 0, NULL, NULL},
    KP_INCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    KP_EXCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    {0},
};

static struct kp_error *check(struct settings *settings)
{
    static const char *const names[] = {"symbol", "function", "line", "image"};
    static const unsigned dimensions[] = {KP_BY(SYMBOL), KP_BY(SYMBOL), KP_BY(LINE), KP_BY(IMAGE)};
    int by = settings->by ? kp_find_word(names, KP_COUNT(names), settings->by) : 0;

    if (by < 0)
        return kp_error_usage("--by takes symbol, line or image, not '%s'", settings->by);
    settings->view.by = dimensions[by];
    settings->html = settings->format && kp_same_word(settings->format, "html");
    if (!settings->html &&
        !kp_succeeded(kp_output_format_parse(settings->format, &settings->report.format)))
        return kp_error_usage("--format takes text, json, csv or html, not '%s'", settings->format);
    return kp_divisor_parse(settings->per, &settings->view.divisor);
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

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;
    KP_CLEANUP(kp_diff_page_release) struct kp_diff_page page = {0};
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);
    KP_CLEANUP(kp_difference_release)
    struct kp_difference difference = {sides.symbolizers, .inclusive = settings->view.inclusive,
                                       .filter = &settings->view.filter};
    KP_CLEANUP(kp_comparison_release) struct kp_comparison comparison = {0};

    settings->report.notes = &cli->notes;
    KP_TRY(check(settings));
    if (settings->html)
        kp_diff_page_listen(&page, sides.selections);
    KP_TRY(load(&sides, cli, settings));
    KP_TRY(kp_difference_compute(&difference, settings->view.by, &settings->view.divisor));
    KP_TRY(kp_explain_no_rows(kp_comparison_of_costs(&comparison, &difference, &settings->view),
                              &settings->view, sides.symbolizers, 2));
    if (!settings->view.inclusive)
        kp_comparison_check_callees(&comparison, &difference, &settings->view);
    KP_TRY(settings->html ? deliver_page(&page, &comparison, &difference, settings)
                          : kp_comparison_deliver(&comparison, &settings->report));
    return kp_cli_gave(cli, "fail-over")
               ? kp_comparison_check_limit(&difference, &settings->view, settings->fail_over)
               : NULL;
}

int main(int argc, char **argv)
{
    struct settings settings = {.view.threshold = DEFAULT_THRESHOLD};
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
