#include <signal.h>
#include <sys/utsname.h>

#include "cli/job.h"
#include "profile/select/session_set.h"
#include "render/calls.h"
#include "store/format/calls_file.h"
#include "store/session/writer.h"
#include "symbols/binary.h"
#include "trace/conclusion.h"
#include "trace/result/stored.h"
#include "trace/setup.h"

#define READING_INTERVAL (20 * KP_MILLISECOND)

enum {
    MOST_SLOW_CALLS = 1000
};

struct settings {
    struct kp_calls_options calls;
    struct kp_selection_options selection;
    struct kp_strings slow;
    char *format_name, *output;
    enum kp_output_format format;
    uint64_t duration;
    bool show, histogram;
    bool has_dashes; /* the command line has "--" */
};

#define AT(field) offsetof(struct settings, field)
static const struct kp_option options[] = {
    {"duration", 0, KP_OPTION_DURATION, AT(duration), "TIME",
     "stop after this long, and end the command"},
    {"functions", 0, KP_OPTION_LIST, AT(calls.choice.functions), "GLOBS",
     "trace only these functions"},
    {"exclude", 0, KP_OPTION_LIST, AT(calls.choice.excluded), "GLOBS", "do not trace these"},
    {"slow", 0, KP_OPTION_LIST, AT(slow), "FUNCTION:TIME",
     "explain each call that takes longer, as in dp_xmit:5ms"},
    {"slow-calls", 0, KP_OPTION_NUMBER, AT(calls.slow_calls), "COUNT",
     "how many of them to keep (100)"},
    {"histogram", 0, KP_OPTION_FLAG, AT(histogram), NULL,
     "show a histogram of each function's elapsed time"},
    {"flow", 0, KP_OPTION_TEXT, AT(calls.choice.flow), "FUNCTION",
     "show the first calls of this function as trees"},
    {"flows", 0, KP_OPTION_NUMBER, AT(calls.flows), "COUNT", "how many of them (3)"},
    {"no-callers", 0, KP_OPTION_FLAG, AT(calls.no_callers), NULL,
     "do not find out who calls, which makes calls cheaper"},
    {"probes", 0, KP_OPTION_FLAG, AT(calls.probes), NULL, "use kprobes, not function_graph"},
    {"buffer-size", 0, KP_OPTION_SIZE, AT(calls.buffer_size), "SIZE",
     "each CPU's trace buffer (8MiB)"},
    {"image-path", 'p', KP_OPTION_PLACES, AT(selection.image_paths), "DIRS",
     "look for the module's debug info under these directories"},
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
    const struct kp_function_choice *choice = &settings->calls.choice;

    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    KP_AUTO_FREE char *filters = kp_selection_row_filters(&selection);

    if (*filters || choice->functions.count || choice->excluded.count || choice->flow ||
        settings->slow.count || settings->duration)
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

/* The job has blocked these signals, so that the kernel's tracing is always put back. */
static bool is_interrupted(void *context __attribute__((unused)))
{
    sigset_t pending;

    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
            sigismember(&pending, SIGHUP));
}

static void announce(const struct kp_trace *trace, bool open_ended)
{
    KP_AUTO_FREE char *modules = kp_traced_modules_join(&trace->modules, ", ");
    const char *ending = open_ended ? "; Ctrl-C ends it" : "";
    size_t count = trace->functions.list.count;

    if (kp_trace_awaits_module(trace))
        kp_note(trace->host->notes, "tracing %s from the moment of loading%s", modules, ending);
    else
        kp_note(trace->host->notes, "tracing %zu function%s of %s%s", count, kp_plural(count),
                modules, ending);
}

static struct kp_error *trace_job(struct kp_trace *trace, struct kp_job *job, uint64_t duration)
{
    KP_TRY(kp_trace_start(trace));
    announce(trace, !job->pid && !duration);
    kp_job_start(job, duration);
    for (bool caught_up = true; !kp_job_wait(job, caught_up ? READING_INTERVAL : 0);)
        caught_up = kp_trace_catch_up(trace);
    kp_trace_stop(trace);
    return NULL;
}

static struct kp_error *make_trace(struct kp_cli *cli, const struct settings *settings,
                                   const struct kp_strings *command)
{
    KP_CLEANUP(kp_job_release) struct kp_job job = {.gate = -1, .signals = -1};
    KP_AUTO(kp_session) session = NULL;
    KP_CLEANUP(kp_finder_release) struct kp_finder finder = {.notes = &cli->notes};
    struct kp_calls_host host = {.open_module = open_module,
                                 .list_inlined = list_inlined,
                                 .interrupted = is_interrupted,
                                 .context = &finder,
                                 .search = &finder.search,
                                 .notes = &cli->notes};
    KP_CLEANUP(kp_trace_release)
    struct kp_trace trace = {.options = &settings->calls, .host = &host};
    KP_AUTO_OUTPUT FILE *out = NULL;
    const char *directory = kp_cli_session_dir(cli);

    KP_TRY(kp_job_prepare(&job, command));
    kp_error_destroy(kp_session_open(directory, KP_CURRENT, &session));
    set_up_finder(&finder, settings, session);
    KP_TRY(kp_output_open(settings->output, &out));
    KP_TRY(kp_trace_set_up(&trace, cli->words.at[0], command));
    kp_restrict_new_files();
    KP_TRY(kp_calls_prepare_session(directory));
    KP_TRY(trace_job(&trace, &job, settings->duration));
    KP_TRY(kp_trace_conclude(&trace));
    KP_AUTO_ERROR struct kp_error *unsaved = kp_calls_result_save(&trace.result, directory);

    kp_calls_write(out, &trace.result, settings->format, settings->histogram);
    cli->status = job.status;
    KP_TRY(kp_output_close(&out));
    return kp_error_prefix(KP_TAKE(unsaved), "the result was not saved");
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
    if (settings->show)
        return show(cli, settings);
    if (!cli->words.count)
        return kp_error_usage("name a loaded module, as in kp_calls dpNic --duration=5");
    if (settings->calls.buffer_size < (64 << 10))
        return kp_error_usage("--buffer-size is too small; give 64k or more");
    if (settings->calls.slow_calls > MOST_SLOW_CALLS)
        return kp_error_usage("--slow-calls can be %d at most; raise the threshold of --slow",
                              MOST_SLOW_CALLS);
    KP_EACH(limit, &settings->slow)
        KP_TRY(kp_function_choice_add_limit(&settings->calls.choice, *limit));
    KP_TRY(check_command(cli, settings));
    return make_trace(cli, settings,
                      &(struct kp_strings){.at = cli->words.at + 1, .count = cli->words.count - 1});
}

int main(int argc, char **argv)
{
    struct settings settings = {.calls = {.flows = 3, .slow_calls = 100, .buffer_size = 8 << 20}};
    struct kp_cli cli = {.name = "kp_calls",
                         .usage = "MODULE[,MODULE]... [OPTION]... [-- COMMAND [ARGUMENT]...]",
                         .summary = "Count and time every call of a module's functions, and "
                                    "explain the slow ones.",
                         .groups = {{options, &settings}},
                         .takes_words = true};

    for (int i = 1; i < argc; i++)
        settings.has_dashes |= kp_equal(argv[i], "--");
    int status = kp_cli_main(&cli, argc, argv, run, &settings);

    kp_function_choice_release(&settings.calls.choice);
    return status;
}
