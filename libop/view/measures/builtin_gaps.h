/*
 * Some records are kept only for modules, and for the built-in code that --driver has named, as the
 * whole kernel's would be most of a recording. A report on any other built-in driver must say so,
 * or its empty table would be taken for good news.
 */
#ifndef KP_VIEW_MEASURES_BUILTIN_GAPS_H
#define KP_VIEW_MEASURES_BUILTIN_GAPS_H

#include "profile/profile.h"

/* What is missing of a kind, as in "its timers and work items"; NULL if nothing is. */
const char *kp_builtin_gap(const struct kp_profile *profile, enum kp_stack_kind kind);
/* Whether that is all of the kind, so that there is no figure to compare. */
bool kp_builtin_gap_is_whole(const struct kp_profile *profile, enum kp_stack_kind kind);
/* The command that records the missing kinds for all of that code. The caller frees it. */
char *kp_builtin_gap_command(const struct kp_profile *profile);
/* A sentence on the gaps in the profile's measure, which the caller frees; NULL if it has none. */
char *kp_builtin_gaps_text(const struct kp_profile *profile);

#endif
