/* What the agent's child does: record or trace for as long as the errand's command runs. */
#ifndef KP_RECORDER_ERRANDS_H
#define KP_RECORDER_ERRANDS_H

#include "board/errand.h"
#include "board/link.h"

/* `listener` is the daemon's control socket. Returns the exit status that the desktop is to give.
 */
int errand_run(const struct kp_errand *errand, struct kp_link *desktop, int listener);

#endif
