#include "action/machine_checks.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "cli/command.h"
#include "cli/job.h"
#include "control/client.h"
#include "event/event.h"
#include "kernel/features.h"

#define LITTLE_SPACE (UINT64_C(100) << 20)
#define LONGEST_ANSWER 4096
#define NEEDS_ROOT "cannot be checked without root; run kp_doctor with sudo"

static void check_privileges(struct kp_check_list *checks)
{
    if (kp_may_sample_all_cpus())
        kp_check_list_add(checks, KP_GRADE_OK, "privileges", "all CPUs can be sampled");
    else if (geteuid())
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "privileges",
                          "the whole machine cannot be sampled; run kp_start with sudo");
    else
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "privileges",
                          "perf events are refused even to root; in a container, grant "
                          "CAP_SYS_ADMIN and allow perf_event_open");
}

static void check_paranoia(struct kp_check_list *checks)
{
    long long level = kp_file_number("/proc/sys/kernel/perf_event_paranoid", 2);
    enum kp_grade grade = kp_may_sample_all_cpus() ? KP_GRADE_OK : KP_GRADE_LIMITED;

    if (level > 2)
        kp_check_list_add(checks, grade, "perf_event_paranoid",
                          "%lld: only root can sample; 'sysctl kernel.perf_event_paranoid=2' lets "
                          "users kp_record their own commands",
                          level);
    else
        kp_check_list_add(checks, KP_GRADE_OK, "perf_event_paranoid",
                          "%lld: users can kp_record their own commands", level);
}

static void check_addresses(struct kp_check_list *checks)
{
    long long level = kp_file_number("/proc/sys/kernel/kptr_restrict", 0);

    if (level > 1)
        kp_check_list_add(
            checks, KP_GRADE_PROBLEM, "kptr_restrict",
            "%lld: kernel addresses are hidden even from root; run 'sysctl kernel.kptr_restrict=1'",
            level);
    else
        kp_check_list_add(checks, KP_GRADE_OK, "kptr_restrict",
                          "%lld: root can see kernel addresses", level);
}

static void check_lockdown(struct kp_check_list *checks)
{
    if (kp_kernel_has(KP_FEATURE_LOCKDOWN_CONFIDENTIALITY))
        kp_check_list_add(checks, KP_GRADE_LIMITED, "lockdown",
                          "confidentiality: BPF and tracing are blocked; boot with "
                          "lockdown=integrity or none");
    else if (kp_kernel_has(KP_FEATURE_LOCKDOWN_INTEGRITY))
        kp_check_list_add(checks, KP_GRADE_LIMITED, "lockdown",
                          "integrity: only signed modules load; sign the driver, or turn Secure "
                          "Boot off");
    else
        kp_check_list_add(checks, KP_GRADE_OK, "lockdown", "off");
}

static void check_counters(struct kp_check_list *checks)
{
    struct kp_event cycles;
    int code = kp_succeeded(kp_event_parse("cycles", &cycles)) ? kp_event_try(&cycles) : EINVAL;

    if (!code && kp_event_fires(&cycles))
        kp_check_list_add(checks, KP_GRADE_OK, "counters", "the cycle counter works");
    else if (code == EACCES || code == EPERM)
        kp_check_list_add(checks, KP_GRADE_LIMITED, "counters", NEEDS_ROOT);
    else
        kp_check_list_add(checks, KP_GRADE_LIMITED, "counters",
                          "no working cycle counter, so a timer is used; in a virtual machine, "
                          "pass the PMU through (QEMU: -cpu host)");
}

/* Only the daemon has the BPF program. It says nothing if that loads and attaches. */
static struct kp_error *try_module_watcher(struct kp_buf *said)
{
    KP_AUTO_FREE char *daemon = kp_command_path("kprofd");
    KP_AUTO_FD int output = memfd_create("kprofd", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int code = posix_spawn(&pid, daemon, &actions, NULL, (char *[]){daemon, "--try-watcher", NULL},
                           environ),
        status = 0;
    posix_spawn_file_actions_destroy(&actions);
    if (code)
        return kp_error_advise(kp_error_os(code, "cannot run %s", daemon), "install kprof again");
    waitpid(pid, &status, 0);
    lseek(output, 0, SEEK_SET);
    kp_read_rest(output, LONGEST_ANSWER, said);
    if (!status)
        return NULL;
    return kp_error_new("kprofd ended with status %d: %s", kp_exit_status(status),
                        kp_trim(kp_buf_text(said)));
}

static void check_module_watcher(struct kp_check_list *checks)
{
    KP_AUTO_BUF struct kp_buf said = {0};

    if (access("/proc/modules", F_OK) != 0) {
        kp_check_list_add(checks, KP_GRADE_OK, "BPF", "not needed: this kernel has no modules");
        return;
    }
    KP_AUTO(kp_error) error = try_module_watcher(&said);

    if (error)
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "BPF", "%s", error->message);
    else if (!said.size)
        kp_check_list_add(checks, KP_GRADE_OK, "BPF", "the module watcher loads and attaches");
    else
        kp_check_list_add(checks, KP_GRADE_LIMITED, "BPF", "%s",
                          geteuid() ? NEEDS_ROOT : kp_trim(kp_buf_text(&said)));
}

static void check_directory(struct kp_check_list *checks, const char *directory)
{
    KP_AUTO_FREE char *existing = kp_absolute_path(directory);
    struct statvfs disk = {0};
    struct stat status;

    for (char *slash;
         statvfs(kp_nonempty_or(existing, "/"), &disk) != 0 && (slash = strrchr(existing, '/'));)
        *slash = '\0';
    uint64_t space = (uint64_t)disk.f_bavail * disk.f_frsize;
    enum kp_grade shortage = space < LITTLE_SPACE / 100 ? KP_GRADE_PROBLEM : KP_GRADE_LIMITED;

    if (space < LITTLE_SPACE)
        kp_check_list_add(checks, shortage, "disk space",
                          "%s free for %s; make room, or name another --session-dir",
                          kp_size_text(space).text, directory);
    else
        kp_check_list_add(checks, KP_GRADE_OK, "disk space", "%s free for %s",
                          kp_size_text(space).text, directory);
    if (stat(directory, &status) == 0 && (status.st_mode & 022))
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "directory",
                          "other users can write to it; run 'chmod go-w %s'", directory);
}

static void check_daemon(struct kp_check_list *checks, const char *directory)
{
    struct kp_daemon_state state;
    KP_AUTO(kp_error) error = kp_daemon_ask_state(directory, &state);
    KP_AUTO_FREE char *resume = kp_cli_daemon_command("kp_control --resume", directory);

    if (state.disk_failing)
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "daemon",
                          "running, but it cannot write; see kprofd.log");
    else if (state.paused)
        kp_check_list_add(checks, KP_GRADE_LIMITED, "daemon", "paused; run %s", resume);
    else if (state.without_bpf)
        kp_check_list_add(checks, KP_GRADE_LIMITED, "daemon",
                          "running without BPF; kprofd.log says why");
    else
        kp_check_list_add(checks, KP_GRADE_OK, "daemon", "%s", error ? error->message : "running");
}

void kp_check_machine(const char *session_dir, struct kp_check_list *checks)
{
    check_privileges(checks);
    check_paranoia(checks);
    check_addresses(checks);
    check_lockdown(checks);
    check_counters(checks);
    check_module_watcher(checks);
    check_directory(checks, session_dir);
    check_daemon(checks, session_dir);
}
