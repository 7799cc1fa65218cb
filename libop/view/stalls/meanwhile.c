#include "view/stalls/meanwhile.h"

#include "base/text.h"

enum {
    RUNS_TOLD_FIRST = 2 /* and then the long ones, and the last */
};

typedef KP_VEC(const struct kp_handler_run *) run_list;

static uint64_t length_of(struct kp_slice time)
{
    return time.end - KP_MIN(time.start, time.end);
}

static struct kp_cue cue_at(uint64_t time, uint32_t cpu)
{
    return (struct kp_cue){.time = time, .cpu = cpu, .task = KP_NONE, .node = KP_NONE};
}

/* Of the events of one type, that which covers most of `time`; or NULL. */
static const struct kp_stretch_event *find_widest(const struct kp_narrator *narrator,
                                                  enum kp_happening type, struct kp_slice time)
{
    const struct kp_stretch_event *widest = NULL;
    uint64_t most = 0;

    KP_EACH(event, &narrator->activity->events) {
        if (event->type != type || kp_overlap(kp_event_time(event), time) <= most)
            continue;
        most = kp_overlap(kp_event_time(event), time);
        widest = event;
    }
    return widest;
}

uint64_t kp_known_from(const struct kp_narrator *narrator, struct kp_slice time)
{
    uint64_t from = time.start;

    KP_EACH(event, &narrator->activity->events)
        if (event->type == KP_GAP && kp_overlap(kp_event_time(event), time))
            from = KP_MAX(from, KP_MIN(kp_event_time(event).end, time.end));
    return from;
}

static bool tell_gap(struct kp_narrator *narrator, struct kp_slice time)
{
    const struct kp_stretch_event *gap = find_widest(narrator, KP_GAP, time);

    if (!gap)
        return false;
    uint64_t start = KP_MAX(gap->time, time.start);

    kp_narrate(narrator, cue_at(start, gap->cpu), "the ring of CPU %u no longer had the next %s",
               gap->cpu, kp_length_phrase(narrator, kp_known_from(narrator, time) - start))
        ->is_gap = true;
    return true;
}

static void tell_late_timer(struct kp_narrator *narrator, struct kp_slice time)
{
    const struct kp_stretch_event *late = find_widest(narrator, KP_LATE, time);

    if (!late || kp_overlap(kp_event_time(late), time) < 5 * kp_least_told(narrator))
        return;
    struct kp_story_step *last = kp_vec_last_or_null(narrator->steps);

    /* A step of its own would get all the time that follows. */
    if (last && kp_overlap(kp_event_time(late), time) < length_of(time) / 2) {
        last->what =
            kp_phrase(narrator, "%s; CPU %u took no interrupt for %s of that", last->what,
                      late->cpu, kp_length_phrase(narrator, kp_overlap(kp_event_time(late), time)));
        return;
    }
    kp_narrate(narrator, cue_at(KP_MAX(kp_event_time(late).start, time.start), late->cpu),
               "CPU %u took no interrupt for %s: they were off, or a host had stopped it",
               late->cpu, kp_length_phrase(narrator, late->value));
}

void kp_tell_mishaps(struct kp_narrator *narrator, struct kp_slice time)
{
    if (!tell_gap(narrator, time))
        tell_late_timer(narrator, time);
}

static const char *cpu_phrase(const struct kp_narrator *narrator, struct kp_slice time,
                              uint32_t cpu)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    KP_AUTO_FREE uint64_t *by_task = KP_NEW_ARRAY(uint64_t, stretch->tables->tasks.count);
    uint64_t idle = 0;
    uint32_t busiest = KP_NONE;

    KP_EACH(turn, &narrator->activity->turns) {
        uint64_t part = turn->cpu == cpu ? kp_overlap(turn->time, time) : 0;

        if (kp_task_is_idle(stretch, turn->task))
            idle += part;
        else if ((by_task[turn->task] += part) > (busiest == KP_NONE ? 0 : by_task[busiest]))
            busiest = turn->task;
    }
    if (busiest == KP_NONE && !idle)
        return kp_phrase(narrator, "CPU %u had no event", cpu);
    if (busiest == KP_NONE || idle >= length_of(time) / 10 * 9)
        return kp_phrase(narrator, "CPU %u was idle", cpu);
    const char *task = kp_task_phrase(narrator, busiest);

    if (by_task[busiest] >= length_of(time) / 10 * 9)
        return kp_phrase(narrator, "CPU %u ran %s", cpu, task);
    if (idle < length_of(time) / 10)
        return kp_phrase(narrator, "CPU %u was busy, and ran %s most (%.0f%%)", cpu, task,
                         kp_percent(by_task[busiest], length_of(time)));
    return kp_phrase(narrator, "CPU %u was %.0f%% idle, and ran %s most (%.0f%%)", cpu,
                     kp_percent(idle, length_of(time)), task,
                     kp_percent(by_task[busiest], length_of(time)));
}

