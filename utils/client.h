/* Starting the daemon and asking things of it. */
#ifndef KP_UTILS_CLIENT_H
#define KP_UTILS_CLIENT_H

#include "base/cli.h"
#include "base/file.h"
#include "base/text.h"

/* The code is ESRCH if no daemon runs. The reply may be NULL. */
KP_RESULT ask_daemon(const char *session_dir, const char *verb, const char *argument,
                     struct kp_buf *reply);
/* The path of another of kprof's commands, installed beside this one. The caller frees it. */
char *sibling_command(const char *name);
/*
 * Runs kprofd with `arguments` and returns once it is sampling. If it gives up it has said why,
 * and `cli->status` is its exit status.
 */
KP_RESULT launch_daemon(struct kp_cli *cli, const struct kp_strings *arguments, pid_t *pid);
/* A wait status as a shell would give it. */
int exit_status_of(int wait_status);

#endif
