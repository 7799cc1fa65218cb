#include "trace/ftrace/tracer.h"

#include <assert.h>

#include "base/file.h"
#include "base/text.h"
#include "event/tracepoint.h"

static void remove_remains(const struct kp_tracer *tracer)
{
    KP_AUTO_STRINGS struct kp_strings dead = {0};
    KP_AUTO_STRINGS struct kp_strings groups = {0};

    kp_top_level_recover(tracer->top, KP_TOP_LEVEL_FILE);
    kp_instance_remove_dead(tracer->root, &dead);
    kp_tracefs_take_list(tracefs_event_systems(NULL), &groups);
    KP_EACH(group, &groups) {
        KP_AUTO_FREE char *instance = kp_format("instances/%s", *group);

        if (kp_is_trace_name(*group) && !tracefs_dir_exists(tracer->top, instance) &&
            kp_probes_remove_group(tracer->top, *group))
            kp_strings_add_new(&dead, *group);
    }
    KP_EACH(name, &dead)
        if (!kp_ends_with(*name, "_graph"))
            kp_note(tracer->options.notes,
                    "removed the probes that a killed trace (pid %s) left behind",
                    *name + strlen(KP_TRACE_PREFIX));
}

static bool offers_graph(struct tracefs_instance *dir)
{
    KP_AUTO_FREE char *tracers = kp_tracefs_read(dir, "available_tracers");

    return strstr(tracers, "function_graph");
}

/* An error is the reason why function_graph cannot be used. */
static struct kp_error *take_graph(struct kp_tracer *tracer)
{
    KP_AUTO_FREE char *name = kp_format("%s_graph", tracer->name);
    const char *limit = kp_top_level_find_graph_limit(tracer->top);

    if (!offers_graph(tracer->top))
        return kp_error_new("this kernel has no function_graph tracer");
    if (limit)
        return kp_error_new("someone else is using ftrace (see its %s)", limit);
    KP_TRY(kp_filter_read(&tracer->filter, tracer->top));
    if (offers_graph(tracer->events->dir))
        KP_TRY(kp_instance_create(tracer->root, name, &tracer->graph_instance));
    else
        KP_TRY(kp_top_level_borrow(tracer->top, KP_TOP_LEVEL_FILE, tracer->options.marker,
                                   &tracer->top_level));
    assert(!tracer->top_level != !tracer->graph_instance);
    tracer->graph = tracer->top_level ? tracer->top : tracer->graph_instance->dir;
    return NULL;
}

/* Its prepare_ftrace_return() gives up where unwinding a frame leaves the stack pointer as it is.
 */
static struct kp_error *check_architecture(void)
{
#ifdef __arm__
    return kp_error_new("function_graph misses the functions that have no frame on 32-bit ARM");
#else
    return NULL;
#endif
}

static struct kp_error *choose_method(struct kp_tracer *tracer)
{
    KP_AUTO_ERROR struct kp_error *obstacle = NULL;

    if (!tracer->options.probes)
        obstacle = check_architecture();
    if (!tracer->options.probes && !obstacle)
        obstacle = take_graph(tracer);
    if (obstacle)
        tracer->why_not_graph = kp_strdup(obstacle->message);
    if (kp_tracer_uses_graph(tracer) || tracefs_file_exists(tracer->top, "kprobe_events"))
        return NULL;
    return kp_error_new("%s%sthis kernel has no kprobe events; use one built with "
                        "CONFIG_FUNCTION_GRAPH_TRACER and CONFIG_KPROBE_EVENTS",
                        obstacle ? obstacle->message : "", obstacle ? ", and " : "");
}

static struct kp_error *create_events_instance(struct kp_tracer *tracer)
{
    /* Before 6.7 (a1f157c7a3bb), sizing any instance stops the top level from ever growing. */
    KP_AUTO_FREE char *top = kp_tracefs_read(tracer->top, "buffer_size_kb");
    uint64_t top_size = strstr(top, "expanded") ? kp_top_level_buffer_size(tracer->top) : 0;

