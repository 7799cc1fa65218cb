/* The functions that are traced, and those that were asked for but cannot be. */
#ifndef KP_TRACE_TARGET_FUNCTIONS_H
#define KP_TRACE_TARGET_FUNCTIONS_H

#include "trace/count/call_stack.h"
#include "trace/target/choice.h"
#include "trace/target/modules.h"

/* It borrows both from the trace. The symbol's `function` is this one's number. */
struct kp_traced_function {
    const struct kp_traced_module *module;
    const struct kp_live_symbol *symbol; /* the first of its aliases */
};

/*
 * The trace owns it, and sets the pointers. A function has the same number here and
 * in `counts`, and is added once.
 */
struct kp_traced_functions {
    const struct kp_function_choice *choice;
    struct kp_call_counts *counts;
    struct kp_live_symbols *symbols; /* owns the names */

    KP_VEC(struct kp_traced_function) list;
    KP_VEC(struct kp_untraced_function) untraced;
};

/* Whether a symbol is the first alias of a whole function that the user asks for. */
bool kp_traced_functions_want(const struct kp_traced_functions *functions,
                              const struct kp_traced_module *module,
                              const struct kp_live_symbol *symbol);
/* Returns its number, which the symbol gets too. */
uint32_t kp_traced_functions_add(struct kp_traced_functions *functions,
                                 const struct kp_traced_module *module,
                                 struct kp_live_symbol *symbol);
/*
 * Takes a wanted function that cannot be traced. If it is the module's exit function and the tracer
 * marks those, it is added all the same.
 */
void kp_traced_functions_refuse(struct kp_traced_functions *functions,
                                struct kp_traced_module *module, struct kp_live_symbol *symbol,
                                bool exits_marked);
/* Adds those of an awaited module that has now loaded. */
void kp_traced_functions_add_loaded(struct kp_traced_functions *functions,
                                    struct kp_traced_module *module, bool by_probes,
                                    bool exits_marked);
void kp_traced_functions_add_inlined(struct kp_traced_functions *functions,
                                     const struct kp_traced_module *module,
                                     const struct kp_strings *names);

/* Its name, with its offset where two of its module share that. The caller frees it. */
char *kp_traced_function_label(const struct kp_traced_function *function);
bool kp_traced_functions_match(const struct kp_traced_functions *functions, const char *pattern);
/* Why a pattern matches no traced function. The code is ENOENT if it matches no untraced one. */
KP_RESULT kp_traced_functions_explain(const struct kp_traced_functions *functions,
                                      const kp_traced_modules *modules, const char *pattern);
void kp_traced_functions_release(struct kp_traced_functions *functions);

#endif
