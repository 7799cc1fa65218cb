/*
 * Rewrites closed segments that follow each other as one smaller segment: slices are merged into
 * minutes, and the oldest may be dropped. The new files are written in short steps between commits,
 * and all take effect in one commit at the end, so the work can be abandoned at any point. Damaged
 * blocks are carried over byte for byte.
 */
#ifndef KP_STORE_RETENTION_REWRITE_H
#define KP_STORE_RETENTION_REWRITE_H

#include "store/session/writer.h"

struct kp_rewrite_options {
    uint64_t first, last;   /* the numbers that the segments cover */
    uint64_t expire_before; /* or 0, to drop nothing */
    uint64_t event_budget;  /* as in struct kp_journal_merge */
};

/* What a finished rewrite has dropped. The caller enters that in the manifest. */
struct kp_rewrite_result {
    uint64_t expired[KP_STACK_KINDS];
    uint64_t expired_until;
};

struct kp_rewrite;

/* Commits the new files' names as retired, so that they are cleared away if it never finishes. */
KP_RESULT kp_rewrite_create(struct kp_writer *writer, const struct kp_rewrite_options *options,
                            struct kp_rewrite **result);
void kp_rewrite_destroy(struct kp_rewrite *rewrite);
KP_DEFINE_AUTO(kp_rewrite)

/* Works until about `deadline`, on the monotonic clock. */
KP_RESULT kp_rewrite_step(struct kp_rewrite *rewrite, uint64_t deadline);
bool kp_rewrite_is_done(const struct kp_rewrite *rewrite);
/* Puts the new segment in place of the old ones in `manifest`, which the caller then publishes. */
struct kp_session_segment *kp_rewrite_apply(const struct kp_rewrite *rewrite,
                                            struct kp_manifest *manifest,
                                            struct kp_rewrite_result *result);

#endif
