/* Which of a session's files and rollups a profile can be read from, once its images are chosen. */
#ifndef KP_PROFILE_LOAD_NEEDED_FILES_H
#define KP_PROFILE_LOAD_NEEDED_FILES_H

#include "profile/profile.h"

/* Whether the entry's files can hold a selected row. */
bool kp_profile_needs_files(const struct kp_profile *profile, const struct kp_entry *entry);

/* What a visitor of the rows tells apart, beyond what the profile does. */
struct kp_row_needs {
    bool time, tasks;
};

/* The levels of a rollup that give the same profile as the rows that they sum, as bits. */
unsigned kp_profile_usable_rollups(const struct kp_profile *profile,
                                   const struct kp_manifest *manifest, struct kp_row_needs needs);

#endif
