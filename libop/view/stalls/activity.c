#include "view/stalls/activity.h"

enum {
    DEEPEST_NESTING = 6
};

struct cpu {
    uint32_t number;
    uint32_t turn; /* the open one, or KP_NONE */
    uint32_t open[DEEPEST_NESTING], depth;
};

KP_DEFINE_MAP_BY(cpu_map, struct cpu, number)

struct walk {
    struct kp_activity *activity;
    struct cpu_map cpus;
    uint32_t *run_in_task; /* by task: the work item or the threaded handler, or KP_NONE */
};

struct kp_slice kp_event_time(const struct kp_stretch_event *event)
{
    if (event->type == KP_LATE || event->type == KP_WAITED)
        return (struct kp_slice){event->time - KP_MIN(event->time, event->value), event->time};
    return (struct kp_slice){event->time, event->time + event->value};
}

static void begin_turn(struct walk *walk, struct cpu *cpu, uint32_t task, uint64_t time)
{
    struct kp_activity *activity = walk->activity;

    cpu->turn = kp_vec_push(
        &activity->turns,
        (struct kp_turn){.time = {time, activity->window.end}, .cpu = cpu->number, .task = task});
}

/* No interrupt outlasts its task's turn, and nothing is known to outlast a gap. */
static void end_turn(struct walk *walk, struct cpu *cpu, uint64_t time)
{
    if (cpu->turn != KP_NONE)
        walk->activity->turns.at[cpu->turn].time.end = time;
    for (; cpu->depth; cpu->depth--)
        walk->activity->runs.at[cpu->open[cpu->depth - 1]].time.end = time;
}

static uint32_t add_run(struct walk *walk, const struct kp_stretch_event *event, uint64_t start,
                        uint32_t depth)
{
    struct kp_activity *activity = walk->activity;

    return kp_vec_push(&activity->runs,
                       (struct kp_handler_run){
                           .time = {start, activity->window.end}, .event = event, .depth = depth});
}

static void enter(struct walk *walk, struct cpu *cpu, const struct kp_stretch_event *event)
{
    uint32_t *in_task = &walk->run_in_task[event->task];

    if (kp_handler_is_task((enum kp_handler_type)event->detail)) {
        if (*in_task != KP_NONE)
            walk->activity->runs.at[*in_task].time.end = event->time;
        *in_task = add_run(walk, event, event->time, 0);
    } else if (cpu->depth < DEEPEST_NESTING) {
        cpu->open[cpu->depth] = add_run(walk, event, event->time, cpu->depth);
        cpu->depth++;
    }
}

static void leave(struct walk *walk, struct cpu *cpu, const struct kp_stretch_event *event)
{
    struct kp_handler_run *runs = walk->activity->runs.at;
    uint32_t *in_task = &walk->run_in_task[event->task];

    if (!kp_handler_is_task((enum kp_handler_type)event->detail)) {
        if (cpu->depth && runs[cpu->open[cpu->depth - 1]].event->detail == event->detail)
            runs[cpu->open[--cpu->depth]].time.end = event->time;
    } else if (*in_task != KP_NONE) {
        runs[*in_task].time.end = event->time;
        *in_task = KP_NONE;
    }
}

/* A work item may have begun long before the window, and then only its end names it. */
static void find_open_runs(struct walk *walk)
{
    const struct kp_activity *activity = walk->activity;
    KP_AUTO_FREE bool *seen = KP_NEW_ARRAY(bool, activity->stretch->tables->tasks.count);

    for (size_t i = 0; i < activity->stretch->tables->tasks.count; i++)
        walk->run_in_task[i] = KP_NONE;
    KP_EACH(event, &activity->events) {
        if ((event->type != KP_ENTER && event->type != KP_LEAVE) || seen[event->task] ||
            !kp_handler_is_task((enum kp_handler_type)event->detail))
            continue;
        seen[event->task] = true;
        if (event->type == KP_LEAVE)
            walk->run_in_task[event->task] = add_run(walk, event, activity->window.start, 0);
    }
}

/* The first event of a CPU tells who has had it since the window began, or since a gap ended. */
static struct cpu *cpu_of(struct walk *walk, const struct kp_stretch_event *event)
{
    struct cpu *cpu =
        cpu_map_get(&walk->cpus, &(struct cpu){.number = event->cpu, .turn = KP_NONE});
    struct kp_activity *activity = walk->activity;

