/*
 * The link between the desktop and a board: messages on one stream of bytes, which is ssh's stdin
 * and stdout. The board has no session directory. What it would write to one, it asks the desktop
 * to write, and no message names a file.
 *
 *     desktop                                     board
 *                         <- HELLO
 *     ERRAND ->                                   starts the daemon or the trace, and the command
 *                         <- COMMIT (a batch)     again and again
 *     ANSWER ->
 *                         <- ENDED (a status)
 *
 * A message is a byte for its type, a u32 size as sent, a u32 size unpacked or 0, and the body,
 * which is packed with zstd if it is large. Both ends are of one release: nothing here is stored.
 */
#ifndef KP_BOARD_LINK_H
#define KP_BOARD_LINK_H

#include <pthread.h>

#include "base/bytes.h"
#include "base/error.h"

/* Each end checks that the other says the same. */
#define KP_LINK_VERSION "kprof " PACKAGE_VERSION
#define KP_LARGEST_MESSAGE (256U << 20)

enum kp_message_type {
    KP_MESSAGE_NONE,
    KP_MESSAGE_PULSE, /* either way, so that silence means a broken link */

    /* To the board. */
    KP_MESSAGE_ERRAND,  /* errand.h */
    KP_MESSAGE_SIGNAL,  /* its number, for the command */
    KP_MESSAGE_REQUEST, /* a number, and what a client sent to the control socket */
    KP_MESSAGE_ANSWER,  /* to a question: an error, and then what was asked for */

    /* To the desktop. */
    KP_MESSAGE_HELLO,   /* KP_LINK_VERSION, and the kernel's release */
    KP_MESSAGE_OUTPUT,  /* the command's stdout */
    KP_MESSAGE_ERRORS,  /* and its stderr */
    KP_MESSAGE_NOTE,    /* a text for the user */
    KP_MESSAGE_LOG,     /* and one for kprofd.log */
    KP_MESSAGE_READY,   /* the daemon is sampling */
    KP_MESSAGE_REPLY,   /* a request's number, the daemon's reply, and the file passed with it */
    KP_MESSAGE_FAILURE, /* the error that ends the errand */
    KP_MESSAGE_ENDED,   /* the exit status; nothing runs any more */

    /* Questions to the desktop, each of which gets an answer. */
    KP_MESSAGE_BEGIN_SESSION, /* these two: daemon/board/remote_store.h */
    KP_MESSAGE_COMMIT,
    KP_MESSAGE_FIND_DRIVERS, /* daemon/running_kernel.h */
    KP_MESSAGE_HAS_NAMES,    /* these six: shelf.h */
    KP_MESSAGE_LOAD_NAMES,
    KP_MESSAGE_SAVE_NAMES,
    KP_MESSAGE_WANTS_FILE,
    KP_MESSAGE_SAVE_FILE,
    KP_MESSAGE_FIND_MODULE,
    KP_MESSAGE_LIST_INLINED, /* these three: action/board_calls.h */
    KP_MESSAGE_FIND_EXCERPT,
    KP_MESSAGE_CALLS_RESULT,
    KP_MESSAGE_TYPES
};

struct kp_message {
    struct kp_buf body;
    enum kp_message_type type;
};
#define KP_AUTO_MESSAGE KP_CLEANUP(kp_cleanup_free)

/* One end. Any thread may send or ask; one at a time may receive. It borrows `fd`. */
struct kp_link {
    int fd;
    struct kp_buf incoming; /* what has come of the next messages */
    pthread_mutex_t sending, asking;
};

struct kp_link kp_link_over(int fd);
void kp_link_release(struct kp_link *link);

/* Appends a message as it is sent. `body` may be NULL. */
void kp_message_put(struct kp_buf *out, enum kp_message_type type, const struct kp_buf *body);
/* `fd` must be a socket. False if the link is broken. */
bool kp_link_send(struct kp_link *link, enum kp_message_type type, const struct kp_buf *body);
bool kp_link_send_bytes(struct kp_link *link, const void *bytes, size_t size);
/* A listener that sends each note as KP_MESSAGE_NOTE, and one that sends it as KP_MESSAGE_LOG. */
struct kp_notes kp_link_notes(struct kp_link *link);
struct kp_notes kp_link_log(struct kp_link *link);
/* Sends KP_MESSAGE_FAILURE, and destroys the error. Returns the exit status that goes with it. */
int kp_link_fail(struct kp_link *link, struct kp_error *error);

/* One read() into `incoming`. False once the other end has gone. */
bool kp_link_fill(struct kp_link *link);
/* Takes the next message if it has come whole, and else gives the type KP_MESSAGE_NONE. */
KP_RESULT kp_link_take(struct kp_link *link, struct kp_message *message);
/* Moves all whole messages to `out`, as they are. */
void kp_link_pass_on(struct kp_link *link, struct kp_buf *out);

/* Sends a question and waits. The error is the desktop's, or EPIPE. `answer` may be NULL. */
KP_RESULT kp_link_ask(struct kp_link *link, enum kp_message_type type,
                      const struct kp_buf *question, struct kp_buf *answer);
/* Destroys `error`, which may be NULL, as may `answer`. */
void kp_link_answer(struct kp_link *link, struct kp_error *error, const struct kp_buf *answer);
/* For a message that cannot be decoded. */
KP_RESULT kp_link_nonsense(void);

/* An error or NULL, as a part of a body. */
void kp_put_error(struct kp_buf *out, const struct kp_error *error);
KP_RESULT kp_get_error(struct kp_cursor *cursor);

static inline struct kp_cursor kp_cursor_of(const struct kp_buf *buf)
{
    return kp_cursor_over(buf->data, buf->size);
}

#endif
