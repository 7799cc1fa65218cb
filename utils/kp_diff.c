#include "output/report.h"

#include "base/file.h"

#define DEFAULT_THRESHOLD 0.5
#define KEEP (KP_KEEP_SLICES | KP_KEEP_JOURNAL)

struct settings {
    struct report report;
    struct kp_selection_options selection;
    char *by, *format, *output, *per;
    double fail_over;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"by", 0, KP_OPTION_TEXT, AT(by), "WHAT", "match by symbol, line or image (symbol)"},
    {"per", 0, KP_OPTION_TEXT, AT(per), "packet:IFACE",
     "compare costs for each packet or byte, not each second"},
    {"fail-over", 0, KP_OPTION_PERCENT, AT(fail_over), "PERCENT",
     "exit 1 if a row costs over this much more, beyond noise"},
    {"threshold", 't', KP_OPTION_PERCENT, AT(report.threshold), "PERCENT",
     "hide rows that are smaller on both sides (0.5)"},
    {"no-header", 'n', KP_OPTION_FLAG, AT(report.no_header), NULL, "print rows only"},
    {"format", 0, KP_OPTION_TEXT, AT(format), "FORMAT", "text, json or csv (text)"},
    {"output-file", 'o', KP_OPTION_TEXT, AT(output), "FILE", "write here, not to stdout"},
    {"symbols", 'l', KP_OPTION_IGNORED, 0, NULL, NULL},
    {0},
};

/* Narrows the two sides to the last two builds of the binary that both name. */
static struct kp_error *select_last_builds(struct kp_selection sides[2])
{
    KP_AUTO(kp_profile) profile = NULL;
    const struct kp_profile_image *builds[2] = {NULL, NULL};
    struct kp_selection quiet = sides[0];
    quiet.notes = NULL;
    KP_TRY(kp_profile_load_some(&quiet, 0, &profile));
    KP_EACH(image, &profile->images)
        builds[1] = (*image)->selected && (*image)->samples ? *image : builds[1];
    KP_EACH(image, &profile->images)
        if (builds[1] && *image != builds[1] && (*image)->samples &&
            kp_is_namesake(&(*image)->image, &builds[1]->image) &&
            (!builds[0] || !kp_is_newer(builds[0], *image)))
            builds[0] = *image;
    if (!builds[0] || !builds[1])
        return kp_error_new("only one build of %s has samples; rebuild, reload and run it again, "
                            "or compare sessions: kp_diff session:OLD session:current",
                            sides[0].values[KP_TAG_IMAGE].at[0]);
    for (int i = 0; i < 2; i++)
        kp_strings_add(&sides[i].values[KP_TAG_BUILD], kp_build_id_text(&builds[i]->image.id).text);
    kp_note(sides[0].notes, "%s: comparing build %.8s with build %.8s", builds[1]->image.name,
            sides[0].values[KP_TAG_BUILD].at[0], sides[1].values[KP_TAG_BUILD].at[0]);
    return NULL;
}

static struct kp_error *select_build_of(const char *path, struct kp_selection *side)
{
    KP_AUTO(kp_elf) file = NULL;

    KP_TRY(kp_error_advise(kp_elf_open(path, &file),
                           "name the files of two builds, or the module alone"));
    if (file)
        kp_strings_add(&side->values[KP_TAG_BUILD], kp_build_id_text(&file->id).text);
    return NULL;
}

static bool names_side(const char *word)
{
    return strncasecmp(word, "session:", 8) == 0 || strncasecmp(word, "archive:", 8) == 0 ||
           strncasecmp(word, "build:", 6) == 0 || kp_is_bundle_name(word) ||
           kp_is_build_label(word);
}

/* The X of "until:X since:X", which selects nothing as one range; or NULL. */
static const char *find_turning_point(const struct kp_strings *words)
{
    const size_t length = strlen("until:");

    KP_EACH(until, words)
        KP_EACH(since, words)
            if (strncasecmp(*until, "until:", length) == 0 &&
                strncasecmp(*since, "since:", length) == 0 &&
                kp_equal(*until + length, *since + length))
                return *until + length;
    return NULL;
}

