/*
 * A store job whose session directory is on the desktop. The board's writing thread sends the job
 * and waits, as it would for a disk, and the desktop's kprofd runs it and says how it went. So a
 * commit that has returned is safe from whatever then happens to the board.
 */
#ifndef KP_DAEMON_BOARD_REMOTE_STORE_H
#define KP_DAEMON_BOARD_REMOTE_STORE_H

#include "board/link.h"
#include "daemon/control/store_job.h"

/* On the board: store_open() and store_begin_session(). */
void remote_store_open(struct store *store, struct kp_link *desktop, const struct kp_run *run);
KP_RESULT remote_store_begin_session(const struct store *store);
/* And store_job_run(), for a store that has a `desktop`. */
void remote_store_run(struct store_job *job);

/* On the desktop: fills a zeroed job from KP_MESSAGE_COMMIT. Release it also if this is false. */
bool remote_store_get_job(const struct kp_buf *question, struct store_job *job);
void remote_store_put_outcome(struct kp_buf *answer, const struct store_job *job);

#endif
