/*
 * The daemon's control socket on a board, and the requests that the agent makes there for the
 * desktop's clients.
 *
 * The command's libkprof finds a socket by the inode of KPROF_SESSION_DIR. A board has no such
 * directory, so the agent's own in /proc stands in. Where /run cannot be written, the socket has an
 * abstract name, and only the desktop can set marks.
 */
#ifndef KP_RECORDER_CONTROL_H
#define KP_RECORDER_CONTROL_H

#include "base/vec.h"
#include "board/link.h"
#include "control/socket.h"

struct open_request {
    int fd;
    uint64_t number;
};

/* A zeroed one has no socket. */
struct control {
    struct sockaddr_un address;
    socklen_t address_size;
    bool made_folder;
    KP_VEC(struct open_request) requests;
};

/* Returns the listener, or -1. */
int control_listen(struct control *control);
/* Takes a KP_MESSAGE_REQUEST. If no daemon can be asked, the reply goes to `out` at once. */
void control_ask(struct control *control, const struct kp_buf *request, struct kp_buf *out);
/* Appends a KP_MESSAGE_REPLY to `out` for each reply that has come. */
void control_collect(struct control *control, struct kp_buf *out);
/* Removes what it has made in /run. */
void control_close(struct control *control);

#endif
