#include "base/blocking_call.h"
#include "base/clock.h"
#include "control/client.h"

#define PATIENCE (10 * KP_SECOND)

static void look_at(void *directory)
{
    stat(directory, &(struct stat){0});
}

/* The daemon's socket is named after the directory's inode, which a hung NFS mount does not tell.
 */
static struct kp_error *check_answers(const char *directory)
{
    KP_AUTO(kp_blocking_call) call = kp_blocking_call_start(look_at, free, kp_strdup(directory));

    if (kp_blocking_call_wait(call, PATIENCE))
        return NULL;
    return kp_error_new("the file system of %s does not answer; send kprofd SIGTERM, and it will "
                        "stop sampling at once and write the last samples when it can",
                        directory);
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    KP_TRY(check_answers(kp_cli_session_dir(cli)));
    struct kp_error *error = kp_daemon_ask(kp_cli_session_dir(cli), "stop", NULL, NULL);

    (void)context;
    if (!error || error->code != ESRCH)
        return error;
    kp_error_destroy(error);
    kp_note(&cli->notes, "no daemon is running on %s", kp_cli_session_dir(cli));
    return NULL;
}

int main(int argc, char **argv)
{
    struct kp_cli cli = {.name = "kp_stop",
                         .manner = KP_CLI_PATIENT,
                         .usage = "[OPTION]...",
                         .summary = "Write the last samples and end the daemon."};

    return kp_cli_main(&cli, argc, argv, run, NULL);
}
