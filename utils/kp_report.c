#include "profile/compare/sides.h"
#include "profile/load/loader.h"
#include "render/comparison.h"
#include "render/quickfix.h"
#include "render/stalls.h"
#include "render/summary.h"
#include "view/measures/measure_view.h"
#include "view/report/flat.h"
#include "view/report/graph.h"
#include "view/report/places.h"
#include "view/report/tree.h"

#define DEFAULT_TREE_THRESHOLD 1.0

struct settings {
    struct kp_view_options view;
    struct kp_report_options report;
    struct kp_selection_options selection;
    struct kp_measure_options measure;
    struct kp_strings by, sort;
    char *tree, *format, *per;
    bool summary, callgraph, boundary, xml;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"summary", 0, KP_OPTION_FLAG, AT(summary), NULL,
     "say why a driver is slow, from all that was recorded"},
    {"symbols", 'l', KP_OPTION_FLAG, AT(view.symbols), NULL, "list functions, not binaries"},
    {"details", 'd', KP_OPTION_FLAG, AT(view.details), NULL, "list the addresses in each function"},
    {"callgraph", 'c', KP_OPTION_FLAG, AT(callgraph), NULL,
     "list each function's callers and callees"},
    {"tree", 0, KP_OPTION_TEXT, AT(tree), "[callers]", "show whole stacks, top-down or bottom-up"},
    {"inclusive", 0, KP_OPTION_FLAG, AT(view.inclusive), NULL,
     "count what each function calls as its own cost"},
    {"boundary", 0, KP_OPTION_FLAG, AT(boundary), NULL,
     "list a driver's entry points and the outside functions that it calls"},
    {"by", 0, KP_OPTION_LIST, AT(by), "LIST",
     "split by context, task, app, device, cpu, image, source, symbol, line, time or field:NAME"},
    {"histogram", 0, KP_OPTION_FLAG, AT(view.histogram), NULL,
     "with --requests or --interrupts, draw the lengths of each row"},
    {"cost", 0, KP_OPTION_FLAG, AT(view.cost), NULL,
     "add estimated cycles or time, and the statistical error"},
    {"per", 0, KP_OPTION_TEXT, AT(per), "packet:IFACE",
     "give costs for each packet or byte of an interface, each io:DEVICE request, or each second"},
    {"debug-info", 'g', KP_OPTION_FLAG, AT(view.debug_info), NULL, "add source file and line"},
    {"show-address", 'w', KP_OPTION_FLAG, AT(view.show_address), NULL,
     "add each function's address"},
    {"accumulated", 'a', KP_OPTION_FLAG, AT(view.accumulated), NULL, "add running totals"},
    {"global-percent", '%', KP_OPTION_FLAG, AT(view.global_percent), NULL,
     "give details as shares of the whole selection"},
    {"threshold", 't', KP_OPTION_PERCENT, AT(view.threshold), "PERCENT",
     "hide smaller rows (0; 1 with --tree)"},
    {"sort", 's', KP_OPTION_LIST, AT(sort), "LIST",
     "order by sample, image, app-name, symbol, debug or vma"},
    {"reverse-sort", 'r', KP_OPTION_FLAG, AT(view.reverse), NULL, "reverse the order"},
    {"long-filenames", 'f', KP_OPTION_FLAG, AT(view.long_names), NULL, "show whole paths"},
    {"no-header", 'n', KP_OPTION_FLAG, AT(report.no_header), NULL, "print rows only"},
    {"format", 0, KP_OPTION_TEXT, AT(format), "FORMAT",
     "text, json, csv, or with --summary quickfix for an editor (text)"},
    {"output-file", 'o', KP_OPTION_TEXT, AT(report.path), "FILE", "write here, not to stdout"},
    {"xml", 'X', KP_OPTION_FLAG, AT(xml), NULL, NULL},
    KP_INCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    KP_EXCLUDE_SYMBOLS_OPTION(AT(view.filter)),
    {0},
};

static struct kp_error *refuse_unused(const struct kp_cli *cli, const char *view, const char *names)
{
    KP_AUTO_STRINGS struct kp_strings unused = {0};

    kp_strings_add_list(&unused, names);
    KP_EACH(name, &unused)
        if (kp_cli_gave(cli, *name))
            return kp_error_usage("--%s does not go with %s; leave it out", *name, view);
    return NULL;
}

static struct kp_error *check_summary(const struct kp_cli *cli)
{
    if (kp_has_braces(&cli->words))
        return kp_error_usage("--summary takes one selection; kp_diff compares two");
    for (const struct kp_option *option = kp_measure_option_table; option->name; option++)
        KP_TRY(refuse_unused(cli, "--summary", option->name));
    return refuse_unused(
        cli, "--summary",
        "symbols,details,callgraph,tree,inclusive,boundary,by,cost,per,show-address,accumulated,"
        "histogram,threshold,sort,reverse-sort,include-symbols,exclude-symbols");
}

