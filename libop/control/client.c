#include "control/client.h"

#include <signal.h>
#include <sys/wait.h>

#include "cli/command.h"
#include "cli/job.h"
#include "control/socket.h"

enum {
    READY_FD = 3
};

static struct kp_error *explain(const char *session_dir, int result, const char *text)
{
    if (result == 0)
        return NULL;
    if (result > 0)
        return kp_error_new("%s", text);
    if (result != -ESRCH) {
        struct kp_error *error =
            kp_error_os(-result, "cannot talk to the daemon of %s", session_dir);

        if (result == -EACCES || result == -EPERM)
            return kp_error_advise(error, "use sudo, or join the kprof group");
        return kp_error_advise(error, "see kprofd.log there");
    }
    KP_AUTO_FREE char *start = kp_cli_daemon_command("kp_start", session_dir);

    return kp_error_with_code(
        kp_error_new("no daemon is running on %s; start one with %s", session_dir, start), ESRCH);
}

struct kp_error *kp_daemon_ask(const char *session_dir, const char *verb, const char *argument,
                               struct kp_buf *reply)
{
    char text[KP_CONTROL_MESSAGE_SIZE];
    int result = kp_control_exchange(session_dir, verb, argument, text);

    if (result == 0 && reply)
        kp_buf_puts(reply, text);
    return explain(session_dir, result, text);
}

struct kp_error *kp_daemon_ask_state(const char *session_dir, struct kp_daemon_state *state)
{
    KP_AUTO_BUF struct kp_buf reply = {0};

    *state = (struct kp_daemon_state){0};
    KP_TRY(kp_daemon_ask(session_dir, "status", NULL, &reply));
    for (char *rest = kp_buf_text(&reply), *line; (line = kp_next_line(&rest));) {
        state->paused |= kp_equal(line, "state: paused");
        state->disk_failing |= kp_equal(line, "disk: failing");
        state->without_bpf |= kp_starts_with(line, "watcher: sysfs");
    }
    return NULL;
}

struct kp_error *kp_daemon_fetch_recent(const char *session_dir, uint64_t window,
                                        struct kp_recent *recent)
{
    KP_AUTO_FREE char *argument = kp_recent_request(recent, window);
    KP_AUTO_FD int file = -1;
    char text[KP_CONTROL_MESSAGE_SIZE];
    int result = kp_control_fetch(session_dir, "recent", argument, text, &file);

    /* A daemon that exits just now hangs up on those that it has not heard yet. */
    if (result == -ECONNRESET || result == -EPIPE)
        result = -ESRCH;
    KP_TRY(explain(session_dir, result, text));
    if (file < 0)
        return kp_error_new(
            "the daemon's samples did not arrive; raise the limit on open files with 'ulimit -n'");
    return kp_recent_read(recent, file);
}

char *kp_command_path(const char *name)
{
    KP_AUTO_FREE char *self = kp_absolute_path("/proc/self/exe");

    return kp_format("%.*s%s", (int)(kp_basename(self) - self), self, name);
}

/*
 * It keeps none of the caller's descriptors but the standard ones, and those only until it is
 * ready. One that runs ssh needs the terminal for a password, and leaves it by itself. A signal
 * must end that one while it connects.
 */
static void become_daemon(char **words, int ready, bool runs_ssh)
{
    sigset_t none;

    sigemptyset(&none);
    if (runs_ssh)
        sigprocmask(SIG_SETMASK, &none, NULL);
    else
        setsid();
    if (dup2(ready, READY_FD) == READY_FD && fcntl(READY_FD, F_SETFD, 0) == 0) {
        closefrom(READY_FD + 1);
        execv(words[0], words);
    }
    _exit(127);
}

/* `*ready` is a pipe that gets a byte once the daemon is sampling. */
static struct kp_error *spawn(const struct kp_cli *cli, const struct kp_strings *arguments,
                              pid_t *pid, int *ready)
{
    KP_AUTO_STRINGS struct kp_strings words = {0};
    int ends[2];

    kp_vec_push(&words, kp_command_path("kprofd"));
    kp_vec_push(&words, kp_format("--caller=%s", cli->name));
    kp_vec_push(&words, kp_format("--ready-fd=%d", READY_FD));
    KP_EACH(argument, arguments)
        kp_strings_add(&words, *argument);
    kp_vec_push(&words, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (access(words.at[0], X_OK) != 0 || pipe2(ends, O_CLOEXEC) != 0 || (*pid = fork()) < 0)
        return kp_error_advise(kp_error_os(errno, "cannot run %s", words.at[0]),
                               "install kprof again");
    if (*pid == 0)
        become_daemon(words.at, ends[1], kp_cli_gave(cli, "on"));
    close(ends[1]);
    *ready = ends[0];
    return NULL;
}

static bool await_ready(int ready)
{
    char byte;

    return TEMP_FAILURE_RETRY(read(ready, &byte, 1)) == 1;
}

/* With 1 or 2 it has said why itself, and those signals are the user's. */
static struct kp_error *explain_failed_start(int status)
{
    if (status == 1 || status == 2 || status == 128 + SIGHUP || status == 128 + SIGINT ||
        status == 128 + SIGTERM)
        return NULL;
    return kp_error_new("kprofd ended with status %d before it was sampling; run kprofd by "
                        "hand to see why",
                        status);
}

struct kp_error *kp_daemon_launch(struct kp_cli *cli, const struct kp_strings *arguments,
                                  pid_t *pid)
{
    KP_AUTO_FD int ready = -1;
    int status = 0;

    KP_TRY(spawn(cli, arguments, pid, &ready));
    if (await_ready(ready))
        return NULL;
    waitpid(*pid, &status, 0);
    cli->status = kp_exit_status(status);
    return explain_failed_start(cli->status);
}

struct kp_error *kp_daemon_run(struct kp_cli *cli, const struct kp_strings *arguments,
                               bool *sampled)
{
    KP_CLEANUP(kp_job_release) struct kp_job job = {.gate = -1, .signals = -1};
    KP_AUTO_FD int ready = -1;

    KP_TRY(kp_job_prepare(&job, &(struct kp_strings){0}));
    KP_TRY(spawn(cli, arguments, &job.pid, &ready));
    kp_job_release(&job);
    cli->status = job.status;
    *sampled = await_ready(ready);
    return *sampled ? NULL : explain_failed_start(cli->status);
}
