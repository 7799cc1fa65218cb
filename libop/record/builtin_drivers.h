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
    const struct kp_image *kernel;
    const struct kp_symtab *functions;
    const struct kp_symtab *list; /* see image/builtin_list.h */
};

/* The recorder must have its kernel, and no source may be open yet. */
KP_RESULT kp_builtin_drivers_choose(const struct kp_builtin_request *request,
                                    struct kp_recorder *recorder);

#endif
