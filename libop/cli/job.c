#include "cli/job.h"

#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/unicode.h"

int kp_exit_status(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return 128 + WTERMSIG(wait_status);
    return WEXITSTATUS(wait_status);
}

static void become_command(const struct kp_strings *words, int gate, const sigset_t *signals)
{
    char **arguments = KP_NEW_ARRAY(char *, words->count + 1), byte;

    memcpy(arguments, words->at, words->count * sizeof *arguments);
    if (read(gate, &byte, 1) != 1)
        _exit(1);
    sigprocmask(SIG_SETMASK, signals, NULL);
    execvp(arguments[0], arguments);
    int code = errno;
    KP_AUTO_FREE char *name = kp_printable(arguments[0]);
    fprintf(stderr, "%s: cannot run %s: %s; check the command after --\n",
            program_invocation_short_name, name, strerror(code));
    _exit(code == ENOENT ? 127 : 126);
}

struct kp_error *kp_job_prepare(struct kp_job *job, const struct kp_strings *words)
{
    sigset_t signals, before;
    struct sigaction hangup;
    int ends[2];

    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGCHLD, 0}; *number; number++)
        sigaddset(&signals, *number);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* under nohup */
        sigdelset(&signals, SIGHUP);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child can be waited for */
    sigprocmask(SIG_BLOCK, &signals, &before);
    *job =
        (struct kp_job){.gate = -1, .signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (job->signals < 0 ||
        (words->count && (pipe2(ends, O_CLOEXEC) != 0 || (job->pid = fork()) < 0)))
        return kp_error_os(errno, "cannot start the command");
    if (!words->count)
        return NULL;
    close(ends[job->pid ? 0 : 1]);
    if (!job->pid)
        become_command(words, ends[0], &before);
    job->gate = ends[1];
    return NULL;
}

void kp_job_make_group(struct kp_job *job)
{
    job->is_group = job->pid > 0 && setpgid(job->pid, job->pid) == 0;
}

static void signal_command(const struct kp_job *job, int number)
{
    if (!job->is_group || killpg(job->pid, number) != 0)
        kill(job->pid, number);
}

void kp_job_start(struct kp_job *job, uint64_t duration)
{
    assert(job->signals >= 0 && !job->deadline);
    job->deadline = duration ? kp_monotonic() + duration : KP_FOREVER;
    if (job->gate >= 0 && !kp_write_all(job->gate, "", 1))
        job->deadline = 0;
    kp_close(&job->gate);
}

bool kp_job_wait(struct kp_job *job, uint64_t longest)
{
    struct signalfd_siginfo signal;
    uint64_t now = kp_monotonic(),
             left = KP_MIN(job->deadline > now ? job->deadline - now : 0, longest);
    int status;

    poll(&(struct pollfd){.fd = job->signals, .events = POLLIN}, 1,
         (int)((left + KP_MILLISECOND - 1) / KP_MILLISECOND));
    while (read(job->signals, &signal, sizeof signal) > 0) {
        if (signal.ssi_signo != SIGCHLD && job->pid <= 0)
            job->deadline = 0;
        else if (signal.ssi_signo != SIGCHLD &&
                 signal.ssi_code != SI_KERNEL) /* a terminal signals the command itself */
            signal_command(job, (int)signal.ssi_signo);
    }
    if (job->pid > 0 && kp_monotonic() >= job->deadline) {
        signal_command(job, SIGTERM);
        job->deadline = KP_FOREVER;
        job->timed_out = true;
    }
    if (job->pid > 0 && waitpid(job->pid, &status, WNOHANG) == job->pid) {
        job->status = job->timed_out ? 0 : kp_exit_status(status);
        job->pid = 0;
        job->deadline = 0;
    }
    return job->timed_out || (job->pid <= 0 && kp_monotonic() >= job->deadline);
}

void kp_job_release(struct kp_job *job)
{
    kp_close(&job->gate); /* a command that was never started leaves now */
    job->deadline = KP_FOREVER;
    while (job->pid > 0)
        kp_job_wait(job, KP_SECOND);
    kp_close(&job->signals);
}

bool kp_process_has_ended(uint64_t pid)
{
    KP_AUTO_FREE char *status = kp_file_text("/proc/%ju/status", (uintmax_t)pid);

    return !status || strstr(status, "\nState:\tZ");
}
