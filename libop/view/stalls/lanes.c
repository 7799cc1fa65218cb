#include "view/stalls/lanes.h"

#include "view/stalls/narrator.h"

static uint32_t lane_of(struct kp_lanes *lanes, uint32_t cpu)
{
    KP_AUTO_FREE char *name = kp_format("CPU %u", cpu);

    return kp_names_add(&lanes->names, name);
}

static void add_lanes_in_order(struct kp_lanes *lanes, const struct kp_activity *activity)
{
    for (uint32_t least = 0, next; least != KP_NONE; least = next + (next != KP_NONE)) {
        next = KP_NONE;
        KP_EACH(event, &activity->events)
            if (event->cpu >= least)
                next = KP_MIN(next, event->cpu);
        if (next != KP_NONE)
            lane_of(lanes, next);
    }
}

static void add_bar(struct kp_lanes *lanes, const struct kp_narrator *names, struct kp_cue cue,
                    struct kp_bar bar)
{
    bar.time.start = KP_MAX(bar.time.start, lanes->time.start);
    bar.time.end = KP_MIN(bar.time.end, lanes->time.end);
    bar.lane = lane_of(lanes, cue.cpu);
    bar.location = cue.node == KP_NONE ? KP_NONE : names->stall->locations[cue.node];
    if (bar.time.start <= bar.time.end)
        kp_vec_push(&lanes->bars, bar);
}

/* A work item may sleep and move, so it has a bar in each turn of its task. */
static void add_run(struct kp_lanes *lanes, const struct kp_narrator *names,
                    const struct kp_handler_run *run)
{
    const struct kp_activity *activity = names->activity;
    struct kp_cue cue = kp_cue_of(run->event);
    struct kp_bar bar = {.time = run->time,
                         .name = kp_function_phrase(names, cue.node),
                         .kind = kp_detail_of(KP_STACK_HANDLERS, run->event->detail)->name};

    if (!kp_run_is_in_task(run)) {
        add_bar(lanes, names, cue, bar);
        return;
    }
    KP_EACH(turn, &activity->turns) {
        if (turn->time.start > run->time.end)
            break;
        if (turn->task != cue.task || !kp_overlap(turn->time, run->time))
            continue;
        cue.cpu = turn->cpu;
        bar.time = (struct kp_slice){KP_MAX(turn->time.start, run->time.start),
                                     KP_MIN(turn->time.end, run->time.end)};
        add_bar(lanes, names, cue, bar);
    }
}

static void add_arrow(struct kp_lanes *lanes, const struct kp_stretch_event *wake,
                      const struct kp_stretch_event *in)
{
    kp_vec_push(&lanes->arrows, (struct kp_arrow){.time = {wake->time, in->time},
                                                  .from = lane_of(lanes, wake->cpu),
                                                  .to = lane_of(lanes, in->cpu)});
}

static void add_events(struct kp_lanes *lanes, const struct kp_narrator *names)
{
    static const struct kp_bar bars[KP_HAPPENINGS] = {
        [KP_DELAY] = {.name = "udelay", .kind = "delay"},
        [KP_GAP] = {.name = "no longer in the ring", .kind = "gap"}};
    const struct kp_activity *activity = names->activity;
    KP_AUTO_FREE const struct kp_stretch_event **wakes =
        KP_NEW_ARRAY(const struct kp_stretch_event *, activity->stretch->tables->tasks.count);

    KP_EACH(event, &activity->events) {
        struct kp_bar bar = bars[event->type];

        bar.time = kp_event_time(event);
        if (bar.name)
            add_bar(lanes, names, kp_cue_of(event), bar);
        if (event->type == KP_WAKE)
            wakes[event->other] = event;
        if (event->type == KP_SWITCH && wakes[event->other])
            add_arrow(lanes, wakes[event->other], event);
        if (event->type == KP_SWITCH)
            wakes[event->other] = wakes[event->task] = NULL;
    }
}

static int compare_bars(const void *left, const void *right)
{
    const struct kp_bar *a = left, *b = right;

    if (a->time.start != b->time.start)
        return KP_COMPARE(a->time.start, b->time.start);
    if (a->time.end != b->time.end)
        return KP_COMPARE(b->time.end, a->time.end);
    return KP_COMPARE(a->depth, b->depth);
}

