/*
 * The daemon's log. Until the start has worked, notes are held back, so that a start that fails
 * gives one message and not the last of several. Any thread may write a note. The loop's go through
 * the writing thread, as the log may lie on a disk that hangs.
 */
#ifndef KP_DAEMON_LOG_H
#define KP_DAEMON_LOG_H

#include <pthread.h>

#include "base/error.h"
#include "daemon/worker.h"

/* It must not move, as `notes` points to it. */
struct log {
    struct kp_notes notes;
    int fd;
    bool bounded;            /* the log in the session directory starts afresh when it is large */
    bool quiet;              /* nothing goes to stderr */
    struct kp_notes desktop; /* on a board, this gets the lines in place of a file */

    pthread_t loop;
    /* Only the loop reads and sets this. While it is NULL, the loop writes its notes itself. */
    struct worker *writer;

    pthread_mutex_t lock;   /* guards the rest */
    bool released;          /* the start has worked */
    struct kp_strings held; /* the notes until then */
};

/* On the loop's thread. `notes` can be used from here on, before the file is open. */
void log_init(struct log *log);
/* Opens `path`, or kprofd.log in `dir` if that is NULL. */
KP_RESULT log_open(struct log *log, const char *path, int dir);
/* Shows the held notes to the command that is waiting for the start. */
void log_show_held(struct log *log, const struct kp_notes *caller);
/* Writes the held notes, and from now on each as it comes. */
void log_release_held(struct log *log);
/* Once the other threads have ended. */
void log_close(struct log *log);

#endif
