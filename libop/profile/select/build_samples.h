/* How much each build of a binary ran in the selected time, found without loading a profile. */
#ifndef KP_PROFILE_SELECT_BUILD_SAMPLES_H
#define KP_PROFILE_SELECT_BUILD_SAMPLES_H

#include "profile/select/time_ranges.h"

struct kp_build_samples {
    const struct kp_image *build;
    uint64_t count;
};

struct kp_build_query {
    const struct kp_session_set *sessions;
    const kp_slices *ranges;
    unsigned kinds;  /* 1 << each kp_stack_kind that counts */
    bool as_callers; /* count the stacks that pass through a build, not just those that end in it */
    bool any;        /* 1 or 0 will do, whatever the time: that needs only the blocks' heads */
};

/* Adds to the counts. What is damaged counts as empty; loading it will tell of that. */
KP_RESULT kp_count_build_samples(const struct kp_build_query *query,
                                 struct kp_build_samples *builds, size_t count);

#endif
