/*
 * kprofd --on=HOST, on the desktop. The daemon is cut in two at the store job: the board's half
 * samples, and this half has the session directory, the log and the control socket. So reports,
 * --max-size, kp_dump and kp_top work on a board's recording as on any other.
 */
#ifndef KP_DAEMON_BOARD_RELAY_H
#define KP_DAEMON_BOARD_RELAY_H

#include "board/options.h"
#include "control/recording_options.h"

/* It borrows what it points to. */
struct relay_settings {
    const struct kp_recording_options *options;
    const struct kp_board_options *board;
    const char *directory;
    bool new_session;
    int ready_fd;       /* gets a byte once the board is sampling; or 0 */
    uint64_t owner_pid; /* with which it ends; or 0 */

    /*
     * For kp_record. It then stays on the terminal, runs the command line's words on the board, and
     * exits with their status.
     */
    bool has_job;
    uint64_t duration, pid;
};

/* Returns when the recording has ended. */
KP_RESULT relay_run(struct kp_cli *cli, const struct relay_settings *settings);

#endif