/* An option that a view has no use for is refused, and not passed over. */
static struct kp_error *check_view(const struct kp_cli *cli, const struct settings *settings)
{
    const struct kp_view_options *view = &settings->view;

    for (size_t i = 0; i < view->sort_keys; i++)
        if ((settings->callgraph || (view->inclusive && !settings->by.count)) &&
            view->order[i] != KP_SORT_SAMPLE && view->order[i] != KP_SORT_SYMBOL)
            return kp_error_usage("-c and --inclusive sort by sample or symbol only");
    if (settings->summary)
        return check_summary(cli);

    if (settings->callgraph)
        return refuse_unused(cli, "-c", "accumulated");
    if (view->inclusive)
        return refuse_unused(cli, "--inclusive", "accumulated,show-address");
    if (settings->tree || settings->boundary)
        return refuse_unused(cli, settings->tree ? "--tree" : "--boundary",
                             "accumulated,show-address,sort,reverse-sort");
    if (!kp_has_braces(&cli->words))
        return NULL;
    if (view->by & ~(KP_BY(IMAGE) | KP_BY(SYMBOL) | KP_BY(LINE)))
        return kp_error_usage(
            "{ OLD } { NEW } matches by image, symbol or line; select the rest, as in cpu:0");
    return refuse_unused(
        cli, "{ OLD } { NEW } (kp_diff compares costs)",
        "accumulated,show-address,debug-info,sort,reverse-sort,cost,per,histogram");
}

static struct kp_error *check(const struct kp_cli *cli, struct settings *settings)
{
    int views = settings->callgraph + settings->view.inclusive + settings->boundary +
                (settings->tree != NULL);

    if (settings->xml)
        return kp_error_usage("there is no XML output; use --format=json");
    if (views + settings->view.details + kp_has_braces(&cli->words) > 1)
        return kp_error_usage(
            "give only one of -c, -d, --tree, --inclusive, --boundary and { OLD } { NEW }");
    if (views > settings->view.inclusive && settings->by.count)
        return kp_error_usage("--by splits flat tables only; for stacks, select instead, as in "
                              "context:softirq or comm:NAME");
    if (settings->tree && *settings->tree && !kp_same_word(settings->tree, "callers") &&
        !kp_same_word(settings->tree, "callees"))
        return kp_error_usage("write --tree or --tree=callers, not --tree=%s", settings->tree);
    if (settings->tree && !kp_cli_gave(cli, "threshold"))
        settings->view.threshold = DEFAULT_TREE_THRESHOLD;
    if (!kp_is_quickfix(settings->format))
        KP_TRY(kp_output_format_parse(settings->format, &settings->report.format));
    else if (!settings->summary)
        return kp_error_usage(
            "--format=quickfix goes with --summary; kp_annotate has it for the hottest lines");
    KP_TRY(kp_view_options_settle(&settings->view, &settings->by, &settings->sort, settings->per));
    settings->view.threshold_given = kp_cli_gave(cli, "threshold");
    settings->view.for_data = settings->report.format != KP_FORMAT_TEXT;
    return check_view(cli, settings);
}

static struct kp_error *report_difference(const struct kp_cli *cli, const struct settings *settings)
{
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = kp_sides_make(cli, &settings->selection);
    KP_CLEANUP(kp_difference_release)
    struct kp_difference difference = {sides.symbolizers, .whole = true,
                                       .filter = &settings->view.filter};
    KP_CLEANUP(kp_comparison_release) struct kp_comparison comparison = {0};

    for (int i = 0; i < 2; i++)
        KP_TRY(kp_selection_set_measure(&sides.selections[i], &settings->measure));
    KP_TRY(kp_selection_add_braces(sides.selections, &cli->words));
    struct kp_query query = kp_query_make(sides.selections, KP_BY(ADDRESS));

    query.rates = KP_MEAN_RATES;
    KP_TRY(kp_sides_load(&sides, query));
    KP_TRY(kp_difference_compute(&difference, settings->view.by & (KP_BY(SYMBOL) | KP_BY(LINE)),
                                 &settings->view.divisor));
    KP_TRY(kp_explain_no_rows(kp_comparison_of_shares(&comparison, &difference, &settings->view),
                              &settings->view, sides.symbolizers, 2));
    return kp_comparison_deliver(&comparison, &settings->report);
}

static bool shows_stacks(const struct settings *settings)
{
    return settings->callgraph || settings->view.inclusive || settings->boundary || settings->tree;
}

/* Most measures have a table of their own, unless another shape is asked for. */
static bool shows_places(const struct kp_selection *selection, const struct settings *settings)
{
    const struct kp_view_options *view = &settings->view;
    bool sortable =
        !view->sort_keys || view->order[0] == KP_SORT_SAMPLE || view->order[0] == KP_SORT_SYMBOL;

    return kp_measure_info(selection->measure)->has_places && !shows_stacks(settings) &&
           (!settings->by.count || view->by == (KP_BY(LINE) | KP_BY(SYMBOL))) &&
           !view->show_address && !view->accumulated && sortable;
}

