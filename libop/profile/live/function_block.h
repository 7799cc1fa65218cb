/*
 * A block of samples, boiled down to what a table of functions needs. kp_top lays each block out
 * once a second for as long as it is in the window, but has to look its addresses up only once. And
 * most functions of a busy machine have a sample or two: to name and sort those, only to hide them,
 * would be much of its work: without this, it takes 1.12 times the CPU time on two busy CPUs.
 */
#ifndef KP_PROFILE_LIVE_FUNCTION_BLOCK_H
#define KP_PROFILE_LIVE_FUNCTION_BLOCK_H

#include "profile/select/selection.h"
#include "symbols/binary.h"

/* The image that stands for all functions that are too small to be shown. */
#define KP_LABEL_SMALL "[small]"
extern const struct kp_image kp_small_functions_image;

enum {
    KP_FUNCTION_BUCKETS = 1 << 13
};

/* It owns both, and does not change once it is made, so threads may share it. */
struct kp_function_block {
    struct kp_block *block;   /* a node for each function, and a last one for the small ones */
    KP_VEC(uint16_t) buckets; /* by node but the last: a hash of its function, in any block */
};

/* No function weighs more than its bucket. Zeroed, it is empty. A plain value. */
struct kp_function_weights {
    uint64_t buckets[KP_FUNCTION_BUCKETS];
    uint64_t whole;
};

/* The same samples with no callers, tasks or CPUs. `binary` is that of the block's own image. */
struct kp_function_block kp_function_block_make(const struct kp_block *block,
                                                struct kp_binary *binary);
void kp_function_block_release(struct kp_function_block *functions);

/* Adds the rows that are in a selected context. */
void kp_function_block_weigh(const struct kp_function_block *functions,
                             const struct kp_selection *selection,
                             struct kp_function_weights *weights);
/*
 * The block, with the functions that surely have less than `percent` of the weights taken as one.
 * It borrows all but its rows, which the caller releases.
 */
struct kp_block kp_function_block_fold(const struct kp_function_block *functions,
                                       const struct kp_function_weights *weights, double percent);

#endif
