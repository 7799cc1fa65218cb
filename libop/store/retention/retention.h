/*
 * Keeps the current session under a size, in short steps between commits. Old segments are merged
 * into minutes, and later dropped by deleting their files. retention_plan.h has the rules.
 * When there is nothing to shrink, it gives closed segments their rollups.
 */
#ifndef KP_STORE_RETENTION_RETENTION_H
#define KP_STORE_RETENTION_RETENTION_H

#include "store/retention/journal_merge.h"
#include "store/retention/prune.h"

/* Reading this much takes a few milliseconds. */
#define KP_LEAST_ROLLED_UP (1U << 20)

/* Zero it and set the limit. It is used by the thread that has the writer. */
struct kp_retention {
    uint64_t limit;
    /* The owner measures this with kp_prune() whenever `images_changed` is set. */
    struct kp_images_size images_size;
    bool images_changed;
    uint64_t least_rolled_up; /* smaller segments get no rollup; 0 means KP_LEAST_ROLLED_UP */

    /* Private. */
    struct kp_rewrite *rewrite; /* at most one of these two is in progress */
    struct kp_rollup_writer *rollup;
    uint64_t session;       /* the writer's `sessions_begun`, for that work */
    uint64_t trimmed_bytes; /* the size of the segment that is being trimmed, or 0 */
    uint64_t old_images;    /* their size when the open segment began */
    uint64_t calls_size;
    uint64_t rest_until;           /* the commit before which nothing new is begun */
    uint64_t measure_at, clean_at; /* on the monotonic clock */
    unsigned failures;
};

bool kp_retention_is_due(const struct kp_retention *retention, const struct kp_writer *writer);
KP_RESULT kp_retention_step(struct kp_retention *retention, struct kp_writer *writer);
/* Abandons the work in progress. The limit stays. */
void kp_retention_release(struct kp_retention *retention);

#endif
