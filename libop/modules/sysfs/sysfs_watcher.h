/*
 * Watches modules without BPF. Each load has a directory in sysfs with an inode number of its own,
 * which tells whether it is still the same. With nothing else to go by, it looks each time
 * that it is read. Tracepoints and a kprobe, where the kernel has them, add the true moments,
 * init code and the loads between two looks.
 */
#ifndef KP_MODULES_SYSFS_SYSFS_WATCHER_H
#define KP_MODULES_SYSFS_SYSFS_WATCHER_H

#include "modules/listener.h"

/* On a host whose root is not this machine's, it traces nothing. */
struct kp_module_watcher *kp_sysfs_watcher_create(const struct kp_watcher_setup *setup);

#endif
