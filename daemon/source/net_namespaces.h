/*
 * The other network namespaces, whose interfaces /proc/net/dev does not list. One is known by a
 * path, and entered only for a moment: an open file would keep it, and its cards, alive.
 */
#ifndef KP_DAEMON_SOURCE_NET_NAMESPACES_H
#define KP_DAEMON_SOURCE_NET_NAMESPACES_H

#include "base/bytes.h"
#include "base/string_list.h"
#include "kernel/host.h"

/* Set `host`; the rest starts zeroed. */
struct net_namespaces {
    const struct kp_host *host;
    struct kp_strings paths;
    uint64_t search_at; /* when it is time to look for new ones */
};

/* Appends the /proc/net/dev of each. With `search`, it first looks for them, due or not. */
void net_namespaces_read(struct net_namespaces *namespaces, bool search, struct kp_buf *text);
void net_namespaces_release(struct net_namespaces *namespaces);

#endif
