/*
 * Says which functions the addresses in events mean. It follows the loads and unloads in the same
 * stream, since a freed address is another module's within milliseconds.
 */
#ifndef KP_TRACE_TARGET_RESOLVER_H
#define KP_TRACE_TARGET_RESOLVER_H

#include "image/elf_file.h"
#include "trace/target/functions.h"
#include "trace/target/load_watcher.h"
#include "trace/tasks.h"

struct kp_resolved_address;

/*
 * The run owns it, on its thread, and sets the first group of fields, of which it owns only the
 * watcher. The cache holds from one load, init or unload to the next.
 */
struct kp_resolver {
    kp_traced_modules *modules;
    struct kp_traced_functions *functions;
    struct kp_load_watcher *watcher; /* without one, a new module's names come from its file */
    bool by_probes, exits_marked;
    const struct kp_kernel_threads *kernel_threads;
    struct kp_elf *(*open_module)(void *context, const struct kp_image *image, const char *file);
    void *context;
    const char *sysfs; /* "/sys/module" */

    uint64_t unnamed_calls;  /* of functions that lie where no symbol does */
    struct kp_names callers; /* "SYMBOL IMAGE", numbered from KP_FIRST_CALLER */
    KP_VEC(struct kp_resolved_address) cache;
    struct kp_index cache_index;
};

/* Sets the event's `function`, `caller` and `caller_function`. Events must come in order. */
void kp_resolver_resolve(struct kp_resolver *resolver, struct kp_trace_event *event);
/* Puts a caller's symbol and image in `names`, and points to them. */
struct kp_call_caller kp_resolver_name_caller(const struct kp_resolver *resolver, uint32_t caller,
                                              struct kp_names *names);
void kp_resolver_release(struct kp_resolver *resolver);

#endif
