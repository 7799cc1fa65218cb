/* The modules that are traced: which ones the user means, and what becomes of them meanwhile. */
#ifndef KP_TRACE_TARGET_MODULES_H
#define KP_TRACE_TARGET_MODULES_H

#include "image/image.h"
#include "trace/target/module_file.h"

/*
 * Only one load of a module is traced: the one that is there at the start, or else the first. It
 * owns its image, file and names, and borrows `live` from the trace's symbols. One that is
 * not awaited has `live` from the start.
 */
struct kp_traced_module {
    struct kp_image image;       /* its id is empty until it is loaded */
    char *file;                  /* its .ko, if the user or the command names that, or NULL */
    bool awaited;                /* it was not loaded at the start */
    struct kp_live_module *live; /* NULL until it is loaded, and if its symbols were not got */
    struct kp_names probed;      /* the functions that kprobes await in it */
    bool *picked;                /* by symbol, for an excerpt (excerpts.h); otherwise NULL */
    uint32_t exit_function;      /* if that is traced by marks around it, or else KP_NONE */

    bool all_named;          /* it was awaited, and came with a symbol for each function */
    unsigned loads;          /* during the trace */
    uint32_t loader;         /* the task that loads it, until its init function returns */
    const char *init_symbol; /* NULL until its init function has returned */
    int init_result;
};

/* The trace owns it. It does not grow once the modules are found. */
typedef KP_VEC(struct kp_traced_module) kp_traced_modules;

/*
 * `word` is a name or a file. A module that is not loaded is awaited if there is a
 * command to load it, or if it is named by its file.
 */
KP_RESULT kp_traced_modules_add(kp_traced_modules *modules, const char *word,
                                const struct kp_strings *command,
                                const struct kp_live_symbols *symbols);
/* Gives it its symbols, and so its build id. */
void kp_traced_module_attach(struct kp_traced_module *module, struct kp_live_module *live);
/* Whether a symbol of its `live` is its own. */
bool kp_traced_module_has(const struct kp_traced_module *module,
                          const struct kp_live_symbol *symbol);
struct kp_traced_module *kp_traced_modules_named(const kp_traced_modules *modules,
                                                 const char *name);
/* Their names, with this between them. The caller frees it. */
char *kp_traced_modules_join(const kp_traced_modules *modules, const char *separator);
void kp_traced_modules_release(kp_traced_modules *modules);

/* Whether a word is the name of a loaded module, or of a module's file. */
bool kp_word_is_module(const char *word);

#endif
