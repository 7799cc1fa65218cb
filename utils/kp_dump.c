#include "board/options.h"
#include "control/client.h"

static struct kp_error *run(struct kp_cli *cli, void *board)
{
    KP_TRY(kp_board_find_daemon(cli, board));
    return kp_daemon_ask(kp_cli_session_dir(cli), "dump", NULL, NULL);
}

int main(int argc, char **argv)
{
    struct kp_board_options board = {0};
    struct kp_cli cli = {.name = "kp_dump",
                         .manner = KP_CLI_PATIENT,
                         .usage = "[OPTION]...",
                         .summary = "Return once all samples so far are on disk.",
                         .groups = {{kp_board_asking_option_table, &board}}};

    return kp_cli_main(&cli, argc, argv, run, &board);
}
