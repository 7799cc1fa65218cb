#include "view/stalls/story.h"

#include "view/stalls/causes.h"
#include "view/stalls/meanwhile.h"

/* How a request begins and ends. */
struct verbs {
    const char *begun, *ended;
    bool is_awaited; /* by the task that began it */
};

static struct verbs verbs_of(const struct kp_stretch *stretch)
{
    enum kp_operation operation = 0;

    while (operation < KP_REQUEST_OWN && *stretch->operation &&
           !kp_equal(kp_detail_of(KP_STACK_REQUESTS, operation)->name, stretch->operation))
        operation++;
    if (stretch->trigger == KP_TRIGGER_TRANSMIT_TIMEOUT || operation == KP_REQUEST_STOPPED)
        return (struct verbs){"stopped", "woken", false};
    if (operation < KP_REQUEST_STOPPED)
        return (struct verbs){"submitted", "completed", true};
    return (struct verbs){"begun", "ended", true};
}

static struct kp_slice time_of(const struct kp_subject *subject)
{
    return (struct kp_slice){subject->start, kp_subject_end(subject)};
}

static struct kp_cue cue_at(const struct kp_narrator *narrator, uint64_t time, uint32_t node)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;

    return (struct kp_cue){.time = time, .cpu = stretch->cpu, .task = stretch->task, .node = node};
}

static bool is_own(const struct kp_narrator *narrator, const struct kp_stretch_event *event,
                   enum kp_happening type)
{
    const struct kp_subject *subject = narrator->subject;

    return event->type == type && subject->request && event->value == subject->request &&
           event->time >= subject->start && event->time <= kp_subject_end(subject);
}

/* The last event of this type that the subject has had, or NULL. */
static const struct kp_stretch_event *find_own(const struct kp_narrator *narrator,
                                               enum kp_happening type)
{
    const struct kp_stretch_event *found = NULL;

    KP_EACH(event, &narrator->activity->events)
        if (is_own(narrator, event, type))
            found = event;
    return found;
}

/* An issue has the driver's call where that could be found, and otherwise the owner's start. */
static bool is_call(const struct kp_narrator *narrator, uint32_t node)
{
    const struct kp_profile *profile = narrator->symbolizer->profile;
    const uint32_t *locations = narrator->stall->locations;
    uint32_t owner = narrator->stall->stretch->owner;

    return node != KP_NONE && owner != KP_NONE && locations[node] != locations[owner] &&
           kp_profile_image_of(profile, locations[node]) ==
               kp_profile_image_of(profile, locations[owner]);
}

static struct kp_cue tell_beginning(struct kp_narrator *narrator, struct kp_cue cue)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;

    cue.has_no_line = !is_call(narrator, cue.node);
    if (cue.has_no_line && (cue.node == KP_NONE || stretch->trigger == KP_TRIGGER_REQUEST))
        cue.node = stretch->owner;
    kp_narrate(narrator, cue, "%s by %s", verbs_of(stretch).begun,
               (cue.has_no_line ? kp_function_phrase : kp_site_phrase)(narrator, cue.node));
    return cue;
}

/*
 * Tells the first try of one that was requeued. Returns since when it waited for the last. If the
 * driver never ended that try, as when it timed out, it is not known to have been in the queue.
 */
static struct kp_cue tell_first_try(struct kp_narrator *narrator,
                                    const struct kp_stretch_event *last, bool *was_queued)
{
    struct kp_cue cue = cue_at(narrator, narrator->subject->start, KP_NONE);
    size_t tries = 0;
    bool has_ended = false;

    for (const struct kp_stretch_event *event = narrator->activity->events.at; event < last;
         event++) {
        if (is_own(narrator, event, KP_ISSUE) && !tries++) {
            cue = tell_beginning(narrator, kp_cue_of(event));
        } else if (is_own(narrator, event, KP_COMPLETE) && tries == 1) {
            cue = kp_cue_of(event);
            has_ended = true;
        }
    }
    cue.node = KP_NONE;
    *was_queued = !tries || has_ended;
    if (tries)
        kp_narrate(narrator, cue, "%s%s", has_ended ? "requeued" : "this try was not completed",
                   tries > 1 ? kp_phrase(narrator, ", %zu times in all", tries) : "");
    return cue;
}

