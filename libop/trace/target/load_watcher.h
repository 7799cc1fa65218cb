/*
 * Keeps the symbols of each module that loads, init functions included, however soon it is gone
 * again. It needs BPF and the kernel's BTF.
 */
#ifndef KP_TRACE_TARGET_LOAD_WATCHER_H
#define KP_TRACE_TARGET_LOAD_WATCHER_H

#include "trace/target/live_symbols.h"

/* The resolver owns it, on the run's thread. */
struct kp_load_watcher;

KP_RESULT kp_load_watcher_create(struct kp_load_watcher **result);
void kp_load_watcher_destroy(struct kp_load_watcher *watcher);
KP_DEFINE_AUTO(kp_load_watcher)

/* Adds the earliest load of this name that has not been taken to `symbols`. NULL if none is kept.
 */
struct kp_live_module *kp_load_watcher_take(struct kp_load_watcher *watcher, const char *name,
                                            struct kp_live_symbols *symbols);

#endif
