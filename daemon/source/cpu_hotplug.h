/*
 * A CPU that goes offline takes its perf events with it, in silence (perf_event_exit_cpu()).
 * Uevents tell of that, and their arrival also wakes the loop for the sysfs module watcher.
 * A suspend takes CPUs down with no uevent, so the clocks are watched for one.
 */
#ifndef KP_DAEMON_SOURCE_CPU_HOTPLUG_H
#define KP_DAEMON_SOURCE_CPU_HOTPLUG_H

#include "base/vec.h"
#include "daemon/poller.h"

struct cpu_changes {
    bool all; /* uevents were lost, or the machine has slept */
    KP_VEC(unsigned) cpus;
};

/* It must not move, as the poller points to it. */
struct cpu_hotplug {
    int uevents;
    bool readable;
    bool knows_slept;
    uint64_t slept; /* CLOCK_BOOTTIME less CLOCK_MONOTONIC, at the last look */
    struct cpu_changes changes;
};

/* With no poller, or no uevents, only a suspend is noticed. */
void cpu_hotplug_open(struct cpu_hotplug *hotplug, const struct poller *poller);
/* The CPUs that have come or gone since the last call. */
const struct cpu_changes *cpu_hotplug_read(struct cpu_hotplug *hotplug);
void cpu_hotplug_close(struct cpu_hotplug *hotplug);

#endif
