#include "trace/ftrace/cost.h"

#include <assert.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    BATCHES = 15,
    CALLS_A_BATCH = 100,
    FARTHEST_CALL_SITE = 64 /* from the start of a function */
};

static const struct {
    const char *ending;
    long number;
} system_calls[] = {{"sys_sched_get_priority_min", SYS_sched_get_priority_min},
                    {"sys_sched_get_priority_max", SYS_sched_get_priority_max}};

/* Sums over one batch. */
struct batch {
    uint64_t address; /* of the function */
    uint64_t time, inside, stamps, returns;
    uint64_t entered_at; /* the event of the call that is under way, or 0 */
};

struct kp_error *kp_cost_trial_find(struct kp_cost_trial *trial,
                                    const struct kp_live_module *kernel)
{
    for (size_t i = 0; i < KP_COUNT(system_calls); i++) {
        KP_EACH(symbol, &kernel->symbols)
            if (!trial->symbols[i] && kp_ends_with(symbol->name, system_calls[i].ending) &&
                !kp_starts_with(symbol->name, "__ia32_"))
                trial->symbols[i] = symbol;
        if (!trial->symbols[i])
            return kp_error_new(
                "/proc/kallsyms has no %s, on which the cost of tracing is measured",
                system_calls[i].ending);
    }
    return NULL;
}

struct kp_error *kp_cost_trial_add(const struct kp_cost_trial *trial, struct kp_tracer *tracer,
                                   bool callers)
{
    assert(trial->symbols[0] && trial->symbols[1]);
    callers &= kp_tracer_uses_graph(tracer);
    for (size_t i = 0; i < (callers ? 2U : 1U); i++)
        if (!kp_tracer_add(tracer, trial->symbols[i]->name, "", trial->symbols[i]->address))
            return kp_error_new("the kernel refuses to trace; check that the sysctl "
                                "kernel.ftrace_enabled is 1, and see kp_doctor for lockdown");
    if (callers)
        kp_tracer_record_caller(tracer, trial->symbols[1]->name, "");
    return NULL;
}

static void add_event(void *context, struct kp_trace_event *event)
{
    struct batch *batch = context;

    if (event->address - batch->address >= FARTHEST_CALL_SITE)
        return;
    if (event->type == KP_TRACE_CALL)
        batch->entered_at = event->time;
    if (event->type == KP_TRACE_RETURN && batch->entered_at) {
        batch->returns++;
        batch->inside += event->time - batch->entered_at;
        batch->stamps += batch->entered_at - event->entered_at + event->time - event->left_at;
        batch->entered_at = 0;
    }
}

static uint64_t time_batch(long number)
{
    uint64_t start = kp_monotonic();

    for (int i = 0; i < CALLS_A_BATCH; i++)
        syscall(number, 0);
    return kp_monotonic() - start;
}

static void keep_calmest(struct batch *best, const struct batch *batch)
{
    if (!best->returns || (batch->returns && batch->time < best->time))
        *best = *batch;
}

static struct kp_trace_cost work_out(const struct batch *plain, const struct batch *with_caller,
                                     uint64_t bare, bool has_stamps)
{
    double whole = (double)(plain->time - KP_MIN(plain->time, bare)) / CALLS_A_BATCH;
    double inside = KP_MIN((double)plain->inside / (double)plain->returns, whole);
    double stamps = (double)plain->stamps / (double)plain->returns;

    return (struct kp_trace_cost){
        .inside = inside,
        .outside = whole - inside,
        .caller =
            (double)(with_caller->time - KP_MIN(with_caller->time, plain->time)) / CALLS_A_BATCH,
        .stamps = has_stamps && stamps < whole ? stamps : 0};
}

struct kp_error *kp_cost_trial_run(const struct kp_cost_trial *trial, struct kp_tracer *tracer,
                                   struct kp_trace_cost *cost)
{
    struct batch best[2] = {{0}}, ignored = {0};
    uint64_t bare = UINT64_MAX;

    KP_TRY(kp_tracer_start(tracer));
    for (int round = 0; round < BATCHES; round++) {
        uint64_t untraced = time_batch(SYS_gettid);

        bare = KP_MIN(bare, untraced);
        for (size_t i = 0; i < (tracer->records_callers ? 2U : 1U); i++) {
            struct batch batch = {.address = trial->symbols[i]->address,
                                  .time = time_batch(system_calls[i].number)};

            kp_tracer_read(tracer, kp_tracer_now(tracer), add_event, &batch);
            keep_calmest(&best[i], &batch);
        }
    }
    kp_tracer_stop(tracer);
    kp_tracer_read(tracer, KP_FOREVER, add_event, &ignored);
    if (!best[0].returns)
        return kp_error_new(
            "the kernel traces nothing; check that the sysctl kernel.ftrace_enabled "
            "is 1, try a larger --buffer-size, and see dmesg");
    *cost = work_out(&best[0], &best[1], bare,
                     kp_tracer_uses_graph(tracer) && kp_equal(tracer->clock, "local"));
    return NULL;
}
