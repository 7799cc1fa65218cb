#include "daemon/source/cpu_hotplug.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"

#define CPU_PATH "@/devices/system/cpu/cpu"

void cpu_hotplug_open(struct cpu_hotplug *hotplug, const struct poller *poller)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = 1};

    hotplug->uevents = -1;
    if (poller)
        hotplug->uevents =
            socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    if (hotplug->uevents >= 0 &&
        bind(hotplug->uevents, (struct sockaddr *)&address, sizeof address) == 0)
        kp_error_destroy(poller_watch(poller, hotplug->uevents, 0, &hotplug->readable));
}

static bool has_slept(struct cpu_hotplug *hotplug)
{
    uint64_t monotonic = kp_monotonic(), slept = kp_clock(CLOCK_BOOTTIME) - monotonic;

    if (kp_monotonic() - monotonic > 10 * KP_MILLISECOND) /* preempted between the clocks */
        return false;
    bool longer = hotplug->knows_slept && slept > hotplug->slept + 100 * KP_MILLISECOND;

    hotplug->slept = slept;
    hotplug->knows_slept = true;
    return longer;
}

const struct cpu_changes *cpu_hotplug_read(struct cpu_hotplug *hotplug)
{
    struct cpu_changes *changes = &hotplug->changes;
    char text[256];

    changes->cpus.count = 0;
    changes->all = has_slept(hotplug);
    while (hotplug->readable) {
        ssize_t size = recv(hotplug->uevents, text, sizeof text - 1, 0);
        changes->all |= size < 0 && errno == ENOBUFS;
        hotplug->readable = size >= 0 || errno == ENOBUFS;
        text[KP_MAX(size, 0)] = '\0';
        if (kp_starts_with(text, "online" CPU_PATH) || kp_starts_with(text, "offline" CPU_PATH))
            kp_vec_push(&changes->cpus,
                        (unsigned)strtoul(strstr(text, CPU_PATH) + strlen(CPU_PATH), NULL, 10));
    }
    return changes;
}

void cpu_hotplug_close(struct cpu_hotplug *hotplug)
{
    kp_close(&hotplug->uevents);
    kp_vec_release(&hotplug->changes.cpus);
}
