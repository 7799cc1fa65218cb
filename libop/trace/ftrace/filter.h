/*
 * Tells ftrace which functions to trace. A name written to set_ftrace_filter makes the kernel look
 * up the name of each of its functions, which takes a second in a slow guest. A line number of
 * available_filter_functions takes no search, so that list is read once
 * and functions are chosen by their position in it.
 */
#ifndef KP_TRACE_FTRACE_FILTER_H
#define KP_TRACE_FTRACE_FILTER_H

#include "base/error.h"
#include "base/map.h"
#include "trace/ftrace/tracefs.h"

/* Each is one set of functions. */
enum kp_filter_use {
    KP_FILTER_TIMES = 1,  /* for function_graph */
    KP_FILTER_CALLERS = 2 /* for the function tracer */
};

/* The functions that have one name, which points into the filter's text. */
struct kp_filter_name {
    const char *text; /* "NAME" or "NAME [MODULE]" */
    unsigned uses;
};

KP_DEFINE_MAP_TYPE(kp_filter_names, struct kp_filter_name)

/* Zeroed, it is empty. The tracer owns it. */
struct kp_filter {
    char *text; /* of available_filter_functions */
    struct kp_filter_names names;
    KP_VEC(uint32_t) lines;    /* in the kernel's order: the position of each one's name */
    struct kp_strings awaited; /* "GLOB:mod:MODULE", for modules that are yet to load */
};

KP_RESULT kp_filter_read(struct kp_filter *filter, struct tracefs_instance *top);
/* Chooses every function of this name. False if ftrace has none. `module` is "" for the kernel. */
bool kp_filter_add(struct kp_filter *filter, const char *name, const char *module, unsigned uses);
/* Chooses functions of a module that is not loaded, for every use. It holds for one load. */
void kp_filter_await(struct kp_filter *filter, const char *glob, const char *module);
/* Sets the filter of an instance's directory or the top one. It must have chosen something. */
KP_RESULT kp_filter_apply(const struct kp_filter *filter, enum kp_filter_use use,
                          struct tracefs_instance *dir);
void kp_filter_release(struct kp_filter *filter);

#endif
