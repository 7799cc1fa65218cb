/* Keeps the recorder's map of modules up to date: through BPF, or else through sysfs. */
#ifndef KP_DAEMON_WATCHER_H
#define KP_DAEMON_WATCHER_H

#include "image/proc_text.h"
#include "recorder.h"

struct watcher {
    /* Tells the recorder of all that has happened up to now. Call it before draining the rings. */
    void (*update)(struct watcher *watcher);
    void (*destroy)(struct watcher *watcher);
    /* Set when a driver has asked to resume, so that the events must be running. */
    bool wants_samples;
};

/* Both add what they wait on to the epoll set `waiter`, and describe the modules already loaded. */
KP_RESULT bpf_watcher_create(struct recorder *recorder, int waiter, struct watcher **result);
struct watcher *sysfs_watcher_create(struct recorder *recorder, int waiter);
/* Adds the BPF programs that are loaded already to the map. */
void scan_bpf_programs(struct kernel_map *map);

/* module_symbols.c */
/* Adds a symbol by its address in memory. A size of 0 means that it is not known. */
void module_add_symbol(const struct module *module, struct kp_symtab *table, const char *name,
                       struct range extent, uint32_t file);
/* Finishes the table and hands it to the keeper. */
void module_keep_symbols(const struct module *module, struct kp_symtab *table,
                         struct keeper *keeper);

/* The code symbols of all modules, from /proc/kallsyms. */
struct listed_symbol {
    uint64_t address;
    const char *module, *name;
};

struct symbol_listing {
    KP_VEC(struct listed_symbol) symbols;
    struct kp_names names;
    struct kp_strip_check strip_check;
};

void symbol_listing_read(struct symbol_listing *listing);
void symbol_listing_release(struct symbol_listing *listing);
void module_keep_listed_symbols(const struct module *module, const struct symbol_listing *listing,
                                struct keeper *keeper);

#endif
