/*
 * Loads a profile: opens the sessions, settles the time range, chooses the builds and reads the
 * blocks. If the daemon replaces a file meanwhile it starts again, so a profile shows one moment.
 */
#ifndef KP_PROFILE_LOAD_LOADER_H
#define KP_PROFILE_LOAD_LOADER_H

#include "profile/profile.h"

/* The selection must outlive the profile. A profile with no samples is no error. */
KP_RESULT kp_profile_load(const struct kp_selection *selection, unsigned keep,
                          struct kp_profile **result);
/*
 * The same, but it is an error, which says why, if the measure was not recorded or the selection is
 * at fault. A driver that was watched and did not wait, say, still gives a profile with no cells.
 */
KP_RESULT kp_profile_load_recorded(const struct kp_selection *selection, unsigned keep,
                                   struct kp_profile **result);
/* The same, but any profile with no cost is an error. */
KP_RESULT kp_profile_load_some(const struct kp_selection *selection, unsigned keep,
                               struct kp_profile **result);

#endif
