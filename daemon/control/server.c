#include "daemon/control/server.h"

#include <assert.h>
#include <sys/socket.h>

#include "base/file.h"
#include "control/socket.h"
#include "daemon/control/requests.h"

enum {
    MOST_CLIENTS = 64
};

static struct kp_error *make_folder(const char *socket_path)
{
    KP_AUTO_FREE char *folder =
        kp_strndup(socket_path, (size_t)(kp_basename(socket_path) - socket_path - 1));
    struct stat status;

    if (mkdir(folder, 0700) == 0 && geteuid() == 0)
        chmod(folder, 0755);
    if (lstat(folder, &status) != 0)
        return kp_error_os(errno, "cannot create %s for the control socket", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 022))
        return kp_error_new("%s is not a private directory of yours, so the control socket cannot "
                            "go there; remove it",
                            folder);
    return NULL;
}

static uint64_t inode_of(const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return 0;
    return status.st_ino;
}

struct kp_error *server_open(struct server *server, const char *session_dir)
{
    struct sockaddr_un address;
    int code = kp_control_address(session_dir, geteuid(), &address);

    assert(server->listener < 0);
    if (code)
        return kp_error_os(-code, "cannot examine %s", session_dir);
    KP_TRY(make_folder(address.sun_path));
    /* With the session's lock held, a socket of this name can only be a dead daemon's. */
    if (inode_of(&address))
        unlink(address.sun_path);
    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener < 0 ||
        bind(server->listener, (struct sockaddr *)&address, sizeof address) != 0)
        return kp_error_os(errno, "cannot create the control socket %s", address.sun_path);
    server->address = address;
    server->inode = inode_of(&address);
    if (chmod(address.sun_path, server->shared ? 0660 : 0600) != 0 ||
        listen(server->listener, MOST_CLIENTS) != 0)
        return kp_error_os(errno, "cannot listen on %s", address.sun_path);
    return server_adopt(server, server->listener);
}

struct kp_error *server_adopt(struct server *server, int listener)
{
    server->listener = listener;
    return poller_watch(server->poller, listener, 0, &server->readable);
}

static bool is_in_our_group(int client, const struct ucred *peer)
{
    gid_t groups[256];
    socklen_t size = sizeof groups;
    bool member = peer->gid == getegid();

    if (getsockopt(client, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof *groups; i++)
            member |= groups[i] == getegid();
    return member;
}

static struct kp_error *admit(const struct server *server, int client, bool *is_owner)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return kp_error_os(errno, "cannot tell who is asking");
    *is_owner = peer.uid == 0 || peer.uid == geteuid();
    if (!*is_owner && !(server->shared && is_in_our_group(client, &peer)))
        return kp_error_new("this daemon is another user's; use sudo, or join the kprof group");
    return NULL;
}

void server_answer(int client, const struct kp_error *error, const char *text, int file)
{
    KP_AUTO_FREE char *reply =
        error ? kp_format("error\n%s", error->message) : kp_format("ok\n%s", text);
    struct iovec part = {.iov_base = reply,
                         .iov_len = KP_MIN(strlen(reply), KP_CONTROL_MESSAGE_SIZE - 1U)};
    union kp_passed_file passed = {{0}};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (file >= 0) {
        passed.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        message.msg_control = &passed;
        message.msg_controllen = sizeof passed;
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &file, sizeof file);
    }
    sendmsg(client, &message, MSG_NOSIGNAL);
    close(client);
}

static void answer_after_flush(void *client, const struct kp_error *error)
{
    server_answer((int)(intptr_t)client, error, "", -1);
}

/* Takes the client over. */
static void serve(const struct server *server, int client, char *text)
{
    struct request request = {0};
    bool from_owner = false;
    KP_AUTO(kp_error) error = admit(server, client, &from_owner);
    KP_AUTO_BUF struct kp_buf reply = {0};
    KP_AUTO_FD int file = -1;

    if (!error && server->detour.take) {
        poller_ignore(server->poller, client);
        server->detour.take(server->detour.context, client, text, from_owner);
        return;
    }
    if (!error)
        error = request_parse(text, from_owner, &request);
    if (!error && request_needs_flush(&request)) {
        poller_ignore(server->poller, client);
        request_queue(
            server->flush, &request,
            (struct flush_reply){.send = answer_after_flush, .context = (void *)(intptr_t)client});
        return;
    }
    if (!error)
        sources_catch_up(server->flush->sources);
    if (!error && request.verb == REQUEST_RECENT)
        error = request_answer_with_file(server->flush, &request, &file);
    else if (!error)
        error = request_answer(server->flush, &request, &reply);
    server_answer(client, error, kp_buf_text(&reply), error ? -1 : file);
}

/* Returns whether the client is to stay, as it has yet to ask. */
static bool hear_client(const struct server *server, int client, bool may_stay)
{
    char text[KP_CONTROL_MESSAGE_SIZE];
    ssize_t size = recv(client, text, sizeof text - 1, 0);

    if (size < 0 && errno == EAGAIN && may_stay)
        return true;
    if (size <= 0) {
        close(client);
        return false;
    }
    text[size] = '\0';
    serve(server, client, text);
    return false;
}

void server_handle(struct server *server)
{
    if (!server->readable)
        return;
    server->readable = false;
    for (int client;
         server->clients.count <= MOST_CLIENTS &&
         (client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        kp_error_destroy(poller_watch(server->poller, client, 0, &server->readable));
        kp_vec_push(&server->clients, client);
    }
    /* With too many, the oldest of those that say nothing makes room. */
    for (size_t i = 0; i < server->clients.count;) {
        if (hear_client(server, server->clients.at[i], server->clients.count <= MOST_CLIENTS))
            i++;
        else
            kp_vec_erase(&server->clients, i, 1);
    }
}

void server_close(struct server *server)
{
    /* If the directory was emptied, the socket there may be another daemon's by now. */
    if (server->inode && inode_of(&server->address) == server->inode)
        unlink(server->address.sun_path);
    kp_close(&server->listener);
    KP_EACH(client, &server->clients)
        kp_close(client);
    kp_vec_release(&server->clients);
}
