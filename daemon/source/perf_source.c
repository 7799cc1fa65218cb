#include "daemon/source/perf_source.h"

#include <inttypes.h>

#include "daemon/source/bpf_programs.h"
#include "daemon/source/cpu_hotplug.h"
#include "daemon/source/perf_choice.h"
#include "daemon/source/perf_clock.h"
#include "daemon/source/perf_drain.h"
#include "daemon/source/perf_multiplex.h"
#include "daemon/source/rate_control.h"
#include "kernel/features.h"

/* Under a second, so that every slice's end, which wakes the loop, brings a review. */
#define REVIEW_INTERVAL (KP_SECOND * 9 / 10)
#define REVIVE_INTERVAL (10 * KP_MILLISECOND)
/* Reading a counter interrupts its CPU. */
#define SCALE_INTERVAL (250 * KP_MILLISECOND)
enum {
    MOST_GAPS_NOTED = 4
};

/* A CPU that has had events, and has none now. */
struct cpu_gap {
    unsigned cpu;
    uint64_t since;
};

struct perf_source {
    struct source base;
    const struct sources *sources;
    struct perf_events perf;
    struct perf_drain drain;
    struct cpu_hotplug hotplug;
    struct kp_event asked[KP_MOST_EVENTS];
    struct rate_control rates[KP_MOST_EVENTS];
    double least_share[KP_MOST_EVENTS]; /* of the time with a counter, as last noted */
    uint64_t scaled_at;
    KP_VEC(struct cpu_gap) gaps;
    unsigned gaps_noted;
    uint64_t reviewed_at, cpu_time; /* the latter of this thread, at that review */
};

static bool is_too_fast(const struct kp_event *event)
{
    return (!event->info.period || event->info.unit == KP_UNIT_TIME) &&
           kp_event_expected_rate(event, 0) > KP_MAX(kp_highest_sample_rate(), 1U);
}

/* The kernel refuses a rate above its limit, and throttles a timer that is. */
static struct kp_event event_at(const struct perf_source *source, size_t index, unsigned halvings)
{
    struct kp_event event = source->asked[index];

    for (unsigned i = 0; i < halvings; i++)
        kp_event_back_off(&event);
    while ((halvings || !event.info.period) && is_too_fast(&event))
        kp_event_back_off(&event);
    return event;
}

static const char *describe_change(const struct kp_event_info *old,
                                   const struct kp_event_info *info)
{
    if (info->period ? info->period < old->period : info->rate > old->rate)
        return "brought back";
    if (info->period)
        return info->period == 2 * old->period ? "doubled" : "lengthened";
    return 2 * info->rate >= old->rate ? "halved" : "lowered";
}

static void note_rate(const struct perf_source *source, const char *reason,
                      const struct kp_event_info *old, const struct kp_event_info *info)
{
    KP_AUTO_FREE char *period = kp_format("%" PRIu64 " %s", info->period, kp_unit_name(info->unit));
    KP_AUTO_FREE char *rate = kp_format("%" PRIu64, info->rate);
    const char *change = describe_change(old, info);

    if (info->period)
        sources_add_note(source->sources,
                         KP_RUN_NOTE(KP_NOTE_PERIOD_CHANGED, reason, info->name, change, period));
    else
        sources_add_note(source->sources,
                         KP_RUN_NOTE(KP_NOTE_RATE_CHANGED, reason, info->name, change, rate));
}

static void change_rate(struct perf_source *source, size_t index, const char *reason)
{
    struct kp_event *event = &source->perf.events.at[index];
    struct kp_event_info old = event->info;

    *event = event_at(source, index, source->rates[index].halvings);
    if (event->info.period == old.period && event->info.rate == old.rate)
        return;
    if (kp_note_error(source->sources->notes, perf_events_reopen(&source->perf, index)))
        note_rate(source, reason, &old, &event->info);
    else
        event->info = old;
}

static const char *reason_for(enum rate_change change)
{
    if (change == RATE_RAISED)
        return "sampling has been calm";
    if (change == RATE_THROTTLED)
        return "the kernel throttled sampling";
    return "over 1% of a second's samples were lost";
}

/* Whether twice the rate would suit both the kernel's limit and the daemon, which was `busy`. */
static bool has_headroom(const struct perf_source *source, size_t index, double busy)
{
    if (!source->rates[index].halvings)
        return false;
    uint64_t rate = kp_event_expected_rate(&source->perf.events.at[index],
                                           kp_recorder_run(source->sources->recorder)->mhz);

    return busy < 0.35 && (!source->rates[index].throttled || 2 * rate <= kp_highest_sample_rate());
}

