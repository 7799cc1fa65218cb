/*
 * Getting the recorder to run on a board, through one connection of the system's ssh.
 *
 * ssh can only give the board's shell a line. That line is a constant: it names the architecture,
 * reads the recorder from stdin into a file that it has deleted already, and runs that. So it needs
 * no scp or sftp, nothing is left wherever it is cut off, and no shell sees a word of the user's.
 */
#ifndef KP_BOARD_SSH_H
#define KP_BOARD_SSH_H

#include <sys/types.h>

#include "board/link.h"
#include "board/options.h"

/* Set the first two, and zero the rest. It borrows them, and must not move. */
struct kp_ssh {
    const struct kp_board_options *options;
    const struct kp_notes *notes; /* gets each line of ssh's stderr */

    pid_t pid;
    struct kp_link link;
    int errors; /* ssh's stderr, or -1 */
    struct kp_buf error_text;
};

/*
 * Returns once the recorder has been sent. ssh may ask for a password on the terminal. It ignores
 * that terminal's signals, so that Ctrl-C loses no data, and ends with the calling thread.
 */
KP_RESULT kp_ssh_start_recorder(struct kp_ssh *ssh);
/* Call this when `errors` is readable. */
void kp_ssh_read_errors(struct kp_ssh *ssh);
/* Gives ssh a moment to end by itself, and then ends it. */
void kp_ssh_release(struct kp_ssh *ssh);

#endif
