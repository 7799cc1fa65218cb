#include "daemon/board/clients.h"

#include <sys/mman.h>

#include "base/file.h"
#include "board/options.h"
#include "daemon/control/requests.h"

enum {
    MOST_WAITING = 64
};

static void send_on(struct clients *clients, int client, const char *text)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_vec_push(&clients->waiting, (struct waiting_client){.fd = client,
                                                           .number = ++clients->last_number,
                                                           .request = kp_strdup(text)});
    kp_buf_varint(&body, clients->last_number);
    kp_buf_string(&body, text);
    kp_link_send(clients->link, KP_MESSAGE_REQUEST, &body);
}

static struct kp_error *check_request(const struct clients *clients, const char *text,
                                      bool from_owner)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    struct request request;

    KP_TRY(request_parse(copy, from_owner, &request));
    if (clients->waiting.count >= MOST_WAITING)
        return kp_error_new("too many requests are waiting for %s; try again", clients->host);
    return NULL;
}

static void take_request(void *context, int client, const char *text, bool from_owner)
{
    struct clients *clients = context;
    KP_AUTO_FREE char *own = kp_format(KP_BOARD_REQUEST " %s", clients->host);
    bool asks_host = kp_equal(text, own);
    KP_AUTO(kp_error) error = asks_host ? NULL : check_request(clients, text, from_owner);

    if (asks_host || error)
        server_answer(client, error, "", -1);
    else
        send_on(clients, client, text);
}

struct server_detour clients_detour(struct clients *clients)
{
    return (struct server_detour){.take = take_request, .context = clients};
}

static void answer(const struct clients *clients, const struct waiting_client *client,
                   struct kp_cursor reply)
{
    KP_AUTO_FREE char *said = kp_cursor_string(&reply);
    KP_AUTO_FD int file = reply.left ? memfd_create("recent", MFD_CLOEXEC) : -1;
    const char *text = kp_text_or(strchr(said, '\n'), "\nits daemon has ended") + 1;
    KP_AUTO(kp_error) error = NULL;
    KP_AUTO_BUF struct kp_buf lines = {0};

    if (!kp_starts_with(said, "ok\n"))
        error = kp_error_new("on %s: %s", clients->host, text);
    else if (reply.left && !kp_write_all(file, reply.at, reply.left))
        error = kp_error_os(errno, "cannot pass on what %s has sent", clients->host);
    if (client->request && kp_equal(client->request, "status"))
        kp_buf_printf(&lines, "on: %s\n", clients->host);
    kp_buf_puts(&lines, text);
    server_answer(client->fd, error, kp_buf_text(&lines), error ? -1 : file);
}

void clients_take_reply(struct clients *clients, const struct kp_buf *body)
{
    struct kp_cursor reply = kp_cursor_of(body);
    uint64_t number = kp_cursor_varint(&reply);

    for (size_t i = 0; i < clients->waiting.count; i++) {
        struct waiting_client *client = &clients->waiting.at[i];

        if (client->number != number)
            continue;
        answer(clients, client, reply);
        free(client->request);
        kp_vec_erase(&clients->waiting, i, 1);
        return;
    }
}

/* The request that gives such a job, which the caller frees. NULL if none does. */
static char *request_for(const struct store_job *job)
{
    if (job->end == SESSION_SAVED && !job->saved_session)
        return kp_format("save %s", job->name);
    if (job->end == SESSION_DELETED && !job->saved_session)
        return kp_strdup("reset");
    if (job->end == SESSION_GOES_ON && job->name)
        return kp_format("rename %s/%s", job->saved_session, job->name);
    if (job->end == SESSION_GOES_ON)
        return kp_format("delete %s", job->saved_session);
    return NULL;
}

bool clients_allow(struct clients *clients, const struct store_job *job)
{
    if (job->end == SESSION_GOES_ON && !job->saved_session)
        return true;
    KP_AUTO_FREE char *request = request_for(job);

    KP_EACH(client, &clients->waiting) {
        if (request && client->request && kp_equal(client->request, request)) {
            kp_replace_string(&client->request, NULL);
            return true;
        }
    }
    return false;
}

void clients_release(struct clients *clients, const struct kp_error *error)
{
    KP_EACH(client, &clients->waiting) {
        server_answer(client->fd, error, "", -1);
        free(client->request);
    }
    kp_vec_release(&clients->waiting);
}
