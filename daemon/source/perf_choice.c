#include "daemon/source/perf_choice.h"

enum {
    USUAL_SAMPLE_SIZE = 304,
    /* A second's worth, were all CPUs busy. This keeps a thread under half busy. */
    SAMPLES_FOR_A_THREAD = 250000
};

/* Gives the reason if it does, and else NULL. */
static const char *fall_back_if_need_be(struct kp_event *event, const struct sources *sources)
{
    if (event->info.unit != KP_UNIT_CYCLES)
        return NULL;
    struct kp_event plain = *event;
    plain.precise = 0;
    int code = kp_event_try(&plain);
    bool missing = code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == EINVAL;
    if (!missing && (code || kp_event_fires(&plain)))
        return NULL;
    kp_event_fall_back(event, kp_recorder_run(sources->recorder)->mhz);
    return missing ? "this machine has no cycle counter"
                   : "this machine's cycle counter never fires";
}

static struct kp_error *add_event(struct perf_events *perf,
                                  const struct kp_recording_options *options, const char *spec)
{
    struct kp_event event;

    KP_TRY(kp_event_parse(spec, &event));
    if (options->kernel_only)
        event.info.flags &= ~(uint32_t)KP_EVENT_USER;
    if (perf->pid >= 0 && !kp_may_sample_kernel())
        event.info.flags &= ~(uint32_t)KP_EVENT_KERNEL;
    if (!(event.info.flags & (KP_EVENT_KERNEL | KP_EVENT_USER)))
        return kp_error_usage("'%s' would count nothing: --kernel-only rules out user code, and "
                              "the event or a lack of root rules out the kernel",
                              spec);
    KP_EACH(other, &perf->events)
        if (kp_equal(other->info.name, event.info.name) &&
            other->info.unit_mask == event.info.unit_mask)
            return kp_error_usage("the event %s is given twice; give it once", event.info.name);
    kp_vec_push(&perf->events, event);
    return NULL;
}

/* A process's time is known only whole, so its cycles must be counted whole. */
static bool has_measurable_clock(const struct perf_events *perf, const struct kp_event *event)
{
    return event->info.unit == KP_UNIT_CYCLES && (perf->pid < 0 || kp_may_sample_kernel());
}

/*
 * To keep a rate, the kernel stops and starts the counter at each tick. On ARM that clears an
 * overflow which is still waiting for its interrupt (armv8pmu_disable_intens()), so the very
 * samples that were held up would be lost. A fixed period is left alone.
 */
static void fix_period(struct kp_event *event, struct kp_run *run)
{
    if (!run->mhz && kp_event_is_hardware(event))
        run->mhz = kp_event_measure_mhz(event);
    if (!event->info.period)
        event->info.period = kp_event_period_at(event->info.rate, run->mhz);
}

/* Without CONFIG_HIGH_RES_TIMERS, or a clock that is fit for them, this is the tick. */
static uint64_t coarse_timer_step(void)
{
    struct timespec step = {0};

    clock_getres(CLOCK_MONOTONIC, &step);
    return step.tv_nsec > 1 ? (uint64_t)step.tv_nsec : 0;
}

/* hrtimer_forward() would lengthen a shorter period, and the samples would not say so. */
static void fit_to_tick(struct kp_event_info *timer, uint64_t tick)
{
    timer->period = KP_MAX(timer->period, tick);
    timer->rate = KP_MIN(timer->rate, KP_SECOND / tick);
}

static bool has_timer(const struct perf_events *perf)
{
    KP_EACH(event, &perf->events)
        if (event->info.unit == KP_UNIT_TIME)
            return true;
    return false;
}

static void note_tick(const struct sources *sources, uint64_t tick)
{
    KP_AUTO_FREE char *why =
        kp_format("this kernel's timers fire only with its tick, every %s, so samples also miss "
                  "what keeps step with that; it needs CONFIG_HIGH_RES_TIMERS and a clocksource "
                  "other than jiffies",
                  kp_duration_text((double)tick).text);

    sources_add_note(sources,
                     &(struct kp_run_note){.code = KP_NOTE_NOT_RECORDED,
                                           .unrecorded = KP_RECORDED_IRQS_OFF,
                                           .arguments = {"windows with interrupts off", why}});
}

struct kp_error *perf_choose_events(struct perf_events *perf,
                                    const struct kp_recording_options *options,
                                    const struct sources *sources)
{
    KP_AUTO_STRINGS struct kp_strings specs = {0};
    struct kp_run *run = kp_recorder_run(sources->recorder);
    uint64_t bytes_a_second = 0;

    kp_pmus_read(KP_PMU_DIRECTORY, &perf->pmus);
    KP_TRY(kp_recording_options_events(options, &specs));
    KP_EACH(spec, &specs)
        KP_TRY(add_event(perf, options, *spec));
    perf->pmus_wait_for_irqs = kp_pmus_wait_for_irqs(&perf->pmus);
    perf->tick = coarse_timer_step();
    KP_EACH(event, &perf->events) {
        const char *fallback = fall_back_if_need_be(event, sources);

        if (perf->tick && event->info.unit == KP_UNIT_TIME)
            fit_to_tick(&event->info, perf->tick);
        if (fallback)
            kp_note(sources->notes,
                    "%s, so %s is sampled by a timer every %s: the figures are time, not cycles",
                    fallback, event->info.name, kp_duration_text((double)event->info.period).text);
        if (has_measurable_clock(perf, event))
            event->info.flags |= KP_EVENT_CLOCKED;
        if (kp_event_drop_false_precision(event, &perf->pmus))
            sources_add_note(sources, KP_RUN_NOTE(KP_NOTE_NOT_PRECISE, event->info.name));
        if (event->type == PERF_TYPE_TRACEPOINT)
            perf_tracepoint_locate(&perf->tracepoints[event - perf->events.at], event->info.name);
    }
    KP_EACH(event, &perf->events) {
        if (perf_events_is_timed(perf, (size_t)(event - perf->events.at))) {
            run->recorded |= KP_RECORDED_IRQS_OFF;
            fix_period(event, run);
        }
        kp_vec_push(&run->events, event->info);
        bytes_a_second += kp_event_expected_rate(event, run->mhz) * USUAL_SAMPLE_SIZE;
    }
    if (perf->tick && has_timer(perf) && !(run->recorded & KP_RECORDED_IRQS_OFF))
        note_tick(sources, perf->tick);
    uint64_t wanted = KP_MIN(KP_MAX(bytes_a_second, PERF_USUAL_RING), 8U << 20);

    if (options->ring_size)
        wanted = KP_MIN(options->ring_size, 1U << 30);
    for (perf->ring_size = PERF_SMALLEST_RING; perf->ring_size < wanted;)
        perf->ring_size *= 2;
    return NULL;
}

size_t perf_choose_threads(const struct perf_events *perf,
                           const struct kp_recording_options *options,
                           const struct sources *sources)
{
    uint64_t rate = 0, cpus = KP_MAX(perf->cpus.count, 1U);

    KP_EACH(event, &perf->events)
        rate += kp_event_expected_rate(event, kp_recorder_run(sources->recorder)->mhz);
    uint64_t needed = KP_MIN(1 + rate * cpus / SAMPLES_FOR_A_THREAD, (cpus + 7) / 8);

    if (options->drain_threads)
        return (size_t)KP_MIN(options->drain_threads, cpus);
    return (size_t)needed;
}
