#include "recorder/agent.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/dir.h"
#include "base/file.h"
#include "cli/job.h"
#include "recorder/control.h"
#include "recorder/errands.h"

#define TIME_TO_END (3 * KP_SECOND)
#define FIRST_TIMEOUT (60 * KP_SECOND)
enum {
    /* With more than this waiting for a slow link, the daemon and the command wait too. */
    MOST_QUEUED = 256 << 10,
    READ_SIZE = 64 << 10
};

struct output {
    int fd;
    enum kp_message_type type;
};

struct agent {
    struct kp_link desktop; /* stdin; what goes to stdout waits in `outgoing` */
    struct kp_buf outgoing;
    size_t sent; /* of `outgoing` */
    uint64_t heard_at, pulse_due, timeout;
    bool broken;
    int signals;

    pid_t child; /* 0 until the errand has come; it leads its session */
    bool child_ended;
    int status;
    struct kp_link errand; /* to the child and its daemon */
    struct output outputs[2];
    struct control control;
};

static void become_child(const struct kp_errand *errand, const int stream[2], const int output[2],
                         const int errors[2], int listener)
{
    struct kp_link desktop = kp_link_over(stream[1]);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    sigset_t none;

    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(nothing, STDIN_FILENO);
    dup2(output[1], STDOUT_FILENO);
    dup2(errors[1], STDERR_FILENO);
    for (const int *fd = (const int[]){stream[0], output[0], errors[0], -1}; *fd >= 0; fd++)
        close(*fd);
    for (const int *number = (const int[]){SIGPIPE, SIGINT, SIGHUP, SIGTERM, 0}; *number; number++)
        signal(*number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    _exit(errand_run(errand, &desktop, listener));
}

static bool start_errand(struct agent *agent, const struct kp_buf *body)
{
    KP_AUTO_ERRAND struct kp_errand errand = {0};
    int stream[2], output[2], errors[2];

    if (!kp_errand_decode(body, &errand))
        return false;
    kp_wall_clock_set(errand.now);
    agent->timeout = errand.link_timeout;
    agent->pulse_due = 0;
    KP_AUTO_FD int listener = errand.modules ? -1 : control_listen(&agent->control);

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream) != 0 ||
        pipe2(output, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0 ||
        (agent->child = fork()) < 0)
        return false;
    if (!agent->child)
        become_child(&errand, stream, output, errors, listener);
    for (const int *fd = (const int[]){stream[1], output[1], errors[1], -1}; *fd >= 0; fd++)
        close(*fd);
    agent->errand.fd = stream[0];
    agent->outputs[0].fd = output[0];
    agent->outputs[1].fd = errors[0];
    return true;
}

static void take_message(struct agent *agent, const struct kp_message *message)
{
    struct kp_cursor cursor = kp_cursor_of(&message->body);

    if (message->type == KP_MESSAGE_ERRAND && !agent->child)
        agent->broken |= !start_errand(agent, &message->body);
    if (message->type == KP_MESSAGE_ANSWER)
        kp_link_send(&agent->errand, message->type, &message->body);
    if (message->type == KP_MESSAGE_REQUEST)
        control_ask(&agent->control, &message->body, &agent->outgoing);
    if (message->type != KP_MESSAGE_SIGNAL || agent->child <= 0 || agent->child_ended)
        return;
    int number = (int)kp_cursor_varint(&cursor);

    if (number == SIGPIPE)
        kp_close(&agent->outputs[0].fd);
    else
        kill(agent->child, number);
}

static void hear_desktop(struct agent *agent)
{
    KP_AUTO_MESSAGE struct kp_message message = {0};

    agent->heard_at = kp_monotonic();
    agent->broken |= !kp_link_fill(&agent->desktop);
    do {
        agent->broken |= !kp_succeeded(kp_link_take(&agent->desktop, &message));
        take_message(agent, &message);
    } while (message.type);
}

