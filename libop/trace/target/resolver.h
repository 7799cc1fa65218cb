/*
 * Says which functions the addresses in events mean. It follows the loads and unloads in the same
 * stream, since a freed address is another module's within milliseconds.
 */
#ifndef KP_TRACE_TARGET_RESOLVER_H
#define KP_TRACE_TARGET_RESOLVER_H

#include "trace/target/functions.h"
#include "trace/target/new_modules.h"
#include "trace/tasks.h"

/* What an address meant when it was last looked up. The first three fields are the key. */
struct kp_resolved_address {
    uint64_t address;
    bool is_return, in_kernel_thread;
    bool named;
    uint32_t function, caller;
};

KP_DEFINE_MAP_TYPE(kp_address_cache, struct kp_resolved_address)

/* The trace owns it, and sets the first group of fields, which it borrows. */
struct kp_resolver {
    kp_traced_modules *modules;
    struct kp_traced_functions *functions;
    struct kp_new_modules *new_modules;
    const struct kp_kernel_threads *kernel_threads;
    bool by_probes, exits_marked;

    uint64_t unnamed_calls;        /* of functions that lie where no symbol does */
    struct kp_names callers;       /* "SYMBOL IMAGE", numbered from KP_FIRST_CALLER */
    struct kp_address_cache cache; /* holds from one load, end of init or unload to the next */
};

/* Sets the event's `function`, `caller` and `caller_function`. Events must come in order. */
void kp_resolver_resolve(struct kp_resolver *resolver, struct kp_trace_event *event);
/* Puts a caller's symbol and image in `names`, and points to them. */
struct kp_call_caller kp_resolver_name_caller(const struct kp_resolver *resolver, uint32_t caller,
                                              struct kp_names *names);
void kp_resolver_release(struct kp_resolver *resolver);

#endif
