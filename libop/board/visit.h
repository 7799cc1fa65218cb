/*
 * The desktop's side of one errand on a board, for the daemon and kp_calls alike. It keeps the link
 * alive, passes signals to the board's command and that command's output back, and hands the other
 * messages to its owner:
 *
 *     KP_TRY(kp_visit_connect(&visit));
 *     kp_visit_begin(&visit, &errand);
 *     while (!visit.ended) {
 *         KP_TRY(kp_visit_wait(&visit, -1, &message));
 *         ...
 *     }
 *
 * All that a board sends is outside input.
 */
#ifndef KP_BOARD_VISIT_H
#define KP_BOARD_VISIT_H

#include "board/errand.h"
#include "board/ssh.h"

/* Set the first two fields of `ssh`, and zero the rest. It must not move. */
struct kp_visit {
    struct kp_ssh ssh;
    char *release; /* of the board's kernel, once connected */
    bool ended;
    int status; /* of the command, once it has ended */

    /* Private. */
    struct kp_error *failure;
    bool begun, told_of_silence;
    int signals, stop_pulse;
    pthread_t pulse;
    uint64_t heard_at;
};

/* Returns once the recorder runs there. */
KP_RESULT kp_visit_connect(struct kp_visit *visit);
/* Fills in the errand's time and timeout. From here on, signals go to the board. */
KP_RESULT kp_visit_begin(struct kp_visit *visit, struct kp_errand *errand);
/*
 * Waits for a message, or until `other` is readable, unless that is -1. The type is KP_MESSAGE_NONE
 * if there is nothing for the caller. The error is the one that the errand has ended with, or has
 * the code EPIPE if the link is broken.
 */
KP_RESULT kp_visit_wait(struct kp_visit *visit, int other, struct kp_message *message);
void kp_visit_release(struct kp_visit *visit);

#endif
