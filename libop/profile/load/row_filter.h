/* Which groups of a block's rows a selection takes, and how their samples become time. */
#ifndef KP_PROFILE_LOAD_ROW_FILTER_H
#define KP_PROFILE_LOAD_ROW_FILTER_H

#include "profile/profile.h"

/* What samples weigh in a measure of time. Both are 0 if their weight is time already. */
struct kp_time_scale {
    double ns_per_count, ns_per_weight;
};

/* Whether it selects by task or by CPU, so that sums over those will not do. */
bool kp_selection_needs_tasks(const struct kp_selection *selection);
/* By all but its time and its event. */
bool kp_selection_takes_group(const struct kp_selection *selection, const struct kp_block *block,
                              const struct kp_group *group);
/* False if a group's samples are not to count as time. `run` is theirs, or NULL if not known. */
bool kp_time_scale_find(struct kp_time_scale *scale, const struct kp_selection *selection,
                        const struct kp_run *run, const struct kp_block *block,
                        const struct kp_group *group);
/* Whether that gives the same for a sum of rows as for each, whichever runs they are of. */
bool kp_time_scale_is_uniform(const struct kp_selection *selection,
                              const struct kp_manifest *manifest);

static inline struct kp_amount kp_time_scale_apply(struct kp_time_scale scale,
                                                   const struct kp_row *row)
{
    double time =
        (double)row->count * scale.ns_per_count + (double)row->weight * scale.ns_per_weight;

    return (struct kp_amount){.count = row->count,
                              .weight = time > 0 ? (uint64_t)time : row->weight};
}

#endif
