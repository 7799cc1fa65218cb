#include "board/visit.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* After this, the user is told, and a signal gives the board up. */
#define LONG_SILENCE (10 * KP_SECOND)
enum {
    TICK_MILLISECONDS = 250
};

static struct kp_error *link_lost(struct kp_error *error)
{
    return kp_error_with_code(error, EPIPE);
}

static struct kp_error *check_silence(struct kp_visit *visit)
{
    const struct kp_board_options *options = visit->ssh.options;
    uint64_t silence = kp_monotonic() - visit->heard_at;
    uint64_t timeout = visit->begun ? options->link_timeout : kp_board_start_timeout(options);

    if (silence >= timeout)
        return link_lost(kp_error_new("%s has been silent for %.0f s: it has crashed or hangs, or "
                                      "the link is down",
                                      options->host, kp_seconds(silence)));
    if (silence >= LONG_SILENCE && !visit->told_of_silence)
        kp_note(visit->ssh.notes, "%s has gone silent; waiting up to %.0f s for it", options->host,
                kp_seconds(timeout));
    visit->told_of_silence = silence >= LONG_SILENCE;
    return NULL;
}

static struct kp_error *pass_on_signal(struct kp_visit *visit)
{
    KP_AUTO_BUF struct kp_buf body = {0};
    struct signalfd_siginfo signal;

    if (read(visit->signals, &signal, sizeof signal) != sizeof signal)
        return NULL;
    if (visit->told_of_silence)
        return link_lost(kp_error_new("gave up on %s, which is silent", visit->ssh.options->host));
    kp_buf_varint(&body, signal.ssi_signo);
    kp_link_send(&visit->ssh.link, KP_MESSAGE_SIGNAL, &body);
    return NULL;
}

/* Silence counts only when nothing waits to be read, as this end may have been held up. */
static struct kp_error *await_bytes(struct kp_visit *visit, int other)
{
    struct pollfd waited[] = {{.fd = visit->ssh.link.fd, .events = POLLIN},
                              {.fd = visit->ssh.errors, .events = POLLIN},
                              {.fd = visit->begun ? visit->signals : -1, .events = POLLIN},
                              {.fd = other, .events = POLLIN}};

    if (poll(waited, KP_COUNT(waited), TICK_MILLISECONDS) < 0)
        return NULL;
    if (waited[1].revents)
        kp_ssh_read_errors(&visit->ssh);
    if (waited[2].revents)
        KP_TRY(pass_on_signal(visit));
    if (!waited[0].revents)
        return check_silence(visit);
    visit->heard_at = kp_monotonic();
    visit->told_of_silence = false;
    if (kp_link_fill(&visit->ssh.link))
        return NULL;
    return link_lost(kp_error_new("the link to %s has broken", visit->ssh.options->host));
}

static struct kp_error *receive(struct kp_visit *visit, int other, struct kp_message *message)
{
    KP_TRY(kp_link_take(&visit->ssh.link, message));
    if (message->type)
        return NULL;
    KP_TRY(await_bytes(visit, other));
    return kp_link_take(&visit->ssh.link, message);
}

struct kp_error *kp_visit_connect(struct kp_visit *visit)
{
    KP_AUTO_MESSAGE struct kp_message hello = {0};
    const char *host = visit->ssh.options->host;

    KP_TRY(kp_ssh_start_recorder(&visit->ssh));
    visit->heard_at = kp_monotonic();
    while (!hello.type)
        KP_TRY(kp_error_prefix(receive(visit, -1, &hello), "the recorder did not start"));
    struct kp_cursor cursor = kp_cursor_of(&hello.body);
    KP_AUTO_FREE char *version = kp_cursor_string(&cursor);

    visit->release = kp_cursor_string(&cursor);
    if (hello.type != KP_MESSAGE_HELLO || cursor.failed)
        return kp_link_nonsense();
    if (!kp_equal(version, KP_LINK_VERSION))
        return kp_error_new("the recorder for %s is of %.40s, and this is " KP_LINK_VERSION
                            "; build it again with ./quickstart recorder",
                            host, version);
    return NULL;
}

