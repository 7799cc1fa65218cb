#include "daemon/source/extra_sources.h"

#include "daemon/source/bpf_memory.h"
#include "daemon/source/bpf_waits.h"
#include "daemon/source/perf_waits.h"
#include "kernel/bpf.h"

#ifdef HAVE_BPF
#define IF_BUILT(function) function
#else
#define IF_BUILT(function) NULL
#endif

/* A kind has a source with BPF, one with perf's rings, or both. Each adds itself if it works. */
static const struct extra_source {
    struct kp_error *(*with_bpf)(const struct source_request *request);
    struct kp_error *(*with_perf)(const struct source_request *request);
    enum kp_note_code perf_note; /* what is worse with perf; its argument is why BPF failed */
    const char *needs;
} extra_sources[KP_STACK_KINDS] = {
    [KP_STACK_WAITS] = {.with_bpf = IF_BUILT(bpf_waits_add),
                        .with_perf = perf_waits_add,
                        .perf_note = KP_NOTE_WAITS_WITHOUT_BPF,
                        .needs = "root"},
    [KP_STACK_QUEUE_DELAYS] = {.with_bpf = IF_BUILT(bpf_queues_add), .needs = "root and BPF"},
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

static struct kp_error *add_source(const struct source_request *request,
                                   const struct extra_source *source)
{
    KP_AUTO(kp_error) no_bpf = add_with_bpf(request, source);

    if (!no_bpf || !source->with_perf)
        return KP_TAKE(no_bpf);
    KP_AUTO(kp_error) no_perf = source->with_perf(request);

    if (no_perf)
        return kp_error_new("%s, and %s", no_bpf->message, no_perf->message);
    if (source->perf_note)
        sources_add_note(request->sources, KP_RUN_NOTE(source->perf_note, no_bpf->message));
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
    sources_add_note(sources, &(struct kp_run_note){.code = KP_NOTE_NOT_RECORDED,
                                                    .unrecorded = kp_kinds[kind].recorded,
                                                    .arguments = {what, why}});
}

void extra_sources_add(const struct source_request *request)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        if (!kp_recording_options_ask_for(request->options, kind))
            continue;
        KP_AUTO(kp_error) error = add_source(request, &extra_sources[kind]);

        if (error)
            note_not_recorded(request->sources, kind, error);
        else
            kp_recorder_run(request->sources->recorder)->recorded |= kp_kinds[kind].recorded;
    }
}
