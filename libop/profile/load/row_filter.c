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

/* A run may sample time by two events, and each stretch of it must count once. */
static const struct kp_event_info *clock_of(const struct kp_run *run,
                                            const struct kp_selection *selection)
{
    bool timer_only = kp_measure_info(selection->measure)->only_irqs_off;

    KP_EACH(event, &run->events)
        if (kp_selection_takes_event(selection, event) &&
            (event->unit == KP_UNIT_TIME ||
             (!timer_only && event->unit == KP_UNIT_CYCLES && (event->rate || run->mhz))))
            return event;
    return NULL;
}

bool kp_time_scale_find(struct kp_time_scale *scale, const struct kp_selection *selection,
                        const struct kp_run *run, const struct kp_block *block,
                        const struct kp_group *group)
{
    const struct kp_event_info *event = &block->events.at[group->event],
                               *clock = run ? clock_of(run, selection) : event;

    if (!clock || !kp_event_same(clock, event) ||
        (!kp_measure_info(selection->measure)->only_irqs_off && group->context == KP_CONTEXT_IDLE))
        return false;
    if (event->unit == KP_UNIT_CYCLES && !event->period && event->rate)
        scale->ns_per_count = 1e9 / (double)event->rate;
    else if (event->unit == KP_UNIT_CYCLES && run && run->mhz)
        scale->ns_per_weight = 1e3 / (double)run->mhz;
    return event->unit == KP_UNIT_TIME || scale->ns_per_count > 0 || scale->ns_per_weight > 0;
}

/* Cycles become whole nanoseconds row by row, so their sum would come out a little larger. */
bool kp_time_scale_is_uniform(const struct kp_selection *selection,
                              const struct kp_manifest *manifest)
{
    if (!manifest->runs.count)
        return false;
    const struct kp_event_info *first = clock_of(manifest->runs.at, selection);

    KP_EACH(run, &manifest->runs) {
        const struct kp_event_info *clock = clock_of(run, selection);

        if (!clock && !first)
            continue;
        if (!clock || !first || clock->unit != KP_UNIT_TIME || !kp_event_same(clock, first))
            return false;
    }
    return true;
}
