/*
 * Writes the rollup (rollup.h) of a closed segment, in short steps between commits. It appears
 * whole or not at all, and takes effect in one commit, so the work can be abandoned at any point. A
 * file that is damaged gets no sums, so that reports go on reading it and saying so.
 */
#ifndef KP_STORE_RETENTION_ROLLUP_WRITER_H
#define KP_STORE_RETENTION_ROLLUP_WRITER_H

#include "store/format/rollup.h"

/* It belongs to the thread that has the manifest. */
struct kp_rollup_writer;

/* The most that the rollup of a segment with this many bytes of stacks can take. */
uint64_t kp_rollup_largest_size(uint64_t bytes);

/*
 * Lists the new file as retired, so that it is cleared away if it never finishes. The caller saves
 * the manifest before the first step, and leaves the segment as it is until the last.
 */
struct kp_rollup_writer *kp_rollup_writer_create(int session, struct kp_manifest *manifest,
                                                 const struct kp_session_segment *segment);
void kp_rollup_writer_destroy(struct kp_rollup_writer *writer);
KP_DEFINE_AUTO(kp_rollup_writer)

/* Works until about `deadline`, on the monotonic clock. */
KP_RESULT kp_rollup_writer_step(struct kp_rollup_writer *writer, uint64_t deadline);
bool kp_rollup_writer_is_done(const struct kp_rollup_writer *writer);
/*
 * Enters the rollup in `manifest`, which the caller then saves. If it is not done, the segment is
 * entered as one that has been tried and has none.
 */
void kp_rollup_writer_apply(const struct kp_rollup_writer *writer, struct kp_manifest *manifest);

#endif
