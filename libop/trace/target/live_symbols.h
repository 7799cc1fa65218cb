/*
 * The functions of the running kernel and its modules, by address. Modules are added and removed as
 * the events of a run tell, so an address is named by what lay there at the event's own time.
 */
#ifndef KP_TRACE_TARGET_LIVE_SYMBOLS_H
#define KP_TRACE_TARGET_LIVE_SYMBOLS_H

#include "base/error.h"
#include "base/index.h"
#include "image/proc_text.h"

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
 * One load of a module, or the kernel. Once it is finished, its symbols keep their places. The
 * kp_live_symbols own it.
 */
struct kp_live_module {
    const char *name;                      /* "" for the kernel */
    KP_VEC(struct kp_live_symbol) symbols; /* by address; of aliases, the best name first */
    enum kp_stripping stripping;
    uint64_t this_module; /* the address of its struct module, or 0 */
    bool init_ended, freed;
};

/* It owns the modules and every name, which last as long as it does. It belongs to one thread. */
struct kp_live_symbols {
    KP_VEC(struct kp_live_module *) modules; /* the kernel, then the others in order of arrival */
    struct kp_names names;
};

/* Reads the kernel and all modules from a file like /proc/kallsyms. */
KP_RESULT kp_live_symbols_read(struct kp_live_symbols *symbols, const char *path);
void kp_live_symbols_release(struct kp_live_symbols *symbols);

/* Adds an empty module. Add its symbols, then finish it. */
struct kp_live_module *kp_live_symbols_add_module(struct kp_live_symbols *symbols,
                                                  const char *name);
void kp_live_module_finish(struct kp_live_module *module);

/* The module that is loaded under this name, or NULL. */
struct kp_live_module *kp_live_symbols_module(const struct kp_live_symbols *symbols,
                                              const char *name);
/* The first alias of the symbol with this name, or NULL. */
struct kp_live_symbol *kp_live_module_find(const struct kp_live_module *module, const char *name);
/* How many symbols share the address of this one, which is the first of them. */
size_t kp_live_module_aliases(const struct kp_live_module *module,
                              const struct kp_live_symbol *symbol);

/* A plain value, which borrows from the kp_live_symbols. With a symbol it has a module. */
struct kp_live_place {
    const struct kp_live_module *module;
    const struct kp_live_symbol *symbol; /* NULL if the address lies in no function */
    bool sure; /* false if a function that was stripped of its symbol may lie between the two */
};

struct kp_live_place kp_live_symbols_look_up(const struct kp_live_symbols *symbols,
                                             uint64_t address);

#endif
