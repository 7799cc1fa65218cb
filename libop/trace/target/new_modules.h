/*
 * The modules that load during a trace, as the watcher of libop/modules describes them. The trace
 * is read long after, and has a clock of its own. So each description waits here until the resolver
 * comes to that load's event.
 */
#ifndef KP_TRACE_TARGET_NEW_MODULES_H
#define KP_TRACE_TARGET_NEW_MODULES_H

#include "modules/listener.h"

/* Zeroed, it watches nothing. It must not move once it does. */
struct kp_new_modules {
    struct kp_host host;
    struct kp_watcher_setup setup;
    struct kp_module_watcher *watcher;
    KP_VEC(struct kp_work *) work;
    KP_VEC(struct kp_module *) described; /* in order of loading */
    bool lost;                            /* some loads were not described, as events were lost */
};

/* It borrows `search`. */
void kp_new_modules_watch(struct kp_new_modules *modules, const struct kp_search *search);
/* Call it often: without BPF, a module can only be described well while it is there. */
void kp_new_modules_catch_up(struct kp_new_modules *modules);
/* The earliest load of this name by this thread, which the caller destroys, or NULL. */
struct kp_module *kp_new_modules_take(struct kp_new_modules *modules, const char *name,
                                      uint32_t loader);
/* Takes the watcher out of the kernel. What has been described stays. */
void kp_new_modules_stop(struct kp_new_modules *modules);
void kp_new_modules_release(struct kp_new_modules *modules);

#endif
