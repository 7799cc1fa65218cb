/* How much each build of a binary ran in the selected time, found without loading a profile. */
#ifndef KP_PROFILE_SELECT_PRESENCE_H
#define KP_PROFILE_SELECT_PRESENCE_H

#include "profile/select/journals.h"

struct kp_presence {
    const struct kp_image *build;
    uint64_t count;
};

struct kp_presence_query {
    const struct kp_session_set *sessions;
    const struct kp_journals *journals;
    unsigned kinds;  /* 1 << each kp_stack_kind that counts */
    bool as_callers; /* count the stacks that pass through a build, not just those that end in it */
    bool any;        /* 1 or 0 will do, whatever the time: that needs only the blocks' heads */
};

/* Adds to the counts. What is damaged counts as empty; loading it will tell of that. */
KP_RESULT kp_presence_count(const struct kp_presence_query *query, struct kp_presence *builds,
                            size_t count);

#endif
