/*
 * Chooses how modules are watched: with BPF where the kernel takes the program, and else without.
 * Either way the recorder is told of the same things. This folder has:
 *
 *     with BPF      watch.bpf.c sends the events of watch.h, bpf_watcher.c reads them, and
 *                   module_events.c puts them together
 *     without BPF   sysfs_watcher.c looks at sysfs and reads load_trace.c and layout_probe.c, and
 *                   module_loads.c follows each load, and has file_module.c describe it
 *     for both      sysfs_modules.c reads kallsyms, and module_file.c keeps the file
 */
#ifndef KP_DAEMON_MODULES_MODULE_WATCHER_H
#define KP_DAEMON_MODULES_MODULE_WATCHER_H

#include "daemon/source/source.h"

/*
 * Makes it the first of the sources. Without BPF, a note says why, and what that costs. `options`
 * must outlive the sources.
 */
void module_watcher_open(struct sources *sources, const struct kp_recording_options *options);

#endif
