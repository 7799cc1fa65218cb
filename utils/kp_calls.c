#include <sys/utsname.h>
#include <unistd.h>

#include "action/board_calls.h"
#include "profile/select/session_set.h"
#include "render/calls.h"
#include "store/format/calls_file.h"
#include "store/session/writer.h"
#include "symbols/code_tables.h"
#include "trace/request.h"
#include "trace/result/stored.h"
#include "trace/setup.h"

struct settings {
    struct kp_trace_request trace;
    struct kp_board_options board;
    struct kp_selection_options selection;
    char *format_name, *output;
    enum kp_output_format format;
    bool show, histogram;
    bool has_dashes; /* the command line has "--" */
};

#define AT(field) offsetof(struct settings, field)
static const struct kp_option options[] = {
    {"histogram", 0, KP_OPTION_FLAG, AT(histogram), NULL,
     "show a histogram of each function's elapsed time"},
    {"image-path", 'p', KP_OPTION_PLACES, AT(selection.image_paths), "DIRS",
     "look for vmlinux and the module's debug info under these directories"},
    {"show", 0, KP_OPTION_FLAG, AT(show), NULL, "trace nothing; print the latest saved result"},
    {"format", 0, KP_OPTION_TEXT, AT(format_name), "FORMAT", "text, json or csv (text)"},
    {"output-file", 'o', KP_OPTION_TEXT, AT(output), "FILE", "write here, not to stdout"},
    {0},
};

static struct kp_error *show(struct kp_cli *cli, struct settings *settings)
{
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0};
    KP_AUTO_OUTPUT FILE *out = NULL;
    const struct kp_function_choice *choice = &settings->trace.calls.choice;

    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    KP_AUTO_FREE char *filters = kp_selection_row_filters(&selection);

    if (*filters || kp_selection_has_patterns(&selection) || choice->functions.count ||
        choice->excluded.count || choice->flow || settings->trace.slow.count ||
        settings->trace.duration)
        return kp_error_usage(
            "--show prints a result whole; give it only a module, session: or archive:");
    KP_TRY(kp_session_set_open(&sessions, &selection, NULL));
    KP_TRY(kp_calls_result_load_latest(sessions.at, sessions.count, &selection.values[KP_TAG_IMAGE],
                                       &result));
    KP_TRY(kp_output_open(settings->output, &out));
    kp_calls_write(out, &result, settings->format, settings->histogram);
    return kp_output_close(&out);
}

static void set_up_finder(struct kp_finder *finder, const struct settings *settings,
                          const struct kp_session *session)
{
    struct utsname names;

    uname(&names);
    finder->search.here = true;
    kp_strings_add(&finder->search.releases, names.release);
    KP_EACH(directory, &settings->selection.image_paths)
        kp_strings_add(&finder->search.directories, *directory);
    if (session)
        kp_vec_push(&finder->sessions, session);
}

static struct kp_elf *open_module(void *context, const struct kp_image *image, const char *file)
{
    struct kp_finder *finder = context;

    if (file)
        kp_strings_add_new(&finder->search.files, file);
    return kp_finder_find(finder, image, KP_PART_CODE, NULL);
}

static bool list_inlined(void *context, const struct kp_image *image, const char *file,
                         struct kp_strings *names)
{
    struct kp_finder *finder = context;

    if (file)
        kp_strings_add_new(&finder->search.files, file);
    struct kp_binary *binary = kp_binary_create(image, finder);
    bool listed = kp_binary_list_inlined(binary, names);

    kp_binary_destroy(binary);
    return listed;
}

static struct kp_error *cut(void *context, const struct kp_image *image, const char *word,
                            struct kp_excerpt *excerpt)
{
    struct kp_finder *finder = context;
    struct kp_build_id running = kp_build_id_in_file("/sys/kernel/notes");
    KP_AUTO(kp_binary) binary = kp_binary_create(image, finder);
    struct kp_code_tables tables = kp_code_tables_of(binary);

    binary->is_running_kernel =
        image->kind == KP_IMAGE_KERNEL && kp_build_id_equal(&image->id, &running);
    KP_TRY(kp_excerpt_add_word(excerpt, &tables, word));
    KP_AUTO_FREE char *doubt = kp_excerpt_doubt(excerpt);

    if (excerpt->origin)
        kp_note(finder->notes, "%s is built into the kernel: %s", word, excerpt->origin);
    if (doubt)
        kp_note(finder->notes, "%s: %s", word, doubt);
    return NULL;
}

/* Saves the result, and prints it even if that fails. */
static struct kp_error *deliver(const struct kp_cli *cli, const struct settings *settings,
                                const struct kp_calls_result *result, FILE **out)
{
    KP_AUTO_ERROR struct kp_error *unsaved = kp_calls_result_save(result, kp_cli_session_dir(cli));

    kp_calls_write(*out, result, settings->format, settings->histogram);
    KP_TRY(kp_output_close(out));
    return kp_error_prefix(KP_TAKE(unsaved), "the result was not saved");
}

