#include "cli/progress.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define SILENCE (2 * KP_SECOND)
#define REFRESH (KP_SECOND / 4)

static struct {
    pthread_mutex_t lock; /* of stderr's last line, and of the next two */
    int shown;            /* columns */
    const char *command;  /* NULL unless the thread runs */
    pthread_cond_t stopped;
    pthread_t thread;
    _Atomic(const char *) what;
    atomic_size_t done, total;
} watch = {PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

/* No stdio and no allocation: the main thread may fork while this runs. */
static void show(const char *text)
{
    char line[256];
    int length = snprintf(line, sizeof line, "\r%-*s\r", watch.shown, text);

    if ((*text || watch.shown) && write(STDERR_FILENO, line, (size_t)length) > 0)
        watch.shown = (int)strlen(text);
}

static void show_progress(uint64_t elapsed)
{
    const char *what = watch.what;
    size_t done = watch.done, total = watch.total;
    char text[80], share[16] = "";

    if (what && total)
        snprintf(share, sizeof share, " %u%%",
                 (unsigned)(100.0 * (double)KP_MIN(done, total) / (double)total));
    snprintf(text, sizeof text, "%s: %s%s, %u s", watch.command, kp_text_or(what, "working"), share,
             (unsigned)(elapsed / KP_SECOND));
    if (tcgetpgrp(STDERR_FILENO) == getpgrp()) /* a job in the background keeps quiet */
        show(text);
}

static void *keep_showing(void *unused)
{
    uint64_t start = kp_clock(CLOCK_MONOTONIC);

    pthread_mutex_lock(&watch.lock);
    for (uint64_t due = start + SILENCE; watch.command; due = kp_clock(CLOCK_MONOTONIC) + REFRESH) {
        struct timespec until = {.tv_sec = (time_t)(due / KP_SECOND),
                                 .tv_nsec = (long)(due % KP_SECOND)};

        if (pthread_cond_clockwait(&watch.stopped, &watch.lock, CLOCK_MONOTONIC, &until) &&
            watch.command)
            show_progress(due - start);
    }
    show("");
    pthread_mutex_unlock(&watch.lock);
    return unused;
}

void kp_progress_watch(const char *command)
{
    sigset_t all, before;

    assert(command && !watch.command);
    if (!isatty(STDERR_FILENO))
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    watch.command = command;
    if (pthread_create(&watch.thread, NULL, keep_showing, NULL) != 0)
        watch.command = NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void kp_progress_stop(void)
{
    if (!watch.command)
        return;
    pthread_mutex_lock(&watch.lock);
    watch.command = NULL;
    pthread_cond_signal(&watch.stopped);
    pthread_mutex_unlock(&watch.lock);
    pthread_join(watch.thread, NULL);
}

void kp_progress_print(const char *command, const char *text)
{
    pthread_mutex_lock(&watch.lock);
    show("");
    fprintf(stderr, "%s: %s\n", command, text);
    pthread_mutex_unlock(&watch.lock);
}

struct kp_progress kp_progress_start(const char *what, size_t total)
{
    return (struct kp_progress){.what = what, .total = total};
}

void kp_progress_step(struct kp_progress *progress)
{
    atomic_store_explicit(&watch.what, progress->what, memory_order_relaxed);
    atomic_store_explicit(&watch.total, progress->total, memory_order_relaxed);
    atomic_store_explicit(&watch.done, ++progress->done, memory_order_relaxed);
}

void kp_progress_end(const struct kp_progress *progress)
{
    if (watch.what == progress->what)
        watch.what = NULL;
}