    if (event->type == KP_GAP) {
        end_turn(walk, cpu, event->time);
        begin_turn(walk, cpu, KP_NONE, KP_MIN(kp_event_time(event).end, activity->window.end));
    } else if (cpu->turn == KP_NONE) {
        begin_turn(walk, cpu, event->task, activity->window.start);
    } else if (activity->turns.at[cpu->turn].task == KP_NONE) {
        activity->turns.at[cpu->turn].task = event->task;
    }
    return cpu;
}

/* Returns the innermost run that the event is in. */
static uint32_t take(struct walk *walk, const struct kp_stretch_event *event)
{
    if (event->type == KP_WAITED || event->type == KP_WAKER || event->type == KP_LATE)
        return KP_NONE;
    struct cpu *cpu = cpu_of(walk, event);

    if (event->type == KP_ENTER)
        enter(walk, cpu, event);
    uint32_t run = cpu->depth ? cpu->open[cpu->depth - 1] : walk->run_in_task[event->task];

    if (event->type == KP_LEAVE)
        leave(walk, cpu, event);
    if (event->type == KP_COMPLETE && run != KP_NONE)
        walk->activity->runs.at[run].completed++;
    if (event->type == KP_SWITCH) {
        end_turn(walk, cpu, event->time);
        begin_turn(walk, cpu, event->other, event->time);
    }
    return run;
}

static int compare_turns(const void *left, const void *right)
{
    const struct kp_turn *a = left, *b = right;

    return a->time.start != b->time.start ? KP_COMPARE(a->time.start, b->time.start)
                                          : KP_COMPARE(a->cpu, b->cpu);
}

static void settle_turns(struct kp_activity *activity)
{
    size_t kept = 0;

    KP_EACH(turn, &activity->turns)
        if (turn->task != KP_NONE && turn->time.start < turn->time.end)
            activity->turns.at[kept++] = *turn;
    activity->turns.count = kept;
    kp_vec_sort(&activity->turns, compare_turns);
}

/* The typical one's events all come before those of the slow one, which begin a margin early. */
static struct kp_slice window_of(const struct kp_stretch *stretch, const struct kp_subject *subject)
{
    uint64_t divide =
        stretch->slow.start - KP_MIN(stretch->slow.start, kp_stretch_margin(stretch->slow.elapsed));
    struct kp_slice window = {divide, kp_subject_end(subject)};
    uint64_t limit = KP_FOREVER;

    if (subject != &stretch->slow) {
        window.start = subject->start;
        limit = divide;
    }
    KP_EACH(event, &stretch->events)
        if (event->time < limit && event->type != KP_LATE)
            window.end = KP_MAX(window.end, event->time);
    return window;
}

struct kp_activity kp_activity_make(const struct kp_stretch *stretch,
                                    const struct kp_subject *subject)
{
    struct kp_activity activity = {.stretch = stretch, .window = window_of(stretch, subject)};
    size_t first = 0, end = stretch->events.count;
    KP_AUTO_FREE uint32_t *run_in_task = KP_NEW_ARRAY(uint32_t, stretch->tables->tasks.count);
    struct walk walk = {.activity = &activity, .run_in_task = run_in_task};

    if (subject != &stretch->slow)
        end = kp_vec_count_up_to(&stretch->events, time, activity.window.end);
    while (first < end && stretch->events.at[first].time < activity.window.start)
        first++;
    activity.events.at = end ? stretch->events.at + first : NULL;
    activity.events.count = end - first;
    activity.run_of = KP_NEW_ARRAY(uint32_t, activity.events.count);
    find_open_runs(&walk);
    for (size_t i = 0; i < activity.events.count; i++)
        activity.run_of[i] = take(&walk, &activity.events.at[i]);
    settle_turns(&activity);
    cpu_map_release(&walk.cpus);
    return activity;
}

void kp_activity_release(struct kp_activity *activity)
{
    free(activity->turns.at);
    free(activity->runs.at);
    free(activity->run_of);
}

const struct kp_handler_run *kp_activity_run_of(const struct kp_activity *activity,
                                                const struct kp_stretch_event *event)
{
    uint32_t run = activity->run_of[event - activity->events.at];

    return run == KP_NONE ? NULL : &activity->runs.at[run];
}
