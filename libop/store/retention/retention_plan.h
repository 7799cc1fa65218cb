/*
 * Decides what --max-size asks for next. It only looks at a manifest, and changes nothing.
 *
 * Nothing is given up while the whole is under four fifths of the limit. From there on each kind of
 * record is held to a share of its own, so that a flood of one cannot push out the others:
 *
 *     4/5    stacks, their rollups, kept binaries and the manifest. Waits, queue delays and
 *            allocations give way, the largest first, when together they have over half of this
 *     1/10   the journal, with its marks
 *     1/20   results of kp_calls, and stalls, which never have over half of this
 *     1/20   room for the segment that is being rewritten or summed up
 */
#ifndef KP_STORE_RETENTION_RETENTION_PLAN_H
#define KP_STORE_RETENTION_RETENTION_PLAN_H

#include "store/retention/prune.h"

struct kp_retention_state {
    uint64_t limit;
    struct kp_images_size images;
    uint64_t new_images; /* the bytes kept since the open segment began */
    uint64_t calls_size;
    unsigned failures;        /* of rewrites, in a row */
    uint64_t least_rolled_up; /* the bytes of stacks from which a segment gets a rollup */
};

enum kp_retention_action {
    KP_RETAIN_ALL,
    KP_RETAIN_CLOSE,      /* the last segment */
    KP_RETAIN_MERGE,      /* segments `first` to `last` */
    KP_RETAIN_SKIP_MERGE, /* of `first`, which keeps failing */
    KP_RETAIN_TRIM,       /* `fraction` off the oldest, which is too large to drop whole */
    KP_RETAIN_DROP,       /* the oldest */
    KP_RETAIN_DROP_KIND,  /* the stacks of `kind` in `first` */
    KP_RETAIN_DROP_CALLS, /* the oldest results */
    KP_RETAIN_ROLL_UP,    /* `first`, which gives nothing up */
};

struct kp_retention_plan {
    enum kp_retention_action action;
    size_t first, last; /* positions in the manifest's segments */
    enum kp_stack_kind kind;
    double fraction;
};

struct kp_retention_plan kp_retention_plan(const struct kp_retention_state *state,
                                           const struct kp_manifest *manifest);

static inline uint64_t kp_calls_share(uint64_t limit)
{
    return limit / 20;
}

static inline uint64_t kp_stalls_share(uint64_t limit)
{
    return kp_calls_share(limit) / 2;
}

#endif
