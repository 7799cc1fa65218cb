#include "board/options.h"
#include "cli/command.h"
#include "cli/job.h"
#include "control/client.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "control/config_file.h"
#include "control/recording_options.h"
#include "profile/load/diagnosis.h"
#include "profile/load/loader.h"
#include "render/text.h"
#include "store/retention/prune.h"
#include "store/session/reading_dir.h"
#include "view/report/leaders.h"

struct settings {
    struct kp_recording_options daemon;
    struct kp_board_options board;
    uint64_t duration, pid;
    bool append, quiet;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"duration", 0, KP_OPTION_DURATION, AT(duration), "TIME",
     "stop after this long, and end the command"},
    {"pid", 0, KP_OPTION_NUMBER, AT(pid), "PID",
     "sample this process or kernel thread until it ends"},
    {"append", 0, KP_OPTION_FLAG, AT(append), NULL,
     "add to the current session, which is otherwise saved aside first"},
    {"quiet", 'q', KP_OPTION_FLAG, AT(quiet), NULL, "print no summary"},
    {0},
};

static void list_daemon_arguments(const struct kp_cli *cli, const struct settings *settings,
                                  pid_t command, struct kp_strings *arguments)
{
    KP_EACH(given, &cli->given)
        if (!kp_option_table_has(options, *given))
            kp_strings_add(arguments, *given);
    kp_vec_push(arguments, kp_format("--session-dir=%s", cli->session_dir));
    kp_vec_push(arguments, kp_format("--owner-pid=%d", getpid()));
    kp_strings_add(arguments, "--waits-if-cheap");
    if (!settings->append)
        kp_strings_add(arguments, "--new-session");
    if (settings->pid)
        kp_vec_push(arguments, kp_format("--pid-filter=%ju", (uintmax_t)settings->pid));
    if (command && !kp_may_sample_all_cpus())
        kp_vec_push(arguments, kp_format("--follow-pid=%d", command));
}

/* On stderr, as stdout is the command's. */
static struct kp_error *print_summary(const struct kp_cli *cli)
{
    struct kp_selection_options choices = {.no_idle = true};
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &choices);
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_TABLE struct kp_table table = {0};

    KP_TRY(kp_profile_load(&selection, (struct kp_query){.by = KP_BY(ADDRESS)}, &profile));
    KP_AUTO_FREE char *reason = NULL;

    if (!kp_profile_counter(profile, KP_STORED))
        reason = kp_profile_why_empty(profile);
    if (reason) {
        kp_note(&cli->notes, "no samples: %s", reason);
        return NULL;
    }
    const struct kp_run *last = kp_profile_last_run(profile); /* only stacks show what is idle */

    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    kp_leaders_view(&table, symbolizer);
    kp_note(&cli->notes, "%ju samples in %.1f s are in %s. %s lead:",
            (uintmax_t)kp_profile_counter(profile, KP_STORED),
            kp_seconds(profile->journals.duration), cli->session_dir,
            last && last->stack_depth ? "Leaving out idle time, these" : "These");
    kp_text_write_table(stderr, &table, false);
    KP_AUTO_FREE char *functions = kp_cli_command("kp_report -l", cli->session_dir);
    KP_AUTO_FREE char *summary = kp_cli_command("kp_report --summary MODULE", cli->session_dir);

    kp_note(&cli->notes, "for all functions: %s", functions);
    kp_note(&cli->notes, "for why a driver is slow: %s", summary);
    return NULL;
}

/* Once it has gone, the daemon of that directory is someone else's. */
static struct kp_error *stop_daemon(const struct kp_cli *cli, pid_t daemon)
{
    if (waitpid(daemon, NULL, WNOHANG) != 0) {
        kp_warn(&cli->notes, "the daemon was stopped early, so the recording ends there");
        return NULL;
    }
    KP_TRY(kp_daemon_ask(cli->session_dir, "stop", NULL, NULL));
    waitpid(daemon, NULL, WNOHANG); /* a hung file system can keep it from ever ending */
    return NULL;
}

/* By its time, as the command may have given it another name. */
static bool still_has(const struct kp_inventory *inventory,
                      const struct kp_inventory_session *wanted)
{
    KP_EACH(session, &inventory->sessions)
        if (session->span.end == wanted->span.end)
            return true;
    return false;
}

