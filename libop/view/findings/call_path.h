/*
 * What a stack says of its place: what the driver called there, and on whose behalf it ran.
 *
 * The function that a driver calls is often only a door, and the one that matters lies further in:
 *
 *     memcpy < swiotlb_bounce < swiotlb_map < dma_map_page_attrs < e1000_xmit_frame < ...
 *     innermost                 topic: swiotlb  callee             place
 */
#ifndef KP_VIEW_FINDINGS_CALL_PATH_H
#define KP_VIEW_FINDINGS_CALL_PATH_H

#include "profile/query/symbolizer.h"

/* A sort of callee that is worth naming however deep it lies. */
struct kp_topic {
    kp_roles role, unless;
    const char *name;   /* NULL for that of the function which has the role */
    const char *remark; /* a sentence on what it means, or NULL */
    bool is_suspect;
    bool is_wait; /* so its wait is the suspect, and its time on the CPU is not another */
};

/* Frames are locations, or KP_NONE if there is none. */
struct kp_call_path {
    uint32_t place, caller;
    uint32_t callee, innermost;   /* both KP_NONE if the place is innermost */
    const struct kp_topic *topic; /* the outermost, or NULL */
    uint32_t topic_frame;
    kp_roles inner;  /* of all that the place called, up to a hand-over */
    kp_roles outer;  /* of all its callers, up to an interrupt */
    kp_roles entry;  /* of the kernel's function that called into modules */
    bool hands_over; /* the rest is the kernel's own work on a packet or a finished request */
};

/* Returns false if the cell has no place: see KP_CREDIT_PLACE. */
bool kp_call_path_of(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                     struct kp_call_path *path);
/* Also of modules' functions, as a subsystem can be a module, and have its own copy of readl(). */
kp_roles kp_roles_at(struct kp_symbolizer *symbolizer, uint32_t location);
/* "swiotlb", "flush_work". The caller frees it. */
char *kp_topic_name(struct kp_symbolizer *symbolizer, const struct kp_call_path *path);

#endif
