#include "control/client.h"

#include "store/session/writer.h"

struct settings {
    bool pause, resume, reset, dump;
    char *save, *mark;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"pause", 0, KP_OPTION_FLAG, AT(pause), NULL, "stop sampling; the daemon stays"},
    {"resume", 0, KP_OPTION_FLAG, AT(resume), NULL, "sample again"},
    {"mark", 0, KP_OPTION_TEXT, AT(mark), "LABEL", "name this moment, for --since and --until"},
    {"dump", 'd', KP_OPTION_FLAG, AT(dump), NULL, "as kp_dump"},
    {"save", 0, KP_OPTION_TEXT, AT(save), "NAME",
     "keep the current session as NAME and begin a new one"},
    {"reset", 0, KP_OPTION_FLAG, AT(reset), NULL, "delete the current session; saved ones stay"},
    {"start", 's', KP_OPTION_REPLACED, 0, NULL, "kp_start, or --resume"},
    {"start-daemon", 0, KP_OPTION_REPLACED, 0, NULL, "kp_start --paused"},
    {"setup", 0, KP_OPTION_REPLACED, 0, NULL, "kp_start's options, or /etc/kprof.conf"},
    {"init", 0, KP_OPTION_REPLACED, 0, NULL, "kp_start"},
    {"stop", 't', KP_OPTION_REPLACED, 0, NULL, "--pause, or kp_stop"},
    {"shutdown", 'h', KP_OPTION_REPLACED, 0, NULL, "kp_stop (or --help)"},
    {"deinit", 0, KP_OPTION_REPLACED, 0, NULL, "kp_stop"},
    {"status", 0, KP_OPTION_REPLACED, 0, NULL, "kp_status"},
    {"list-events", 'l', KP_OPTION_REPLACED, 0, NULL, "kp_events"},
    {0},
};

static struct kp_error *change_without_daemon(const char *directory, const char *name)
{
    KP_AUTO(kp_writer) writer = NULL;

    if (access(directory, F_OK) != 0 && errno == ENOENT)
        return name ? kp_error_new("there is no profile in %s to save; kp_start begins one",
                                   directory)
                    : NULL;
    kp_restrict_new_files();
    KP_TRY(kp_writer_create(directory, &writer));
    KP_TRY(name ? kp_writer_save(writer, name) : kp_writer_reset(writer));
    kp_writer_prune_images(writer, &(struct kp_names){0});
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    const struct settings *settings = context;
    const char *directory = kp_cli_session_dir(cli);

    if (settings->pause + settings->resume + settings->reset + settings->dump + !!settings->save +
            !!settings->mark !=
        1)
        return kp_error_usage(
            "give one of --pause, --resume, --mark=LABEL, --dump, --save=NAME and --reset");
    char *argument = settings->save ? settings->save : settings->mark;
    argument = argument ? kp_trim(argument) : NULL;
    if (settings->save)
        KP_TRY(kp_check_session_name(argument));
    const char *verb = settings->pause    ? "pause"
                       : settings->resume ? "resume"
                       : settings->reset  ? "reset"
                       : settings->dump   ? "dump"
                       : settings->save   ? "save"
                                          : "mark";
    struct kp_error *error = kp_daemon_ask(directory, verb, argument, NULL);
    if (!error || error->code != ESRCH || !(settings->save || settings->reset))
        return error;
    kp_error_destroy(error);
    return change_without_daemon(directory, argument);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {.name = "kp_control",
                         .manner = KP_CLI_PATIENT,
                         .usage = "ACTION [OPTION]...",
                         .summary = "Pause, resume, mark, save or reset a profile.",
                         .groups = {{options, &settings}}};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
