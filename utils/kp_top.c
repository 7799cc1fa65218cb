#include <malloc.h>

#include "action/top.h"
#include "control/recent.h"

#define SCREEN_MEMORY (8 << 20)
#define AT(field) offsetof(struct kp_top_options, field)

static const struct kp_option options[] = {
    {"idle", 0, KP_OPTION_FLAG, AT(idle), NULL, "count idle time too"},
    {"window", 0, KP_OPTION_DURATION, AT(window), "TIME", "show this much of the past (5s)"},
    {"delay", 'd', KP_OPTION_DURATION, AT(delay), "TIME", "refresh this often (1s)"},
    {"plain", 'b', KP_OPTION_FLAG, AT(plain), NULL, "print plain screens, even on a terminal"},
    {"frames", 'n', KP_OPTION_NUMBER, AT(frames), "N", "end after this many screens"},
    {"rows", 0, KP_OPTION_NUMBER, AT(rows), "N", "print this many rows in a plain screen (20)"},
    {"event", 'e', KP_OPTION_REPEATED, AT(events), "SPEC", "what to sample if no daemon runs"},
    {"vmlinux", 'k', KP_OPTION_TEXT, AT(vmlinux), "FILE",
     "the kernel's vmlinux, if no daemon runs"},
    {"image-path", 'p', KP_OPTION_PLACES, AT(selection.image_paths), "DIRS",
     "also look for binaries under these directories"},
    {"demangle", 'D', KP_OPTION_TEXT, AT(selection.demangle), "HOW",
     "none, normal or smart (normal)"},
    {"no-idle", 0, KP_OPTION_IGNORED, 0, NULL, NULL},
    {"stdio", 0, KP_OPTION_FLAG, AT(plain), NULL, NULL},
    {0},
};

static struct kp_error *check(const struct kp_top_options *settings,
                              const struct kp_selection *selection)
{
    static const enum kp_tag of_the_past[] = {KP_TAG_ARCHIVE, KP_TAG_SESSION,
                                              KP_TAG_SESSION_EXCLUDE, KP_TAG_SINCE, KP_TAG_UNTIL};

    for (size_t i = 0; i < KP_COUNT(of_the_past); i++)
        if (selection->values[of_the_past[i]].count)
            return kp_error_usage("kp_top shows the present; give %s: to kp_report",
                                  kp_tag_name(of_the_past[i]));
    if (settings->window < KP_SECOND || settings->window > KP_LONGEST_WINDOW)
        return kp_error_usage("--window takes 1s to 60s; kp_report --since shows more");
    if (settings->delay < 50 * KP_MILLISECOND || settings->delay > settings->window + 5 * KP_SECOND)
        return kp_error_usage("--delay takes from 50ms to 5s more than --window");
    return kp_selection_check(selection);
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    const struct kp_top_options *settings = context;
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);

    KP_TRY(kp_selection_set_measure(&selection, &settings->measure));
    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    KP_TRY(check(settings, &selection));
    /* Each screen is made anew, and memory that malloc gave back would be faulted in again. */
    mallopt(M_MMAP_THRESHOLD, SCREEN_MEMORY / 8);
    mallopt(M_TRIM_THRESHOLD, SCREEN_MEMORY);
    return kp_top_run(cli, &selection, settings);
}

int main(int argc, char **argv)
{
    struct kp_top_options settings = {.window = 5 * KP_SECOND, .delay = KP_SECOND, .rows = 20};
    struct kp_cli cli = {.name = "kp_top",
                         .usage = "[OPTION]... [BINARY | TAG:VALUE]...",
                         .summary =
                             "Show the last few seconds live, by function. Press ? for the keys.",
                         .groups = {{options, &settings},
                                    {kp_measure_option_table, &settings.measure},
                                    {kp_board_option_table, &settings.board}},
                         .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
