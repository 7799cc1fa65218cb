#include "daemon/log.h"

#include <assert.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/unicode.h"
#include "store/session/replacing.h"

#define LARGEST_LOG (1 << 20)
#define USUAL_NAME "kprofd.log"

static void write_line(const struct log *log, const char *message)
{
    KP_AUTO_FREE char *text = kp_printable(message);

    if (log->desktop.emit) {
        kp_note(&log->desktop, "%s", message);
        return;
    }
    if (log->bounded && kp_file_size(log->fd) > LARGEST_LOG && ftruncate(log->fd, 0) != 0)
        return;
    dprintf(log->fd, "%s %s\n", kp_moment_text(kp_clock(CLOCK_REALTIME)).text, text);
    if (!log->quiet)
        fprintf(stderr, "kprofd: %s\n", text);
}

struct queued_line {
    struct kp_work work;
    const struct log *log;
    char *message; /* NULL once it is written */
};

static void write_queued(struct kp_work *work)
{
    struct queued_line *line = (struct queued_line *)work;

    if (line->message)
        write_line(line->log, line->message);
    kp_replace_string(&line->message, NULL);
}

static void end_queued(struct kp_work *work)
{
    write_queued(work);
    free(work);
}

static void write_or_queue(const struct log *log, const char *message)
{
    if (!pthread_equal(pthread_self(), log->loop) || !log->writer) {
        write_line(log, message);
        return;
    }
    struct queued_line *line = KP_NEW(struct queued_line);

    *line = (struct queued_line){.work = {.run = write_queued, .done = end_queued},
                                 .log = log,
                                 .message = kp_strdup(message)};
    worker_submit(log->writer, &line->work);
}

static void take_note(void *context, const char *message)
{
    struct log *log = context;

    pthread_mutex_lock(&log->lock);
    bool released = log->released;

    if (!released)
        kp_strings_add(&log->held, message);
    pthread_mutex_unlock(&log->lock);
    if (released)
        write_or_queue(log, message);
}

void log_init(struct log *log)
{
    *log = (struct log){
        .notes = {.emit = take_note, .context = log}, .fd = -1, .loop = pthread_self()};
    pthread_mutex_init(&log->lock, NULL);
}

/* Whether it began with a line of write_line(). No other is ever started afresh. Closes `file`. */
static bool is_own_log(int fd)
{
    char start[sizeof "2027-01-02 14:05:03"] = "";

    if (fd < 0 || !kp_file_size(fd))
        return true;
    return kp_read_at(fd, start, sizeof start - 1, 0) &&
           strptime(start, "%F %T", &(struct tm){0}) != NULL;
}

struct kp_error *log_open(struct log *log, const char *path, int dir)
{
    /* O_NONBLOCK: the path may be a FIFO that nobody reads. */
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    KP_AUTO_FD int earlier = path ? kp_open_regular(path) : kp_dir_open(dir, USUAL_NAME, O_RDONLY);

    if (path && !is_own_log(earlier))
        KP_TRY(kp_check_replaceable(path, "--log-file"));
    log->bounded = !path && is_own_log(earlier);
    if (path)
        log->fd = open(path, flags, 0640);
    else
        log->fd = kp_dir_open(dir, USUAL_NAME, flags);
    if (log->fd >= 0)
        return NULL;
    return kp_error_advise(
        kp_error_os(errno, "cannot open the log %s", kp_text_or(path, USUAL_NAME)),
        "name another with --log-file");
}

void log_show_held(struct log *log, const struct kp_notes *caller)
{
    pthread_mutex_lock(&log->lock);
    KP_EACH(note, &log->held)
        kp_note(caller, "%s", *note);
    pthread_mutex_unlock(&log->lock);
}

void log_release_held(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    assert(!log->released && (log->fd >= 0 || log->desktop.emit));
    log->released = true;
    KP_EACH(note, &log->held)
        write_line(log, *note);
    pthread_mutex_unlock(&log->lock);
}

void log_close(struct log *log)
{
    kp_close(&log->fd);
    kp_strings_release(&log->held);
}
