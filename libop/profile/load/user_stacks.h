/*
 * Makes the user part of stored stacks true. The kernel follows frame pointers, so a function that
 * has none, such as libc's read() or memcpy(), hides its caller. The recorder therefore also stores
 * the words at the top of the stack that point into code. Which of them are return addresses, and
 * where a frame pointer holds, only the program's .eh_frame tells:
 *
 *     stored:  read  [top] reader stale  stage  main  __libc_start_call_main
 *     mended:  read  reader  stage  main  __libc_start_call_main  [cut]
 *
 * Frames that cannot be recovered become a [gap]. Beyond code that uses the frame pointer's
 * register for something else nothing can be trusted, so the stack ends there with a [cut].
 */
#ifndef KP_PROFILE_LOAD_USER_STACKS_H
#define KP_PROFILE_LOAD_USER_STACKS_H

#include "store/format/block.h"
#include "symbols/frame_rules.h"

/* The labels that mending adds, as regions behind the block's own. */
enum kp_added_label {
    KP_ADDED_CUT,
    KP_ADDED_GAP,
    KP_ADDED_LABELS
};

extern const struct kp_image kp_added_labels[KP_ADDED_LABELS];

struct kp_mended_block {
    struct kp_block block; /* it borrows all but its rows and nodes, which may repeat */
    bool uses[KP_ADDED_LABELS];
};

bool kp_block_has_user_frames(const struct kp_block *block);
/* `mended` is zeroed, or has served another block, whose memory it then uses again. */
void kp_mended_block_make(struct kp_mended_block *mended, const struct kp_block *block,
                          struct kp_frame_rules *rules);
/* Also for a zeroed one. */
void kp_mended_block_release(struct kp_mended_block *mended);

#endif