static void review_rates(struct perf_source *source, uint64_t now)
{
    const struct perf_drain_findings *found = &source->drain.findings;
    uint64_t cpu_time = kp_clock(CLOCK_THREAD_CPUTIME_ID), all = found->lost;
    double busy = (double)(cpu_time - source->cpu_time) / (double)(now - source->reviewed_at);
    size_t busiest = 0;

    for (size_t i = 0; i < source->perf.events.count; i++) {
        all += found->received[i];
        if (found->received[i] > found->received[busiest])
            busiest = i;
    }
    perf_events_forget_replaced(&source->perf);
    for (size_t i = 0; i < source->perf.events.count; i++) {
        struct rate_observation seen = {.now = now,
                                        .samples = found->received[i],
                                        .throttles = found->throttles[i],
                                        .rate = source->perf.events.at[i].info.rate,
                                        .highest_rate = kp_highest_sample_rate(),
                                        .overran = i == busiest && found->lost * 100 > all,
                                        .headroom = has_headroom(source, i, busy)};
        enum rate_change change = rate_control_review(&source->rates[i], &seen);
        if (change != RATE_KEPT)
            change_rate(source, i, reason_for(change));
        else if (!source->perf.events.at[i].info.period)
            change_rate(source, i, "kernel.perf_event_max_sample_rate has changed");
    }
    source->drain.findings = (struct perf_drain_findings){.stalled_at = found->stalled_at};
    source->reviewed_at = now;
    source->cpu_time = cpu_time;
}

static void note_gap(struct perf_source *source, const struct kp_run_note *note)
{
    if (source->gaps_noted < 2 * MOST_GAPS_NOTED)
        sources_add_note(source->sources, note);
    else if (source->gaps_noted == 2 * MOST_GAPS_NOTED)
        sources_add_note(source->sources, KP_PLAIN_NOTE(KP_NOTE_MORE_CPUS_OFFLINE));
    source->gaps_noted++;
}

static void begin_gap(struct perf_source *source, unsigned cpu, uint64_t now)
{
    KP_AUTO_FREE char *number = kp_format("%u", cpu);
    struct kp_short_text moment = kp_moment_text(kp_clock(CLOCK_REALTIME));

    if (!perf_events_close_cpu(&source->perf, cpu))
        return;
    kp_vec_push(&source->gaps, (struct cpu_gap){.cpu = cpu, .since = now});
    note_gap(source, KP_RUN_NOTE(KP_NOTE_CPU_OFFLINE, number, moment.text));
}

static void end_gaps(struct perf_source *source, uint64_t now)
{
    KP_EACH(cpu, &source->perf.cpus) {
        for (size_t i = source->gaps.count; i--;) {
            if (source->gaps.at[i].cpu != (*cpu)->number)
                continue;
            KP_AUTO_FREE char *number = kp_format("%u", (*cpu)->number);
            struct kp_short_text length =
                kp_duration_text((double)(now - source->gaps.at[i].since));
            struct kp_short_text moment = kp_moment_text(kp_clock(CLOCK_REALTIME));

            note_gap(source, KP_RUN_NOTE(KP_NOTE_CPU_ONLINE, number, length.text, moment.text));
            kp_vec_erase(&source->gaps, i, 1);
        }
    }
}

static void follow_hotplug(struct perf_source *source)
{
    struct perf_events *perf = &source->perf;
    const struct cpu_changes *changes = cpu_hotplug_read(&source->hotplug);

    if (!changes->all && !changes->cpus.count)
        return;
    KP_EACH(number, &changes->cpus)
        begin_gap(source, *number, kp_monotonic());
    if (changes->all)
        sources_add_note(source->sources, KP_PLAIN_NOTE(KP_NOTE_MACHINE_SLEPT));
    while (changes->all && perf->cpus.count)
        perf_events_close_cpu(perf, perf->cpus.at[0]->number);
    kp_note_error(source->sources->notes, perf_events_follow_cpus(perf));
    end_gaps(source, kp_monotonic());
    /* What processes did on those CPUs meanwhile went unseen. */
    kp_recorder_mappings_lost(source->sources->recorder);
    source->drain.findings.mappings_lost = true;
}

/* The events of a process tree are inherited, and cannot be opened again; it needs only draining.
 */
static void look_after_machine(struct perf_source *source, uint64_t now)
{
    follow_hotplug(source);
    if (source->drain.findings.mappings_lost) {
        kp_recorder_scan_processes(source->sources->recorder, 0);
        bpf_programs_scan(source->sources);
    }
    source->drain.findings.mappings_lost = false;
    if (now >= source->reviewed_at + REVIEW_INTERVAL)
        review_rates(source, now);
}

/* Another note comes only when the share has nearly halved again. */
static void note_multiplexing(struct perf_source *source, size_t index, double share)
{
    const char *name = source->perf.events.at[index].info.name;
    double noted = source->least_share[index];

    if (share >= 1 || (noted < 1 && share >= 0.6 * noted))
        return;
    source->least_share[index] = share;
    KP_AUTO_FREE char *percent = kp_format("%.0f", 100 * share);

    if (share > 0)
        sources_add_note(source->sources, KP_RUN_NOTE(KP_NOTE_MULTIPLEXED, name, percent));
    else
        sources_add_note(source->sources, KP_RUN_NOTE(KP_NOTE_NO_COUNTER, name));
}

