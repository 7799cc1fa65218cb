#include "board/options.h"
#include "control/client.h"
#include "control/recording_options.h"

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    const struct kp_recording_options *options = context;
    pid_t daemon;

    if (!options->list_events)
        return kp_daemon_launch(cli, &cli->given, &daemon);
    KP_AUTO_FREE char *lister = kp_command_path("kp_events");
    execl(lister, lister, NULL);
    return kp_error_os(errno, "cannot run %s", lister);
}

int main(int argc, char **argv)
{
    struct kp_recording_options options = kp_recording_options_defaults();
    struct kp_board_options board = {0};
    struct kp_cli cli = {
        .name = "kp_start",
        .usage = "[OPTION]...",
        .summary = "Start the daemon, and return once it is sampling.",
        .groups = {{kp_recording_options_table(), &options}, {kp_board_option_table, &board}}};

    return kp_cli_main(&cli, argc, argv, run, &options);
}
