/*
 * Describes loaded modules from /proc/modules, sysfs and kallsyms. Reading kallsyms takes a tenth
 * of a second or far more, so it is slow work, done for many modules at once.
 */
#ifndef KP_MODULES_FROM_SYSFS_H
#define KP_MODULES_FROM_SYSFS_H

#include "kernel/host.h"
#include "modules/module.h"

/* The worker's while it is being read. It owns what is found. */
struct kp_sysfs_module {
    /* Given. */
    char name[64];
    uint64_t handle; /* from kp_sysfs_module_handle(), so that a later load is not taken for it */
    /* sysfs goes on showing where init code was, which is of use if it is known until when. */
    bool with_init;
    bool even_loading; /* describe it also if its init function has not returned */

    /* Found. The module is NULL if this load has gone, or its addresses make no sense. */
    struct kp_module *module;
    uint64_t confirmed_at; /* it was still there */
};

typedef KP_VEC(struct kp_sysfs_module) kp_sysfs_module_list;

/*
 * A number that differs for each load of a module, or 0 if it is not loaded. It is the inode of a
 * directory in sysfs, and __kernfs_new_node() gives those out in a cycle.
 */
uint64_t kp_sysfs_module_handle(const struct kp_host *host, const char *name);
/* Of whichever load has the name now. Its size is 0 if there is none. */
struct kp_build_id kp_sysfs_module_id(const struct kp_host *host, const char *name);
/* The same for the address of a section, or 0. */
uint64_t kp_sysfs_section_address(const struct kp_host *host, const char *name,
                                  const char *section);
/*
 * Fills in what is found. This is the slow part, for a worker's thread. `visit` may be NULL, and is
 * given the kernel's own symbols, so that a caller who needs them need not read kallsyms again.
 */
KP_RESULT kp_sysfs_modules_read(const struct kp_host *host, kp_sysfs_module_list *modules,
                                void (*visit)(void *context, const struct kp_ksym *symbol),
                                void *context);
/*
 * The same as the host's slow work. It takes over the list, and later calls `found` with it on this
 * thread. That may take the modules.
 */
void kp_sysfs_modules_describe(const struct kp_host *host, kp_sysfs_module_list *modules,
                               void (*found)(void *context, kp_sysfs_module_list *modules),
                               void *context);

#endif
