/* The first half of a commit: a batch's blocks go to the disk, where no reader sees them yet. */
#ifndef KP_STORE_SESSION_APPEND_H
#define KP_STORE_SESSION_APPEND_H

#include "store/format/batch.h"

/*
 * Appends to the files of the last segment, or of a new one, syncs them and records all of it in
 * `manifest`. After a failure that is half changed, and must be loaded again. The code is
 * KP_DAMAGED if a file is not as the manifest says. It has then been left alone, and the segment
 * must be closed.
 */
KP_RESULT kp_append_batch(int session, struct kp_manifest *manifest, const struct kp_batch *batch);

#endif