/* Returns when the driver last got it. */
static struct kp_cue tell_submission(struct kp_narrator *narrator)
{
    const struct kp_stretch_event *issue = find_own(narrator, KP_ISSUE);

    if (!issue)
        return tell_beginning(narrator, cue_at(narrator, narrator->subject->start, KP_NONE));
    bool was_queued;
    struct kp_cue cue = tell_first_try(narrator, issue, &was_queued);

    if (issue->time - cue.time >= kp_least_told(narrator)) {
        kp_narrate(narrator, cue, was_queued ? "queued for %s" : "%s until it was tried again",
                   kp_length_phrase(narrator, issue->time - cue.time));
        narrator->depth++;
        kp_tell_meanwhile(narrator, (struct kp_slice){cue.time, issue->time}, issue->cpu);
        narrator->depth--;
    }
    return tell_beginning(narrator, kp_cue_of(issue));
}

/* It is named after the function by which the driver was entered, which says why it came then. */
static void tell_completion(struct kp_narrator *narrator, const struct kp_stretch_event *end,
                            struct kp_cue issue)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    const struct kp_handler_run *run = kp_activity_run_of(narrator->activity, end);
    bool is_slow = narrator->subject == &stretch->slow;
    enum kp_context context = is_slow ? stretch->context : KP_CONTEXT_UNKNOWN;
    struct kp_cue cue = kp_cue_of(end);

    cue.node = is_slow ? kp_outermost_in_driver(narrator, stretch->stack) : KP_NONE;
    if (cue.node == KP_NONE && run && (!kp_run_is_in_task(run) || is_slow))
        cue.node = run->event->node;
    kp_tell_cause(narrator, end, context, issue.time, issue.cpu);
    kp_narrate(narrator, cue, "%s%s%s", verbs_of(stretch).ended,
               cue.node == KP_NONE
                   ? ""
                   : kp_phrase(narrator, " by %s", kp_site_phrase(narrator, cue.node)),
               kp_actor_phrase(narrator, end, context));
}

/* The submitter's first turn after the end, if it slept until then; or NULL. */
static const struct kp_stretch_event *find_return(const struct kp_narrator *narrator,
                                                  const struct kp_stretch_event *end, uint32_t task)
{
    const struct kp_activity *activity = narrator->activity;
    bool is_woken = false;

    for (const struct kp_stretch_event *event = end;
         event < activity->events.at + activity->events.count; event++) {
        is_woken |= event->type == KP_WAKE && event->other == task;
        if (event->type == KP_SWITCH && (event->other == task || event->task == task))
            return is_woken && event->other == task ? event : NULL;
    }
    return NULL;
}

/* The task that began a slow one, whoever issued it last. */
static uint32_t waiter_of(const struct kp_narrator *narrator, struct kp_cue issue)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;

    return narrator->subject == &stretch->slow && stretch->task != KP_NONE ? stretch->task
                                                                           : issue.task;
}

/* Returns when its story ends. */
static uint64_t tell_request(struct kp_narrator *narrator)
{
    const struct kp_stretch_event *end = find_own(narrator, KP_COMPLETE);
    uint64_t until = kp_subject_end(narrator->subject);

    /* Where the kernel does not show the hand-over, a request ends in the block layer's softirq. */
    narrator->sees_completions = !end || kp_activity_run_of(narrator->activity, end) ||
                                 (narrator->subject == &narrator->stall->stretch->slow &&
                                  narrator->stall->stretch->context != KP_CONTEXT_SOFTIRQ);
    narrator->is_stop = !verbs_of(narrator->stall->stretch).is_awaited;
    struct kp_cue issue = tell_submission(narrator);

    if (!end) {
        kp_tell_meanwhile(narrator, (struct kp_slice){issue.time, until}, issue.cpu);
        kp_narrate(narrator, cue_at(narrator, until, KP_NONE), "%s",
                   narrator->stall->stretch->trigger == KP_TRIGGER_REQUEST
                       ? verbs_of(narrator->stall->stretch).ended
                       : "timed out");
        return until;
    }
    tell_completion(narrator, end, issue);
    const struct kp_stretch_event *back = find_return(narrator, end, waiter_of(narrator, issue));

    if (!back || !verbs_of(narrator->stall->stretch).is_awaited)
        return until;
    kp_narrate(
        narrator,
        (struct kp_cue){.time = back->time, .cpu = back->cpu, .task = back->other, .node = KP_NONE},
        "%s ran again", kp_task_phrase(narrator, back->other));
    return KP_MAX(back->time, until);
}