static void send_queued(struct agent *agent)
{
    ssize_t sent = write(STDOUT_FILENO, agent->outgoing.data + agent->sent,
                         agent->outgoing.size - agent->sent);

    if (sent < 0)
        agent->broken |= errno != EAGAIN && errno != EINTR;
    else
        agent->sent += (size_t)sent;
    if (agent->sent < agent->outgoing.size)
        return;
    kp_buf_release(&agent->outgoing);
    agent->sent = 0;
}

static void hear_errand(struct agent *agent)
{
    if (!kp_link_fill(&agent->errand))
        kp_close(&agent->errand.fd);
    kp_link_pass_on(&agent->errand, &agent->outgoing);
}

static void hear_output(struct agent *agent, struct output *output)
{
    KP_AUTO_BUF struct kp_buf bytes = {0};
    ssize_t got = read(output->fd, kp_buf_reserve(&bytes, READ_SIZE), READ_SIZE);

    if (got <= 0) {
        kp_close(&output->fd);
        return;
    }
    bytes.size = (size_t)got;
    kp_message_put(&agent->outgoing, output->type, &bytes);
}

/* The child is reaped only at the end, so that no other session can get its number. */
static void hear_signal(struct agent *agent)
{
    struct signalfd_siginfo signal;
    siginfo_t child = {0};

    if (read(agent->signals, &signal, sizeof signal) != sizeof signal)
        return;
    agent->broken |= signal.ssi_signo != SIGCHLD;
    if (waitid(P_PID, (id_t)agent->child, &child, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        !child.si_pid)
        return;
    agent->child_ended = true;
    agent->status = child.si_code == CLD_EXITED ? child.si_status : 128 + child.si_status;
}

static void keep_link_alive(struct agent *agent)
{
    uint64_t now = kp_monotonic();

    agent->broken |= now - agent->heard_at > agent->timeout;
    if (now < agent->pulse_due || agent->outgoing.size)
        return;
    agent->pulse_due = now + KP_MIN(agent->timeout / 4, 2 * KP_SECOND);
    kp_message_put(&agent->outgoing, KP_MESSAGE_PULSE, NULL);
}

enum waited {
    FROM_DESKTOP,
    TO_DESKTOP,
    SIGNALS,
    ERRAND,
    FIRST_OUTPUT
};

/* One turn of the loop. Returns whether the errand's side may have more to say at once. */
static bool turn(struct agent *agent, int timeout)
{
    KP_AUTO_VEC KP_VEC(struct pollfd) waited = {0};
    bool full = agent->outgoing.size > MOST_QUEUED, busy = full;
    const int fds[] = {[FROM_DESKTOP] = agent->desktop.fd,
                       [TO_DESKTOP] = agent->outgoing.size ? STDOUT_FILENO : -1,
                       [SIGNALS] = agent->signals,
                       [ERRAND] = full ? -1 : agent->errand.fd,
                       [FIRST_OUTPUT] = full ? -1 : agent->outputs[0].fd,
                       [FIRST_OUTPUT + 1] = full ? -1 : agent->outputs[1].fd};

    for (size_t i = 0; i < KP_COUNT(fds); i++)
        kp_vec_push(&waited,
                    (struct pollfd){.fd = fds[i], .events = i == TO_DESKTOP ? POLLOUT : POLLIN});
    KP_EACH(request, &agent->control.requests)
        kp_vec_push(&waited, (struct pollfd){.fd = request->fd, .events = POLLIN});
    poll(waited.at, waited.count, full ? KP_MAX(timeout, 250) : timeout);
    for (size_t i = ERRAND; i < KP_COUNT(fds); i++)
        busy |= waited.at[i].revents != 0;
    if (waited.at[SIGNALS].revents)
        hear_signal(agent);
    if (waited.at[ERRAND].revents)
        hear_errand(agent);
    for (size_t i = 0; i < KP_COUNT(agent->outputs); i++)
        if (waited.at[FIRST_OUTPUT + i].revents)
            hear_output(agent, &agent->outputs[i]);
    if (waited.at[FROM_DESKTOP].revents)
        hear_desktop(agent);
    if (waited.at[TO_DESKTOP].revents)
        send_queued(agent);
    control_collect(&agent->control, &agent->outgoing);
    keep_link_alive(agent);
    return busy;
}

/*
 * Returns how many of the session's processes still run. The recorder's own are never killed, as
 * they have probes and tracers to take out of the kernel.
 */
static size_t signal_session(pid_t session, int number)
{
    KP_AUTO_FD int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_STRINGS struct kp_strings names = {0};
    struct stat own = {0}, program = {0};
    size_t running = 0;

    fstatat(proc, "self/exe", &own, 0);
    kp_dir_list(proc, ".", &names);
    KP_EACH(name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        KP_AUTO_FREE char *link = kp_format("%d/exe", pid);

        if (pid <= 0 || getsid(pid) != session || kp_process_has_ended((uint64_t)pid))
            continue;
        running++;
        if (number != SIGKILL || fstatat(proc, link, &program, 0) != 0 ||
            program.st_ino != own.st_ino || program.st_dev != own.st_dev)
            kill(pid, number);
    }
    return running;
}

/* What hangs in a driver cannot be ended, and is given up. */
static void end_session(struct agent *agent)
{
    uint64_t start = kp_monotonic();

    for (int number = SIGTERM; signal_session(agent->child, number);) {
        uint64_t waited = kp_monotonic() - start;

        if (waited > 2 * TIME_TO_END)
            break;
        number = waited > TIME_TO_END ? SIGKILL : 0;
        if (agent->broken)
            usleep(50000);
        else
            turn(agent, 50);
    }
    waitpid(agent->child, NULL, WNOHANG);
}

/* A process that has left the session may write on and on, so what it writes later is not sent. */
static void send_the_rest(struct agent *agent)
{
    KP_AUTO_BUF struct kp_buf status = {0};

    for (int turns = 0; !agent->broken && turns < 64 && turn(agent, 0);)
        turns += agent->outgoing.size <= MOST_QUEUED;
    kp_close(&agent->outputs[0].fd);
    kp_close(&agent->outputs[1].fd);
    kp_buf_u8(&status, (uint8_t)agent->status);
    kp_message_put(&agent->outgoing, KP_MESSAGE_ENDED, &status);
    agent->pulse_due = KP_FOREVER;
    while (!agent->broken && agent->outgoing.size)
        turn(agent, 250);
}

static int take_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGCHLD, 0}; *number; number++)
        sigaddset(&signals, *number);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void say_hello(struct agent *agent)
{
    KP_AUTO_BUF struct kp_buf hello = {0};
    struct utsname names;

    uname(&names);
    kp_buf_string(&hello, KP_LINK_VERSION);
    kp_buf_string(&hello, names.release);
    kp_message_put(&agent->outgoing, KP_MESSAGE_HELLO, &hello);
}

int agent_run(void)
{
    closefrom(STDERR_FILENO + 1); /* the bootstrap's, which holds the room in /tmp */
    struct agent agent = {
        .desktop = kp_link_over(STDIN_FILENO),
        .heard_at = kp_monotonic(),
        .pulse_due = KP_FOREVER,
        .timeout = FIRST_TIMEOUT,
        .signals = take_signals(),
        .errand = kp_link_over(-1),
        .outputs = {{.fd = -1, .type = KP_MESSAGE_OUTPUT}, {.fd = -1, .type = KP_MESSAGE_ERRORS}}};

    prctl(PR_SET_NAME, "kprof-link");
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    say_hello(&agent);
    while (!agent.broken && !agent.child_ended)
        turn(&agent, (int)(KP_MIN(agent.timeout / 4, 2 * KP_SECOND) / KP_MILLISECOND));
    control_close(&agent.control);
    if (agent.broken)
        kp_close(&agent.errand.fd); /* so that no question waits for an answer */
    if (agent.child > 0)
        end_session(&agent);
    send_the_rest(&agent);
    _exit(agent.broken);
}
