/*
 * The steps for a cost per second, packet or request. A selection of up to two days keeps its
 * seconds. A longer one keeps them only around each start, load, mark or other event, so that a
 * short trial stays as exact as it was recorded. No sample or second is left out.
 */
#ifndef KP_PROFILE_LOAD_RATE_STEPS_H
#define KP_PROFILE_LOAD_RATE_STEPS_H

#include "profile/profile.h"

/* A shorter pause is part of the work. */
#define KP_PAUSE_BETWEEN_BURSTS (10 * KP_SECOND)

/* Before its blocks are read: some thousands of steps, which hide pauses. */
KP_RESULT kp_profile_join_evenly(struct kp_profile *profile);
/* After its blocks are read, by the second: joins only the long pauses between its costs. */
KP_RESULT kp_profile_join_pauses(struct kp_profile *profile);

#endif
