/*
 * Finds all of a block's nodes that a profile has already. In a large profile each step of a search
 * misses the caches, and a callee's search needs its caller's result. So this goes depth by depth,
 * and takes each step for many nodes at once, which lets the misses overlap.
 */
#ifndef KP_PROFILE_LOAD_KNOWN_NODES_H
#define KP_PROFILE_LOAD_KNOWN_NODES_H

#include "profile/load/profile_index.h"

/*
 * `sections` has the profile's for each of the block's regions. For each node that is found, it
 * sets `nodes` to the profile's number plus two; they must be zero before. It adds nothing.
 */
void kp_find_known_nodes(const struct kp_profile_index *index, const struct kp_block *block,
                         const uint32_t *sections, uint32_t *nodes);

#endif
