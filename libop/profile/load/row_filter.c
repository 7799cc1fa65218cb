#include "profile/load/row_filter.h"

#include "profile/select/device_names.h"

/*
 * Whether the code lies outside the task's own program, whose name may have been cut to fit. A
 * kernel thread has no program, and is its own.
 */
static bool is_dependent(const struct kp_task *task, const struct kp_image *hit)
{
    return task->program[0] && (hit->kind != KP_IMAGE_USER ||
                                strncmp(hit->name, task->program, sizeof task->program - 1) != 0);
}

bool kp_selection_needs_tasks(const struct kp_selection *selection)
{
    const struct kp_strings *values = selection->values;

    return selection->options->exclude_dependent || values[KP_TAG_CPU].count ||
           values[KP_TAG_TGID].count || values[KP_TAG_TID].count || values[KP_TAG_COMM].count ||
           (kp_selection_image_tag(selection) != KP_TAG_IMAGE && values[KP_TAG_IMAGE].count);
}

bool kp_selection_takes_group(const struct kp_selection *selection, const struct kp_block *block,
                              const struct kp_group *group)
{
    const struct kp_task *task = &block->tasks.at[group->task];

    if ((!kp_detail_of(block->kind, group->detail)->is_irqs_off &&
         kp_measure_info(selection->measure)->only_irqs_off) ||
        !kp_selection_takes_device(selection, kp_block_device_of(block, group)) ||
        !kp_selection_takes_context(selection, (enum kp_context)group->context))
        return false;
    return !kp_selection_needs_tasks(selection) ||
           (!(selection->options->exclude_dependent && is_dependent(task, block->images.at)) &&
            kp_selection_takes_task(selection, task) &&
            kp_selection_takes_cpu(selection, group->cpu));
}

static bool tells_time(const struct kp_event_info *event)
{
    return event->unit == KP_UNIT_TIME || (event->flags & KP_EVENT_CLOCKED);
}

bool kp_run_samples_time(const struct kp_run *run)
{
    KP_EACH(event, &run->events)
        if (tells_time(event))
            return true;
    return false;
}

bool kp_profile_lacks_clock(const struct kp_profile *profile)
{
    if (profile->measure->by_event || profile->measure->only_irqs_off ||
        !kp_measure_reads(profile->query.measure, KP_STACK_SAMPLES))
        return false;
    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            KP_EACH(event, &run->events)
                if (event->unit == KP_UNIT_CYCLES && !kp_run_samples_time(run))
                    return true;
    return false;
}

/*
 * A run may sample time by two events, and each stretch of it must count once. A timer goes first,
 * as it is the one that then tells of handlers and of interrupts being off.
 */
static const struct kp_event_info *clock_of(const struct kp_run *run,
                                            const struct kp_selection *selection)
{
    const struct kp_event_info *first = NULL;

    KP_EACH(event, &run->events) {
        if (!kp_selection_takes_event(selection, event) || !tells_time(event))
            continue;
        if (event->unit == KP_UNIT_TIME)
            return event;
        if (!first)
            first = event;
    }
    return first;
}

bool kp_group_counts_as_time(const struct kp_selection *selection, const struct kp_run *run,
                             const struct kp_block *block, const struct kp_group *group)
{
    const struct kp_event_info *event = &block->events.at[group->event],
                               *clock = run ? clock_of(run, selection) : event;

    return clock && kp_event_same(clock, event) && tells_time(event) &&
           (kp_measure_info(selection->measure)->only_irqs_off ||
            group->context != KP_CONTEXT_IDLE);
}

bool kp_runs_share_clock(const struct kp_selection *selection, const struct kp_manifest *manifest)
{
    if (!manifest->runs.count)
        return false;
    const struct kp_event_info *first = clock_of(manifest->runs.at, selection);

    KP_EACH(run, &manifest->runs) {
        const struct kp_event_info *clock = clock_of(run, selection);

        if ((clock || first) && (!clock || !first || !kp_event_same(clock, first)))
            return false;
    }
    return true;
}
