/*
 * Puts the events of watch.bpf.c together into modules, and tells the listener. The loads of
 * different threads interleave, so each thread has one in progress. It needs no kernel, only the
 * events.
 */
#ifndef KP_MODULES_BPF_ASSEMBLER_H
#define KP_MODULES_BPF_ASSEMBLER_H

#include "modules/bpf/watch.h"
#include "modules/listener.h"

/* A load whose events have begun to come. It owns all that it points to. */
struct kp_partial_load {
    uint32_t tid;
    uint64_t since;           /* from when its module has had its addresses */
    struct kp_module *module; /* NULL until WATCH_MODULE */
    bool finished;            /* the module has all its sections */
    uint32_t file;            /* the source file of the local symbols that follow */
    char *path;               /* the parts so far */
};

/* Set `setup`; the rest starts zeroed. */
struct kp_module_assembler {
    const struct kp_watcher_setup *setup;
    KP_VEC(struct kp_partial_load) loads;
};

/* An event as it lay in the ring, which is only as long as its text. */
void kp_module_assembler_take(struct kp_module_assembler *assembler, const void *bytes,
                              size_t size);
/* Call when the ring is empty. It gives up on loads that have fallen silent, and tells LOADING. */
void kp_module_assembler_caught_up(struct kp_module_assembler *assembler, uint64_t now);
/* For when events were lost, which any load in progress may lack. */
void kp_module_assembler_drop_loads(struct kp_module_assembler *assembler);
void kp_module_assembler_release(struct kp_module_assembler *assembler);

#endif
