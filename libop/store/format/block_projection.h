/*
 * Projects the rows of one block into another by a key, which says what is still told apart. Rows
 * that the key makes equal are summed, and the target gets only the items that its rows refer to.
 * Rollups, the merging of seconds into minutes, kp_top's functions and the splitting of a batch
 * into files all work this way. For the samples on each instruction, whoever called it:
 *
 *     const struct kp_block_key key = {.drops_callers = true, .drops_tasks = true};
 *
 *     KP_EACH(block, &blocks)
 *         kp_block_project(sum, *block, &key);
 */
#ifndef KP_STORE_FORMAT_BLOCK_PROJECTION_H
#define KP_STORE_FORMAT_BLOCK_PROJECTION_H

#include "store/format/block.h"

/* A zeroed one tells everything apart. Event, context, detail, device and span always are. */
struct kp_block_key {
    bool drops_callers;
    bool drops_user_callers; /* see kp_block_kernel_caller() */
    bool drops_tasks;        /* and CPUs */
    /* What a slice becomes, and an offset in a region. Either may be NULL, to leave it as it is. */
    struct kp_slice (*slice)(void *context, struct kp_slice slice);
    uint64_t (*offset)(void *context, const struct kp_region *region, uint64_t offset);
    void *context;
};

/*
 * A node's parent, or KP_NONE where that would lead into a program. The same kernel stacks are
 * called from all programs, so this leaves far fewer distinct ones.
 */
uint32_t kp_block_kernel_caller(const struct kp_block *block, const struct kp_node *node);

/* Adds all rows of `from`. `target` is empty, or a block of the same file. */
void kp_block_project(struct kp_block *target, const struct kp_block *from,
                      const struct kp_block_key *key);

/* The same row by row, for a caller that leaves some out or fills several targets. */
struct kp_projection;

/* It borrows both. */
struct kp_projection *kp_projection_create(const struct kp_block *from,
                                           const struct kp_block_key *key);
void kp_projection_destroy(struct kp_projection *projection);
KP_DEFINE_AUTO(kp_projection)
/* Rows go to `target` from here on. It is a block of the file of the source's image `image`. */
void kp_projection_aim(struct kp_projection *projection, struct kp_block *target, uint32_t image);
/* `row` refers to the source's tables, but need not be one of its rows. */
void kp_projection_add(struct kp_projection *projection, const struct kp_row *row);

/*
 * Splits rows that refer to a batch's block into one block for each file, which lasts for the call
 * of `visit`. A batch has one block for all images, so that the recorder finds callers and tasks
 * once; splitting is left to the writer, which need not keep up with a ring.
 */
void kp_block_split(const struct kp_block *whole, const struct kp_row *rows, size_t count,
                    void (*visit)(void *context, const struct kp_block *part), void *context);

#endif
