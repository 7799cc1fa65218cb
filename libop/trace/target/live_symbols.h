/*
 * The functions of the running kernel and its modules, by address. The kernel map says which module
 * held an address at an event's own time, on the trace clock. This adds what only a trace needs:
 * every alias of a function, and its number among the traced ones.
 */
#ifndef KP_TRACE_TARGET_LIVE_SYMBOLS_H
#define KP_TRACE_TARGET_LIVE_SYMBOLS_H

#include "kernel/host.h"
#include "modules/kernel_map.h"

/* Its module owns it, and the kp_live_symbols its name. */
struct kp_live_symbol {
    uint64_t address;
    uint64_t size; /* 0 if it comes from kallsyms, which has none */
    const char *name;
    uint32_t function; /* its number among the traced ones, or KP_NONE; kept in the first alias */
    bool init;         /* it is freed once the module's init has ended */
    bool notrace;      /* it is known to have no ftrace call site */
};

/*
 * One load of a module, or the kernel. Its symbols stay where they are.
 */
struct kp_live_module {
    const char *name;                      /* "" for the kernel */
    KP_VEC(struct kp_live_symbol) symbols; /* by address; of aliases, the best name first */
    enum kp_stripping stripping;
    struct kp_module *code; /* the map's; NULL for the kernel */
    bool init_ended, freed;
};

/* It owns the modules and every name, which last as long as it does. It belongs to one thread. */
struct kp_live_symbols {
    KP_VEC(struct kp_live_module *) modules; /* the kernel, then the others in order of arrival */
    struct kp_kernel_map map;                /* a handle is a position in `modules` */
    struct kp_names names;
};

/* Reads the kernel, and the modules that are loaded. */
KP_RESULT kp_live_symbols_read(struct kp_live_symbols *symbols, const struct kp_host *host);
void kp_live_symbols_release(struct kp_live_symbols *symbols);

/* Takes over a watcher's description of a module, which has its addresses from `time` on. */
struct kp_live_module *kp_live_symbols_load(struct kp_live_symbols *symbols, struct kp_module *code,
                                            uint64_t time);
void kp_live_symbols_unload(struct kp_live_symbols *symbols, const char *name, uint64_t time);

/* The module that is loaded under this name, or NULL. */
struct kp_live_module *kp_live_symbols_module(const struct kp_live_symbols *symbols,
                                              const char *name);
/* The first alias of the symbol with this name, or NULL. */
struct kp_live_symbol *kp_live_module_find(const struct kp_live_module *module, const char *name);
/* How many symbols share the address of this one, which is the first of them. */
size_t kp_live_module_aliases(const struct kp_live_module *module,
                              const struct kp_live_symbol *symbol);

/* A plain value, which borrows from the kp_live_symbols. With a symbol it has a module. */
struct kp_named_address {
    const struct kp_live_module *module;
    const struct kp_live_symbol *symbol; /* NULL if the address lies in no function */
    bool sure; /* false if a function that was stripped of its symbol may lie between the two */
};

struct kp_named_address kp_live_symbols_look_up(struct kp_live_symbols *symbols, uint64_t address,
                                                uint64_t time);

#endif
