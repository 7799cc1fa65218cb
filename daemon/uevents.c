/*
 * A CPU that goes offline takes its events with it, in silence. Uevents tell of that, and their
 * arrival also prompts the sysfs watcher to look. A suspend takes CPUs down with no uevent.
 */
#include "daemon.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/file.h"

#define CPU_PATH "@/devices/system/cpu/cpu"

int uevents_open(void)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = 1};
    KP_AUTO_FD int fd =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);

    return fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 ? kp_take_fd(&fd)
                                                                                 : -1;
}

static bool has_slept(struct daemon *daemon)
{
    uint64_t monotonic = kp_monotonic(), slept = kp_clock(CLOCK_BOOTTIME) - monotonic,
             before = daemon->slept;

    if (kp_monotonic() - monotonic > 10 * KP_MILLISECOND) /* preempted between the clocks */
        return false;
    daemon->slept = slept + 1;
    return before && slept > before + 100 * KP_MILLISECOND;
}

void uevents_handle(struct daemon *daemon, bool waiting)
{
    struct sampler *sampler = &daemon->sampler;
    KP_AUTO_VEC KP_VEC(unsigned) changed = {0};
    bool all = has_slept(daemon);
    char text[256];

    for (ssize_t size; waiting && ((size = recv(daemon->uevents, text, sizeof text - 1, 0)) >= 0 ||
                                   errno == ENOBUFS);) {
        all |= size < 0;
        text[size < 0 ? 0 : size] = '\0';
        if (kp_starts_with(text, "online" CPU_PATH) || kp_starts_with(text, "offline" CPU_PATH))
            kp_vec_push(&changed,
                        (unsigned)strtoul(strstr(text, CPU_PATH) + strlen(CPU_PATH), NULL, 10));
    }
    if ((!all && !changed.count) || sampler->pid >= 0)
        return;
    daemon_catch_up(daemon);
    while (all && sampler->cpus.count)
        sampler_close_cpu(sampler, sampler->cpus.at[0]->number);
    KP_EACH(number, &changed)
        sampler_close_cpu(sampler, *number);
    kp_note_error(&daemon->notes, sampler_follow_cpus(sampler));
    /* What processes did on those CPUs meanwhile went unseen. */
    sampler_rescan(sampler);
}
