/*
 * Keeps the current session under a size. A pass first merges the older half's slices into
 * minutes; if that has been done, it drops the oldest quarter. It rewrites one file after another
 * under a new generation, in short steps between commits, and can be abandoned at any point.
 */
#ifndef KP_STORE_RETENTION_H
#define KP_STORE_RETENTION_H

#include "store/writer.h"

#define KP_COARSE_SLICE (60 * KP_SECOND)

struct kp_rewrite;

struct kp_retention {
    uint64_t limit;
    struct kp_images_size
        images_size; /* the owner measures it again when `images_changed` is set */
    bool images_changed;

    bool active;
    bool settled;        /* the last pass is known to have ended, so all files follow the journal */
    uint64_t rest_until; /* the commit before which no new pass starts */
    size_t next_entry;
    KP_VEC(struct kp_slice) coarse;
    struct kp_rewrite *rewrite;
};

/* The bytes of the current session that count against the limit. */
uint64_t kp_retention_size(const struct kp_retention *retention,
                           const struct kp_manifest *manifest);
bool kp_retention_is_due(const struct kp_retention *retention, const struct kp_writer *writer);
KP_RESULT kp_retention_step(struct kp_retention *retention, struct kp_writer *writer);
/* Abandons the pass in progress. The limit stays. */
void kp_retention_release(struct kp_retention *retention);

#endif