/* The daemon tells only its log. */
static void tell_of_dropped_sessions(const struct kp_cli *cli, const struct kp_inventory *before)
{
    KP_AUTO_INVENTORY struct kp_inventory after = {0};
    KP_AUTO_STRINGS struct kp_strings dropped = {0};

    if (!kp_succeeded(kp_inventory_take_at(&after, cli->session_dir)))
        return;
    KP_EACH(session, &before->sessions)
        if (session->automatic && !still_has(&after, session))
            kp_strings_add(&dropped, session->name);
    kp_note_dropped_sessions(&cli->notes, cli->session_dir, &dropped, &after);
}

/* The daemon runs the command on the board, and exits with its status. */
static struct kp_error *record_board(struct kp_cli *cli, const struct settings *settings)
{
    KP_AUTO_STRINGS struct kp_strings arguments = {0};
    KP_AUTO_INVENTORY struct kp_inventory before = {0};
    bool sampled = false;

    if (!cli->session_dir)
        cli->session_dir = kp_strdup(KP_USER_SESSION_DIR);
    list_daemon_arguments(cli, settings, 0, &arguments);
    kp_vec_push(&arguments, kp_format("--job-duration=%ju", (uintmax_t)settings->duration));
    kp_vec_push(&arguments, kp_format("--job-pid=%ju", (uintmax_t)settings->pid));
    kp_strings_add_list(&arguments, "--job,--");
    KP_EACH(word, &cli->words)
        kp_strings_add(&arguments, *word);
    kp_error_destroy(kp_inventory_take_at(&before, cli->session_dir));
    KP_TRY(kp_daemon_run(cli, &arguments, &sampled));
    if (!sampled)
        return NULL;
    tell_of_dropped_sessions(cli, &before);
    if (settings->quiet)
        return NULL;
    return print_summary(cli);
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    const struct settings *settings = context;
    KP_CLEANUP(kp_job_release) struct kp_job job = {.gate = -1, .signals = -1};
    KP_AUTO_STRINGS struct kp_strings arguments = {0};
    KP_AUTO_INVENTORY struct kp_inventory before = {0};
    pid_t daemon;

    if (!cli->words.count && !settings->duration && !settings->pid)
        return kp_error_usage("say what to record: -- COMMAND, --duration=TIME or --pid=PID");
    if (settings->board.host)
        return record_board(cli, settings);
    bool announces = !cli->session_dir && !geteuid();

    if (announces)
        cli->session_dir = kp_configured_session_dir(settings->daemon.config);
    else if (!cli->session_dir)
        cli->session_dir = kp_strdup(KP_USER_SESSION_DIR);
    KP_AUTO_FREE char *absolute = kp_absolute_path(cli->session_dir);
    setenv("KPROF_SESSION_DIR", absolute, 1); /* for libkprof and kp_control in the command */
    KP_TRY(kp_job_prepare(&job, &cli->words));
    list_daemon_arguments(cli, settings, job.pid, &arguments);
    kp_error_destroy(kp_inventory_take_at(&before, cli->session_dir));
    KP_TRY(kp_daemon_launch(cli, &arguments, &daemon));
    if (cli->status)
        return NULL;
    if (announces)
        kp_config_announce_directory(cli->session_dir, &cli->notes);
    kp_job_start(&job, settings->duration);
    while (!kp_job_wait(&job, 100 * KP_MILLISECOND) &&
           !(settings->pid && !job.pid && kp_process_has_ended(settings->pid)))
        ;
    KP_TRY(stop_daemon(cli, daemon));
    tell_of_dropped_sessions(cli, &before);
    cli->status = job.status;
    if (job.timed_out)
        kp_note(&cli->notes, "the command outlasted --duration, and was sent SIGTERM");
    if (settings->quiet)
        return NULL;
    return print_summary(cli);
}

int main(int argc, char **argv)
{
    struct settings settings = {.daemon = kp_recording_options_defaults()};
    struct kp_cli cli = {.name = "kp_record",
                         .usage = "[OPTION]... [-- COMMAND [ARGUMENT]...]",
                         .summary =
                             "Profile for as long as a command runs, or for a time, in one step.",
                         .groups = {{options, &settings},
                                    {kp_recording_options_table(), &settings.daemon},
                                    {kp_board_option_table, &settings.board}},
                         .takes_command = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
