#include "trace/trace.h"

#include <assert.h>
#include <unistd.h>

#include "base/clock.h"

/* An event is stamped a moment before it can be read. */
#define SETTLING_TIME (10 * KP_MILLISECOND)
#define MOST_DRAINED (256 << 20)
#define MUCH_DRAINED (32 << 20)

enum {
    MANY_PROBES = 200,
    EVENTS_A_TURN = 20000
};

struct kp_error *kp_trace_start(struct kp_trace *trace)
{
    assert(trace->tracer && !trace->started_at);
    kp_kernel_threads_read(&trace->kernel_threads);
    KP_TRY(kp_tracer_start(trace->tracer));
    trace->clock_start = kp_tracer_now(trace->tracer);
    trace->started_at = kp_wall_clock();
    trace->duration = kp_monotonic();

    trace->drain_time = kp_clock(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

static void add_event(void *context, struct kp_trace_event *event)
{
    struct kp_trace *trace = context;

    if (event->type == KP_TRACE_FORK)
        kp_kernel_threads_follow_fork(&trace->kernel_threads, event->tid, event->other_tid);
    kp_resolver_resolve(&trace->resolver, event);
    kp_tally_add(&trace->tally, event);
}

static size_t room_for_pages(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

    return (size_t)KP_MIN(memory / 16, MOST_DRAINED);
}

/*
 * In an emulator, reading on one CPU stops the others in mid-call, and no clock there shows it. So
 * events are read during the trace only once most of the room for them is used.
 */
bool kp_trace_catch_up(struct kp_trace *trace)
{
    struct kp_tracer *tracer = trace->tracer;
    size_t room = room_for_pages();

    kp_trace_buffers_drain(&tracer->buffers, room);
    kp_new_modules_catch_up(&trace->new_modules);
    if (tracer->buffers.drained <= room / 4 * 3)
        return true;
    uint64_t now = kp_tracer_now(tracer);

    kp_new_modules_catch_up(&trace->new_modules);
    kp_trace_buffers_read(&tracer->buffers, &tracer->decoder, now - KP_MIN(now, SETTLING_TIME),
                          EVENTS_A_TURN, add_event, trace);
    return false;
}

/* The kernel passes over a probe that interrupts another, but counts it. */
static void add_unseen_calls(struct kp_trace *trace)
{
    KP_EACH(probed, &trace->tracer->probes.functions) {
        uint64_t missed = kp_kernel_count_growth(probed->missed_calls);

        for (uint32_t i = 0; missed && i < trace->functions.list.count; i++)
            if (trace->functions.list.at[i].symbol->address == probed->address)
                kp_call_counts_add_unseen(&trace->tally.counts, i, missed);
    }
}

void kp_trace_stop(struct kp_trace *trace)
{
    assert(trace->tracer && trace->started_at);
    uint64_t end = kp_tracer_now(trace->tracer);

    trace->duration = kp_monotonic() - trace->duration;
    trace->drain_time = kp_clock(CLOCK_THREAD_CPUTIME_ID) - trace->drain_time;
    kp_tracer_stop(trace->tracer);
    kp_new_modules_stop(&trace->new_modules);
    if (trace->tracer->buffers.drained >= MUCH_DRAINED)
        kp_note(trace->host->notes, "reading %s of trace",
                kp_size_text(trace->tracer->buffers.drained).text);
    kp_tracer_read(trace->tracer, kp_tracer_now(trace->tracer) + KP_SECOND, add_event, trace);
    kp_tally_finish(&trace->tally, end);
    trace->losses = kp_tracer_losses(trace->tracer);
    add_unseen_calls(trace);
    if (trace->tracer->probes.functions.count >= MANY_PROBES)
        kp_note(trace->host->notes, "removing the probes of %zu functions",
                trace->functions.list.count);
    kp_tracer_destroy(KP_TAKE(trace->tracer));
}

void kp_trace_release(struct kp_trace *trace)
{
    kp_tracer_destroy(trace->tracer);
    kp_tally_release(&trace->tally);
    kp_new_modules_release(&trace->new_modules);
    kp_resolver_release(&trace->resolver);
    kp_traced_functions_release(&trace->functions);
    kp_traced_modules_release(&trace->modules);
    kp_live_symbols_release(&trace->symbols);
    kp_calls_result_release(&trace->result);
    free(trace->kernel_threads.bits.at);
}

void kp_trace_add_remark(struct kp_trace *trace, enum kp_remark_kind kind,
                         const char *const *arguments)
{
    const struct kp_calls_remark *remark = kp_calls_result_remark(&trace->result, kind, arguments);

    if (!remark || !kp_remark_is_urgent(remark))
        return;
    if (kp_remark_is_warning(remark))
        kp_warn(trace->host->notes, "%s", *kp_vec_last(&trace->result.notes));
    else
        kp_note(trace->host->notes, "%s", *kp_vec_last(&trace->result.notes));
}

void kp_trace_list_inlined(struct kp_trace *trace)
{
    for (size_t i = 0; !trace->inlined_listed && i < trace->modules.count; i++) {
        const struct kp_traced_module *module = &trace->modules.at[i];
        KP_AUTO_STRINGS struct kp_strings names = {0};

        if (module->picked) /* what is inlined in it cannot be told from the rest of its binary's */
            continue;
        if (module->image.id.size &&
            trace->host->list_inlined(trace->host->context, &module->image, module->file, &names))
            kp_traced_functions_add_inlined(&trace->functions, module, &names);
        else if (module->live)
            KP_REMARK(trace, KP_REMARK_NO_DEBUG_INFO, module->image.name);
    }
    trace->inlined_listed = true;
}
