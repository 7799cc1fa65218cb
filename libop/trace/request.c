#include "trace/request.h"

#include <signal.h>

#include "trace/conclusion.h"
#include "trace/setup.h"

#define READING_INTERVAL (20 * KP_MILLISECOND)

enum {
    MOST_SLOW_CALLS = 1000
};

#define AT(field) offsetof(struct kp_trace_request, field)
const struct kp_option kp_trace_option_table[] = {
    {"duration", 0, KP_OPTION_DURATION, AT(duration), "TIME",
     "stop after this long, and end the command"},
    {"functions", 0, KP_OPTION_LIST, AT(calls.choice.functions), "GLOBS",
     "trace only these functions"},
    {"exclude", 0, KP_OPTION_LIST, AT(calls.choice.excluded), "GLOBS", "do not trace these"},
    {"slow", 0, KP_OPTION_LIST, AT(slow), "FUNCTION:TIME",
     "explain each call that takes longer, as in dp_xmit:5ms"},
    {"slow-calls", 0, KP_OPTION_NUMBER, AT(calls.slow_calls), "COUNT",
     "how many of them to keep (100)"},
    {"flow", 0, KP_OPTION_TEXT, AT(calls.choice.flow), "FUNCTION",
     "show the first calls of this function as trees"},
    {"flows", 0, KP_OPTION_NUMBER, AT(calls.flows), "COUNT", "how many of them (3)"},
    {"no-callers", 0, KP_OPTION_FLAG, AT(calls.no_callers), NULL,
     "do not find out who calls, which makes calls cheaper"},
    {"probes", 0, KP_OPTION_FLAG, AT(calls.probes), NULL, "use kprobes, not function_graph"},
    {"buffer-size", 0, KP_OPTION_SIZE, AT(calls.buffer_size), "SIZE",
     "each CPU's trace buffer (8MiB)"},
    {0},
};

struct kp_trace_request kp_trace_request_defaults(void)
{
    return (struct kp_trace_request){
        .calls = {.flows = 3, .slow_calls = 100, .buffer_size = 8 << 20}};
}

struct kp_error *kp_trace_request_check(struct kp_trace_request *request)
{
    if (request->calls.buffer_size < (64 << 10))
        return kp_error_usage("--buffer-size is too small; give 64k or more");
    if (request->calls.slow_calls > MOST_SLOW_CALLS)
        return kp_error_usage("--slow-calls can be %d at most; raise the threshold of --slow",
                              MOST_SLOW_CALLS);
    KP_EACH(limit, &request->slow)
        KP_TRY(kp_function_choice_add_limit(&request->calls.choice, *limit));
    return NULL;
}

/* The job has blocked these signals, so that the kernel's tracing is always put back. */
bool kp_trace_is_interrupted(void *context __attribute__((unused)))
{
    sigset_t pending;

    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
            sigismember(&pending, SIGHUP));
}

static void announce(const struct kp_trace *trace, bool open_ended)
{
    KP_AUTO_FREE char *modules = kp_traced_modules_join(&trace->modules, ", ");
    const char *ending = open_ended ? "; Ctrl-C ends it" : "";
    size_t count = trace->functions.list.count;

    if (kp_trace_awaits_module(trace))
        kp_note(trace->host->notes, "tracing %s from the moment of loading%s", modules, ending);
    else
        kp_note(trace->host->notes, "tracing %zu function%s of %s%s", count, kp_plural(count),
                modules, ending);
}

struct kp_error *kp_trace_run(struct kp_trace *trace, struct kp_job *job, uint64_t duration)
{
    KP_TRY(kp_trace_start(trace));
    announce(trace, !job->pid && !duration);
    kp_job_start(job, duration);
    for (bool caught_up = true; !kp_job_wait(job, caught_up ? READING_INTERVAL : 0);)
        caught_up = kp_trace_catch_up(trace);
    kp_trace_stop(trace);
    return kp_trace_conclude(trace);
}
