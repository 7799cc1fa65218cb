#include "view/stalls/narrator.h"

#include "profile/query/attribution.h"
#include "view/figures.h"

static const struct kp_block *tables_of(const struct kp_narrator *narrator)
{
    return narrator->stall->stretch->tables;
}

static uint32_t caller_of(const struct kp_narrator *narrator, uint32_t node)
{
    return tables_of(narrator)->nodes.at[node].parent;
}

static const char *keep_formatted(const struct kp_narrator *narrator, const char *format,
                                  va_list arguments) KP_PRINTF(2, 0);

static const char *keep_formatted(const struct kp_narrator *narrator, const char *format,
                                  va_list arguments)
{
    KP_AUTO_FREE char *text = kp_vformat(format, arguments);

    return kp_names_keep(narrator->texts, text);
}

const char *kp_phrase(const struct kp_narrator *narrator, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = keep_formatted(narrator, format, arguments);

    va_end(arguments);
    return text;
}

const char *kp_length_phrase(const struct kp_narrator *narrator, uint64_t nanoseconds)
{
    return kp_names_keep(narrator->texts, kp_duration_text((double)nanoseconds).text);
}

const char *kp_task_phrase(const struct kp_narrator *narrator, uint32_t task)
{
    const struct kp_task *known = &tables_of(narrator)->tasks.at[task];

    if (!known->tid)
        return "idle";
    return kp_phrase(narrator, "%s/%u", kp_nonempty_or(known->comm, "task"), known->tid);
}

static uint32_t function_of(const struct kp_narrator *narrator, uint32_t node)
{
    return kp_symbolizer_function(narrator->symbolizer, narrator->stall->locations[node]);
}

const char *kp_function_phrase(const struct kp_narrator *narrator, uint32_t node)
{
    if (node == KP_NONE)
        return "unknown code";
    uint32_t function = function_of(narrator, node);

    return kp_names_keep(narrator->texts, narrator->symbolizer->functions.at[function].name);
}

static const char *line_phrase(const struct kp_narrator *narrator, uint32_t node)
{
    if (node == KP_NONE)
        return "";
    uint32_t line = kp_symbolizer_line(narrator->symbolizer, narrator->stall->locations[node]);
    const struct kp_position *own = &narrator->symbolizer->lines.at[line].own;
    KP_AUTO_FREE char *text = kp_position_text(own, false);

    return own->line ? kp_names_keep(narrator->texts, text) : "";
}

const char *kp_site_phrase(const struct kp_narrator *narrator, uint32_t node)
{
    const char *function = kp_function_phrase(narrator, node), *line = line_phrase(narrator, node);

    return *line ? kp_phrase(narrator, "%s (%s)", function, line) : function;
}

const char *kp_handler_phrase(const struct kp_narrator *narrator, const struct kp_handler_run *run)
{
    static const char *const words[KP_HANDLER_TYPES] = {
        [KP_HANDLER_HARDIRQ] = "interrupt", [KP_HANDLER_THREADED] = "interrupt thread",
        [KP_HANDLER_NAPI] = "NAPI poll",    [KP_HANDLER_TASKLET] = "tasklet",
        [KP_HANDLER_TIMER] = "timer",       [KP_HANDLER_WORK] = "work item"};
    const struct kp_stretch_event *event = run->event;
    const struct kp_block *tables = tables_of(narrator);

    if (event->detail > KP_HANDLER_NAPI || !event->value || event->value > tables->devices.count)
        return words[event->detail];
    return kp_phrase(narrator, "%s %s", words[event->detail],
                     tables->devices.at[event->value - 1].name);
}

static uint32_t image_of(const struct kp_narrator *narrator, uint32_t node)
{
    return kp_profile_image_of(narrator->symbolizer->profile, narrator->stall->locations[node]);
}

static bool is_any_drivers(const struct kp_narrator *narrator, uint32_t node)
{
    return kp_is_driver(narrator->symbolizer->profile->images.at[image_of(narrator, node)]);
}

bool kp_node_is_drivers(const struct kp_narrator *narrator, uint32_t node)
{
    const struct kp_profile *profile = narrator->symbolizer->profile;
    uint32_t owner = narrator->stall->stretch->owner;

    if (node == KP_NONE)
        return false;
    if (owner != KP_NONE && is_any_drivers(narrator, owner)) {
        if (image_of(narrator, owner) == image_of(narrator, node))
            return true;
        if (!profile->images.narrowed)
            return false;
    }
    return kp_location_is_drivers(profile, narrator->stall->locations[node]);
}

static uint32_t find_in_driver(const struct kp_narrator *narrator, uint32_t stack, bool outermost)
{
    uint32_t own = KP_NONE, any = KP_NONE;

    for (uint32_t node = stack; node != KP_NONE; node = caller_of(narrator, node)) {
        if (kp_node_is_drivers(narrator, node) && (outermost || own == KP_NONE))
            own = node;
        if (is_any_drivers(narrator, node) && (outermost || any == KP_NONE))
            any = node;
    }
    return own != KP_NONE ? own : any;
}

uint32_t kp_innermost_in_driver(const struct kp_narrator *narrator, uint32_t stack)
{
    return find_in_driver(narrator, stack, false);
}

uint32_t kp_outermost_in_driver(const struct kp_narrator *narrator, uint32_t stack)
{
    return find_in_driver(narrator, stack, true);
}

/* Where no driver has a frame, the first function that is no part of the scheduler or of a lock. */
static uint32_t find_caller(const struct kp_narrator *narrator, uint32_t stack)
{
    uint32_t node = kp_innermost_in_driver(narrator, stack);

    if (node != KP_NONE)
        return node;
    for (node = stack; caller_of(narrator, node) != KP_NONE; node = caller_of(narrator, node))
        if (!kp_function_roles(narrator->symbolizer, function_of(narrator, node)))
            break;
    return node;
}

const char *kp_call_phrase(const struct kp_narrator *narrator, uint32_t *node)
{
    uint32_t callee = *node;

    if (callee == KP_NONE)
        return kp_function_phrase(narrator, callee);
    *node = find_caller(narrator, callee);
    if (callee == *node)
        return kp_site_phrase(narrator, *node);
    while (caller_of(narrator, callee) != *node)
        callee = caller_of(narrator, callee);
    return kp_phrase(narrator, "%s, called by %s", kp_function_phrase(narrator, callee),
                     kp_site_phrase(narrator, *node));
}

struct kp_story_step *kp_narrate(struct kp_narrator *narrator, struct kp_cue cue,
                                 const char *format, ...)
{
    const struct kp_story_step *last = kp_vec_last_or_null(narrator->steps);
    uint64_t start = narrator->subject->start;
    struct kp_story_step step = {
        .offset = last ? KP_MAX(KP_MAX(cue.time, start) - start, last->offset) : 0,
        .symbol = cue.node == KP_NONE ? "" : kp_function_phrase(narrator, cue.node),
        .line = cue.has_no_line ? "" : line_phrase(narrator, cue.node),
        .task = cue.task == KP_NONE ? "" : kp_task_phrase(narrator, cue.task),
        .location = cue.node == KP_NONE ? KP_NONE : narrator->stall->locations[cue.node],
        .cpu = cue.cpu,
        .depth = narrator->depth};
    va_list arguments;

    va_start(arguments, format);
    step.what = keep_formatted(narrator, format, arguments);
    va_end(arguments);
    kp_vec_push(narrator->steps, step);
    return kp_vec_last(narrator->steps);
}
