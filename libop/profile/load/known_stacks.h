/*
 * Finds the nodes and cells of a large block that a profile has already. In a large profile each
 * step of a search misses the caches, and a callee's search needs its caller's result. So this goes
 * depth by depth, and searches for many at once, which lets the misses overlap.
 *
 * It changes no result. Without it, kp_report -c on a replay of 32 CPUs (tests/helpers/flood, 2.6
 * million samples) takes 1.4 times the CPU time.
 */
#ifndef KP_PROFILE_LOAD_KNOWN_STACKS_H
#define KP_PROFILE_LOAD_KNOWN_STACKS_H

#include "profile/load/profile_index.h"

/* In an array of positions, beside those and KP_NONE. */
#define KP_NOT_MAPPED_YET (KP_NONE - 1)

/* `sections` has the profile's for each region. It sets `nodes` for each node that it finds. */
void kp_find_known_nodes(const struct kp_profile_index *index, const struct kp_block *block,
                         const uint32_t *sections, uint32_t *nodes);
/* Then, for each of those that ends a row: sets `cells` to its cell that is otherwise like `like`.
 */
void kp_find_known_cells(const struct kp_profile_index *index, const struct kp_block *block,
                         const struct kp_cell *like, const uint32_t *nodes, uint32_t *cells);

#endif
