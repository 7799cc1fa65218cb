/* Answers a query on an open selection (profile/select/reading.h) by reading its blocks. */
#ifndef KP_PROFILE_LOAD_LOADER_H
#define KP_PROFILE_LOAD_LOADER_H

#include "profile/profile.h"

/* A profile with no samples is no error. */
KP_RESULT kp_reading_query(struct kp_reading *reading, struct kp_query query,
                           struct kp_profile **result);
/*
 * Opens a selection and queries it. The profile owns the reading, which takes further queries too.
 * Where a pin does not hold, as over NFS, it starts again if the daemon replaces a file meanwhile.
 */
KP_RESULT kp_profile_load(const struct kp_selection *selection, struct kp_query query,
                          struct kp_profile **result);

/*
 * Fails, and says why, if the measure was not recorded or the selection is at fault. A driver that
 * was watched and did not wait, say, has no cells and still passes.
 */
KP_RESULT kp_profile_require_data(const struct kp_profile *profile);
/* The same, but any profile with no cost fails. */
KP_RESULT kp_profile_require_cost(const struct kp_profile *profile);

#endif
