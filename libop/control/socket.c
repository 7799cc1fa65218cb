#include "control/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE_SECONDS 120
#define FETCH_SECONDS 2

int kp_control_address(const char *session_dir, unsigned user, struct sockaddr_un *address)
{
    struct stat status;
    char folder[32] = "/run/kprof";

    if (stat(session_dir, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR ? -ESRCH : -errno;
    if (user)
        snprintf(folder, sizeof folder, "/tmp/kprof-%u", user);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "%s/%jx-%jx", folder,
             (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return 0;
}

/* Returns the daemon's process id (0 if it is in another namespace), or a negative errno value. */
static int connect_as(int fd, const char *session_dir, unsigned user)
{
    struct sockaddr_un address;
    struct ucred peer;
    socklen_t size = sizeof peer;
    int result = kp_control_address(session_dir, user, &address);

    if (result < 0)
        return result;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return errno == ENOENT || errno == ECONNREFUSED ? -ESRCH : -errno;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != user)
        return -EPERM;
    return peer.pid;
}

int kp_control_receive(int fd, char reply[KP_CONTROL_MESSAGE_SIZE], int *file)
{
    union kp_passed_file passed;
    struct iovec room = {.iov_base = reply, .iov_len = KP_CONTROL_MESSAGE_SIZE - 1};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = &passed,
                             .msg_controllen = file ? sizeof passed : 0};
    ssize_t got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = file && got > 0 ? CMSG_FIRSTHDR(&message) : NULL;

    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof *file))
        memcpy(file, CMSG_DATA(header), sizeof *file);
    if (got < 0)
        return -errno;
    reply[got] = '\0';
    return (int)got;
}

static int converse(int fd, const char *verb, const char *argument, char *reply, int *file)
{
    int length = snprintf(reply, KP_CONTROL_MESSAGE_SIZE, "%s%s%s", verb, argument ? " " : "",
                          argument ? argument : "");
    int got;

    if (length >= KP_CONTROL_MESSAGE_SIZE)
        return -EMSGSIZE;
    if (send(fd, reply, (size_t)length, MSG_NOSIGNAL) < 0)
        return -errno;
    while ((got = kp_control_receive(fd, reply, file)) == -EINTR)
        ;
    if (got == 0)
        return -ECONNRESET;
    if (got < 0)
        return got == -EAGAIN ? -ETIMEDOUT : got;
    const char *text = strchr(reply, '\n');
    int refused = strncmp(reply, "ok\n", 3) != 0;
    if (!text)
        return -EPROTO;
    memmove(reply, text + 1, strlen(text));
    return refused;
}

/* A thread that a hung file system holds keeps its process from ending, but not its main thread. */
static void await_exit(struct pollfd *exit, int pid, int tenths)
{
    char path[32], target;

    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    for (int waited = 0; waited < tenths && poll(exit, 1, 100) <= 0; waited++)
        if (waited >= 10 && readlink(path, &target, 1) < 0 && errno == ENOENT)
            return;
}

int kp_control_fetch(const char *session_dir, const char *verb, const char *argument,
                     char reply[KP_CONTROL_MESSAGE_SIZE], int *file)
{
    const struct timeval patience = {.tv_sec = file ? FETCH_SECONDS : PATIENCE_SECONDS};
    struct stat status;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int pid = connect_as(fd, session_dir, 0);
    if (pid == -ESRCH && stat(session_dir, &status) == 0 && status.st_uid)
        pid = connect_as(fd, session_dir, status.st_uid);
    struct pollfd exit = {.fd = -1, .events = POLLIN};

    if (pid > 0 && strcmp(verb, "stop") == 0)
        exit.fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int result = pid;

    if (pid >= 0)
        result = converse(fd, verb, argument, reply, file);
    close(fd);
    /* After an error it may stay, if it refused; or be about to exit, if its last commit failed. */
    if (exit.fd >= 0 && result >= 0)
        await_exit(&exit, pid, result == 0 ? PATIENCE_SECONDS * 10 : 5);
    if (exit.fd >= 0)
        close(exit.fd);
    return result;
}

int kp_control_exchange(const char *session_dir, const char *verb, const char *argument,
                        char reply[KP_CONTROL_MESSAGE_SIZE])
{
    return kp_control_fetch(session_dir, verb, argument, reply, NULL);
}