/* Its own stack is known even where the rings have nothing of it. */
static void tell_wait(struct kp_narrator *narrator)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    struct kp_slice time = time_of(narrator->subject);
    const char *task = kp_task_phrase(narrator, stretch->task);
    struct kp_cue cue = cue_at(narrator, time.start, stretch->stack);
    const char *call = kp_call_phrase(narrator, &cue.node);

    if (stretch->trigger == KP_TRIGGER_HUNG_TASK) {
        kp_narrate(narrator, cue, "%s waited in %s", task, call);
        kp_tell_meanwhile(narrator, time, cue.cpu);
        kp_narrate(narrator, cue_at(narrator, time.end, KP_NONE), "the kernel found it hung");
        return;
    }
    if (kp_known_from(narrator, time) > time.start)
        kp_narrate(narrator, cue, "%s began to wait in %s", task, call);
    kp_tell_task(narrator, stretch->task, time);
    kp_narrate(narrator, cue_at(narrator, time.end, KP_NONE), "%s ran again", task);
}

static const struct kp_handler_run *find_own_run(const struct kp_narrator *narrator)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;

    KP_EACH(run, &narrator->activity->runs)
        if (run->event->node == stretch->owner && run->time.end == kp_subject_end(&stretch->slow))
            return run;
    return NULL;
}

static void tell_handler(struct kp_narrator *narrator)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    const struct kp_handler_run *run = find_own_run(narrator);
    struct kp_slice time = time_of(narrator->subject);
    struct kp_cue cue = cue_at(narrator, time.start, stretch->owner);

    if (run && !kp_run_is_in_task(run))
        kp_tell_run(narrator, run, "");
    else
        kp_narrate(narrator, cue, "%s began", kp_site_phrase(narrator, stretch->owner));
    if (run && kp_run_is_in_task(run))
        kp_tell_task(narrator, run->event->task, time);
    else if (!run)
        kp_tell_mishaps(narrator, time);
    cue.time = time.end;
    kp_narrate(narrator, cue, "%s returned", kp_function_phrase(narrator, stretch->owner));
}

static void tell_moment(struct kp_narrator *narrator)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    struct kp_slice time = time_of(narrator->subject);
    struct kp_cue cue =
        cue_at(narrator, time.end, kp_innermost_in_driver(narrator, stretch->stack));

    kp_tell_meanwhile(narrator, time, stretch->cpu);
    if (stretch->trigger == KP_TRIGGER_SNAPSHOT)
        kp_narrate(narrator, cue, "the snapshot was taken");
    else if (cue.node == KP_NONE)
        kp_narrate(narrator, cue, "the kernel warned");
    else
        kp_narrate(narrator, cue, "the kernel warned, in %s", kp_site_phrase(narrator, cue.node));
}

/* Returns the elapsed time, which the steps then cover. */
static uint64_t tell_subject(struct kp_narrator narrator)
{
    const struct kp_stretch *stretch = narrator.stall->stretch;
    KP_AUTO_ACTIVITY struct kp_activity activity = kp_activity_make(stretch, narrator.subject);
    uint64_t end = kp_subject_end(narrator.subject);

    narrator.activity = &activity;
    if (stretch->trigger == KP_TRIGGER_HANDLER)
        tell_handler(&narrator);
    else if (stretch->trigger == KP_TRIGGER_SNAPSHOT || stretch->trigger == KP_TRIGGER_WARNING)
        tell_moment(&narrator);
    else if (stretch->trigger != KP_TRIGGER_WAIT && stretch->trigger != KP_TRIGGER_HUNG_TASK)
        end = tell_request(&narrator);
    else if (stretch->task != KP_NONE)
        tell_wait(&narrator);
    uint64_t elapsed = end - narrator.subject->start, next = elapsed;

    for (size_t i = narrator.steps->count; i--; next = narrator.steps->at[i].offset) {
        struct kp_story_step *step = &narrator.steps->at[i];

        step->offset = KP_MIN(step->offset, next);
        step->duration = next - step->offset;
    }
    return elapsed;
}

