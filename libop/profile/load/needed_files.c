#include "profile/load/needed_files.h"

#include "profile/load/row_filter.h"
#include "store/format/rollup.h"

bool kp_profile_needs_files(const struct kp_profile *profile, const struct kp_entry *entry)
{
    enum kp_stack_kind kind = kp_stack_kind_of(&entry->image);

    if (!kp_measure_reads(profile->selection->measure, kind))
        return false;
    if (profile->measure->kinds_beside >> kind & 1)
        return profile->query.non_costs;
    if (kp_kinds[kind].file)
        return true;
    const struct kp_profile_image *image =
        profile->images.at[kp_image_set_find(&profile->images, &entry->image)];

    if (kp_profile_has(profile, KP_BY(STACK)) && profile->images.narrowed)
        return !image->excluded;
    return kp_is_wanted(image);
}

static bool needs_time(const struct kp_profile *profile, const struct kp_manifest *manifest)
{
    const struct kp_selection *selection = profile->selection;

    if (kp_profile_has(profile, KP_BY(TIME)) || profile->query.rates != KP_NO_RATES)
        return true;
    if (!profile->measure->by_event && kp_measure_reads(selection->measure, KP_STACK_SAMPLES) &&
        !kp_runs_share_clock(selection, manifest))
        return true;
    /* Only their times tell which run's allocations they are. */
    return kp_kinds[profile->measure->main_kind].has_balances && manifest->runs.count > 1;
}

unsigned kp_profile_usable_rollups(const struct kp_profile *profile,
                                   const struct kp_manifest *manifest, struct kp_row_needs needs)
{
    bool stacks = kp_profile_has(profile, KP_BY(STACK) | KP_BY(FIELD));
    bool tasks = needs.tasks || kp_profile_has(profile, KP_BY(TASK) | KP_BY(CPU)) ||
                 kp_selection_needs_tasks(profile->selection);
    bool time = needs.time || needs_time(profile, manifest);
    const bool serves[KP_ROLLUP_LEVELS] = {[KP_ROLLUP_LEAVES] = !stacks && !tasks && !time,
                                           [KP_ROLLUP_TASKS] = !stacks && !time,
                                           [KP_ROLLUP_STACKS] = !tasks && !time,
                                           [KP_ROLLUP_LEAVES_IN_TIME] = !stacks && !tasks,
                                           [KP_ROLLUP_WHOLE] = true,
                                           [KP_ROLLUP_KERNEL_STACKS] =
                                               profile->query.kernel_stacks && !tasks && !time};
    unsigned levels = 0;

    for (unsigned i = 0; i < KP_ROLLUP_LEVELS; i++)
        levels |= (unsigned)serves[i] << i;
    return levels;
}
