/*
 * One use of kp_calls. An event's way: the kernel's buffers (tracer.h), the resolver, the tally,
 * and at the end summary.h, which makes the result.
 *
 * In order: kp_trace_set_up() in setup.h; start; catch up until it is time; stop; conclude.
 * Releasing it at any point leaves tracing as it was found.
 */
#ifndef KP_TRACE_TRACE_H
#define KP_TRACE_TRACE_H

#include "image/elf_file.h"
#include "trace/count/tally.h"
#include "trace/target/excerpts.h"
#include "trace/target/resolver.h"

/* The command owns it, and does not change it while a trace borrows it. */
struct kp_calls_options {
    struct kp_function_choice choice;
    uint64_t flows, slow_calls; /* how many to keep */
    uint64_t buffer_size;
    bool probes, no_callers;
};

/*
 * What a trace needs from the layers below this one. The command owns it, and no field is NULL. Its
 * functions are called.
 */
struct kp_calls_host {
    /* A module's .ko, which the caller destroys, or NULL. `file` is a guess at it, or NULL. */
    struct kp_elf *(*open_module)(void *context, const struct kp_image *image, const char *file);
    /* False without debug info. */
    bool (*list_inlined)(void *context, const struct kp_image *image, const char *file,
                         struct kp_strings *names);
    /* See struct kp_excerpt_cutter. */
    struct kp_error *(*cut)(void *context, const struct kp_image *image, const char *word,
                            struct kp_excerpt *excerpt);
    bool (*interrupted)(void *context);
    void *context;
    struct kp_search *search; /* where modules' files are; the trace adds those that it knows */
    const struct kp_notes *notes;
};

/* Set the first two fields and zero the rest. It must not move, and belongs to one thread. */
struct kp_trace {
    const struct kp_calls_options *options;
    const struct kp_calls_host *host;

    struct kp_live_symbols symbols;
    kp_traced_modules modules;
    struct kp_new_modules new_modules; /* watched only if one of `modules` is awaited */
    struct kp_traced_functions functions;
    struct kp_tracer *tracer; /* NULL again once it has stopped */
    struct kp_kernel_threads kernel_threads;
    struct kp_resolver resolver;
    struct kp_tally tally;
    struct kp_calls_result result; /* only its remarks, until it is concluded */
    bool inlined_listed;

    uint64_t started_at, clock_start; /* one moment: since the epoch, and on the trace clock */
    uint64_t duration;
    uint64_t drain_time; /* the CPU time that catching up took */
    struct kp_tracer_losses losses;
};

KP_RESULT kp_trace_start(struct kp_trace *trace);
/* Call this often enough for the buffers not to fill, and again at once while it returns false. */
bool kp_trace_catch_up(struct kp_trace *trace);
/* Reads the rest, and takes everything out of the kernel again. */
void kp_trace_stop(struct kp_trace *trace);
void kp_trace_release(struct kp_trace *trace);

/* Adds a remark to the result, and tells the user an urgent one at once. */
void kp_trace_add_remark(struct kp_trace *trace, enum kp_remark_kind kind,
                         const char *const *arguments);
#define KP_REMARK(trace, kind, ...)                                                                \
    kp_trace_add_remark(trace, kind, (const char *[]){__VA_ARGS__, NULL})
/* Adds the inlined functions to the untraced ones, once. It reads DWARF, so it is put off. */
void kp_trace_list_inlined(struct kp_trace *trace);

#endif