/* A bar that would stick out of the one around it is cut there. */
static void nest(struct kp_lanes *lanes)
{
    for (uint32_t i = 0; i < lanes->bars.count; i++)
        lanes->bars.at[i].depth = i; /* to break ties */
    kp_vec_sort(&lanes->bars, compare_bars);
    for (uint32_t lane = 0; lane < lanes->names.list.count; lane++) {
        KP_AUTO_VEC KP_VEC(uint64_t) ends = {0};

        KP_EACH(bar, &lanes->bars) {
            if (bar->lane != lane)
                continue;
            while (ends.count && *kp_vec_last(&ends) <= bar->time.start)
                ends.count--;
            if (ends.count)
                bar->time.end = KP_MIN(bar->time.end, *kp_vec_last(&ends));
            bar->depth = kp_vec_push(&ends, bar->time.end);
        }
    }
}

void kp_lanes_of_stall(struct kp_lanes *lanes, struct kp_symbolizer *symbolizer,
                       const struct kp_kept_stall *stall)
{
    const struct kp_stretch *stretch = stall->stretch;
    KP_AUTO_ACTIVITY struct kp_activity activity = kp_activity_make(stretch, &stretch->slow);
    const struct kp_narrator names = {
        .symbolizer = symbolizer, .stall = stall, .activity = &activity, .texts = &lanes->texts};

    lanes->time = activity.window;
    add_lanes_in_order(lanes, &activity);
    KP_EACH(turn, &activity.turns) {
        struct kp_bar bar = {.time = turn->time,
                             .name = kp_task_phrase(&names, turn->task),
                             .kind = kp_task_is_idle(stretch, turn->task) ? "idle" : "task"};

        add_bar(lanes, &names, (struct kp_cue){.cpu = turn->cpu, .node = KP_NONE}, bar);
    }
    KP_EACH(run, &activity.runs)
        add_run(lanes, &names, run);
    add_events(lanes, &names);
    nest(lanes);
}

/* An interrupt's calls do not nest in those of the task that it stopped, so they have their own. */
void kp_lanes_of_slow_call(struct kp_lanes *lanes, const struct kp_slow_call *call)
{
    bool in_interrupt = kp_ends_with(call->context, "irq");
    KP_AUTO_FREE char *name =
        kp_format("%s/%ju%s%s", call->comm, (uintmax_t)call->tid, in_interrupt ? ", " : "",
                  in_interrupt ? call->context : "");

    kp_names_add(&lanes->names, name);
    lanes->time = (struct kp_slice){call->start, call->start};
    KP_EACH(span, &call->spans) {
        const char *text = kp_equal(span->kind, "call") ? span->symbol : span->kind;
        struct kp_bar bar = {.time.start = call->start + span->start,
                             .name = kp_names_keep(&lanes->texts, text),
                             .kind = kp_names_keep(&lanes->texts, span->kind),
                             .location = KP_NONE};

        bar.time.end = bar.time.start + span->duration;
        lanes->time.end = KP_MAX(lanes->time.end, bar.time.end);
        kp_vec_push(&lanes->bars, bar);
    }
    nest(lanes);
}

static int compare_lengths(const void *left, const void *right)
{
    return KP_COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static bool begins_bar(const struct kp_lanes *lanes, const struct kp_arrow *arrow)
{
    size_t at = kp_vec_count_up_to(&lanes->bars, time.start, arrow->time.end);

    while (at-- && lanes->bars.at[at].time.start == arrow->time.end)
        if (lanes->bars.at[at].lane == arrow->to)
            return true;
    return false;
}

size_t kp_lanes_thin(struct kp_lanes *lanes, size_t most)
{
    KP_AUTO_VEC KP_VEC(uint64_t) lengths = {0};
    size_t bars = 0, arrows = 0;

    KP_EACH(bar, &lanes->bars)
        kp_vec_push(&lengths, bar->time.end - bar->time.start);
    if (lengths.count <= most)
        return 0;
    kp_vec_sort(&lengths, compare_lengths);
    KP_EACH(bar, &lanes->bars)
        if (bar->time.end - bar->time.start > lengths.at[most])
            lanes->bars.at[bars++] = *bar;
    lanes->bars.count = bars;
    KP_EACH(arrow, &lanes->arrows)
        if (begins_bar(lanes, arrow))
            lanes->arrows.at[arrows++] = *arrow;
    lanes->arrows.count = arrows;
    return lengths.count - bars;
}

void kp_lanes_release(struct kp_lanes *lanes)
{
    kp_names_release(&lanes->names);
    kp_vec_release(&lanes->bars);
    kp_vec_release(&lanes->arrows);
    kp_names_release(&lanes->texts);
}
