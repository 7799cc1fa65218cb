/*
 * What a module watcher is given, and what it tells its owner. Times are monotonic.
 *
 * A load that goes well is told as LOADING, LOADED, INIT_DONE and at last UNLOADED. LOADED can come
 * after the module has gone, and carries the true times. An INIT_DONE or UNLOADED may name a handle
 * that no LOADED has given, and then means nothing.
 */
#ifndef KP_MODULES_LISTENER_H
#define KP_MODULES_LISTENER_H

#include "image/search.h"
#include "kernel/host.h"
#include "modules/module.h"

/* A rejected load fires no tracepoint, so one that stays silent this long is given up on. */
#define KP_LONGEST_LOAD (10 * KP_SECOND)

enum kp_module_event_type {
    KP_MODULE_LOADING,   /* time: the start of the oldest load not yet told, or KP_FOREVER */
    KP_MODULE_LOADED,    /* module */
    KP_MODULE_INIT_DONE, /* handle, time */
    KP_MODULE_UNLOADED,  /* handle, time */

    /* `count` events were lost. Trust no module after `time`, until it is told again. */
    KP_MODULE_EVENTS_LOST,
    KP_MODULE_LOAD_MISSED,     /* text: the name of a module that could not be described */
    KP_MODULE_TRACE_GAP,       /* a module may have come and gone unseen */
    KP_MODULE_SETTERS_UNKNOWN, /* loads are seen only after their parameter setters have run */

    /* What drivers ask for through kprof_driver.h. Only the BPF watcher sees it. */
    KP_MODULE_MARK,     /* time, text */
    KP_MODULE_PAUSE,    /* time, text */
    KP_MODULE_RESUME,   /* time, text */
    KP_MODULE_SNAPSHOT, /* time, text */
    KP_MODULE_REQUESTS_LOST,
};

/* It lasts for one call. Fields that its type does not name are zero. */
struct kp_module_event {
    enum kp_module_event_type type;
    uint64_t time, handle, count;
    const char *text;
    struct kp_module *module; /* finished; the listener may KP_TAKE() it */
};

/* The owner's. It must outlive the watcher, which must outlive the work that it gives the host. */
struct kp_watcher_setup {
    const struct kp_host *host;
    void (*listen)(void *context, struct kp_module_event *event);
    /* Has the owner read the watcher when `fd` is readable. NULL for one that reads on a timer. */
    struct kp_error *(*wake_on)(void *context, int fd, uint32_t epoll_flags);
    void *context;

    const struct kp_search *search; /* where modules' files are, for a watcher without BPF */
    bool no_bpf;
    bool new_loads_only; /* do not describe the modules that are there already */
    bool call_sites;     /* find each module's ftrace call sites */
    uint32_t ring_size;  /* of the BPF program's events: a power of two, or 0 for the default */
};

/* The first member of either watcher's own struct. It belongs to one thread, and never blocks. */
struct kp_module_watcher {
    /* Tells all that has happened up to `now`. Returns when to be read again, or KP_FOREVER. */
    uint64_t (*read)(struct kp_module_watcher *watcher, uint64_t now);
    void (*destroy)(struct kp_module_watcher *watcher);

    /* Why each way of watching is not used, from the best to the worst. NULL for the one in use. */
    struct kp_error *no_bpf;
    const char *no_layouts, *no_trace;
};

#define KP_TELL(setup, ...)                                                                        \
    ((setup)->listen((setup)->context, &(struct kp_module_event){__VA_ARGS__}))

/* Takes the module over. */
static inline void kp_tell_loaded(const struct kp_watcher_setup *setup, struct kp_module *module)
{
    struct kp_module_event event = {.type = KP_MODULE_LOADED, .module = module};

    setup->listen(setup->context, &event);
    kp_module_destroy(event.module);
}

#endif
