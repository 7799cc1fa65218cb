/* The functions of the running kernel and its modules, by their addresses at this moment. */
#ifndef KP_TRACE_LIVE_SYMBOLS_H
#define KP_TRACE_LIVE_SYMBOLS_H

#include "base/error.h"
#include "base/index.h"
#include "image/proc_text.h"

struct kp_live_symbol {
    uint64_t address;
    const char *name;
    uint32_t module; /* in `modules`; 0 is the kernel */
};

struct kp_live_symbols {
    KP_VEC(struct kp_live_symbol) list; /* by address, one for each */
    struct kp_names names, modules;
    struct kp_strip_check strip_check;
    KP_VEC(uint64_t) loads; /* by module: tells one load from the next */
};

KP_RESULT kp_live_symbols_read(struct kp_live_symbols *symbols);
void kp_live_symbols_release(struct kp_live_symbols *symbols);
/* Whether the module has stayed loaded since the symbols were read. */
bool kp_live_symbols_hold(const struct kp_live_symbols *symbols, uint32_t module);
/* The function at an address, or NULL if that is in doubt. */
const struct kp_live_symbol *kp_live_symbol_at(const struct kp_live_symbols *symbols,
                                               uint64_t address);

#endif