static struct kp_error *load(const struct kp_selection *selection, const struct settings *settings,
                             struct kp_profile **profile)
{
    struct kp_query query = kp_query_make(selection, settings->view.by);

    query.field = settings->view.field;
    if (settings->per)
        query.rates = KP_MEAN_RATES;
    if (shows_stacks(settings))
        query.by |= KP_BY(STACK) | KP_BY(SYMBOL);
    if (shows_places(selection, settings)) {
        query.by = KP_BY(WAKER);
        query.non_costs = true;
    }
    KP_TRY(kp_profile_load(selection, query, profile));
    if (shows_places(selection, settings))
        return kp_profile_require_data(*profile);
    return kp_profile_require_cost(*profile);
}

static struct kp_error *compute(const struct kp_view *view, const struct settings *settings)
{
    if (shows_places(view->symbolizer->profile->selection, settings))
        return kp_places_view(view);
    if (settings->by.count)
        return kp_flat_view(view);
    if (settings->tree)
        return kp_tree_view(view, kp_same_word(settings->tree, "callers"));
    return (settings->callgraph        ? kp_callgraph_view
            : settings->view.inclusive ? kp_inclusive_view
            : settings->boundary       ? kp_boundary_view
                                       : kp_flat_view)(view);
}

static struct kp_error *report(const struct kp_selection *selection,
                               const struct settings *settings)
{
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_TABLE struct kp_table table = {0};

    if (shows_stacks(settings)) /* A graph needs the room that reading symbols has freed. */
        kp_give_back_large_arrays(256 << 10);
    KP_TRY(load(selection, settings, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    if (shows_stacks(settings) && kp_profile_last_run(profile) &&
        !kp_profile_last_run(profile)->stack_depth)
        kp_note(selection->notes, "this was recorded with --callgraph=0, so it has no stacks");
    KP_TRY(kp_explain_no_rows(
        compute(&(struct kp_view){&table, symbolizer, &settings->view}, settings), &settings->view,
        &symbolizer, 1));
    return kp_report_deliver(profile, &table, &settings->report);
}

static struct kp_error *summarize(const struct kp_selection *selection,
                                  const struct settings *settings)
{
    KP_AUTO_SUMMARY struct kp_summary summary = {0};

    KP_TRY(kp_summary_compute(&summary, selection));
    if (kp_is_quickfix(settings->format))
        return kp_quickfix_deliver_summary(&summary, &settings->report);
    return kp_summary_deliver(&summary, &settings->report);
}

static struct kp_error *tell_stalls(const struct kp_cli *cli, const struct kp_selection *selection,
                                    const struct settings *settings)
{
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_STALLS struct kp_stalls stalls = {0};

    KP_TRY(refuse_unused(cli, "--stalls without -l or --by",
                         "details,cost,per,show-address,accumulated,threshold,sort,reverse-sort,"
                         "include-symbols,exclude-symbols"));
    KP_TRY(kp_profile_load(selection, kp_stalls_query(), &profile));
    KP_TRY(kp_profile_require_data(profile));
    kp_stalls_compute(&stalls, profile);
    return kp_stalls_deliver(&stalls, &settings->report);
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);

    settings->report.notes = &cli->notes;
    KP_TRY(check(cli, settings));
    if (kp_has_braces(&cli->words))
        return report_difference(cli, settings);
    KP_TRY(kp_selection_set_measure(&selection, &settings->measure));
    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    if (settings->summary)
        return summarize(&selection, settings);
    if (settings->view.histogram && !(shows_places(&selection, settings) &&
                                      kp_measure_view_of(selection.measure).has_histograms))
        return kp_error_usage(
            "--histogram goes with the plain table of --requests or --interrupts");
    if (kp_measure_info(selection.measure)->has_stories && !settings->view.symbols &&
        !settings->by.count && !shows_stacks(settings))
        return tell_stalls(cli, &selection, settings);
    if (settings->boundary && !selection.values[KP_TAG_IMAGE].count &&
        !selection.values[KP_TAG_BUILD].count && !kp_selection_has_patterns(&selection))
        return kp_error_usage("--boundary needs a driver, as in kp_report --boundary dpNic");
    if (!kp_measure_info(selection.measure)->by_event && !settings->by.count)
        settings->view.by |= KP_BY(SYMBOL);
    return report(&selection, settings);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {
        .name = "kp_report",
        .manner = KP_CLI_PAGED,
        .usage = "[OPTION]... [BINARY | TAG:VALUE]...",
        .summary = "Show where the samples fell: by binary, function, line, context or stack.",
        .groups = {{options, &settings},

                   {kp_measure_option_table, &settings.measure},
                   {kp_selection_option_table, &settings.selection}},
        .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
