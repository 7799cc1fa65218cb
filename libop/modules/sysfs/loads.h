/*
 * The loads of modules that are followed without BPF: what is known of each one's life, and the
 * getting of its description. sysfs_watcher.c feeds it traced events and looks at sysfs.
 *
 * A load holds its addresses only for as long as that is sure: from its first traced event to its
 * traced unload, or failing those from one look at sysfs to the last that finds the same load
 * there. The listener is told of a load that is known of but gets no description.
 */
#ifndef KP_MODULES_SYSFS_LOADS_H
#define KP_MODULES_SYSFS_LOADS_H

#include "modules/listener.h"
#include "modules/sysfs/load_trace.h"

/*
 * A load moves down this list, and may pass states over. While it is being read it stays in the
 * list.
 */
enum kp_module_load_state {
    KP_MODULE_PLACED,       /* it has no name yet, and may be rejected without a word */
    KP_MODULE_ANNOUNCED,    /* the next look tells whether it is still in sysfs */
    KP_MODULE_READING_FILE, /* with from_file.h */
    KP_MODULE_WITHOUT_FILE, /* it waits to be live, as kallsyms mixes its init code in until then */
    KP_MODULE_READING_SYSFS, /* with from_sysfs.h */
    KP_MODULE_SETTLED,       /* the listener has it, or it has been given up on */
};

/* Times are monotonic, and KP_FOREVER until the thing has happened. */
struct kp_module_load {
    enum kp_module_load_state state;
    char name[64];
    uint64_t handle;       /* the listener's name for it */
    uint64_t sysfs_handle; /* 0 until a look has found this very load */
    bool sought;           /* it had its name when the latest look began */
    uint64_t sighted;      /* the handle that this look found under the name */
    uint32_t loader;       /* 0 if it was not traced */
    uint64_t from;         /* it has had its addresses since then */
    uint64_t announced_at; /* 0 if it is not known */
    uint64_t init_done_at, freed_at;
    uint64_t confirmed_at; /* it was still there then, which is its end if the unload is missed */
    bool live;             /* /proc/modules has listed it so */
    struct kp_module_layout layout;
    struct kp_strings paths; /* of the modules that its loader had open */
};

/* Set `setup`, and zero the rest. It must outlive the work that it submits. */
struct kp_module_loads {
    const struct kp_watcher_setup *setup;
    KP_VEC(struct kp_module_load) list;
    struct kp_strings recent_paths; /* that modules were loaded from, the latest last */
    uint64_t handles;               /* given out so far */
    bool reading_sysfs;             /* one such piece of work is out at a time */
};

/* The load of this name that has not been freed, or NULL. Any change to the list may move it. */
struct kp_module_load *kp_module_loads_find(const struct kp_module_loads *loads, const char *name);
/* Takes a struct kp_module_loads, in the form that kp_load_trace_read() wants. */
void kp_module_loads_take_event(void *loads, const struct kp_load_event *event);
/* Events may have been missed, so nothing is left waiting for one. */
void kp_module_loads_events_lost(struct kp_module_loads *loads);
/* Adds a module that a look has found live. `is_new` if it cannot have been there at the last. */
void kp_module_loads_add_live(struct kp_module_loads *loads, const char *name, bool is_new);
/* These two end the addresses of its init code, and all of them. An earlier end of init stands. */
void kp_module_loads_init_done(const struct kp_module_loads *loads, struct kp_module_load *load,
                               uint64_t time);
void kp_module_loads_freed(const struct kp_module_loads *loads, struct kp_module_load *load,
                           uint64_t time);
/* Starts the descriptions that can start, forgets what is over, and tells LOADING. */
void kp_module_loads_advance(struct kp_module_loads *loads, uint64_t now);
void kp_module_loads_release(struct kp_module_loads *loads);

#endif
