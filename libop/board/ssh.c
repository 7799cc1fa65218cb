#include "board/ssh.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "control/client.h"

#define MACHINE_LINE "kprof-machine "
#define SEND_LINE "kprof-send"
#define NO_ROOM_LINE "kprof-no-room"
enum {
    LARGEST_RECORDER = 256 << 20,
    LONGEST_GREETING = 1 << 20,
    LONGEST_ERROR_LINE = 4096
};

/*
 * It has no quote, backslash, '!' or newline inside, so that csh and fish pass it on as well. A
 * folder will do if a program there can be run and has room. `head` may read ahead, but nothing
 * follows the recorder until that has spoken.
 */
static const char bootstrap[] =
    "exec sh -c '"
    "echo; echo " MACHINE_LINE "$(uname -m); read size blocks || exit; "
    "for place in \"${TMPDIR:-/tmp}\" /tmp /dev/shm /run /var/tmp /dev \"$HOME\"; do "
    "folder=$place/.kprof.$$; file=$folder/kprofd; "
    "mkdir -m 700 -- \"$folder\" 2>/dev/null || continue; "
    "if { echo exit >\"$file\" && chmod 700 \"$file\" && \"$file\" && "
    "dd if=/dev/zero of=\"$file\" bs=1024 count=$blocks; } >/dev/null 2>&1; then "
    "exec 3>\"$file\" 4<\"$file\"; rm -rf \"$folder\"; echo " SEND_LINE "; "
    "if echo | head -c 1 >/dev/null 2>&1; then head -c $size; "
    "else dd bs=1 count=$size 2>/dev/null; fi >&3; "
    "exec 3>&-; exec /proc/self/fd/4; "
    "fi; rm -rf \"$folder\"; "
    "done; echo " NO_ROOM_LINE "'";

/* As uname -m has them. armv8l is an arm64 kernel that answers as a 32-bit one. */
static const struct {
    const char *machine, *architecture;
} architectures[] = {{"x86_64", "x86-64"},
                     {"aarch64", "arm64"},
                     {"armv8l", "arm64"},
                     {"armv7l", "armhf"},
                     {"riscv64", "riscv64"}};

static void become_ssh(const struct kp_board_options *options, int stream, int errors, pid_t parent)
{
    const char *words[10] = {"ssh", "-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes"};
    size_t count = 4;
    sigset_t none;

    if (options->ssh_config) {
        words[count++] = "-F";
        words[count++] = options->ssh_config;
    }
    words[count++] = "--";
    words[count++] = options->host;
    words[count++] = bootstrap;
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *number; number++)
        signal(*number, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        dup2(stream, STDIN_FILENO) < 0 || dup2(stream, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0)
        _exit(1);
    closefrom(STDERR_FILENO + 1);
    execvp(words[0], (char **)(void *)words);
    dprintf(STDERR_FILENO, "cannot run ssh: %s; install OpenSSH's client\n", strerror(errno));
    _exit(127);
}

static struct kp_error *spawn(struct kp_ssh *ssh)
{
    const struct timeval patience = {
        .tv_sec = (time_t)(kp_board_start_timeout(ssh->options) / KP_SECOND)};
    int stream[2], errors[2];
    pid_t self = getpid();