static struct kp_error *trace_here(struct kp_cli *cli, const struct settings *settings,
                                   const struct kp_calls_host *host)
{
    const struct kp_strings command = {.at = cli->words.at + 1, .count = cli->words.count - 1};
    KP_CLEANUP(kp_job_release) struct kp_job job = {.gate = -1, .signals = -1};
    KP_CLEANUP(kp_trace_release)
    struct kp_trace trace = {.options = &settings->trace.calls, .host = host};
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_job_prepare(&job, &command));
    KP_TRY(kp_output_open(settings->output, &out));
    KP_TRY(kp_trace_set_up(&trace, cli->words.at[0], &command));
    kp_restrict_new_files();
    KP_TRY(kp_calls_prepare_session(kp_cli_session_dir(cli)));
    KP_TRY(kp_trace_run(&trace, &job, settings->trace.duration));
    cli->status = job.status;
    return deliver(cli, settings, &trace.result, &out);
}

static struct kp_error *trace_on_board(struct kp_cli *cli, const struct settings *settings,
                                       const struct kp_calls_host *host)
{
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0};
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_output_open(settings->output, &out));
    kp_restrict_new_files();
    KP_TRY(kp_calls_prepare_session(kp_cli_session_dir(cli)));
    if (access(cli->words.at[0], F_OK) == 0)
        kp_strings_add(&host->search->files, cli->words.at[0]);
    KP_TRY(kp_board_calls(cli, &settings->board, host, &result));
    return deliver(cli, settings, &result, &out);
}

static struct kp_error *make_trace(struct kp_cli *cli, const struct settings *settings)
{
    KP_AUTO(kp_session) session = NULL;
    KP_CLEANUP(kp_finder_release) struct kp_finder finder = {.notes = &cli->notes};
    const struct kp_calls_host host = {.open_module = open_module,
                                       .list_inlined = list_inlined,
                                       .cut = cut,
                                       .interrupted = kp_trace_is_interrupted,
                                       .context = &finder,
                                       .search = &finder.search,
                                       .notes = &cli->notes};

    kp_error_destroy(kp_session_open(kp_cli_session_dir(cli), KP_CURRENT, &session));
    set_up_finder(&finder, settings, session);
    if (settings->board.host)
        return trace_on_board(cli, settings, &host);
    return trace_here(cli, settings, &host);
}

static bool is_program(const char *word)
{
    KP_AUTO_FREE char *path = kp_strdup(kp_text_or(getenv("PATH"), ""));

    if (strchr(word, '/'))
        return access(word, X_OK) == 0 && !strstr(kp_basename(word), ".ko");
    for (char *rest = path, *directory; (directory = strsep(&rest, ":"));) {
        KP_AUTO_FREE char *file = kp_format("%s/%s", kp_nonempty_or(directory, "."), word);

        if (access(file, X_OK) == 0)
            return true;
    }
    return false;
}

static struct kp_error *check_command(const struct kp_cli *cli, const struct settings *settings)
{
    const char *module = cli->words.at[0], *word = cli->words.count > 1 ? cli->words.at[1] : NULL;

    if (!word || !kp_word_is_module(word))
        return NULL;
    if (!is_program(word))
        return kp_error_usage("%s is a module, not a command; to trace both, write kp_calls %s,%s",
                              word, module, word);
    if (!settings->has_dashes)
        kp_note(&cli->notes, "running the command %s; for the module of that name, write %s,%s",
                word, module, word);
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;

    KP_TRY(kp_output_format_parse(settings->format_name, &settings->format));
    KP_TRY(kp_board_options_check(&settings->board));
    kp_error_destroy(kp_board_find_daemon(cli, &settings->board)); /* none need run */
    if (settings->show)
        return show(cli, settings);
    if (!cli->words.count)
        return kp_error_usage("name a loaded module, as in kp_calls dpNic --duration=5");
    KP_TRY(kp_trace_request_check(&settings->trace));
    if (!settings->board.host)
        KP_TRY(check_command(cli, settings));
    return make_trace(cli, settings);
}

int main(int argc, char **argv)
{
    struct settings settings = {.trace = kp_trace_request_defaults()};
    struct kp_cli cli = {.name = "kp_calls",
                         .usage = "DRIVER[,DRIVER]... [OPTION]... [-- COMMAND [ARGUMENT]...]",
                         .summary = "Count and time every call of a driver's functions, and "
                                    "explain the slow ones.",
                         .groups = {{kp_trace_option_table, &settings.trace},
                                    {options, &settings},
                                    {kp_board_option_table, &settings.board}},
                         .takes_words = true};

    for (int i = 1; i < argc; i++)
        settings.has_dashes |= kp_equal(argv[i], "--");
    int status = kp_cli_main(&cli, argc, argv, run, &settings);

    kp_function_choice_release(&settings.trace.calls.choice);
    return status;
}