/* Before draining, so that the scales are those of the samples that wait in the rings. */
static void follow_multiplexing(struct perf_source *source, uint64_t now)
{
    bool due = now >= source->scaled_at + SCALE_INTERVAL;

    for (size_t i = 0; i < source->perf.events.count; i++)
        if (kp_event_is_hardware(&source->perf.events.at[i]) &&
            (due || !perf_multiplex_is_measured(&source->perf, i)))
            note_multiplexing(source, i, perf_multiplex_update(&source->perf, i));
    if (due)
        source->scaled_at = now;
}

static uint64_t find_first_record(struct source *base, uint64_t until)
{
    struct perf_source *source = (struct perf_source *)base;

    follow_multiplexing(source, until);
    perf_clock_measure(&source->perf, source->sources->recorder, false);
    return perf_drain_begin(&source->drain, until);
}

static uint64_t take_records(struct source *base, uint64_t until)
{
    return perf_drain_take(&((struct perf_source *)base)->drain, until);
}

static uint64_t look_after_events(struct source *base, uint64_t until)
{
    struct perf_source *source = (struct perf_source *)base;

    if (source->perf.pid < 0)
        look_after_machine(source, until);
    perf_clock_start(&source->perf);
    if (!source->drain.findings.stalled_at ||
        until > source->drain.findings.stalled_at + 2 * KP_SECOND)
        return KP_FOREVER;
    perf_events_revive(&source->perf);
    return until + REVIVE_INTERVAL;
}

static void enable(struct source *base, bool enabled)
{
    struct perf_source *source = (struct perf_source *)base;

    if (!enabled)
        perf_clock_measure(&source->perf, source->sources->recorder, true);
    perf_events_enable(&source->perf, enabled);
    perf_clock_start(&source->perf);
}

static void describe(const struct source *base, struct source_status *status)
{
    const struct perf_source *source = (const struct perf_source *)base;
    const struct perf_events *perf = &source->perf;

    status->drain_threads = source->drain.groups.count;
    status->cpus = perf->cpus.count;
    KP_EACH(event, &perf->events)
        kp_vec_push(&status->events, event->info);
}

static void destroy(struct source *base)
{
    struct perf_source *source = (struct perf_source *)base;

    perf_drain_release(&source->drain);
    perf_events_release(&source->perf);
    cpu_hotplug_close(&source->hotplug);
    kp_vec_release(&source->gaps);
    free(source);
}

static struct kp_error *check_coverage(const struct perf_source *source, size_t index)
{
    const struct kp_event *event = &source->perf.events.at[index];
    KP_AUTO_STRINGS struct kp_strings without = {0};
    bool anywhere = false;

    KP_EACH(cpu, &source->perf.cpus) {
        const struct kp_pmu *pmu = kp_pmus_find(&source->perf.pmus, (*cpu)->number);
        KP_AUTO_FREE char *cores = NULL;

        if (pmu)
            cores = kp_format("%s (%s)", pmu->cpus, pmu->name);
        else
            cores = kp_format("%u (no PMU)", (*cpu)->number);
        if (perf_cpu_counter(*cpu, index))
            anywhere = true;
        else
            kp_strings_add_new(&without, cores);
    }
    KP_AUTO_FREE char *list = kp_strings_join(&without, ", ");

    if (anywhere && without.count)
        sources_add_note(source->sources,
                         KP_RUN_NOTE(KP_NOTE_CPUS_WITHOUT_EVENT, event->info.name, list));
    if (!anywhere)
        return kp_event_open_error(event, ENOENT);
    return NULL;
}

struct kp_error *perf_source_create(const struct sources *sources,
                                    const struct kp_recording_options *options, int pid,
                                    struct source **result)
{
    struct perf_source *source = KP_NEW(struct perf_source);

    *result = &source->base;
    source->base = (struct source){.first = find_first_record,
                                   .take = take_records,
                                   .caught_up = look_after_events,
                                   .enable = enable,
                                   .describe = describe,
                                   .destroy = destroy};
    source->sources = sources;
    source->perf =
        (struct perf_events){.pid = pid,
                             .depth_limit = (size_t)kp_recorder_run(sources->recorder)->stack_depth,
                             .poller = sources->poller,
                             .enabled = pid >= 0 && !options->paused};
    cpu_hotplug_open(&source->hotplug, pid < 0 ? sources->poller : NULL);
    KP_TRY(perf_choose_events(&source->perf, options, sources));
    source->perf.with_build_ids = kp_kernel_has(KP_FEATURE_MMAP_BUILD_IDS);
    source->perf.with_lost_counts = kp_kernel_has(KP_FEATURE_LOST_COUNTS);
    KP_TRY(perf_events_follow_cpus(&source->perf));
    source->drain =
        (struct perf_drain){.perf = &source->perf,
                            .recorder = sources->recorder,
                            .threads = perf_choose_threads(&source->perf, options, sources)};
    for (size_t i = 0; i < source->perf.events.count; i++) {
        source->asked[i] = source->perf.events.at[i];
        source->least_share[i] = 1;
        KP_TRY(check_coverage(source, i));
    }
    perf_clock_start(&source->perf);
    return NULL;
}