static const char *name_subject(const struct kp_narrator *narrator)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    const char *operation = stretch->operation,
               *owner = kp_function_phrase(narrator, stretch->owner);

    switch (stretch->trigger) {
    case KP_TRIGGER_REQUEST:
        if (kp_equal(verbs_of(stretch).begun, operation))
            return "stopped queue";
        return kp_nonempty_or(operation, "request");
    case KP_TRIGGER_WAIT:
        return kp_phrase(narrator, "wait (%s) in %s", operation, owner);
    case KP_TRIGGER_HANDLER:
        return kp_phrase(narrator, "%s (%s)", owner, operation);
    case KP_TRIGGER_BLOCK_TIMEOUT:
        return kp_phrase(narrator, "timeout of a %s", kp_nonempty_or(operation, "request"));
    case KP_TRIGGER_TRANSMIT_TIMEOUT:
        return "transmit timeout";
    case KP_TRIGGER_WARNING:
        return "before a WARN";
    case KP_TRIGGER_HUNG_TASK:
        return "hung task";
    default:
        return *operation ? kp_phrase(narrator, "before snapshot '%s'", operation)
                          : "before a snapshot";
    }
}

static void introduce(struct kp_story *story, const struct kp_narrator *narrator)
{
    const struct kp_stretch *stretch = narrator->stall->stretch;
    const struct kp_profile *profile = narrator->symbolizer->profile;
    uint32_t owner = stretch->owner;

    if (owner == KP_NONE)
        owner = kp_innermost_in_driver(narrator, stretch->stack);
    story->kind = kp_detail_of(KP_STACK_STALLS, stretch->trigger)->name;
    story->device = kp_names_keep(&story->texts, stretch->device.name);
    story->operation = kp_names_keep(&story->texts, stretch->operation);
    story->symbol = story->image = story->task = "";
    if (owner != KP_NONE) {
        uint32_t image = kp_profile_image_of(profile, narrator->stall->locations[owner]);

        story->symbol = kp_function_phrase(narrator, owner);
        story->image = kp_names_keep(&story->texts, profile->images.at[image]->label);
    }
    if (stretch->task != KP_NONE && stretch->trigger != KP_TRIGGER_HANDLER &&
        verbs_of(stretch).is_awaited)
        story->task = kp_task_phrase(narrator, stretch->task);
    story->title =
        kp_phrase(narrator, "%s%s%s%s%s", name_subject(narrator), *story->device ? " on " : "",
                  story->device, *story->task ? ", for " : "", story->task);
}

void kp_story_tell(struct kp_story *story, struct kp_symbolizer *symbolizer,
                   const struct kp_kept_stall *stall)
{
    const struct kp_stretch *stretch = stall->stretch;
    struct kp_narrator narrator = {.symbolizer = symbolizer,
                                   .stall = stall,
                                   .subject = &stretch->slow,
                                   .texts = &story->texts,
                                   .steps = &story->steps};

    introduce(story, &narrator);
    story->start = stretch->slow.start;
    story->usual = stretch->usual;
    story->elapsed = tell_subject(narrator);
    if (!stretch->typical.elapsed)
        return;
    narrator.subject = &stretch->typical;
    narrator.steps = &story->typical;
    tell_subject(narrator);
}

void kp_story_release(struct kp_story *story)
{
    kp_vec_release(&story->steps);
    kp_vec_release(&story->typical);
    kp_names_release(&story->texts);
}

bool kp_story_is_like(const struct kp_story *a, const struct kp_story *b)
{
    return kp_equal(a->kind, b->kind) && kp_equal(a->symbol, b->symbol) &&
           kp_equal(a->device, b->device) && kp_equal(a->operation, b->operation);
}
