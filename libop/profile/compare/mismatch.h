/* Whether the two sides of a comparison recorded the same things, in the same way. */
#ifndef KP_PROFILE_COMPARE_MISMATCH_H
#define KP_PROFILE_COMPARE_MISMATCH_H

#include "store/format/manifest.h"

typedef KP_VEC(const struct kp_run *) kp_run_list;

/* Adds a sentence for each respect in which the runs of one side differ from the other's. */
void kp_list_mismatches(const kp_run_list *older, const kp_run_list *newer,
                        struct kp_strings *lines);

#endif
