/*
 * Works out the old and the new side of a comparison from kp_diff's words: braces, two builds,
 * sessions, archives or module files, or one binary, which means its last two builds.
 */
#ifndef KP_PROFILE_COMPARE_SIDES_H
#define KP_PROFILE_COMPARE_SIDES_H

#include "profile/query/symbolizer.h"

/* The old side is the first. It owns all six, and must not move once a side is loaded. */
struct kp_sides {
    struct kp_selection selections[2];
    struct kp_profile *profiles[2];
    struct kp_symbolizer *symbolizers[2];
};

struct kp_sides kp_sides_make(const struct kp_cli *cli, const struct kp_selection_options *options);
/* Loads one side, as kp_profile_load_recorded() does. */
KP_RESULT kp_sides_load(struct kp_sides *sides, int which, unsigned keep);
/* Fills zeroed sides with what two others have, and with stacks too. It repeats no note. */
KP_RESULT kp_sides_load_with_stacks(struct kp_sides *sides, struct kp_symbolizer *const loaded[2]);
void kp_sides_release(struct kp_sides *sides);

/* Adds to two selections, the old side's first. It may have to read the sessions. */
KP_RESULT kp_select_sides(struct kp_selection sides[2], const struct kp_strings *words);

#endif
