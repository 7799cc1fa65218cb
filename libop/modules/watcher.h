/*
 * Watches modules come and go, for kprofd and kp_calls alike. perf's rings say nothing of modules,
 * and polling misses init code and short lives. There are two watchers, which tell the same things:
 *
 *     bpf/     watch.bpf.c copies each module's description out of the kernel as it loads,
 *              bpf_watcher.c reads its ring, and assembler.c puts the pieces together
 *     sysfs/   for kernels that refuse that: sysfs_watcher.c looks at sysfs and reads load_trace.c,
 *              and loads.c has each load described by from_file.c, or else by from_sysfs.c
 *
 * An owner that only wants to know which code held an address puts the modules into a kernel map:
 *
 *     static void listen(void *map, struct kp_module_event *event)
 *     {
 *         if (event->type == KP_MODULE_LOADED)
 *             kp_kernel_map_add(map, KP_TAKE(event->module));
 *         ...
 *     }
 *
 *     struct kp_watcher_setup setup = {.host = &host, .listen = listen, .context = &map};
 *     struct kp_module_watcher *watcher = kp_module_watcher_create(&setup);
 *
 *     for (;;)
 *         watcher->read(watcher, kp_host_now(&host));
 */
#ifndef KP_MODULES_WATCHER_H
#define KP_MODULES_WATCHER_H

#include "modules/listener.h"

/* The best one that this kernel allows. The listener may be called before it returns. */
struct kp_module_watcher *kp_module_watcher_create(const struct kp_watcher_setup *setup);
void kp_module_watcher_destroy(struct kp_module_watcher *watcher);
KP_DEFINE_AUTO(kp_module_watcher)

#endif
