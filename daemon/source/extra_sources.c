#include "daemon/source/extra_sources.h"

#include "daemon/source/bpf_memory.h"
#include "daemon/source/bpf_spans.h"
#include "daemon/source/bpf_waits.h"
#include "daemon/source/perf_spans.h"
#include "daemon/source/perf_waits.h"
#include "kernel/bpf.h"

#ifdef HAVE_BPF
#define IF_BUILT(function) function
#else
#define IF_BUILT(function) NULL
#endif

/* One source records every kind of span. */
#define SPANS                                                                                      \
    {                                                                                              \
        .with_bpf = IF_BUILT(bpf_spans_add), .with_perf = perf_spans_add,                          \
        .perf_note = KP_NOTE_SPANS_WITHOUT_BPF, .note_is_about = KP_RECORDED_HANDLERS,             \
        .needs = "root and tracepoints"                                                            \
    }

/* A kind has a source with BPF, one with perf's rings, or both. Each adds itself if it works. */
static const struct extra_source {
    struct kp_error *(*with_bpf)(const struct source_request *request);
    struct kp_error *(*with_perf)(const struct source_request *request);
    enum kp_note_code perf_note; /* what is worse with perf; its argument is why BPF failed */
    uint64_t note_is_about; /* the KP_RECORDED_* bits whose reports have that note; 0 for all */
    const char *needs;
} extra_sources[KP_STACK_KINDS] = {
    [KP_STACK_WAITS] = {.with_bpf = IF_BUILT(bpf_waits_add),
                        .with_perf = perf_waits_add,
                        .perf_note = KP_NOTE_WAITS_WITHOUT_BPF,
                        .needs = "root"},
    [KP_STACK_QUEUE_DELAYS] = SPANS,
    [KP_STACK_HANDLERS] = SPANS,
    [KP_STACK_ALLOCATIONS] = {.with_bpf = IF_BUILT(bpf_memory_add),
                              .needs = "root, BPF and Linux 6.1 or later"},
};

static struct kp_error *add_with_bpf(const struct source_request *request,
                                     const struct extra_source *source)
{
    if (request->options->no_bpf)
        return kp_error_new("--no-bpf");
    if (request->in_pid_namespace)
        return kp_error_new("BPF does not number tasks as this PID namespace does");
    if (!request->kernel->symbols.count)
        return kp_error_new("the kernel hides its addresses");
    KP_TRY(kp_bpf_prepare());
    if (!source->with_bpf)
        return kp_error_new("kprof has no BPF program for them");
    return source->with_bpf(request);
}

/* The log and the terminal hear only of what was asked for. */
static void add_note(const struct sources *sources, enum kp_stack_kind kind,
                     const struct kp_run_note *note)
{
    if (kp_kinds[kind].option)
        sources_add_note(sources, note);
    else
        kp_recorder_note(sources->recorder, note);
}

/* `explicit` has only what was asked for by name, as the rest is too costly without BPF. */
static struct kp_error *add_source(const struct source_request *request,
                                   const struct source_request *explicit, enum kp_stack_kind kind)
{
    const struct extra_source *source = &extra_sources[kind];
    KP_AUTO(kp_error) no_bpf = add_with_bpf(request, source);

    if (!no_bpf || !source->with_perf || !kp_recording_options_ask_for(explicit->options, kind))
        return KP_TAKE(no_bpf);
    KP_AUTO(kp_error) no_perf = source->with_perf(explicit);

    if (no_perf)
        return kp_error_new("%s, and %s", no_bpf->message, no_perf->message);
    if (source->perf_note)
        add_note(request->sources, kind,
                 &(struct kp_run_note){.code = source->perf_note,
                                       .unrecorded = source->note_is_about,
                                       .arguments = {no_bpf->message}});
    return NULL;
}

static void note_not_recorded(const struct sources *sources, enum kp_stack_kind kind,
                              const struct kp_error *error)
{
    KP_AUTO_FREE char *what = kp_strdup(kp_kinds[kind].name);
    KP_AUTO_FREE char *why =
        kp_format("that needs %s: %s", extra_sources[kind].needs, error->message);

    for (char *dash = what; (dash = strchr(dash, '-'));)
        *dash = ' ';
    const struct kp_run_note note = {.code = KP_NOTE_NOT_RECORDED,
                                     .unrecorded = kp_kinds[kind].recorded,
                                     .arguments = {what, why}};

    add_note(sources, kind, &note);
}

static bool is_wanted(const struct source_request *request, enum kp_stack_kind kind)
{
    if (!extra_sources[kind].needs ||
        (kp_recorder_run(request->sources->recorder)->recorded & kp_kinds[kind].recorded))
        return false;
    if (request->follows_process && !kp_kinds[kind].option)
        return false;
    return kp_recording_options_ask_for(request->options, kind);
}

void extra_sources_add(const struct source_request *request)
{
    struct kp_recording_options named = *request->options;
    struct source_request explicit = *request;

    named.cheap_waits = false;
    explicit.options = &named;
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        if (!is_wanted(request->follows_process ? &explicit : request, kind))
            continue;
        KP_AUTO(kp_error) error = add_source(request, &explicit, kind);

        if (!error)
            kp_recorder_run(request->sources->recorder)->recorded |= kp_kinds[kind].recorded;
        else if (kp_recording_options_ask_for(&named, kind))
            note_not_recorded(request->sources, kind, error);
    }
    kp_bpf_finish();
}