    KP_TRY(kp_instance_create(tracer->root, tracer->name, &tracer->events));
    tracer->clock = kp_instance_choose_clock(tracer->events);
    struct kp_error *error =
        kp_instance_configure(tracer->events->dir, tracer->clock, tracer->options.buffer_size);

    kp_top_level_set_buffer_size(tracer->top, top_size);
    return error;
}

struct kp_error *kp_tracer_create(const struct kp_tracer_options *options,
                                  struct kp_tracer **result)
{
    KP_AUTO(kp_tracer) tracer = KP_NEW(struct kp_tracer);

    *tracer = (struct kp_tracer){
        .options = *options, .root = -1, .name = kp_format(KP_TRACE_PREFIX "%d", getpid())};
    KP_TRY(kp_tracefs_open(&tracer->root));
    tracer->top = kp_tracefs_adopt(tracer->root);
    tracer->probes = (struct kp_probes){.top = tracer->top, .group = tracer->name};
    remove_remains(tracer);
    KP_TRY(create_events_instance(tracer));
    KP_TRY(choose_method(tracer));
    *result = KP_TAKE(tracer);
    return NULL;
}

void kp_tracer_destroy(struct kp_tracer *tracer)
{
    if (!tracer)
        return;
    bool may_have_probes = tracer->events;

    kp_trace_buffers_release(&tracer->buffers);
    kp_top_level_destroy(tracer->top_level);
    kp_instance_destroy(tracer->graph_instance);
    kp_instance_destroy(tracer->events);
    if (may_have_probes && !kp_probes_remove_group(tracer->top, tracer->name))
        kp_warn(tracer->options.notes,
                "another tracer is using the probes of %s; the next kp_calls removes them",
                tracer->name);
    tracefs_instance_free(tracer->top);
    kp_close(&tracer->root);
    kp_trace_decoder_release(&tracer->decoder);
    kp_filter_release(&tracer->filter);
    free(tracer->probes.functions.at);
    free(tracer->why_not_graph);
    free(tracer->name);
    free(tracer);
}

static struct kp_error *learn(struct kp_tracer *tracer, const char *group, const char *event,
                              enum kp_trace_event_type type)
{
    KP_AUTO_FREE char *format = tracefs_event_file_read(tracer->top, group, event, "format", NULL);

    if (!format)
        return kp_error_new("this kernel has no event %s:%s", group, event);
    return kp_trace_decoder_add(&tracer->decoder, event, type, format);
}

static struct kp_error *enable(struct kp_tracer *tracer, const char *group, const char *event,
                               enum kp_trace_event_type type)
{
    KP_TRY(learn(tracer, group, event, type));
    if (tracefs_event_file_write(tracer->events->dir, group, event, "enable", "1") >= 0)
        return NULL;
    return kp_error_advise(kp_error_os(errno, "cannot enable the event %s:%s", group, event),
                           "check that the sysctl kernel.ftrace_enabled is 1, and see dmesg");
}

/*
 * Arming a probe patches the kernel's code, which is slow. With the events enabled from the first
 * probe on, each is armed as it is added, and the work can be followed and interrupted.
 */
static bool enable_probes_once(struct kp_tracer *tracer)
{
    KP_AUTO_FREE char *name = kp_format("events/%s/call/enable", tracer->name);

    return kp_tracefs_holds(tracer->events->dir, name, "1") ||
           (kp_succeeded(enable(tracer, tracer->name, "back", KP_TRACE_RETURN)) &&
            kp_succeeded(enable(tracer, tracer->name, "call", KP_TRACE_CALL)));
}

bool kp_tracer_add(struct kp_tracer *tracer, const char *name, const char *module, uint64_t address)
{
    if (kp_tracer_uses_graph(tracer))
        return kp_filter_add(&tracer->filter, name, module, KP_FILTER_TIMES);
    return kp_probes_add(&tracer->probes, address) && enable_probes_once(tracer);
}

void kp_tracer_record_caller(struct kp_tracer *tracer, const char *name, const char *module)
{
    if (kp_tracer_uses_graph(tracer))
        tracer->records_callers |= kp_filter_add(&tracer->filter, name, module, KP_FILTER_CALLERS);
}

