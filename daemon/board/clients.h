/*
 * The desktop's control socket while it records from a board. Requests go on to the board's daemon,
 * and their clients wait here for the replies.
 *
 * Some requests make the board's next job save or delete a session. A board could send such a job
 * unasked, so each must match a request that is waiting here.
 */
#ifndef KP_DAEMON_BOARD_CLIENTS_H
#define KP_DAEMON_BOARD_CLIENTS_H

#include "board/link.h"
#include "daemon/control/server.h"

struct waiting_client {
    int fd;
    uint64_t number;
    char *request; /* its text, until a job has been allowed for it */
};

/* Set the first two, and zero the rest. It borrows them. */
struct clients {
    struct kp_link *link;
    const char *host;

    KP_VEC(struct waiting_client) waiting;
    uint64_t last_number;
};

/* For a server, whose requests then all go to the board. */
struct server_detour clients_detour(struct clients *clients);
/* Gives a KP_MESSAGE_REPLY to its client. */
void clients_take_reply(struct clients *clients, const struct kp_buf *body);
/* Whether a job changes no session, or only as a client has asked. Each request allows one job. */
bool clients_allow(struct clients *clients, const struct store_job *job);
/* Answers those that still wait with `error`. */
void clients_release(struct clients *clients, const struct kp_error *error);

#endif
