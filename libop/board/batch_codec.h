/*
 * A batch as it crosses the link: its run, journal and loads, and its blocks, split by file as for
 * the disk. The desktop decodes all of it and commits it with its own writer, so what a board sends
 * is never stored as it came.
 */
#ifndef KP_BOARD_BATCH_CODEC_H
#define KP_BOARD_BATCH_CODEC_H

#include "store/format/batch.h"

void kp_batch_encode(struct kp_buf *out, const struct kp_batch *batch);
/* The caller checks the cursor, and destroys the batch either way. */
struct kp_batch *kp_batch_decode(struct kp_cursor *cursor);

#endif
