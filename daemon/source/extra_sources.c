#include "daemon/source/extra_sources.h"

#include "daemon/source/bpf_memory.h"
#include "daemon/source/bpf_waits.h"
#include "daemon/source/perf_waits.h"

#ifndef HAVE_BPF
#define WITHOUT_BPF(...) kp_error_new("this kprof was built without BPF")
#define bpf_waits_add WITHOUT_BPF
#define bpf_queues_add WITHOUT_BPF
#define bpf_memory_add(sources, kernel) ((void)(kernel), WITHOUT_BPF())
#endif

static struct kp_error *check_bpf(const struct kp_recording_options *options,
                                  const struct kp_symtab *kernel, bool in_pid_namespace)
{
    if (options->no_bpf)
        return kp_error_new("--no-bpf");
    if (in_pid_namespace)
        return kp_error_new("BPF does not number tasks as this PID namespace does");
    return kernel->symbols.count ? NULL : kp_error_new("the kernel hides its addresses");
}

/* Takes `reason` over. */
static void note_not_recorded(const struct sources *sources, uint64_t recorded, const char *what,
                              char *reason)
{
    sources_add_note(sources, &(struct kp_run_note){.code = KP_NOTE_NOT_RECORDED,
                                                    .unrecorded = recorded,
                                                    .arguments = {what, reason}});
    free(reason);
}

static uint64_t add_waits(struct sources *sources, const struct kp_error *obstacle,
                          bool in_pid_namespace)
{
    KP_AUTO(kp_error)
    no_waits = obstacle ? kp_error_new("%s", obstacle->message) : bpf_waits_add(sources);
    KP_AUTO(kp_error)
    no_queues = obstacle ? kp_error_new("%s", obstacle->message) : bpf_queues_add(sources);
    KP_AUTO(kp_error) no_switches = no_waits ? perf_waits_add(sources, !in_pid_namespace) : NULL;

    if (no_switches)
        note_not_recorded(
            sources, KP_RECORDED_WAITS | KP_RECORDED_QUEUE_DELAYS, "waits",
            kp_format("%s, and %s; run it as root", no_waits->message, no_switches->message));
    else if (no_waits)
        sources_add_note(sources, KP_RUN_NOTE(KP_NOTE_WAITS_WITHOUT_BPF, no_waits->message));
    if (no_queues && !no_switches)
        note_not_recorded(sources, KP_RECORDED_QUEUE_DELAYS, "queue delays",
                          kp_format("they need BPF: %s", no_queues->message));
    return (no_switches ? 0U : KP_RECORDED_WAITS) | (no_queues ? 0U : KP_RECORDED_QUEUE_DELAYS);
}

static uint64_t add_memory(struct sources *sources, const struct kp_error *obstacle,
                           const struct kp_symtab *kernel)
{
    KP_AUTO(kp_error)
    error = obstacle ? kp_error_new("%s", obstacle->message) : bpf_memory_add(sources, kernel);

    if (error)
        note_not_recorded(
            sources, KP_RECORDED_ALLOCATIONS, "allocations",
            kp_format("that needs root, BPF and Linux 6.1 or later: %s", error->message));
    return error ? 0 : KP_RECORDED_ALLOCATIONS;
}

void extra_sources_add(struct sources *sources, const struct kp_recording_options *options,
                       const struct kp_symtab *kernel, bool in_pid_namespace)
{
    KP_AUTO(kp_error) obstacle = check_bpf(options, kernel, in_pid_namespace);
    struct kp_run *run = kp_recorder_run(sources->recorder);

    if (options->waits)
        run->recorded |= add_waits(sources, obstacle, in_pid_namespace);
    if (options->memory)
        run->recorded |= add_memory(sources, obstacle, kernel);
}
