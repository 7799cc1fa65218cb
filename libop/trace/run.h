/*
 * One run of kp_calls. An event's way: the kernel's buffers (tracer.h), the resolver, the tally,
 * and at the end summary.h, which makes the result.
 *
 * In order: kp_calls_run_set_up() in setup.h; start; catch up until it is time; stop; summarize.
 * Releasing it at any point leaves tracing as it was found.
 */
#ifndef KP_TRACE_RUN_H
#define KP_TRACE_RUN_H

#include "image/elf_file.h"
#include "trace/count/tally.h"
#include "trace/target/resolver.h"

/* The command owns it, and does not change it while a run borrows it. */
struct kp_calls_options {
    struct kp_function_choice choice;
    uint64_t flows, slow_calls; /* how many to keep */
    uint64_t buffer_size;
    bool probes, no_callers;
};

/*
 * What a run needs from the layers below this one. The command owns it, and no field is NULL. Its
 * functions are called on the run's thread.
 */
struct kp_calls_host {
    /* A module's .ko, which the caller destroys, or NULL. `file` is a guess at it, or NULL. */
    struct kp_elf *(*open_module)(void *context, const struct kp_image *image, const char *file);
    /* False without debug info. */
    bool (*list_inlined)(void *context, const struct kp_image *image, const char *file,
                         struct kp_strings *names);
    bool (*interrupted)(void *context);
    void *context;
    const struct kp_notes *notes;
};

/* Set the first two fields and zero the rest. It must not move, and belongs to one thread. */
struct kp_calls_run {
    const struct kp_calls_options *options;
    const struct kp_calls_host *host;

    struct kp_live_symbols symbols;
    kp_traced_modules modules;
    struct kp_traced_functions functions;
    struct kp_tracer *tracer; /* NULL again once it has stopped */
    struct kp_kernel_threads kernel_threads;
    struct kp_resolver resolver;
    struct kp_tally tally;
    struct kp_strings remarks; /* for the result's notes */
    bool inlined_listed;

    uint64_t started_at, trace_start; /* one moment: since the epoch, and on the trace clock */
    uint64_t duration;
    uint64_t drain_time; /* the CPU time that catching up took */
    uint64_t missed;
    bool disturbed; /* as the tracer was */
};

KP_RESULT kp_calls_run_start(struct kp_calls_run *run);
/* Call this often enough for the buffers not to fill, and again at once while it returns false. */
bool kp_calls_run_catch_up(struct kp_calls_run *run);
/* Reads the rest, and takes everything out of the kernel again. */
void kp_calls_run_stop(struct kp_calls_run *run);
void kp_calls_run_release(struct kp_calls_run *run);

/* Adds a remark. With `now`, the user is told at once too. */
KP_PRINTF(3, 4)
void kp_calls_run_remark(struct kp_calls_run *run, bool now, const char *format, ...);
/* Adds the inlined functions to the untraced ones, once. It reads DWARF, so it is put off. */
void kp_calls_run_list_inlined(struct kp_calls_run *run);

#endif
