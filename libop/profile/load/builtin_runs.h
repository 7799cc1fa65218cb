/*
 * Whether the runs of a profile treated its selected built-in code as a module's, as --driver has
 * them do. view/measures/builtin_gaps.h says what is missing if they did not.
 */
#ifndef KP_PROFILE_LOAD_BUILTIN_RUNS_H
#define KP_PROFILE_LOAD_BUILTIN_RUNS_H

#include "profile/profile.h"

bool kp_is_selected_builtin(const struct kp_profile_image *image);
/* True if some run in the selected time did not, for some of that code. */
bool kp_profile_has_builtin_gaps(const struct kp_profile *profile);

#endif
