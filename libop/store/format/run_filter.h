/*
 * The options that kept samples out of a run. Each is stored and shown as it would be typed, such
 * as "--image=e1000". Only this file looks inside that text: all others go by a code.
 */
#ifndef KP_STORE_FORMAT_RUN_FILTER_H
#define KP_STORE_FORMAT_RUN_FILTER_H

#include "base/text.h"

#define KP_IMAGE_FILTER "--image="
#define KP_KERNEL_ONLY_FILTER "--kernel-only"

enum kp_filter_code {
    KP_FILTER_TASKS,
    KP_FILTER_IMAGE,
    KP_FILTER_KERNEL_ONLY,
    KP_FILTER_CODES
};

struct kp_run_filter {
    enum kp_filter_code code;
    const char *image; /* the pattern of a KP_FILTER_IMAGE, which points into the stored text */
};

static inline struct kp_run_filter kp_run_filter_read(const char *stored)
{
    if (kp_starts_with(stored, KP_IMAGE_FILTER))
        return (struct kp_run_filter){.code = KP_FILTER_IMAGE,
                                      .image = stored + strlen(KP_IMAGE_FILTER)};
    if (kp_equal(stored, KP_KERNEL_ONLY_FILTER))
        return (struct kp_run_filter){.code = KP_FILTER_KERNEL_ONLY};
    return (struct kp_run_filter){.code = KP_FILTER_TASKS};
}

#endif
