/*
 * A precise sample's address is older than its call chain, which is that of the interrupt. The
 * recorder cannot tell whether the two lie in one function, so it stores a "[skid]" frame between
 * them. Here that frame goes wherever the chain does lead to the address's own function.
 */
#ifndef KP_PROFILE_LOAD_SKID_H
#define KP_PROFILE_LOAD_SKID_H

#include "profile/profile.h"

/* `function_of` numbers a location's function, or gives KP_NONE for one with no symbol. */
void kp_profile_remove_skids(struct kp_profile *profile,
                             uint32_t (*function_of)(void *context, uint32_t location),
                             void *context);

#endif
