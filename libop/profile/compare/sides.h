/*
 * Works out the old and the new side of a comparison from kp_diff's words: braces, two builds,
 * sessions, archives or module files, or one binary, which means its last two builds.
 */
#ifndef KP_PROFILE_COMPARE_SIDES_H
#define KP_PROFILE_COMPARE_SIDES_H

#include "profile/query/symbolizer.h"

/*
 * The old side is the first. It owns all that it points to. Sides that name the same sessions see
 * one moment of them.
 */
struct kp_sides {
    struct kp_selection selections[2];
    struct kp_reading *survey; /* of all builds, where it took one to find the last two */
    struct kp_reading *readings[2];
    struct kp_profile *profiles[2];
    struct kp_symbolizer *symbolizers[2];
};

struct kp_sides kp_sides_make(const struct kp_cli *cli, const struct kp_selection_options *options);
/* Adds the words to the selections. It may have to read the sessions. */
KP_RESULT kp_sides_select(struct kp_sides *sides, const struct kp_strings *words);
/* Opens both and queries them. It fails as kp_profile_require_data() does. */
KP_RESULT kp_sides_load(struct kp_sides *sides, struct kp_query query);
/* Fills zeroed sides by asking the readings of two others for their stacks too. */
KP_RESULT kp_sides_query_stacks(struct kp_sides *sides, struct kp_symbolizer *const loaded[2]);
/* The same with any query, which may find nothing. */
KP_RESULT kp_sides_query(struct kp_sides *sides, const struct kp_sides *loaded,
                         struct kp_query query);
void kp_sides_release(struct kp_sides *sides);

#endif
