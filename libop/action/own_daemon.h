/*
 * A daemon that a command runs for itself, on a private directory. Both go when the command ends,
 * also if it is killed.
 */
#ifndef KP_ACTION_OWN_DAEMON_H
#define KP_ACTION_OWN_DAEMON_H

#include <sys/types.h>

#include "cli/options.h"
#include "store/archive/bundle.h"

/* A zeroed one does not run. `pid` is a child that has not been waited for, or 0. */
struct kp_own_daemon {
    struct kp_scratch directory;
    pid_t pid;
};

/*
 * `options` are further ones for kprofd. If the daemon gives up it has said why on stderr,
 * `cli->status` is set, and `pid` stays 0. The calling thread must last: the daemon ends with it,
 * by PR_SET_PDEATHSIG.
 */
KP_RESULT kp_own_daemon_start(struct kp_own_daemon *daemon, struct kp_cli *cli,
                              const struct kp_strings *options);
/* Waits until the daemon and its directory have gone. Call it after a start that failed, too. */
void kp_own_daemon_stop(struct kp_own_daemon *daemon);

#endif
