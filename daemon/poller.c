#include "daemon/poller.h"

#include <errno.h>

#include "base/clock.h"

struct kp_error *poller_open(struct poller *poller)
{
    poller->fd = epoll_create1(EPOLL_CLOEXEC);
    if (poller->fd < 0)
        return kp_error_os(errno, "cannot set up the event loop");
    return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): poller_wait() writes through it. */
struct kp_error *poller_watch(const struct poller *poller, int fd, uint32_t flags, bool *ready)
{
    struct epoll_event event = {.events = EPOLLIN | flags, .data.ptr = ready};

    if (fd < 0 || epoll_ctl(poller->fd, EPOLL_CTL_ADD, fd, &event) != 0)
        return kp_error_os(errno, "cannot set up the event loop");
    return NULL;
}

void poller_ignore(const struct poller *poller, int fd)
{
    epoll_ctl(poller->fd, EPOLL_CTL_DEL, fd, NULL);
}

void poller_wait(const struct poller *poller, uint64_t deadline)
{
    struct epoll_event events[64];
    uint64_t now = kp_monotonic(),
             left = deadline > now ? KP_MIN(deadline - now, 60 * KP_SECOND) : 0;
    int count = epoll_wait(poller->fd, events, KP_COUNT(events),
                           (int)((left + KP_MILLISECOND - 1) / KP_MILLISECOND));

    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            *(bool *)events[i].data.ptr = true;
}
