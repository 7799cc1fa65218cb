#include "control/client.h"

#include <stdio.h>

#include "base/unicode.h"
#include "board/options.h"
#include "store/session/session.h"

static void print_line(const char *prefix, const char *text)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    printf("%s%s\n", prefix, printable);
}

static struct kp_error *run(struct kp_cli *cli, void *board)
{
    KP_TRY(kp_board_find_daemon(cli, board));
    const char *directory = kp_cli_session_dir(cli);
    KP_AUTO_BUF struct kp_buf reply = {0};
    KP_AUTO_STRINGS struct kp_strings sessions = {0};
    struct kp_error *error = kp_daemon_ask(directory, "status", NULL, &reply);

    if (error && error->code != ESRCH)
        return error;
    if (!kp_succeeded(error)) {
        kp_buf_puts(&reply, "state: not running");
        cli->status = 1;
    }
    for (char *rest = kp_buf_text(&reply), *line; (line = kp_next_line(&rest));)
        print_line("", line);
    print_line("directory: ", directory);
    kp_list_sessions(directory, &sessions);
    KP_EACH(name, &sessions)
        print_line("session: ", *name);
    return NULL;
}

int main(int argc, char **argv)
{
    struct kp_board_options board = {0};
    struct kp_cli cli = {.name = "kp_status",
                         .usage = "[OPTION]...",
                         .summary =
                             "Show the daemon's state and its books. Exit 1 if it is not running.",
                         .groups = {{kp_board_asking_option_table, &board}}};

    return kp_cli_main(&cli, argc, argv, run, &board);
}
