#include "view/stalls/causes.h"

#include "record/records.h"
#include "view/stalls/meanwhile.h"

enum {
    DEEPEST_CHAIN = 6,
    MOST_STEPS = 200
};

/* A task's stay off the CPU. Any of the events may be NULL. */
struct absence {
    uint32_t task;
    struct kp_slice time; /* as far as it lies in the time that is being told */
    const struct kp_stretch_event *out, *wake, *in;
    const struct kp_stretch_event *waited, *waker;
};

/* A stretch in which a task ran, but for absences that are too short to be told one by one. */
struct presence {
    struct kp_slice time;
    uint32_t cpu;
    uint64_t absences, away;
    const struct kp_stretch_event *longest; /* a KP_WAITED, or NULL */
};

static bool is_in_task(enum kp_context context)
{
    return context == KP_CONTEXT_PROCESS || context == KP_CONTEXT_KTHREAD;
}

static const struct kp_handler_run *interrupt_of(const struct kp_narrator *narrator,
                                                 const struct kp_stretch_event *event)
{
    const struct kp_handler_run *run = kp_activity_run_of(narrator->activity, event);

    return run && !kp_run_is_in_task(run) ? run : NULL;
}

const char *kp_actor_phrase(const struct kp_narrator *narrator,
                            const struct kp_stretch_event *event, enum kp_context context)
{
    const struct kp_handler_run *run = interrupt_of(narrator, event);

    if (run && run->event->detail >= KP_HANDLER_TASKLET)
        return kp_phrase(narrator, ", in a %s", kp_handler_phrase(narrator, run));
    if (run)
        return kp_phrase(narrator, ", in %s", kp_handler_phrase(narrator, run));
    if (is_in_task(context))
        return kp_phrase(narrator, ", in %s", kp_task_phrase(narrator, event->task));
    if (context == KP_CONTEXT_SOFTIRQ || context == KP_CONTEXT_HARDIRQ)
        return kp_phrase(narrator, ", in a %s", kp_context_name(context));
    return "";
}

void kp_tell_cause(struct kp_narrator *narrator, const struct kp_stretch_event *event,
                   enum kp_context context, uint64_t from, uint32_t cpu)
{
    const struct kp_handler_run *run = interrupt_of(narrator, event);
    struct kp_slice time = {from, run ? KP_MAX(run->time.start, from) : event->time};

    if (!run && is_in_task(context) && narrator->depth < DEEPEST_CHAIN &&
        !kp_task_is_idle(narrator->stall->stretch, event->task)) {
        kp_tell_task(narrator, event->task, time);
        return;
    }
    kp_tell_meanwhile(narrator, time, cpu);
    if (run)
        kp_tell_run(narrator, run, "");
}

/* The first absence of the task that ends after `time.start` and begins before `time.end`. */
static bool find_absence(const struct kp_narrator *narrator, const struct kp_stretch_event **next,
                         struct kp_slice time, struct absence *absence)
{
    const struct kp_stretch_event *end =
        narrator->activity->events.at + narrator->activity->events.count;
    uint32_t task = absence->task;

    for (; *next < end && (absence->out || (*next)->time <= time.end); (*next)++) {
        const struct kp_stretch_event *event = *next;

        if (event->type == KP_SWITCH && event->task == task)
            absence->out = event;
        else if (event->type == KP_WAKE && event->other == task)
            absence->wake = event;
        if (event->type != KP_SWITCH || event->other != task)
            continue;
        if (event->time > time.start) {
            absence->in = (*next)++;
            break;
        }
        *absence = (struct absence){.task = task};
    }
    absence->time.start = absence->out ? KP_MAX(absence->out->time, time.start) : time.start;
    absence->time.end = absence->in ? KP_MIN(absence->in->time, time.end) : time.end;
    return (absence->out || absence->in) && absence->time.start < absence->time.end;
}

