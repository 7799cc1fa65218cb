/*
 * What one trace found, as plain data. It refers to no address and nothing in the kernel,
 * so a result that was read from a session is as good as a new one. All times are nanoseconds, with
 * the cost of tracing taken off unless a field says otherwise.
 *
 * A result owns all that it points to. Its strings are never NULL and lie in `names`. It does not
 * change once it is made, so threads may share it. That holds for all the types here. What they say
 * of their figures is true of a new result; a decoded one may be damaged, so no reader relies on
 * it.
 */
#ifndef KP_TRACE_RESULT_RESULT_H
#define KP_TRACE_RESULT_RESULT_H

#include "base/error.h"
#include "base/index.h"
#include "trace/result/remark.h"

/* Where the time between a call's entry and its return can go. */
enum kp_time_kind {
    KP_TIME_CPU,
    KP_TIME_SLEEP,
    KP_TIME_RUNQUEUE, /* ready to run, and waiting for a CPU */
    KP_TIME_INTERRUPT,
    KP_TIME_KINDS
};

/* In place of a time that is not known, such as that of a call that was not seen to return. */
#define KP_NO_TIME UINT64_MAX

/* A plain value. */
struct kp_call_figures {
    uint64_t calls;
    uint64_t total, self, mean, p99, max; /* CPU time; a recursion counts once in `total` */
    uint64_t away;                        /* asleep, preempted or interrupted */
    uint64_t elapsed_p50, elapsed_p99, elapsed_max; /* KP_NO_TIME in format 1 */
    bool too_short, self_too_short; /* `total`, `self` is less than what was taken off it */
};

/* A row's calls in one context, which is a kp_context_name(). */
struct kp_call_context {
    const char *context;
    struct kp_call_figures figures;
};

/* The image is empty if the symbol is "(unknown)". */
struct kp_call_caller {
    const char *symbol, *image;
    uint64_t calls;
};

/* The calls whose elapsed time was at least `from` and less than `to`. */
struct kp_call_bucket {
    uint64_t from, to, calls;
};

/* A traced function. Its contexts' calls add up to its own, and so do its callers', if any. */
struct kp_call_row {
    const char *symbol, *image;
    struct kp_call_figures figures;
    KP_VEC(struct kp_call_context) contexts;
    KP_VEC(struct kp_call_caller) callers; /* the most frequent first */
    KP_VEC(struct kp_call_bucket) histogram;
};

/* A function that was asked for and is in no row, or one that is also inlined somewhere. */
struct kp_untraced_function {
    const char *symbol;
    const char *reason; /* "notrace", "inlined", "partly inlined", "shared name" or "no match" */
};

/* At most one deeper than the call before it. */
struct kp_flow_call {
    uint64_t depth;
    const char *symbol;
    uint64_t total, elapsed; /* may be KP_NO_TIME */
};

/* One call, at depth 0, with those that it made. */
struct kp_flow {
    const char *context;
    KP_VEC(struct kp_flow_call) calls; /* in the order of their entries */
};

/* All the calls along one path from a slow call's function, which is at depth 0. */
struct kp_call_path {
    uint64_t depth;
    const char *symbol;
    uint64_t calls;
    uint64_t time[KP_TIME_KINDS]; /* outside the traced functions that it called */
};

/* Depth first: each path is followed by those that go on from it. */
typedef KP_VEC(struct kp_call_path) kp_call_paths;

struct kp_slow_part {
    const char *symbol; /* the innermost traced function that the time fell in */
    const char *kind;   /* a kp_time_kind_name() */
    uint64_t time;
};

/* A call, or a stretch off the CPU in one, as the clock had it: the cost of tracing is in it. */
struct kp_slow_span {
    const char *symbol;
    const char *kind;         /* "call", or a kp_time_kind_name() */
    uint64_t start, duration; /* `start` counts from the slow call's */
};

/* The times of its parts add up to `elapsed`, and so do those of its tree. */
struct kp_slow_call {
    const char *symbol, *image, *caller, *caller_image, *context, *comm;
    uint64_t start; /* since the epoch */
    uint64_t elapsed, tid, cpu;
    bool returned;                     /* if not, `elapsed` ends where tracing did */
    KP_VEC(struct kp_slow_part) parts; /* the longest first */
    kp_call_paths tree;
    KP_VEC(struct kp_slow_span) spans; /* the longest ones, by start; the first is the call */
};

/* A function whose slow calls were asked for. */
struct kp_slow_function {
    const char *symbol, *image;
    uint64_t threshold;
    uint64_t slow_calls, other_calls;
    uint64_t slow_time;   /* of all its slow calls, kept or not; 0 before format 3 */
    kp_call_paths others; /* the sum of the trees of the calls within the threshold */
};

/* A module that was asked for. */
struct kp_calls_module {
    const char *name;
    const char *build_id;   /* empty if the module had gone before it could be read */
    bool slow_calls_sought; /* one of its functions had a threshold */
};

/* How a module's init function ended. */
struct kp_module_init {
    const char *module, *symbol;
    uint64_t error; /* an errno value, or 0 */
};

struct kp_calls_result {
    const char *module;   /* the modules' names, with commas between them */
    const char *build_id; /* of the first */
    const char *host, *kernel;
    uint64_t start, duration; /* `start` is since the epoch */
    bool exact;
    uint64_t missed;
    uint64_t call_cost; /* what tracing added to a call, on average */
    KP_VEC(struct kp_calls_remark) remarks;
    KP_VEC(const char *) notes;      /* the same as sentences, for the JSON document */
    KP_VEC(struct kp_call_row) rows; /* by self time, the highest first */
    KP_VEC(struct kp_untraced_function) untraced;
    KP_VEC(struct kp_flow) flows;
    const char *tracer; /* "function_graph" or "kprobes" */
    uint64_t overhead;  /* the CPU time that tracing added in all; KP_NO_TIME in format 1 */
    KP_VEC(struct kp_calls_module) modules;
    KP_VEC(struct kp_module_init) inits;
    KP_VEC(struct kp_slow_call) slow; /* the slowest first */
    uint64_t slow_dropped;            /* slow calls that were counted but not kept */
    KP_VEC(struct kp_slow_function) slow_functions;

    struct kp_names names;
};

/* "cpu", "sleep", "runqueue" or "interrupt". */
const char *kp_time_kind_name(enum kp_time_kind kind);

/*
 * While a result is being made: adds a remark and its note, unless it has them already. Returns the
 * new one, or NULL. `arguments` ends with NULL.
 */
const struct kp_calls_remark *kp_calls_result_remark(struct kp_calls_result *result,
                                                     enum kp_remark_kind kind,
                                                     const char *const *arguments);

/* The JSON document that is stored and that --format=json prints. The caller frees it. */
char *kp_calls_result_encode(const struct kp_calls_result *result, bool indented);
/* Any text is safe to give, and any format. What an object lacks reads as zero or empty. */
KP_RESULT kp_calls_result_decode(const char *document, struct kp_calls_result *result);
void kp_calls_result_release(struct kp_calls_result *result);
#define KP_AUTO_CALLS_RESULT KP_CLEANUP(kp_calls_result_release)

#endif
