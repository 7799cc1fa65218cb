/*
 * Finds the built-in code that --driver and --image name, which the recorder then treats as it
 * does a module's. The daemon reads no debug info, so the ranges may hold a few functions more than
 * the driver's. That only records more: a report cuts the driver out by its own means.
 */
#ifndef KP_RECORD_BUILTIN_DRIVERS_H
#define KP_RECORD_BUILTIN_DRIVERS_H

#include "control/recording_options.h"
#include "record/recorder.h"

/* It borrows all of these. */
struct kp_builtin_request {
    const struct kp_recording_options *options;
    struct kp_search *search; /* for its vmlinux */
    const struct kp_image *kernel;
    const struct kp_symtab *functions;
    const struct kp_symtab *list; /* see image/builtin_list.h */
};

struct kp_builtin_choice {
    char *offsets; /* as kp_excerpt_offsets() gives them, or NULL for none. The caller frees them */
    bool is_filter;
};

/* For a board, this one runs on the desktop, which has the files. */
KP_RESULT kp_builtin_drivers_find(const struct kp_builtin_request *request,
                                  struct kp_builtin_choice *choice);
/* The recorder must have its kernel, and no source may be open yet. */
KP_RESULT kp_builtin_drivers_set(const struct kp_builtin_choice *choice,
                                 struct kp_recorder *recorder);

#endif
