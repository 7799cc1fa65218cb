/*
 * --on and its companions, and which session directory goes with a board.
 *
 * kp_start --on leaves a kprofd on the desktop that holds the link, and that listens on the session
 * directory's control socket as any daemon does. So the other commands need only find that
 * directory. For that it leaves a symbolic link beside its socket, named after the host.
 */
#ifndef KP_BOARD_OPTIONS_H
#define KP_BOARD_OPTIONS_H

#include "base/clock.h"
#include "cli/options.h"

/* The request that only the daemon which records from this host agrees to: "board HOST". */
#define KP_BOARD_REQUEST "board"

#define KP_USUAL_LINK_TIMEOUT (60 * KP_SECOND)

/* The command line owns the strings. A zeroed one means this machine. */
struct kp_board_options {
    char *host, *ssh_config;
    uint64_t link_timeout;
};

/* For the commands that reach the board, and for those that only ask the daemon that has. */
extern const struct kp_option kp_board_option_table[], kp_board_asking_option_table[];

/* Until the recorder runs there are no pulses, and a slow board must be given time. */
static inline uint64_t kp_board_start_timeout(const struct kp_board_options *options)
{
    return KP_MAX(options->link_timeout, KP_USUAL_LINK_TIMEOUT);
}

/* Refuses a host that ssh, or the shell of a ProxyCommand, could take for something else. */
KP_RESULT kp_board_options_check(struct kp_board_options *options);
/*
 * With a host, sets cli->session_dir if it is not set: to where that host is being recorded, or
 * else to ./kprof_data. The code is ESRCH if no daemon records it there.
 */
KP_RESULT kp_board_find_daemon(struct kp_cli *cli, struct kp_board_options *options);
/* Leaves that symbolic link, and takes it away again. */
void kp_board_announce(const char *host, const char *session_dir);
void kp_board_withdraw(const char *host, const char *session_dir);

#endif
