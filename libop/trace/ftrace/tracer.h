/*
 * All that a trace sets up in the kernel, and the stream of events that comes of it.
 *
 * function_graph gives the entries and returns. It runs in a private instance, or in the borrowed
 * top level on a kernel that allows it only there (top_level.h). Another instance has the
 * scheduler's and the interrupts' events, which tell whose time passes, and the function tracer,
 * which tells callers. Where function_graph would disturb someone, kprobes in that instance take
 * the place of both.
 *
 * In order: create; add and await functions; attach; start, read and stop any number of times.
 * Destroying it at any point leaves tracing as it was found.
 */
#ifndef KP_TRACE_FTRACE_TRACER_H
#define KP_TRACE_FTRACE_TRACER_H

#include "trace/ftrace/buffers.h"
#include "trace/ftrace/filter.h"
#include "trace/ftrace/instance.h"
#include "trace/ftrace/probes.h"
#include "trace/ftrace/top_level.h"

/* The tracer copies it, and borrows the marker and the notes for as long as it lives. */
struct kp_tracer_options {
    uint64_t buffer_size; /* of each CPU's buffer */
    bool probes;          /* do not try function_graph */
    bool wakeups;         /* tell sleep from waiting for a CPU */
    const char *marker;   /* a kernel function that will be added, by which a filter is known */
    const struct kp_notes *notes;
};

/* It owns all that it has set up in the kernel. The trace owns it. */
struct kp_tracer {
    struct kp_tracer_options options;
    int root; /* tracefs, open */
    struct tracefs_instance *top;
    char *name;
    const char *clock;
    struct kp_instance *events;
    struct kp_instance *graph_instance; /* at most one of these two is set */
    struct kp_top_level *top_level;
    struct tracefs_instance *graph; /* the directory of whichever that is, or NULL with kprobes */
    char *why_not_graph;            /* NULL unless kprobes are used without being asked for */
    bool records_callers;
    struct kp_filter filter;
    struct kp_probes probes;
    struct kp_trace_decoder decoder;
    struct kp_trace_buffers buffers;
    struct kp_kernel_count overruns[2]; /* of the events' buffers, and of function_graph's */
    uint64_t read_by_others;            /* at the start: see kp_tracer_losses() */
    bool retuned; /* someone changed the borrowed top level before tracing was stopped */
};

/* What was lost between a start and a stop. */
struct kp_tracer_losses {
    uint64_t overruns;       /* events that found a buffer full */
    uint64_t skipped_probes; /* events that the kernel passed over */
    uint64_t undecoded;
    bool disturbed; /* someone else has taken events away, and nothing tells how many */
};

/* Also removes what killed traces left behind. */
KP_RESULT kp_tracer_create(const struct kp_tracer_options *options, struct kp_tracer **result);
void kp_tracer_destroy(struct kp_tracer *tracer);
KP_DEFINE_AUTO(kp_tracer)

static inline bool kp_tracer_uses_graph(const struct kp_tracer *tracer)
{
    return tracer->graph;
}

/* False if the kernel does not let it be traced. `module` is "" for the kernel. */
bool kp_tracer_add(struct kp_tracer *tracer, const char *name, const char *module,
                   uint64_t address);
/* Has each call of an added function come with its caller, as it always does with kprobes. */
void kp_tracer_record_caller(struct kp_tracer *tracer, const char *name, const char *module);
/* Adds functions of a module that is yet to load: a glob, but with kprobes only a name. */
bool kp_tracer_await(struct kp_tracer *tracer, const char *pattern, const char *module);
/* Adds KP_TRACE_EXIT_BEGIN and _END. False if this kernel cannot give them. */
bool kp_tracer_mark_exits(struct kp_tracer *tracer);
KP_RESULT kp_tracer_attach(struct kp_tracer *tracer);

KP_RESULT kp_tracer_start(struct kp_tracer *tracer);
void kp_tracer_stop(struct kp_tracer *tracer);
/* Call it after the stop, when all events have been read. */
struct kp_tracer_losses kp_tracer_losses(const struct kp_tracer *tracer);
/* The time on the clock that events are stamped by. */
uint64_t kp_tracer_now(const struct kp_tracer *tracer);
/* Visits the events up to a time, in order. */
void kp_tracer_read(struct kp_tracer *tracer, uint64_t until, kp_trace_visitor *visit,
                    void *context);

#endif
