/*
 * Traces what is no whole module: a driver that is built in, or what source: or function: picks of
 * the kernel and the loaded modules. Such a one has all the symbols of its binary, and the ranges
 * that say which of them are its own: see image/excerpt.h.
 */
#ifndef KP_TRACE_TARGET_EXCERPTS_H
#define KP_TRACE_TARGET_EXCERPTS_H

#include "image/excerpt.h"
#include "trace/target/modules.h"

/* Finds the ranges that a word means in one build, as kp_excerpt_add_word() does. */
struct kp_excerpt_cutter {
    struct kp_error *(*cut)(void *context, const struct kp_image *image, const char *word,
                            struct kp_excerpt *excerpt);
    void *context;
    const struct kp_notes *notes;
};

/* `typed` is a comma list of such words, and of what kp_traced_modules_add() takes. */
KP_RESULT kp_traced_drivers_find(kp_traced_modules *modules, const char *typed,
                                 const struct kp_strings *command,
                                 const struct kp_live_symbols *symbols,
                                 const struct kp_excerpt_cutter *cutter);

#endif
