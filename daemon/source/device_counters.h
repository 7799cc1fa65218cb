/*
 * What each network interface and block device did in each slice, from /proc/net/dev and
 * /proc/diskstats, for costs per packet or per request. Of interfaces that have one name in several
 * network namespaces, the daemon's own counts, or else the first.
 *
 * An interface's last counts come from the message in which rtnetlink tells that it has gone. A
 * disk has no such message.
 */
#ifndef KP_DAEMON_SOURCE_DEVICE_COUNTERS_H
#define KP_DAEMON_SOURCE_DEVICE_COUNTERS_H

#include "daemon/source/net_namespaces.h"
#include "kernel/host.h"
#include "store/format/batch.h"

struct device_totals {
    char name[32];
    uint64_t number;    /* which stays when it is renamed: its ifindex, or its dev_t */
    uint64_t values[4]; /* as its journal entry has them */
    bool is_bound_known;
    struct kp_build_id bound; /* a disk's module */
};

struct device_list {
    int fd;
    KP_VEC(struct device_totals) devices; /* at the last reading */
};

struct device_counters {
    struct device_list interfaces, disks;
    struct device_list departed; /* the interfaces as they were at the reading before the last */
    int removals;                /* the rtnetlink socket; 0 or less if there is none */
    struct net_namespaces namespaces;
};

void device_counters_open(struct device_counters *counters, const struct kp_host *host);
/* The function of a kp_device_reader, whose context is a struct device_counters. */
void device_counters_read(void *counters, struct kp_buf *journal, struct kp_slice slice);
void device_counters_close(struct device_counters *counters);

#endif