/* On a thread of its own, since the owner may wait long for its disk, or for a pager. */
static void *send_pulses(void *context)
{
    struct kp_visit *visit = context;
    struct pollfd stop = {.fd = visit->stop_pulse, .events = POLLIN};
    uint64_t interval = KP_MIN(visit->ssh.options->link_timeout / 4, 2 * KP_SECOND);

    while (poll(&stop, 1, (int)(interval / KP_MILLISECOND)) <= 0)
        kp_link_send(&visit->ssh.link, KP_MESSAGE_PULSE, NULL);
    return NULL;
}

static int take_signals(void)
{
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct kp_error *kp_visit_begin(struct kp_visit *visit, struct kp_errand *errand)
{
    KP_AUTO_BUF struct kp_buf body = {0};
    KP_AUTO_FD int signals = take_signals(), stop_pulse = eventfd(0, EFD_CLOEXEC);

    errand->now = kp_wall_clock();
    errand->link_timeout = visit->ssh.options->link_timeout;
    kp_errand_encode(&body, errand);
    kp_link_send(&visit->ssh.link, KP_MESSAGE_ERRAND, &body);
    visit->stop_pulse = stop_pulse;
    if (signals < 0 || stop_pulse < 0 ||
        (errno = pthread_create(&visit->pulse, NULL, send_pulses, visit)))
        return kp_error_os(errno, "cannot watch the link");
    visit->signals = kp_take_fd(&signals);
    visit->stop_pulse = kp_take_fd(&stop_pulse);
    visit->begun = true;
    return NULL;
}

/* When its reader has gone, the command gets the signal that it would have got here. */
static void write_output(struct kp_visit *visit, int fd, const struct kp_buf *bytes)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    if (kp_write_all(fd, bytes->data, bytes->size) || errno != EPIPE || fd != STDOUT_FILENO)
        return;
    kp_buf_varint(&body, SIGPIPE);
    kp_link_send(&visit->ssh.link, KP_MESSAGE_SIGNAL, &body);
}

/* Returns whether it was one that all errands have. */
static bool handle(struct kp_visit *visit, struct kp_message *message)
{
    struct kp_cursor cursor = kp_cursor_of(&message->body);

    switch (message->type) {
    case KP_MESSAGE_OUTPUT:
        write_output(visit, STDOUT_FILENO, &message->body);
        return true;
    case KP_MESSAGE_ERRORS:
        write_output(visit, STDERR_FILENO, &message->body);
        return true;
    case KP_MESSAGE_NOTE:
        kp_note(visit->ssh.notes, "%s", kp_buf_text(&message->body));
        return true;
    case KP_MESSAGE_FAILURE:
        if (!visit->failure)
            visit->failure = kp_get_error(&cursor);
        return true;
    case KP_MESSAGE_ENDED:
        visit->status = kp_cursor_u8(&cursor);
        visit->ended = true;
        return true;
    default:
        return message->type == KP_MESSAGE_PULSE;
    }
}

struct kp_error *kp_visit_wait(struct kp_visit *visit, int other, struct kp_message *message)
{
    KP_TRY(receive(visit, other, message));
    if (handle(visit, message))
        message->type = KP_MESSAGE_NONE;
    if (!visit->ended || !visit->failure)
        return NULL;
    visit->failure->code = 0; /* it was the board's own */
    return kp_error_prefix(KP_TAKE(visit->failure), "on %s", visit->ssh.options->host);
}

void kp_visit_release(struct kp_visit *visit)
{
    if (visit->begun) {
        eventfd_write(visit->stop_pulse, 1);
        shutdown(visit->ssh.link.fd, SHUT_WR); /* a pulse may be stuck */
        pthread_join(visit->pulse, NULL);
        kp_close(&visit->stop_pulse);
        kp_close(&visit->signals);
        visit->begun = false;
    }
    kp_ssh_release(&visit->ssh);
    kp_error_destroy(KP_TAKE(visit->failure));
    free(KP_TAKE(visit->release));
}
