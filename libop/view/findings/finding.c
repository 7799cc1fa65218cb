#include "view/findings/finding.h"

#include "profile/select/command_words.h"
#include "view/figures.h"

#define LONG_SET_UP (500 * KP_MILLISECOND)

static const struct {
    const char *command;
    bool takes_function; /* as -i */
    bool reads_calls;
} views[KP_FINDING_VIEWS] = {
    [KP_SHOW_PLACES] = {.command = "kp_report"},
    [KP_SHOW_HISTOGRAMS] = {.command = "kp_report --histogram"},
    [KP_SHOW_TREE] = {.command = "kp_report --tree", .takes_function = true},
    [KP_SHOW_ADDRESSES] = {.command = "kp_report -d", .takes_function = true},
    [KP_SHOW_SOURCE] = {.command = "kp_annotate -s", .takes_function = true},
    [KP_SHOW_ASSEMBLY] = {.command = "kp_annotate -a", .takes_function = true},
    [KP_SHOW_SOURCE_AND_ASSEMBLY] = {.command = "kp_annotate -sa", .takes_function = true},
    [KP_SHOW_SOURCE_WITH_CALLEES] = {.command = "kp_annotate -s --inclusive",
                                     .takes_function = true},
    [KP_SHOW_ASSEMBLY_WITH_CALLEES] = {.command = "kp_annotate -a --inclusive",
                                       .takes_function = true},
    [KP_SHOW_LATEST_SLOW_CALLS] = {.command = "kp_calls --show", .reads_calls = true},
    [KP_SHOW_ALL_SLOW_CALLS] = {.command = "kp_export --format=chrome -o slow-calls.json",
                                .reads_calls = true},
};

bool kp_finding_is_of_calls(const struct kp_finding *finding)
{
    return views[finding->lead.view].reads_calls;
}

/* The commands for slow calls take sessions and modules, and nothing else. */
static void keep_only_sessions(struct kp_selection *selection)
{
    static const struct kp_selection_options none;

    selection->options = &none;
    selection->has_binary_here = NULL;
    for (enum kp_tag tag = 0; tag < KP_TAGS; tag++)
        if (tag != KP_TAG_SESSION && tag != KP_TAG_ARCHIVE)
            kp_strings_release(&selection->values[tag]);
}

static char *command_for(const struct kp_finding *finding, const struct kp_selection *of_all)
{
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_copy(of_all);
    KP_AUTO_FREE char *function = kp_shell_word(finding->symbol);
    KP_AUTO_BUF struct kp_buf start = {0};

    kp_buf_puts(&start, views[finding->lead.view].command);
    selection.measure = finding->lead.measure;
    selection.idle_waits = false;
    if (views[finding->lead.view].takes_function && !strchr(finding->symbol, ','))
        kp_buf_printf(&start, " -i %s", function);
    if (kp_finding_is_of_calls(finding))
        keep_only_sessions(&selection);
    if (!selection.values[kp_selection_image_tag(&selection)].count && *finding->image != '[')
        kp_strings_add(&selection.values[KP_TAG_IMAGE], finding->image);
    return kp_suggest_with_measure(kp_buf_text(&start), &selection);
}

void kp_finding_point_to(struct kp_finding *finding, const struct kp_findings *findings,
                         struct kp_finding_lead lead)
{
    struct kp_finding led = *finding;

    led.lead = lead;
    kp_replace_string(&finding->command, command_for(&led, findings->selection));
}

bool kp_site_is_judged(const struct kp_symbolizer *symbolizer, struct kp_site site)
{
    const struct kp_image_set *images = &symbolizer->profile->images;

    return images->narrowed ||
           kp_is_driver(images->at[symbolizer->functions.at[site.function].image]);
}

struct kp_finding *kp_findings_add(struct kp_findings *findings, const char *kind,
                                   const char *image, const char *symbol,
                                   struct kp_finding_lead lead)
{
    struct kp_finding *finding = kp_vec_add(findings);

    *finding = (struct kp_finding){.kind = kind,
                                   .image = kp_strdup(image),
                                   .symbol = kp_strdup(symbol),
                                   .line = kp_strdup(""),
                                   .long_line = kp_strdup(""),
                                   .lead = lead};
    finding->command = command_for(finding, findings->selection);
    return finding;
}

struct kp_finding *kp_findings_add_at(struct kp_findings *findings, const char *kind,
                                      const struct kp_symbolizer *symbolizer, struct kp_site site,
                                      struct kp_finding_lead lead)
{
    const struct kp_function *function = &symbolizer->functions.at[site.function];
    struct kp_position position = kp_site_position(symbolizer, site);
    struct kp_finding *finding =
        kp_findings_add(findings, kind, symbolizer->profile->images.at[function->image]->label,
                        function->label, lead);

    if (*position.file) {
        kp_replace_string(&finding->line, kp_position_text(&position, false));
        kp_replace_string(&finding->long_line, kp_position_text(&position, true));
    }
    return finding;
}

struct kp_finding *kp_findings_add_place(struct kp_findings *findings, const char *kind,
                                         const struct kp_symbolizer *symbolizer,
                                         const struct kp_place *place)
{
    struct kp_finding_lead lead = {.measure = symbolizer->profile->selection->measure,
                                   .view = KP_SHOW_PLACES};

    return kp_findings_add_at(findings, kind, symbolizer, place->site, lead);
}

bool kp_findings_excuse_set_up(const struct kp_findings *findings, uint64_t time,
                               uint64_t in_set_up)
{
    return in_set_up && in_set_up < LONG_SET_UP && time - in_set_up < findings->least_time;
}

void kp_finding_weigh_losses(struct kp_finding *finding, uint64_t count, uint64_t lost,
                             const char *noun)
{
    if (!lost || lost < count)
        return;
    finding->in_doubt = true;
    kp_replace_string(&finding->text,
                      kp_format("%s But %ju %s%s lost, no fewer than it has, so its size and rank "
                                "are in doubt.",
                                finding->text, (uintmax_t)lost, noun, kp_plural_were(lost)));
}

void kp_finding_release(struct kp_finding *finding)
{
    free(finding->image);
    free(finding->symbol);
    free(finding->line);
    free(finding->long_line);
    free(finding->text);
    free(finding->effect);
    free(finding->command);
}

void kp_findings_release(struct kp_findings *findings)
{
    KP_EACH(finding, findings)
        kp_finding_release(finding);
    kp_strings_release(&findings->block_drivers);
    kp_vec_release(findings);
}
