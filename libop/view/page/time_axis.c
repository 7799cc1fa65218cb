#include "view/page/time_axis.h"

/* About as many as a screen has room for. Each mark and each pause may add one. */
#define WANTED_STEPS 200
#define FEWEST_STEPS 12

static int compare_moments(const void *left, const void *right)
{
    const struct kp_moment *a = left, *b = right;

    /* A reload may take no time at all, and its unload comes first. */
    if (a->time == b->time)
        return strcmp(b->kind, a->kind);
    return KP_COMPARE(a->time, b->time);
}

static void read_moments(struct kp_time_axis *timeline, const struct kp_journals *journals)
{
    static const char *const kinds[KP_JOURNAL_TYPES] = {[KP_JOURNAL_LOAD] = "load",
                                                        [KP_JOURNAL_UNLOAD] = "unload",
                                                        [KP_JOURNAL_MARK] = "mark",
                                                        [KP_JOURNAL_PAUSE] = "pause",
                                                        [KP_JOURNAL_RESUME] = "resume"};

    KP_EACH(recorded, &journals->entries) {
        const struct kp_journal_entry *entry = &recorded->entry;

        if (kinds[entry->type])
            kp_vec_push(&timeline->moments, (struct kp_moment){.time = entry->time,
                                                               .kind = kinds[entry->type],
                                                               .text = kp_strdup(entry->text)});
        if (entry->type == KP_JOURNAL_MARK)
            kp_steps_protect(&timeline->steps, entry->time, entry->time);
    }
    kp_vec_sort(&timeline->moments, compare_moments);
}

/* It goes by the samples, as --max-size may drop the waits of a time before those. */
struct kp_error *kp_time_axis_read(struct kp_time_axis *timeline, const struct kp_reading *reading)
{
    KP_CLEANUP(kp_journals_release) struct kp_journals journals = {0};
    struct kp_selection running = reading->selection;

    running.measure = kp_measure_of_kind(KP_STACK_SAMPLES);
    KP_TRY(kp_journals_read(&journals, &reading->sessions, &reading->ranges, &running, true, NULL));
    read_moments(timeline, &journals);
    return kp_steps_read(&timeline->steps, journals.duration / WANTED_STEPS, &journals,
                         &reading->sessions);
}

void kp_time_axis_coarsen(struct kp_time_axis *timeline)
{
    if (timeline->steps.count >= 2 * FEWEST_STEPS)
        kp_steps_coarsen(&timeline->steps);
}

void kp_time_axis_release(struct kp_time_axis *timeline)
{
    KP_EACH(moment, &timeline->moments)
        free(moment->text);
    kp_vec_release(&timeline->moments);
    kp_steps_release(&timeline->steps);
}
