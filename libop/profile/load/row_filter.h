/* Which groups of a block's rows a selection takes, and which samples count as time. */
#ifndef KP_PROFILE_LOAD_ROW_FILTER_H
#define KP_PROFILE_LOAD_ROW_FILTER_H

#include "profile/profile.h"

/* Whether it selects by task or by CPU, so that sums over those will not do. */
bool kp_selection_needs_tasks(const struct kp_selection *selection);
/* By all but its time and its event. */
bool kp_selection_takes_group(const struct kp_selection *selection, const struct kp_block *block,
                              const struct kp_group *group);
/* Whether it has a timer, or cycles with a measured clock. Other cycles have no known time. */
bool kp_run_samples_time(const struct kp_run *run);
/* Whether its measure would have the time of such a run's cycles, and what to say then. */
bool kp_profile_lacks_clock(const struct kp_profile *profile);
#define KP_NO_CLOCK                                                                                \
    "cycles that were recorded in format 1 or 2, or in user code alone without root, have no "     \
    "measured clock, so their time is left out; kp_report -l shows them"
/* Whether a group's samples count in a measure of time. `run` is theirs, or NULL if not known. */
bool kp_group_counts_as_time(const struct kp_selection *selection, const struct kp_run *run,
                             const struct kp_block *block, const struct kp_group *group);
/* Whether that gives the same whichever runs the samples are of, so that their sums will do. */
bool kp_runs_share_clock(const struct kp_selection *selection, const struct kp_manifest *manifest);

#endif