bool kp_tracer_await(struct kp_tracer *tracer, const char *pattern, const char *module)
{
    if (!kp_tracer_uses_graph(tracer))
        return kp_probes_await(&tracer->probes, module, pattern) && enable_probes_once(tracer);
    kp_filter_await(&tracer->filter, pattern, module);
    return true;
}

bool kp_tracer_mark_exits(struct kp_tracer *tracer)
{
    return kp_probes_add_exit_marks(&tracer->probes) &&
           tracefs_event_file_write(tracer->events->dir, tracer->name, "going", "filter",
                                    KP_PROBES_GOING_FILTER) >= 0 &&
           kp_succeeded(enable(tracer, tracer->name, "going", KP_TRACE_EXIT_END)) &&
           kp_succeeded(enable(tracer, tracer->name, "unload", KP_TRACE_EXIT_BEGIN));
}

/* x86's own interrupts, such as the timer's, pass no handler that the general events see. */
static void enable_vectors(struct kp_tracer *tracer)
{
    KP_AUTO_STRINGS struct kp_strings events = {0};

    kp_tracefs_take_list(tracefs_system_events(NULL, "irq_vectors"), &events);
    KP_EACH(event, &events) {
        if (kp_ends_with(*event, "_entry"))
            kp_error_destroy(enable(tracer, "irq_vectors", *event, KP_TRACE_HARDIRQ_BEGIN));
        if (kp_ends_with(*event, "_exit"))
            kp_error_destroy(enable(tracer, "irq_vectors", *event, KP_TRACE_HARDIRQ_END));
    }
}

static struct kp_error *enable_events(struct kp_tracer *tracer)
{
    static const struct {
        const char *group, *event;
        enum kp_trace_event_type type;
    } events[] = {{"sched", "sched_switch", KP_TRACE_SWITCH},
                  {"sched", "sched_wakeup", KP_TRACE_WAKEUP},
                  {"sched", "sched_process_fork", KP_TRACE_FORK},
                  {"irq", "irq_handler_entry", KP_TRACE_HARDIRQ_BEGIN},
                  {"irq", "irq_handler_exit", KP_TRACE_HARDIRQ_END},
                  {"irq", "softirq_entry", KP_TRACE_SOFTIRQ_BEGIN},
                  {"irq", "softirq_exit", KP_TRACE_SOFTIRQ_END},
                  {"module", "module_load", KP_TRACE_MODULE_LOAD},
                  {"module", "module_free", KP_TRACE_MODULE_FREE},
                  {"initcall", "initcall_finish", KP_TRACE_INIT_END}};

    enable_vectors(tracer);
    for (size_t i = 0; i < KP_COUNT(events); i++)
        if (events[i].type != KP_TRACE_WAKEUP || tracer->options.wakeups)
            KP_TRY(enable(tracer, events[i].group, events[i].event, events[i].type));
    return NULL;
}

static struct kp_error *set_tracer(struct tracefs_instance *dir, const char *name)
{
    if (tracefs_instance_file_write(dir, "current_tracer", name) >= 0)
        return NULL;
    struct kp_error *error = kp_error_os(errno, "cannot start ftrace's %s tracer", name);

    if (error->code == EBUSY)
        return kp_error_advise(error, "another program is reading its trace_pipe; use --probes");
    return kp_error_advise(error, "see dmesg, or use --probes");
}

static struct kp_error *attach_graph(struct kp_tracer *tracer)
{
    KP_TRY(learn(tracer, "ftrace", "funcgraph_entry", KP_TRACE_CALL));
    KP_TRY(learn(tracer, "ftrace", "funcgraph_exit", KP_TRACE_RETURN));
    KP_TRY(kp_filter_apply(&tracer->filter, KP_FILTER_TIMES, tracer->graph));
    KP_TRY(kp_instance_configure(tracer->graph, tracer->clock, tracer->options.buffer_size));
    KP_TRY(set_tracer(tracer->graph, "function_graph"));
    KP_TRY(kp_trace_buffers_open(&tracer->buffers, tracer->graph));
    if (!tracer->records_callers)
        return NULL;
    /* ftrace calls its newest user first, so this one's time falls outside the graph's stamps. */
    KP_TRY(learn(tracer, "ftrace", "function", KP_TRACE_CALLER));
    KP_TRY(kp_filter_apply(&tracer->filter, KP_FILTER_CALLERS, tracer->events->dir));
    return set_tracer(tracer->events->dir, "function");
}