/* The records of waits have the times of the same switch and wake-up. */
static void find_stacks(const struct kp_narrator *narrator, struct absence *absence)
{
    const struct kp_activity *activity = narrator->activity;
    size_t at = absence->in ? kp_vec_count_up_to(&activity->events, time, absence->in->time) : 0;

    for (; at-- && activity->events.at[at].time == absence->in->time;)
        if (activity->events.at[at].type == KP_WAITED &&
            activity->events.at[at].task == absence->task)
            absence->waited = &activity->events.at[at];
    at = absence->wake ? kp_vec_count_up_to(&activity->events, time, absence->wake->time) : 0;
    for (; at-- && activity->events.at[at].time == absence->wake->time;)
        if (activity->events.at[at].type == KP_WAKER &&
            activity->events.at[at].other == absence->task)
            absence->waker = &activity->events.at[at];
}

static uint32_t cpu_of(const struct absence *absence)
{
    assert(absence->out || absence->in);
    return (absence->out ? absence->out : absence->in)->cpu;
}

static void tell_readiness(struct kp_narrator *narrator, const struct absence *absence,
                           uint64_t from)
{
    struct kp_slice time = {from, absence->time.end};
    uint32_t cpu = absence->in ? absence->in->cpu : cpu_of(absence), rival = KP_NONE;
    uint64_t longest = 0;

    if (time.end < time.start + kp_least_told(narrator))
        return;
    KP_EACH(turn, &narrator->activity->turns) {
        if (turn->cpu == cpu && kp_overlap(turn->time, time) > longest) {
            longest = kp_overlap(turn->time, time);
            rival = turn->task;
        }
    }
    bool is_taken = rival != KP_NONE && !kp_task_is_idle(narrator->stall->stretch, rival);

    kp_narrate(
        narrator,
        (struct kp_cue){.time = time.start, .cpu = cpu, .task = absence->task, .node = KP_NONE},
        "%s was ready to run for %s%s", kp_task_phrase(narrator, absence->task),
        kp_length_phrase(narrator, time.end - time.start),
        is_taken
            ? kp_phrase(narrator, ", while %s had CPU %u", kp_task_phrase(narrator, rival), cpu)
            : "");
    kp_tell_mishaps(narrator, time);
}

static bool is_idle(const struct absence *absence)
{
    if (absence->waited)
        return kp_detail_of(KP_STACK_WAITS, absence->waited->detail)->is_idle;
    return absence->out && absence->out->detail == KP_TASK_IDLE;
}

static void tell_sleep(struct kp_narrator *narrator, const struct absence *absence, uint64_t until)
{
    struct kp_cue cue = {absence->time.start, cpu_of(absence), absence->task, KP_NONE};
    const char *where = "";

    if (absence->waited && absence->waited->node != KP_NONE) {
        cue.node = absence->waited->node;
        where = kp_phrase(narrator, " in %s", kp_call_phrase(narrator, &cue.node));
    }
    kp_narrate(narrator, cue, "%s waited %s%s", kp_task_phrase(narrator, absence->task),
               kp_length_phrase(narrator, until - absence->time.start), where);
}

/* The end of a timed sleep needs no explanation. */
static bool is_timed_out(const struct kp_narrator *narrator, const struct absence *absence)
{
    const struct kp_handler_run *run = interrupt_of(narrator, absence->wake);

    return run && run->event->detail == KP_HANDLER_TIMER &&
           !kp_node_is_drivers(narrator, run->event->node);
}

static void tell_waking(struct kp_narrator *narrator, const struct absence *absence)
{
    enum kp_context context = absence->waker ? absence->waker->detail : KP_CONTEXT_UNKNOWN;
    struct kp_cue cue = kp_cue_of(absence->wake);

    kp_tell_cause(narrator, absence->wake, context, absence->time.start, cpu_of(absence));
    cue.node = absence->waker ? kp_innermost_in_driver(narrator, absence->waker->node) : KP_NONE;
    if (cue.node != KP_NONE)
        kp_narrate(narrator, cue, "%s woke %s%s", kp_site_phrase(narrator, cue.node),
                   kp_task_phrase(narrator, absence->task),
                   kp_actor_phrase(narrator, absence->wake, context));
}

