/*
 * Adds the selected rows of stored blocks to a profile. It holds the indexes that keep the
 * profile's tables free of repeats, so one loader must add all of a profile's blocks.
 */
#ifndef KP_PROFILE_LOAD_BLOCK_LOADER_H
#define KP_PROFILE_LOAD_BLOCK_LOADER_H

#include "profile/load/preloader.h"

/* It borrows its profile, and belongs to that one's thread. */
struct kp_block_loader;

/* The profile's images must have been chosen. */
struct kp_block_loader *kp_block_loader_create(struct kp_profile *profile);
void kp_block_loader_destroy(struct kp_block_loader *loader);
KP_DEFINE_AUTO(kp_block_loader)

/* From now on, each image that turns up is requested of `preloader`, which it borrows. */
void kp_block_loader_preload_with(struct kp_block_loader *loader, struct kp_preloader *preloader);
/* Reads the profile's sessions: only the files and blocks that can hold selected rows. */
KP_RESULT kp_block_loader_read_sessions(struct kp_block_loader *loader,
                                        const struct kp_notes *damage);
/* Adds a block from anywhere. The profile's image set must have all its images. */
void kp_block_loader_add(struct kp_block_loader *loader, const struct kp_block *block);
/* Labels the columns. It fails if there were more events than a profile can hold. */
KP_RESULT kp_block_loader_finish(struct kp_block_loader *loader);

/* A stored row of a loaded profile, with what its cell does not tell apart. */
struct kp_profile_row {
    uint32_t cell, column, slice;   /* positions in the profile */
    const struct kp_task *task;     /* it lasts for the visit only */
    const struct kp_device *device; /* likewise; NULL if it is not known */
    enum kp_context context;
    struct kp_amount amount;
    uint64_t longest;
};

struct kp_row_visitor {
    void (*visit)(void *context, const struct kp_profile_row *row);
    void *context;
    bool ignores_tasks; /* so that a smaller rollup may do */
};

/*
 * Reads a loaded profile's sessions again, at the same moment, and visits each row that went into a
 * cell. That splits cells by time in memory that grows with the result, where keeping each cell's
 * slices would grow with the recording. It may add slices to the profile.
 */
KP_RESULT kp_profile_visit_rows(struct kp_profile *profile, const struct kp_row_visitor *visitor);

#endif
