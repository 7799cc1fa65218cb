/*
 * The moments of each module's life, from tracepoints and one kprobe, read through perf rings. It
 * needs neither BPF nor BTF.
 */
#ifndef KP_MODULES_SYSFS_LOAD_TRACE_H
#define KP_MODULES_SYSFS_LOAD_TRACE_H

#include "modules/layout_probe.h"
#include "modules/listener.h"

/* In the order in which kernel/module/main.c comes to them. */
enum kp_load_step {
    KP_LOAD_PLACED,    /* it has addresses, and its parameter setters may run. It has no name yet */
    KP_LOAD_ANNOUNCED, /* it is in sysfs, and its init function comes next */
    KP_LOAD_INIT_DONE, /* that has returned, in the same thread. It has no name either */
    KP_LOAD_FREED,
    KP_LOAD_STEPS
};

/* A plain value. The steps that have no name are tied to their load by the thread. */
struct kp_load_event {
    enum kp_load_step step;
    uint64_t time; /* monotonic */
    uint32_t tid;
    char name[64];                  /* the module's, or empty */
    struct kp_module_layout layout; /* with KP_LOAD_PLACED */
};

struct kp_load_trace;

/* Fails if loads and unloads cannot be traced. `setup` must outlive it. */
KP_RESULT kp_load_trace_create(const struct kp_watcher_setup *setup, struct kp_load_trace **result);
void kp_load_trace_destroy(struct kp_load_trace *trace);
KP_DEFINE_AUTO(kp_load_trace)

/* Why there will be no KP_LOAD_PLACED, or NULL. */
const char *kp_load_trace_why_no_layouts(const struct kp_load_trace *trace);
/*
 * Gives `take` the events up to `until`, in order of time. If some may have been missed since the
 * last call, it gives none and returns false.
 */
bool kp_load_trace_read(struct kp_load_trace *trace, uint64_t until,
                        void (*take)(void *context, const struct kp_load_event *event),
                        void *context);

#endif
