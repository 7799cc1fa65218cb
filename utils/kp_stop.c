#include "base/blocking_call.h"
#include "base/clock.h"
#include "board/options.h"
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

static struct kp_error *run(struct kp_cli *cli, void *board)
{
    struct kp_error *absence = kp_board_find_daemon(cli, board);

    if (absence && absence->code != ESRCH)
        return absence;
    if (!kp_note_error(&cli->notes, absence))
        return NULL;
    KP_TRY(check_answers(kp_cli_session_dir(cli)));
    struct kp_error *error = kp_daemon_ask(kp_cli_session_dir(cli), "stop", NULL, NULL);

    if (!error || error->code != ESRCH)
        return error;
    kp_error_destroy(error);
    kp_note(&cli->notes, "no daemon is running on %s", kp_cli_session_dir(cli));
    return NULL;
}

int main(int argc, char **argv)
{
    struct kp_board_options board = {0};
    struct kp_cli cli = {.name = "kp_stop",
                         .manner = KP_CLI_PATIENT,
                         .usage = "[OPTION]...",
                         .summary = "Write the last samples and end the daemon.",
                         .groups = {{kp_board_asking_option_table, &board}}};

    return kp_cli_main(&cli, argc, argv, run, &board);
}