    signal(SIGCHLD, SIG_DFL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream) != 0 ||
        pipe2(errors, O_CLOEXEC) != 0 || (ssh->pid = fork()) < 0)
        return kp_error_os(errno, "cannot run ssh");
    if (!ssh->pid)
        become_ssh(ssh->options, stream[1], errors[1], self);
    close(stream[1]);
    close(errors[1]);
    setsockopt(stream[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    fcntl(errors[0], F_SETFL, O_NONBLOCK);
    ssh->link = kp_link_over(stream[0]);
    ssh->errors = errors[0];
    return NULL;
}

/* Takes the first line out of `text`, if it is whole. The caller frees it. */
static char *take_line(struct kp_buf *text)
{
    const uint8_t *end = text->size ? memchr(text->data, '\n', text->size) : NULL;

    if (!end)
        return NULL;
    size_t length = (size_t)(end - text->data);
    char *line = kp_strndup((const char *)text->data, length);

    text->size -= length + 1;
    memmove(text->data, end + 1, text->size);
    return line;
}

void kp_ssh_read_errors(struct kp_ssh *ssh)
{
    struct kp_buf *text = &ssh->error_text;
    ssize_t got = read(ssh->errors, kp_buf_reserve(text, LONGEST_ERROR_LINE), LONGEST_ERROR_LINE);

    if (got > 0)
        text->size += (size_t)got;
    if (!got)
        kp_close(&ssh->errors);
    if (!got || text->size > LONGEST_ERROR_LINE)
        kp_buf_puts(text, "\n");
    for (char *line; (line = take_line(text)); free(line)) {
        const char *said = kp_trim(line);

        if (*said)
            kp_note(ssh->notes, "%s", said);
    }
}

/* `timeout` is in milliseconds, or -1. False if nothing more will come, or not in that time. */
static bool await_bytes(struct kp_ssh *ssh, int timeout)
{
    struct pollfd waited[] = {{.fd = ssh->errors, .events = POLLIN},
                              {.fd = ssh->link.fd, .events = POLLIN}};

    if (poll(waited, KP_COUNT(waited), timeout) == 0)
        return false;
    if (waited[0].revents) {
        kp_ssh_read_errors(ssh);
        return true;
    }
    return !waited[1].revents || kp_link_fill(&ssh->link);
}

/* The next line of the bootstrap's, past all that the login scripts print. NULL if none comes. */
static char *await_own_line(struct kp_ssh *ssh, int timeout)
{
    do {
        for (char *line; (line = take_line(&ssh->link.incoming)); free(line))
            if (kp_starts_with(line, MACHINE_LINE) || kp_equal(line, SEND_LINE) ||
                kp_equal(line, NO_ROOM_LINE))
                return line;
    } while (ssh->link.incoming.size < LONGEST_GREETING && await_bytes(ssh, timeout));
    return NULL;
}

static const char *architecture_of(const char *machine)
{
    for (size_t i = 0; i < KP_COUNT(architectures); i++)
        if (kp_equal(architectures[i].machine, machine))
            return architectures[i].architecture;
    return NULL;
}

/* In the folder that the user names, or beside the commands as they are built or installed. */
static struct kp_error *read_recorder(const char *architecture, struct kp_buf *recorder)
{
    const char *named = getenv("KPROF_RECORDERS");
    KP_AUTO_STRINGS struct kp_strings folders = {0};

    if (named && *named) {
        kp_strings_add(&folders, named);
    } else {
        kp_vec_push(&folders, kp_command_path("recorders"));
        kp_vec_push(&folders, kp_command_path("../lib/kprof"));
    }
    KP_EACH(folder, &folders) {
        KP_AUTO_FREE char *path = kp_format("%s/kprof-recorder-%s", *folder, architecture);

        if (access(path, F_OK) == 0)
            return kp_file_read(path, LARGEST_RECORDER, recorder);
    }
    return kp_error_new("there is no recorder for %s; in kprof's sources, run './quickstart "
                        "recorder %s' and install again, or name its folder in KPROF_RECORDERS",
                        architecture, architecture);
}

static struct kp_error *send_recorder(struct kp_ssh *ssh, const struct kp_buf *recorder)
{
    const char *host = ssh->options->host;
    KP_AUTO_FREE char *sizes = kp_format("%zu %zu\n", recorder->size, recorder->size / 1024 + 1);

    kp_link_send_bytes(&ssh->link, sizes, strlen(sizes));
    KP_AUTO_FREE char *line = await_own_line(
        ssh, (int)KP_MIN(kp_board_start_timeout(ssh->options) / KP_MILLISECOND, INT32_MAX));

    if (line && kp_equal(line, NO_ROOM_LINE))
        return kp_error_new("%s has no folder with %s free from which a program can run; make "
                            "room in /tmp there, or mount a tmpfs on it",
                            host, kp_size_text(recorder->size).text);
    if (!line || !kp_link_send_bytes(&ssh->link, recorder->data, recorder->size))
        return kp_error_new("the link to %s broke while the recorder was sent; try again", host);
    return NULL;
}

struct kp_error *kp_ssh_start_recorder(struct kp_ssh *ssh)
{
    const char *host = ssh->options->host;
    KP_AUTO_BUF struct kp_buf recorder = {0};

    KP_TRY(spawn(ssh));
    KP_AUTO_FREE char *line = await_own_line(ssh, -1); /* someone may be typing a password */

    if (!line || !kp_starts_with(line, MACHINE_LINE))
        return kp_error_new("cannot get a shell on %s; see that 'ssh %s true' works", host, host);
    const char *machine = line + strlen(MACHINE_LINE), *architecture = architecture_of(machine);

    if (!architecture)
        return kp_error_new("%s is a machine of the type '%.40s', and there are recorders only for "
                            "x86-64, arm64, ARMv7 and riscv64; build kprof for it with "
                            "--disable-reports, and record there",
                            host, machine);
    KP_TRY(read_recorder(architecture, &recorder));
    return send_recorder(ssh, &recorder);
}

void kp_ssh_release(struct kp_ssh *ssh)
{
    if (ssh->pid <= 0)
        return;
    shutdown(ssh->link.fd, SHUT_RDWR);
    for (int tries = 0; waitpid(ssh->pid, NULL, WNOHANG) == 0; tries++) {
        if (tries == 200)
            kill(ssh->pid, SIGKILL);
        usleep(5000);
    }
    if (ssh->errors >= 0)
        kp_ssh_read_errors(ssh);
    kp_close(&ssh->errors);
    kp_close(&ssh->link.fd);
    kp_link_release(&ssh->link);
    kp_buf_release(&ssh->error_text);
    ssh->pid = 0;
}
