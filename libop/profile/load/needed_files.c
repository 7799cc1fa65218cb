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
    return image->selected;
}

unsigned kp_profile_usable_rollups(const struct kp_profile *profile,
                                   const struct kp_manifest *manifest)
{
    const struct kp_selection *selection = profile->selection;
    bool tasks =
        kp_profile_has(profile, KP_BY(TASK) | KP_BY(CPU)) || kp_selection_needs_tasks(selection);

    if (kp_profile_has(profile, KP_BY(TIME) | KP_BY(FIELD)) ||
        profile->query.rates != KP_NO_RATES ||
        (!profile->measure->by_event && kp_measure_reads(selection->measure, KP_STACK_SAMPLES) &&
         !kp_time_scale_is_uniform(selection, manifest)))
        return 0;
    /* A rollup does not tell which run's allocations they are. */
    if (kp_kinds[profile->measure->main_kind].has_balances && manifest->runs.count > 1)
        return 0;
    if (kp_profile_has(profile, KP_BY(STACK)))
        return tasks ? 0 : 1U << KP_ROLLUP_STACKS;
    return tasks ? 1U << KP_ROLLUP_TASKS : (1U << KP_ROLLUP_LEVELS) - 1;
}