static void tell_absence(struct kp_narrator *narrator, const struct absence *absence)
{
    struct kp_slice asleep = absence->time;
    bool is_woken = absence->wake && absence->wake->time <= asleep.end;

    if (absence->out && absence->out->detail == KP_TASK_PREEMPTED)
        asleep.end = asleep.start;
    else if (is_woken)
        asleep.end = KP_MAX(absence->wake->time, asleep.start);
    if (asleep.end > asleep.start) {
        bool is_told = !is_idle(absence) || !is_woken || is_timed_out(narrator, absence);

        if (is_told)
            tell_sleep(narrator, absence, asleep.end);
        narrator->depth += is_told;
        if (!is_woken)
            kp_tell_meanwhile(narrator, asleep, cpu_of(absence));
        else if (is_timed_out(narrator, absence))
            kp_tell_mishaps(narrator, asleep);
        else
            tell_waking(narrator, absence);
        narrator->depth -= is_told;
    }
    tell_readiness(narrator, absence, asleep.end);
}

/* The work item or threaded handler that a task is in at this time, or NULL. */
static const struct kp_handler_run *find_run(const struct kp_narrator *narrator, uint32_t task,
                                             uint64_t time)
{
    KP_EACH(run, &narrator->activity->runs)
        if (kp_run_is_in_task(run) && run->event->task == task && run->time.start < time &&
            run->time.end >= time)
            return run;
    return NULL;
}

static void tell_presence(struct kp_narrator *narrator, uint32_t task, struct presence presence)
{
    uint64_t length = presence.time.end - presence.time.start;
    const struct kp_handler_run *run = find_run(narrator, task, presence.time.end);
    struct kp_cue cue = {presence.time.start, presence.cpu, task, run ? run->event->node : KP_NONE};
    const char *in_run =
        run ? kp_phrase(narrator, " in %s", kp_function_phrase(narrator, cue.node)) : "";
    const char *rest = kp_delays_phrase(narrator, presence.time, task, &cue.node);

    if (length < kp_least_told(narrator))
        return;
    if (presence.away > length / 10)
        rest = kp_phrase(narrator, "%s, and was off the CPU for %s in %ju short waits", rest,
                         kp_length_phrase(narrator, presence.away), (uintmax_t)presence.absences);
    if (presence.away > length / 2 && presence.longest) {
        cue.node = presence.longest->node;
        rest =
            kp_phrase(narrator, "%s, the longest in %s", rest, kp_call_phrase(narrator, &cue.node));
    }
    kp_narrate(narrator, cue, "%s ran %s%s%s", kp_task_phrase(narrator, task),
               kp_length_phrase(narrator, length - presence.away), in_run, rest);
    kp_tell_mishaps(narrator, presence.time);
}

static void fold_in(struct presence *presence, const struct absence *absence)
{
    presence->absences++;
    presence->away += absence->time.end - absence->time.start;
    if (absence->waited &&
        (!presence->longest || absence->waited->value > presence->longest->value))
        presence->longest = absence->waited;
}

static uint32_t find_cpu(const struct kp_narrator *narrator, uint32_t task, struct kp_slice time)
{
    KP_EACH(turn, &narrator->activity->turns)
        if (turn->task == task && kp_overlap(turn->time, time))
            return turn->cpu;
    return narrator->stall->stretch->cpu;
}

static void tell_turns(struct kp_narrator *narrator, uint32_t task, struct kp_slice time)
{
    const struct kp_stretch_event *next = narrator->activity->events.at;
    struct presence presence = {.time = time, .cpu = find_cpu(narrator, task, time)};

    for (struct absence absence = {.task = task};
         next && find_absence(narrator, &next, time, &absence);
         absence = (struct absence){.task = task}) {
        find_stacks(narrator, &absence);
        if (absence.time.end - absence.time.start < kp_least_told(narrator) ||
            narrator->steps->count > MOST_STEPS) {
            fold_in(&presence, &absence);
            continue;
        }
        presence.time.end = absence.time.start;
        tell_presence(narrator, task, presence);
        tell_absence(narrator, &absence);
        presence = (struct presence){.time = {absence.time.end, time.end},
                                     .cpu = absence.in ? absence.in->cpu : presence.cpu};
    }
    tell_presence(narrator, task, presence);
}

