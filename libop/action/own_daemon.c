#include "action/own_daemon.h"

#include <assert.h>
#include <signal.h>
#include <sys/wait.h>

#include "control/client.h"

struct kp_error *kp_own_daemon_start(struct kp_own_daemon *daemon, struct kp_cli *cli,
                                     const struct kp_strings *options)
{
    KP_AUTO_STRINGS struct kp_strings arguments = {0};
    pid_t pid = 0;

    assert(!daemon->pid);
    KP_TRY(kp_scratch_open(&daemon->directory));
    /* These override /etc/kprof.conf. Nothing on disk is read again but the kept binaries. */
    kp_vec_push(&arguments, kp_format("--session-dir=%s", daemon->directory.path));
    kp_vec_push(&arguments, kp_format("--log-file=%s/kprofd.log", daemon->directory.path));
    kp_vec_push(&arguments, kp_format("--owner-pid=%d", getpid()));
    kp_strings_add_list(&arguments, "--paused=0,--flush-interval=4s,--max-size=128M");
    KP_EACH(option, options)
        kp_strings_add(&arguments, *option);
    KP_TRY(kp_daemon_launch(cli, &arguments, &pid));
    if (!cli->status)
        daemon->pid = pid;
    return NULL;
}

void kp_own_daemon_stop(struct kp_own_daemon *daemon)
{
    if (daemon->pid && kill(daemon->pid, SIGTERM) == 0)
        while (waitpid(daemon->pid, NULL, 0) < 0 && errno == EINTR)
            ;
    daemon->pid = 0;
    kp_scratch_release(&daemon->directory);
}