struct kp_error *kp_tracer_attach(struct kp_tracer *tracer)
{
    assert(!tracer->buffers.all.count); /* an open buffer keeps the tracer from being set */
    if (kp_tracer_uses_graph(tracer))
        KP_TRY(attach_graph(tracer));
    KP_TRY(enable_events(tracer));
    return kp_trace_buffers_open(&tracer->buffers, tracer->events->dir);
}

static uint64_t count_overruns(struct tracefs_instance *dir)
{
    if (!dir)
        return 0;
    return kp_tracefs_sum_stat(dir, "overrun") + kp_tracefs_sum_stat(dir, "commit overrun") +
           kp_tracefs_sum_stat(dir, "dropped events");
}

/*
 * The events that the kernel has handed out, less those that arrived here, modulo 2^64. This stays
 * the same unless another program reads the buffers, or something clears them: `echo >trace`, or
 * the unload of a module whose tracepoints were once enabled (trace_module_remove_events()).
 */
static uint64_t count_read_by_others(const struct kp_tracer *tracer)
{
    uint64_t handed_out = kp_tracefs_sum_stat(tracer->events->dir, "read events");

    if (tracer->graph)
        handed_out += kp_tracefs_sum_stat(tracer->graph, "read events");
    return handed_out - tracer->buffers.records;
}

/*
 * Calls come last and go first, so that the other events cover all of them. Turning the function
 * tracer on clears its instance, totals and all: see function_trace_start() in kernel/trace.
 */
struct kp_error *kp_tracer_start(struct kp_tracer *tracer)
{
    uint64_t before = count_overruns(tracer->events->dir);

    if (!tracer->graph)
        kp_probes_read_misses(&tracer->probes, true);
    if (tracefs_trace_on(tracer->events->dir) != 0)
        return kp_error_os(errno, "cannot turn tracing on");
    uint64_t after = count_overruns(tracer->events->dir);

    tracer->overruns[0].at_start = tracer->records_callers ? after : before;
    tracer->overruns[1].at_start = count_overruns(tracer->graph);
    tracer->read_by_others = count_read_by_others(tracer);
    if (tracer->graph && tracefs_trace_on(tracer->graph) != 0)
        return kp_error_os(errno, "cannot turn tracing on");
    return NULL;
}

void kp_tracer_stop(struct kp_tracer *tracer)
{
    tracer->retuned =
        tracer->top_level && !kp_top_level_is_untouched(tracer->top_level, tracer->options.marker);
    if (tracer->graph && !tracer->retuned)
        tracefs_trace_off(tracer->graph);
    tracefs_trace_off(tracer->events->dir);
    if (!tracer->graph)
        kp_probes_read_misses(&tracer->probes, false);
    tracer->overruns[0].at_stop = count_overruns(tracer->events->dir);
    tracer->overruns[1].at_stop = count_overruns(tracer->graph);
}

struct kp_tracer_losses kp_tracer_losses(const struct kp_tracer *tracer)
{
    return (struct kp_tracer_losses){.overruns = kp_kernel_count_growth(tracer->overruns[0]) +
                                                 kp_kernel_count_growth(tracer->overruns[1]),
                                     .skipped_probes = kp_probes_missed(&tracer->probes),
                                     .undecoded = tracer->decoder.undecoded,
                                     .disturbed = tracer->retuned || count_read_by_others(tracer) !=
                                                                         tracer->read_by_others};
}

uint64_t kp_tracer_now(const struct kp_tracer *tracer)
{
    return kp_tracefs_now(tracer->events->dir);
}

void kp_tracer_read(struct kp_tracer *tracer, uint64_t until, kp_trace_visitor *visit,
                    void *context)
{
    kp_trace_buffers_read(&tracer->buffers, &tracer->decoder, until, UINT64_MAX, visit, context);
}
