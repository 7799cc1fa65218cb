/*
 * Starting the daemon and asking things of it, for the commands. This puts the failures of socket.h
 * into words. Each call waits for the daemon.
 */
#ifndef KP_CONTROL_CLIENT_H
#define KP_CONTROL_CLIENT_H

#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "control/recent.h"

/* The lines of the daemon's status that a command acts on. */
struct kp_daemon_state {
    bool paused, disk_failing;
    bool without_bpf; /* it watches modules through sysfs */
};

/*
 * daemon/control/requests.h has the verbs. The answer's text is appended to `reply`. That and
 * `argument` may be NULL. The code is ESRCH if no daemon runs, and 0 if the daemon refused.
 */
KP_RESULT kp_daemon_ask(const char *session_dir, const char *verb, const char *argument,
                        struct kp_buf *reply);
/* The same codes. After a failure the state is all false. */
KP_RESULT kp_daemon_ask_state(const char *session_dir, struct kp_daemon_state *state);
/* Brings `recent` up to date with the last `window` of the recording. The same codes. */
KP_RESULT kp_daemon_fetch_recent(const char *session_dir, uint64_t window,
                                 struct kp_recent *recent);
/* The path of another of kprof's commands, installed beside this one. The caller frees it. */
char *kp_command_path(const char *name);
/*
 * Runs kprofd with `arguments`, as a child in a session of its own, and returns once it is
 * sampling. If it gives up it has said why on stderr: then there is no error, `cli->status` is its
 * exit status, and `*pid` has been waited for.
 */
KP_RESULT kp_daemon_launch(struct kp_cli *cli, const struct kp_strings *arguments, pid_t *pid);
/*
 * The same for a daemon that runs a command on a board, but it returns when that daemon has ended,
 * with its status. Signals are passed on from the first moment, as the command may begin at any.
 */
KP_RESULT kp_daemon_run(struct kp_cli *cli, const struct kp_strings *arguments, bool *sampled);

#endif
