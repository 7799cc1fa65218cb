#include "daemon/process.h"

#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/dir.h"
#include "base/text.h"

int process_prepare(void)
{
    sigset_t signals;
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max});
    /* It needs little time, but must get it before a ring fills, however many tasks are waiting. */
    setpriority(PRIO_PROCESS, 0, -20);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

void process_drop_privileges(int dir, const struct kp_notes *notes)
{
    /* doc/safety.md says what each is for. */
    const cap_value_t needed[] = {CAP_SYS_ADMIN,       CAP_IPC_LOCK, CAP_SYSLOG, CAP_SYS_PTRACE,
                                  CAP_DAC_READ_SEARCH, CAP_PERFMON,  CAP_BPF,    CAP_DAC_OVERRIDE};
    /* The last is for a session directory that belongs to someone else. */
    struct stat status;
    size_t count = KP_COUNT(needed) - (fstat(dir, &status) == 0 && status.st_uid == geteuid());
    cap_t held = kp_allocated(cap_get_proc()), kept = kp_allocated(cap_init());
    for (size_t i = 0; i < count; i++) {
        cap_flag_value_t value = CAP_CLEAR;
        cap_get_flag(held, needed[i], CAP_EFFECTIVE, &value);
        cap_set_flag(kept, CAP_PERMITTED, 1, &needed[i], value);
        cap_set_flag(kept, CAP_EFFECTIVE, 1, &needed[i], value);
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || cap_set_proc(kept) != 0)
        kp_note_error(notes, kp_error_os(errno, "warning: cannot drop capabilities"));
    cap_free(held);
    cap_free(kept);
}

static void close_terminal(void)
{
    KP_AUTO_FD int nothing = open("/dev/null", O_RDWR);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
}

void process_leave_terminal(void)
{
    setsid();
    close_terminal();
}

void process_tell_ready(int ready_fd)
{
    if (!kp_write_all(ready_fd, "", 1))
        kill(getpid(), SIGTERM);
    close(ready_fd);
}

void process_detach(int ready_fd)
{
    close_terminal();
    if (chdir("/") != 0)
        kill(getpid(), SIGTERM);
    process_tell_ready(ready_fd);
}

void process_end_with(uint64_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != (pid_t)parent)
        kill(getpid(), SIGTERM);
}

/* Not all of them, since closing the file that hangs would hang too. */
void process_close_kernel_objects(void)
{
    KP_AUTO_FD int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_STRINGS struct kp_strings numbers = {0};

    kp_dir_list(folder, ".", &numbers);
    KP_EACH(number, &numbers) {
        char target[32] = "";

        if (readlinkat(folder, *number, target, sizeof target - 1) > 0 &&
            (kp_starts_with(target, "anon_inode:[perf") ||
             kp_starts_with(target, "anon_inode:bpf") || kp_starts_with(target, "anon_inode:[bpf")))
            close((int)strtol(*number, NULL, 10));
    }
}
