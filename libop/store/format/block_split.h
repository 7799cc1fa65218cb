/*
 * Splits a batch's block, whose samples may have hit any image, into one block for each file.
 * Recording into one tree is faster: callers and tasks are looked up once, and not in each image's
 * block, and the memory is written in one place.
 */
#ifndef KP_STORE_FORMAT_BLOCK_SPLIT_H
#define KP_STORE_FORMAT_BLOCK_SPLIT_H

#include "store/format/block.h"

/*
 * `rows` have the numbers of `whole`, and need not be its own. Each part has only what its rows
 * refer to. It lasts for the call, but its images and sections are borrowed from `whole`.
 */
void kp_block_split(const struct kp_block *whole, const struct kp_row *rows, size_t count,
                    void (*visit)(void *context, const struct kp_block *part), void *context);

#endif
