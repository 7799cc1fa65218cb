/* The daemon's end of the control socket: who may ask, and getting each answer to its client. */
#ifndef KP_DAEMON_CONTROL_SERVER_H
#define KP_DAEMON_CONTROL_SERVER_H

#include <sys/un.h>

#include "daemon/control/flush.h"

/* What takes a client over, with its request, in place of `flush`. It calls server_answer(). */
struct server_detour {
    void (*take)(void *context, int client, const char *text, bool from_owner);
    void *context;
};

/*
 * The loop's. It must not move, as the poller points to it. No socket blocks, and a client gets one
 * answer and is closed, so none can hold the loop up.
 */
struct server {
    /* Set by the owner. */
    const struct poller *poller;
    struct flush *flush;
    struct server_detour detour;
    bool shared;  /* with the kprof group, which is then the daemon's own */
    int listener; /* -1 until it is opened */

    struct sockaddr_un address;
    uint64_t inode; /* of the socket's file, so as to remove no other daemon's; 0 before that */
    KP_VEC(int) clients; /* that have yet to ask; one that waits for the disk is its request's */
    bool readable;       /* set by the poller, for the listener or any client */
};

/* The session directory must be locked, as any socket of its name is then replaced. */
KP_RESULT server_open(struct server *server, const char *session_dir);
/* Serves a socket that is listening already, and takes it over. */
KP_RESULT server_adopt(struct server *server, int listener);
/* Takes all requests that have come. */
void server_handle(struct server *server);
void server_close(struct server *server);
/* Closes the client. `file` is passed along with the text, unless it is -1. */
void server_answer(int client, const struct kp_error *error, const char *text, int file);

#endif
