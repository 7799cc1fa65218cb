/* What the findings about handlers share: the spans, and the work that their devices did. */
#ifndef KP_VIEW_FINDINGS_HANDLER_FACTS_H
#define KP_VIEW_FINDINGS_HANDLER_FACTS_H

#include "profile/query/devices.h"
#include "profile/query/spans.h"
#include "view/findings/finding.h"

/* An interface's packets, in and out, or a disk's requests. */
struct kp_device_work {
    const char *noun; /* NULL if it is not known what the work is */
    uint64_t count;
};

/* It owns all but the findings. */
struct kp_handlers {
    struct kp_findings *findings;
    struct kp_profile *profile;
    struct kp_symbolizer *symbolizer;
    struct kp_spans spans; /* with those of other binaries, which may share an interrupt */
    struct kp_devices devices;
};

KP_RESULT kp_handlers_load(struct kp_handlers *handlers, struct kp_reading *reading);
void kp_handlers_release(struct kp_handlers *handlers);

/* Whether it is of the selected binaries; of any module, where none was named. */
bool kp_handler_is_judged(const struct kp_handlers *handlers, const struct kp_span *span);
/* The work of all devices that this span's function served as this kind of handler. */
struct kp_device_work kp_handler_work(const struct kp_handlers *handlers,
                                      const struct kp_span *span);
/* The same of this span's device alone. */
struct kp_device_work kp_handler_device_work(const struct kp_handlers *handlers,
                                             const struct kp_span *span);
/* A finding at the handler's first line, which leads to the table of handlers. */
struct kp_finding *kp_handler_add_finding(const struct kp_handlers *handlers, const char *kind,
                                          const struct kp_span *span);

#endif