/* Without braces, two sessions, archives, builds or module files are old and new; one is old. */
static struct kp_error *select_sides(const struct kp_strings *words, struct kp_selection sides[2])
{
    if (has_braces(words))
        return select_braces(words, sides);
    const char *moment = find_turning_point(words);
    if (moment)
        return kp_error_usage(
            "to compare the two sides of a moment, write { until:%s } { since:%s }", moment,
            moment);
    size_t named = 0, files = 0, next = 0;
    KP_EACH(word, words) {
        named += names_side(*word);
        files += strstr(*word, ".ko") != NULL;
    }
    KP_EACH(word, words) {
        bool own = names_side(*word) ? named <= 2 : !named && files == 2 && strstr(*word, ".ko");
        for (size_t i = 0; i < 2; i++)
            if (!own || i == next)
                KP_TRY(kp_selection_add(&sides[i], *word));
        if (own && !named)
            KP_TRY(select_build_of(*word, &sides[next]));
        next += own;
    }
    if (named > 2 || (!next && sides[0].values[KP_TAG_IMAGE].count != 1))
        return kp_error_usage("say what to compare: a module (its last two builds), session:OLD "
                              "session:NEW, or { OLD } { NEW }");
    return next ? NULL : select_last_builds(sides);
}

static struct kp_error *check_limit(const struct settings *settings,
                                    const struct kp_difference *difference)
{
    for (size_t i = 0; i <= difference->rows.count; i++) {
        const struct kp_change *change =
            i < difference->rows.count ? &difference->rows.at[i] : &difference->total;
        bool counts = change == &difference->total || change_is_shown(&settings->report, change);
        if (counts && change->significant &&
            change->sides[1].rate > change->sides[0].rate * (1 + settings->fail_over / 100))
            return kp_error_new("%s costs over %g%% more than before",
                                !change->symbol   ? "the total"
                                : *change->symbol ? change->symbol
                                                  : change->image,
                                settings->fail_over);
    }
    if (!kp_difference_is_judged(difference))
        return kp_error_new("--fail-over cannot be checked, as a side is too short to judge noise; "
                            "record 5 s or more");
    return NULL;
}

static struct kp_error *compare(struct kp_cli *cli, struct settings *settings,
                                struct kp_selection sides[2])
{
    static const char *const names[] = {"symbol", "function", "line", "image"};
    static const unsigned dimensions[] = {KP_BY(SYMBOL), KP_BY(SYMBOL), KP_BY(LINE), KP_BY(IMAGE)};
    struct report *report = &settings->report;
    int by = settings->by ? kp_find_word(names, KP_COUNT(names), settings->by) : 0;
    if (by < 0)
        return kp_error_usage("--by takes symbol, line or image, not '%s'", settings->by);
    report->by = dimensions[by];
    KP_AUTO(kp_profile) older = NULL;
    KP_AUTO(kp_profile) newer = NULL;
    KP_CLEANUP(kp_difference_release) struct kp_difference difference = {.filter = &report->filter};
    KP_TRY(parse_format(settings->format, &report->format));
    KP_TRY(kp_divisor_parse(settings->per, &report->divisor));
    KP_TRY(select_sides(&cli->words, sides));
    KP_TRY(kp_error_prefix(kp_profile_load_some(&sides[0], KEEP, &older), "the old side"));
    KP_TRY(kp_error_prefix(kp_profile_load_some(&sides[1], KEEP, &newer), "the new side"));
    KP_TRY(kp_difference_compute(&difference, (struct kp_profile *[]){older, newer}, report->by,
                                 &report->divisor));
    KP_TRY(check_some_change_is_shown(report, &difference));
    KP_TRY(redirect_output(settings->output));
    print_cost_difference(report, &difference, newer);
    fflush(stdout);
    return kp_cli_gave(cli, "fail-over") ? check_limit(settings, &difference) : NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;
    struct kp_selection sides[2] = {kp_selection_make(cli, &settings->selection),
                                    kp_selection_make(cli, &settings->selection)};
    struct kp_error *error = compare(cli, settings, sides);
    kp_selection_release(&sides[0]);
    kp_selection_release(&sides[1]);
    return error;
}

int main(int argc, char **argv)
{
    struct settings settings = {.report.threshold = DEFAULT_THRESHOLD};
    struct kp_cli cli = {
        .name = "kp_diff",
        .usage = "[OPTION]... MODULE | OLD NEW | [SHARED]... { OLD } { NEW }",
        .summary = "Compare two builds, sessions, archives or time ranges, with noise marked.",
        .groups = {{options, &settings},
                   {kp_symbol_filter_option_table, &settings.report.filter},
                   {kp_selection_option_table, &settings.selection}},
        .takes_words = true};
    return kp_cli_main(&cli, argc, argv, run, &settings);
}
