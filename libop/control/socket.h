/*
 * Talking to the daemon: one request and one reply on a sequenced-packet socket. A request is a
 * word, with a space and an argument if it has one. A reply starts with "ok\n" or "error\n".
 *
 * The socket lies outside the session directory, which may be on NFS or have a long path, and is
 * named after that directory's inode. It is a file, not an abstract name, so that it can be
 * reached from any network namespace.
 *
 * libkprof is built from this part, so it allocates nothing, uses only libc and keeps no state: any
 * thread may call it. A release's library must be understood by later daemons, so requests and the
 * socket's name can be added to, but not changed.
 */
#ifndef KP_CONTROL_SOCKET_H
#define KP_CONTROL_SOCKET_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

/* With its terminator. A longer request is refused, and a longer reply is cut. */
#define KP_CONTROL_MESSAGE_SIZE 8192

/* The ancillary data of a reply that has a descriptor. */
union kp_passed_file {
    char space[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
};

/* Where the daemon that `user` runs on `session_dir` listens. 0, or a negative errno value. */
int kp_control_address(const char *session_dir, unsigned user, struct sockaddr_un *address);
/*
 * Sends a request and waits for the reply's text, for two minutes at most. It asks root's daemon,
 * or else that of the directory's owner. Returns 0 if the daemon did it, 1 if it refused, -ESRCH if
 * no daemon runs, or another negative errno value. "stop" also waits for the exit.
 */
int kp_control_exchange(const char *session_dir, const char *verb, const char *argument,
                        char reply[KP_CONTROL_MESSAGE_SIZE]);
/*
 * The same for a request that is answered at once and with a file, which the caller closes. *file
 * is left alone if none came. It gives up on a daemon that is stuck after two seconds.
 */
int kp_control_fetch(const char *session_dir, const char *verb, const char *argument,
                     char reply[KP_CONTROL_MESSAGE_SIZE], int *file);
/* One reply as it came, on a connected socket. Its length, or a negative errno value. */
int kp_control_receive(int fd, char reply[KP_CONTROL_MESSAGE_SIZE], int *file);

#endif
