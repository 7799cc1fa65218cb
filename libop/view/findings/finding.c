#include "view/findings/finding.h"

#include "profile/select/command_words.h"
#include "view/figures.h"

struct kp_finding *kp_findings_add(struct kp_findings *findings, const char *kind,
                                   const char *image, const char *symbol, const char *command,
                                   bool focused)
{
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_copy(findings->selection);
    KP_AUTO_FREE char *name = kp_shell_word(symbol);
    KP_AUTO_FREE char *start =
        focused && !strchr(symbol, ',') ? kp_format("%s -i %s", command, name) : kp_strdup(command);

    if (!selection.values[kp_selection_image_tag(&selection)].count && *image != '[')
        kp_strings_add(&selection.values[KP_TAG_IMAGE], image);
    kp_vec_push(findings,
                (struct kp_finding){kind, kp_strdup(image), kp_strdup(symbol), kp_strdup(""),
                                    .command = kp_suggest_command(start, &selection)});
    return kp_vec_last(findings);
}

struct kp_finding *kp_findings_add_at(struct kp_findings *findings, const char *kind,
                                      const struct kp_symbolizer *symbolizer, struct kp_site site,
                                      const char *command, bool focused)
{
    const struct kp_function *function = &symbolizer->functions.at[site.function];
    struct kp_position position = kp_site_position(symbolizer, site);
    struct kp_finding *finding =
        kp_findings_add(findings, kind, symbolizer->profile->images.at[function->image]->label,
                        function->label, command, focused);

    if (*position.file)
        kp_replace_string(&finding->line, kp_position_text(&position, false));
    return finding;
}

void kp_findings_release(struct kp_findings *findings)
{
    KP_EACH(finding, findings) {
        free(finding->image);
        free(finding->symbol);
        free(finding->line);
        free(finding->text);
        free(finding->command);
    }
    kp_vec_release(findings);
}
