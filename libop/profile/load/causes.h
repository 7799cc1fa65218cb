/*
 * Gives a selected driver the waits that it ended or held up, though it is not on the sleeper's
 * stack. Such a row gets a detail of its own, and its waker's stack becomes the caller of its own:
 *
 *     io_schedule < vfs_read < ... < (ended a wait) < blk_mq_end_request < nvme_irq < ...
 *
 * So all that credits a stack's innermost selected frame, or shows its callees, needs no more. The
 * time after the wake-up is the scheduler's, and is left out. A task that waits in the selected
 * code keeps its wait, whoever ends it, and without a selected binary all tasks do.
 */
#ifndef KP_PROFILE_LOAD_CAUSES_H
#define KP_PROFILE_LOAD_CAUSES_H

#include "profile/load/profile_index.h"
#include "store/format/block.h"
#include "store/format/wait_chain.h"

#define KP_LABEL_ENDED "(ended a wait)"

/* Whether a row that is not selected is the selected code's all the same. `selected` is by node. */
bool kp_row_has_selected_cause(const struct kp_profile *profile, const struct kp_block *block,
                               const struct kp_row *row, const bool *selected);
/* Whether the query asks for a spare cell of this row: see kp_cell_is_spare(). */
bool kp_row_has_spare_cause(const struct kp_profile *profile, const struct kp_block *block,
                            const struct kp_row *row);
/* Changes a copy of a row that is off the CPU, and its detail. False if the profile has no use for
 * it. */
bool kp_row_read_wait(const struct kp_profile *profile, const struct kp_block *block,
                      bool for_cause, struct kp_row *row, uint8_t *detail);
/* The node of that joined stack; KP_NONE if the index is frozen and lacks it. */
uint32_t kp_join_to_cause(struct kp_profile_index *index, uint32_t chain_image, uint32_t node,
                          uint32_t waker);

#endif
