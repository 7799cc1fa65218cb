#include <sys/stat.h>

#include "action/archive.h"

struct settings {
    struct kp_selection_options selection;
    struct kp_sources sources;
    char *output;
    bool with_sources, list_only;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"output-directory", 'o', KP_OPTION_TEXT, AT(output), "NAME",
     "one file if NAME ends in .kpa, otherwise a directory"},
    {"output", 0, KP_OPTION_TEXT, AT(output), "NAME", NULL},
    {"sources", 0, KP_OPTION_FLAG, AT(with_sources), NULL,
     "add the source files that have samples"},
    {"list-files", 'l', KP_OPTION_FLAG, AT(list_only), NULL,
     "only list the binaries and sources that would go in"},
    {0},
};

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);
    struct kp_sources *sources = settings->with_sources ? &settings->sources : NULL;

    if (!settings->output && !settings->list_only)
        return kp_error_usage("say where the archive goes, as in -o profile.kpa");
    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    KP_AUTO_FREE char *filters = kp_selection_row_filters(&selection);
    if (*filters)
        kp_note(&cli->notes, "an archive holds its sessions' samples whole; the selection only "
                             "picks the binaries and sources that go with them");
    umask(077);
    if (settings->list_only)
        return kp_archive_list(stdout, &selection, sources);
    return kp_archive_write(settings->output, &selection, sources);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {
        .name = "kp_archive",
        .manner = KP_CLI_PATIENT,
        .usage = "-o NAME [OPTION]... [BINARY | TAG:VALUE]...",
        .summary = "Bundle sessions with their binaries, to be read elsewhere as archive:NAME.",
        .groups = {{options, &settings},
                   {kp_sources_option_table, &settings.sources},
                   {kp_selection_option_table, &settings.selection}},
        .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
