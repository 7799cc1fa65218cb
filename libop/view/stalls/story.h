/*
 * The story of one stall: what happened, in order, and why it took so long.
 *
 *     2.56 s  read on nvme0n1, for fio/412, at 14:05:03.120 (typical: 180 us)
 *           0 ns  submitted by nvme_queue_rq (pci.c:1002)
 *          41 us  interrupt nvme0q1: nvme_irq ran 3 us, and completed nothing
 *                 CPU 0 was idle
 *         2.56 s  completed by nvme_timeout (pci.c:1390), in kworker/0:1H/57
 *         2.56 s  fio/412 ran again
 */
#ifndef KP_VIEW_STALLS_STORY_H
#define KP_VIEW_STALLS_STORY_H

#include "view/stalls/narrator.h"

/* It owns its steps and texts, which are never NULL. A zeroed one is empty. */
struct kp_story {
    const char *kind;               /* "request", "block-timeout" */
    const char *title;              /* "read on nvme0n1, for fio/412" */
    const char *device, *operation; /* "" if it has none */
    const char *symbol, *image, *task;
    uint64_t start, elapsed; /* until its task ran again. The steps' durations add up to it */
    uint64_t usual;          /* 0 if that is not known */
    kp_story_steps steps;
    kp_story_steps typical; /* of one that took the usual time; none if that was not at hand */
    bool is_part;           /* another stall's story has all of it, as a link in its chain */
    struct kp_names texts;
};

void kp_story_tell(struct kp_story *story, struct kp_symbolizer *symbolizer,
                   const struct kp_kept_stall *stall);
void kp_story_release(struct kp_story *story);
/* Whether two are of the same trigger, function, device and operation. */
bool kp_story_is_like(const struct kp_story *a, const struct kp_story *b);

#endif
