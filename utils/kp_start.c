#include "client.h"
#include "daemon/options.h"

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    const struct options *options = context;
    pid_t daemon;

    if (!options->list_events)
        return launch_daemon(cli, &cli->given, &daemon);
    KP_AUTO_FREE char *lister = sibling_command("kp_events");
    execl(lister, lister, NULL);
    return kp_error_os(errno, "cannot run %s", lister);
}

int main(int argc, char **argv)
{
    struct options options = options_defaults();
    struct kp_cli cli = {.name = "kp_start",
                         .usage = "[OPTION]...",
                         .summary = "Start the daemon, and return once it is sampling.",
                         .groups = {{daemon_options, &options}}};

    return kp_cli_main(&cli, argc, argv, run, &options);
}