/* The item that the same worker ran just before, if that took most of `time`; or NULL. */
static const struct kp_handler_run *find_item_ahead(const struct kp_narrator *narrator,
                                                    const struct kp_handler_run *run,
                                                    struct kp_slice time)
{
    for (const struct kp_handler_run *ahead = run; ahead-- > narrator->activity->runs.at;)
        if (kp_run_is_in_task(ahead) && ahead->event->task == run->event->task &&
            ahead->time.end < run->time.end &&
            kp_overlap(ahead->time, time) > (time.end - time.start) / 2)
            return ahead;
    return NULL;
}

static void tell_lack_of_worker(struct kp_narrator *narrator, const struct kp_handler_run *run,
                                struct kp_slice time)
{
    const struct kp_handler_run *ahead = find_item_ahead(narrator, run, time);
    struct kp_cue cue = kp_cue_of(run->event);

    if (time.end - time.start < kp_least_told(narrator))
        return;
    cue.time = time.start;
    kp_narrate(narrator, cue, "work item %s waited %s for a worker",
               kp_function_phrase(narrator, cue.node),
               kp_length_phrase(narrator, time.end - time.start));
    narrator->depth++;
    if (ahead && narrator->depth < DEEPEST_CHAIN)
        kp_tell_task(narrator, cue.task, (struct kp_slice){time.start, ahead->time.end});
    else
        kp_tell_mishaps(narrator, time);
    narrator->depth--;
}

/* What a worker did before an item was queued is no part of why the item came late. */
static void tell_queueing(struct kp_narrator *narrator, const struct kp_handler_run *run,
                          uint64_t from)
{
    const struct kp_stretch_event *queued = NULL;
    const char *function = kp_function_phrase(narrator, run->event->node);
    struct kp_slice time = {from, run->time.start};

    KP_EACH(event, &narrator->activity->events)
        if (event < run->event && event->type == KP_QUEUE && event->value == run->event->value)
            queued = event;
    if (queued && queued->time >= from) {
        kp_tell_cause(narrator, queued, KP_CONTEXT_UNKNOWN, from, narrator->stall->stretch->cpu);
        kp_narrate(narrator, kp_cue_of(queued), "work item %s was queued%s", function,
                   kp_actor_phrase(narrator, queued, KP_CONTEXT_UNKNOWN));
        time.start = queued->time;
    }
    tell_lack_of_worker(narrator, run, time);
    kp_narrate(narrator, kp_cue_of(run->event), "%s began work item %s",
               kp_task_phrase(narrator, run->event->task), function);
}

void kp_tell_task(struct kp_narrator *narrator, uint32_t task, struct kp_slice time)
{
    const struct kp_handler_run *run = find_run(narrator, task, time.end);

    /* flush_work() waits for an item of the kernel's, which it puts right behind the one meant. */
    if (run && kp_equal(kp_function_phrase(narrator, run->event->node), "wq_barrier_func"))
        run = find_item_ahead(narrator, run, time);
    if (run && run->event->type == KP_ENTER && run->event->detail == KP_HANDLER_WORK &&
        run->time.start > time.start) {
        tell_queueing(narrator, run, time.start);
        time.start = run->time.start;
    }
    uint64_t known_from = kp_known_from(narrator, time);

    if (known_from > time.start)
        kp_tell_meanwhile(narrator, (struct kp_slice){time.start, known_from},
                          find_cpu(narrator, task, time));
    time.start = known_from;
    tell_turns(narrator, task, time);
}
