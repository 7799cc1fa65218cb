/*
 * A block as bytes; doc/format.md has the layout. Like values stand together in columns, which is
 * what lets a fast compressor do well.
 */
#ifndef KP_STORE_FORMAT_BLOCK_CODEC_H
#define KP_STORE_FORMAT_BLOCK_CODEC_H

#include "store/format/block.h"

/* Decoding fills an empty block, head first, and returns false on nonsense. */
void kp_block_encode(const struct kp_block *block, struct kp_buf *out);
/* The same, but without the container, and so not compressed. */
void kp_block_encode_parts(const struct kp_block *block, struct kp_buf *head, struct kp_buf *body);
bool kp_block_decode_head(struct kp_block *block, const struct kp_buf *head);
bool kp_block_decode_body(struct kp_block *block, const struct kp_buf *body);
/* The same two steps on a file: the next block's head, and then its body. */
KP_RESULT kp_block_read_head(struct kp_block *block, struct kp_container_reader *reader);
KP_RESULT kp_block_read_body(struct kp_block *block, struct kp_container_reader *reader);

#endif