/* `beside` ends its sentence. */
static void tell_lull(struct kp_narrator *narrator, struct kp_slice time, uint32_t cpu,
                      const char *beside)
{
    uint64_t known_from = kp_known_from(narrator, time);
    const struct kp_stretch_event *gap = find_widest(narrator, KP_GAP, time);

    if (gap && gap->time > time.start)
        tell_lull(narrator, (struct kp_slice){time.start, gap->time}, cpu, "");
    tell_gap(narrator, time);
    time.start = known_from;
    if (length_of(time) < kp_least_told(narrator) && !*beside && !(gap && length_of(time)))
        return;
    bool is_aside = !gap && narrator->steps->count;

    kp_narrate(narrator, cue_at(time.start, cpu), "%s%s", cpu_phrase(narrator, time, cpu), beside)
        ->is_aside = is_aside;
    tell_late_timer(narrator, time);
}

const char *kp_delays_phrase(const struct kp_narrator *narrator, struct kp_slice time,
                             uint32_t task, uint32_t *node)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    KP_AUTO_FREE uint64_t *by_node = KP_NEW_ARRAY(uint64_t, stretch->tables->nodes.count);
    uint32_t longest = KP_NONE;

    KP_EACH(event, &narrator->activity->events)
        if (event->type == KP_DELAY && event->task == task && event->node != KP_NONE &&
            (by_node[event->node] += kp_overlap(kp_event_time(event), time)) >
                (longest == KP_NONE ? 0 : by_node[longest]))
            longest = event->node;
    if (longest == KP_NONE || by_node[longest] < length_of(time) / 4)
        return "";
    *node = longest;
    return kp_phrase(narrator, ", %s of it in udelay, called by %s",
                     kp_length_phrase(narrator, by_node[longest]),
                     kp_site_phrase(narrator, longest));
}

void kp_tell_run(struct kp_narrator *narrator, const struct kp_handler_run *run,
                 const char *outcome)
{
    struct kp_cue cue = kp_cue_of(run->event);
    const char *delays = kp_delays_phrase(narrator, run->time, cue.task, &cue.node);

    cue.time = run->time.start;
    kp_narrate(narrator, cue, "%s: %s ran %s%s%s", kp_handler_phrase(narrator, run),
               kp_function_phrase(narrator, run->event->node),
               kp_length_phrase(narrator, length_of(run->time)), delays, outcome);
}

static const char *outcome_phrase(const struct kp_narrator *narrator, uint64_t completed)
{
    if (narrator->is_stop)
        return ", and did not wake it";
    if (!completed)
        return narrator->sees_completions ? ", and completed nothing" : "";
    return kp_phrase(narrator, ", and completed %ju %srequest%s", (uintmax_t)completed,
                     narrator->subject->request ? "other " : "", kp_plural(completed));
}

static const char *sum_up(const struct kp_narrator *narrator,
                          const struct kp_handler_run *const *runs, size_t count)
{
    uint64_t completed = 0;
    bool alike = true;

    for (size_t i = 0; i < count; i++) {
        completed += runs[i]->completed;
        alike &= runs[i]->event->node == runs[0]->event->node;
    }
    return kp_phrase(narrator, "; %s ran %zu more times%s",
                     alike ? kp_function_phrase(narrator, runs[0]->event->node)
                           : "the driver's handlers",
                     count, outcome_phrase(narrator, completed));
}

/* With no driver to go by, as where it is built in, any device's interrupt may be the one. */
static bool is_worth_telling(const struct kp_narrator *narrator, const struct kp_handler_run *run)
{
    const struct kp_profile *profile = narrator->symbolizer->profile;
    uint32_t owner = narrator->stall->stretch->owner;

    if (kp_node_is_drivers(narrator, run->event->node))
        return true;
    return owner != KP_NONE &&
           !kp_location_is_drivers(profile, narrator->stall->locations[owner]) &&
           !profile->images.narrowed && run->event->detail <= KP_HANDLER_NAPI;
}

void kp_tell_meanwhile(struct kp_narrator *narrator, struct kp_slice time, uint32_t cpu)
{
    KP_AUTO_VEC run_list runs = {0};

    KP_EACH(run, &narrator->activity->runs)
        if (run->time.start >= time.start && run->time.end <= time.end &&
            is_worth_telling(narrator, run))
            kp_vec_push(&runs, run);
    for (size_t i = 0; i < runs.count; i++) {
        const char *skipped = "";
        size_t next = i;

        while (i >= RUNS_TOLD_FIRST && next + 1 < runs.count &&
               length_of(runs.at[next]->time) < 5 * kp_least_told(narrator))
            next++;
        if (next > i + 1) {
            skipped = sum_up(narrator, &runs.at[i], next - i);
            i = next;
        }
        tell_lull(narrator, (struct kp_slice){time.start, runs.at[i]->time.start}, cpu, skipped);
        kp_tell_run(narrator, runs.at[i], outcome_phrase(narrator, runs.at[i]->completed));
        time.start = KP_MAX(time.start, runs.at[i]->time.end);
    }
    tell_lull(narrator, time, cpu, "");
}
