/* One run of counting a module's calls: which functions are probed, and what was seen. */
#ifndef KP_TRACE_CALLS_RUN_H
#define KP_TRACE_CALLS_RUN_H

#include "image/image.h"
#include "symbols/finder.h"
#include "trace/live_symbols.h"
#include "trace/tally.h"

struct kp_calls_options {
    struct kp_strings functions; /* patterns; none means all */
    char *flow;
    uint64_t flows, buffer_size;
};

struct kp_traced_function {
    const char *name;
    char *label; /* the name, with its place where two functions share it */
    uint64_t address;
};

struct kp_untraced_function {
    char *name;
    const char *reason;
};

struct kp_calls_run {
    struct kp_image module;
    struct kp_live_symbols symbols;
    uint32_t module_number;
    KP_VEC(struct kp_traced_function) functions;
    KP_VEC(struct kp_untraced_function) untraced;
    struct kp_strings remarks;
    bool *flows_from;
    struct kp_tracer *tracer;
    struct kp_tally tally;
    uint64_t started_at, duration, missed;
    bool exact;
};

/* `word` names a loaded module in any of the usual ways. */
KP_RESULT kp_calls_run_prepare(struct kp_calls_run *run, const char *word,
                               const struct kp_calls_options *options, struct kp_finder *finder);
KP_RESULT kp_calls_run_start(struct kp_calls_run *run);
/* Call this often enough for the buffers not to fill. */
void kp_calls_run_catch_up(struct kp_calls_run *run);
/* Takes everything out of the kernel again. */
void kp_calls_run_stop(struct kp_calls_run *run);
void kp_calls_run_release(struct kp_calls_run *run);

#endif
