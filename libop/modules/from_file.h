/*
 * Describes a load of a module from the module's own file, without BPF. The file gives each
 * section's name and size and all the symbols, init code included, so only the sections' addresses
 * are needed from the kernel. They come from the kprobe of layout_probe.h, and then the module may
 * be long gone, or else from sysfs. A file counts only if it has the build id that was loaded.
 */
#ifndef KP_MODULES_FROM_FILE_H
#define KP_MODULES_FROM_FILE_H

#include "image/search.h"
#include "kernel/host.h"
#include "modules/layout_probe.h"
#include "modules/module.h"

/*
 * The worker's from its submission until `found` is called. It owns its paths, search and module.
 */
struct kp_file_module {
    /* Given. */
    char name[64];
    uint64_t handle;       /* for the module */
    uint64_t sysfs_handle; /* of this very load; 0 if it had gone before it was looked for */
    uint32_t loader;       /* the thread */
    bool call_sites;
    struct kp_module_layout layout;
    struct kp_strings paths; /* files to try, as the loader sees them */
    struct kp_search search; /* where to look if none of those fits */

    /*
     * Found, or NULL. Its image has the file's path. With no file, a module that is live by then is
     * described as in from_sysfs.h, and has no path.
     */
    struct kp_module *module;
};

/*
 * Takes over what `wanted` holds. Later, on this thread, it calls `found`, which may take the
 * module. That happens exactly once, also at shutdown.
 */
void kp_file_module_describe(const struct kp_host *host, const struct kp_file_module *wanted,
                             void (*found)(void *context, struct kp_file_module *result),
                             void *context);

#endif
