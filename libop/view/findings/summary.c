#include "view/findings/summary.h"

#include "image/excerpt.h"
#include "profile/load/diagnosis.h"
#include "profile/load/loader.h"
#include "profile/load/row_filter.h"
#include "profile/select/command_words.h"
#include "view/findings/calls.h"
#include "view/findings/debug_cost.h"
#include "view/findings/places.h"
#include "view/findings/running.h"
#include "view/findings/stall_leads.h"
#include "view/findings/timeouts.h"
#include "view/findings/verdict.h"
#include "view/measures/builtin_gaps.h"
#include "view/measures/work.h"

/* A finding takes at least a hundredth of the time recorded, and at least 10 ms. */
#define NOTABLE_PART 100
#define LEAST_NOTABLE (10 * KP_MILLISECOND)

#define LOST_PART "what was lost or filtered out"

static void add_not_recorded(struct kp_summary *summary, const char *what, const char *command)
{
    struct kp_not_recorded *missing = kp_vec_add(&summary->not_recorded);
    KP_AUTO_FREE char *bounded = kp_format("%s --duration=10", command);

    missing->what = what;
    missing->command = kp_suggest_recording(bounded, summary->profile);
}

static bool has_recorded(const struct kp_profile *profile, enum kp_measure measure)
{
    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            if (kp_run_has_measure(run, measure))
                return true;
    return false;
}

static void add_missing_measure(struct kp_summary *summary, const struct kp_measure_info *measure)
{
    const struct kp_run_note *failure =
        kp_run_find_failure(kp_profile_last_run(summary->profile), measure->recorded);
    KP_AUTO_FREE char *command = kp_format("kp_record %s", measure->option ? measure->option : "");

    /* One option records several, and one line says so. */
    KP_EACH(missing, &summary->not_recorded)
        if (!failure && measure->option && missing->option &&
            kp_equal(missing->option, measure->option))
            return;
    if (failure)
        kp_vec_push(
            &summary->not_recorded,
            (struct kp_not_recorded){.what = measure->name, .reason = kp_run_note_text(failure)});
    else
        add_not_recorded(summary, measure->name, kp_trim(command));
    kp_vec_last(&summary->not_recorded)->option = measure->option;
}

static struct kp_error *add_measure(struct kp_summary *summary, enum kp_measure measure)
{
    struct kp_query query = {.measure = measure, .by = KP_BY(WAKER), .non_costs = true};
    KP_AUTO(kp_profile) profile = NULL;

    if (!has_recorded(summary->profile, measure)) {
        add_missing_measure(summary, kp_measure_info(measure));
        return NULL;
    }
    KP_TRY(kp_reading_query(summary->profile->reading, query, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    kp_find_place_costs(&summary->findings, symbolizer);
    size_t notes = summary->header.notes.count;

    kp_header_add_losses(&summary->header, profile);
    if (summary->header.notes.count > notes)
        kp_strings_add_new(&summary->blind_to, LOST_PART);
    return NULL;
}

static struct kp_error *divide_by_work(struct kp_summary *summary)
{
    KP_AUTO(kp_profile) profile = NULL;

    if (!summary->findings.count || !kp_profile_last_run(summary->profile))
        return NULL;
    KP_TRY(kp_reading_query(
        summary->profile->reading,
        (struct kp_query){.measure = KP_MEASURE_INTERRUPTS, .by = KP_BY(DEVICE)}, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    return kp_findings_divide_by_work(&summary->findings, symbolizer);
}

static void note_own_cost(struct kp_summary *summary)
{
    const uint64_t *counters = summary->header.counters;
    double probes = kp_percent(counters[KP_OWN_PROBE_SAMPLES], counters[KP_BUSY_SAMPLES]),
           tasks = kp_percent(counters[KP_OWN_TASK_SAMPLES], counters[KP_BUSY_SAMPLES]);

    summary->own_percent = probes + tasks;
    if (summary->own_percent <= 0)
        return;
    kp_vec_push(&summary->header.notes,
                kp_format("kprof itself took %.1f%% of the CPUs' busy time (its probes %.1f%%, "
                          "its tasks %.1f%%), which is in no finding",
                          summary->own_percent, probes, tasks));
    summary->own_cost = *kp_vec_last(&summary->header.notes);
}

static void note_builtin_drivers(struct kp_summary *summary)
{
    KP_AUTO_FREE char *command =
        kp_suggest_command("kp_report --by=source --inclusive", summary->profile->selection);

    kp_vec_push(&summary->header.notes,
                kp_format("a driver that is built into the kernel is judged only if you name it; "
                          "find the busy ones with: %s",
                          command));
}

static struct kp_error *check_selection(const struct kp_profile *profile)
{
    bool any = !profile->images.narrowed;

    KP_EACH(image, &profile->images)
        any |= (*image)->selected;
    if (any && profile->journals.duration)
        return NULL;
    KP_AUTO_FREE char *reason = kp_profile_why_empty(profile);

    return kp_error_new("no samples: %s", reason);
}

static void list_builtin_blind_spots(struct kp_summary *summary)
{
    const struct kp_profile *profile = summary->profile;
    size_t known = summary->blind_to.count;

    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_builtin_gap(profile, kind))
            kp_strings_add(&summary->blind_to, kp_builtin_gap(profile, kind));
    if (summary->blind_to.count > known)
        kp_vec_push(&summary->not_recorded,
                    (struct kp_not_recorded){.what = "what is kept only for modules and --driver",
                                             .command = kp_builtin_gap_command(profile)});
    KP_EACH(image, &profile->images)
        if ((*image)->selected && (*image)->excerpt && (*image)->excerpt->doubtful.symbols.count)
            kp_strings_add_new(&summary->blind_to, "the global functions at its files' edges");
}

/* The parts of a driver in which a suspect may hide. Its memory and single calls are extras. */
static void list_blind_spots(struct kp_summary *summary)
{
    const struct kp_profile *profile = summary->profile;
    const struct kp_run *run = kp_profile_last_run(profile);
    struct kp_strings *parts = &summary->blind_to;

    if (!run || !kp_run_samples_time(run))
        kp_strings_add(parts, "its time on the CPU");
    else if (!run->stack_depth)
        kp_strings_add(parts, "what it calls");
    if (!has_recorded(profile, KP_MEASURE_WAITS))
        kp_strings_add(parts, "its waits");
    if (!has_recorded(profile, KP_MEASURE_INTERRUPTS))
        kp_strings_add(parts, "its interrupt handlers");
    if (!has_recorded(profile, KP_MEASURE_IRQS_OFF))
        kp_strings_add(parts, "its time with interrupts off");
    list_builtin_blind_spots(summary);
    if (summary->header.gaps.count)
        kp_strings_add_new(parts, LOST_PART);
}

static void find_running_costs(struct kp_summary *summary)
{
    const struct kp_run *run = kp_profile_last_run(summary->profile);
    const struct kp_profile *profile = summary->profile;
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(summary->profile);

    summary->running = kp_find_running_costs(&summary->findings, symbolizer);
    summary->findings.on_debug_kernel = kp_kernel_is_slowed(symbolizer);
    char *debugging = kp_debug_cost_text(symbolizer);

    if (debugging)
        kp_vec_push(&summary->header.notes, debugging);
    for (uint32_t i = 0; i < profile->images.count && profile->images.narrowed; i++) {
        if (!profile->images.at[i]->selected)
            continue;
        kp_symbolizer_explain_lines(symbolizer, i);
        if (kp_is_driver(profile->images.at[i]) &&
            !kp_binary_file(kp_symbolizer_binary(symbolizer, i), KP_PART_DWARF))
            kp_strings_add_new(&summary->blind_to, "register accesses (they need debug info)");
    }
    if (!run || !kp_run_samples_time(run))
        add_not_recorded(summary, "time on the CPU", "kp_record --event=cpu-clock");
    if (run && !run->stack_depth)
        add_not_recorded(summary, "callees", "kp_record");
    if (run && kp_run_find_failure(run, KP_RECORDED_IRQS_OFF))
        add_missing_measure(summary, kp_measure_info(KP_MEASURE_IRQS_OFF));
    else if (!has_recorded(profile, KP_MEASURE_IRQS_OFF))
        add_not_recorded(summary, "interrupts off", "kp_record --event=cpu-clock");
}

/* The finer of function: and source:, as a word for kp_calls; or NULL. */
static char *pattern_of(const struct kp_selection *selection)
{
    enum kp_tag tag = selection->values[KP_TAG_FUNCTION].count ? KP_TAG_FUNCTION : KP_TAG_SOURCE;
    KP_AUTO_FREE char *list = kp_strings_join(&selection->values[tag], ",");

    return *list ? kp_format("%s:%s", kp_tag_name(tag), list) : NULL;
}

static void find_slow_calls(struct kp_summary *summary)
{
    const char *module = summary->profile->images.narrowed ? NULL : "MODULE";
    KP_AUTO_FREE char *pattern = pattern_of(summary->profile->selection);

    KP_EACH(image, &summary->profile->images)
        if (!module && (*image)->selected && kp_is_driver(*image))
            module = kp_nonempty_or(pattern, (*image)->image.name);
    if (kp_find_slow_calls(&summary->findings, summary->profile) || !module)
        return;
    KP_AUTO_FREE char *word = kp_shell_word(module);
    KP_AUTO_FREE char *command = kp_format("kp_calls %s --slow=FUNCTION:TIME", word);

    add_not_recorded(summary, "slow calls", command);
}

static struct kp_error *summarize(struct kp_summary *summary)
{
    summary->findings.selection = &summary->profile->reading->selection;
    summary->header = kp_header_make(summary->profile);
    if (!kp_profile_last_run(summary->profile)) { /* it has only results of kp_calls */
        kp_strings_release(&summary->header.setup);
        kp_replace_string(&summary->header.totals, NULL);
    }
    summary->findings.least_time =
        KP_MAX(summary->profile->journals.duration / NOTABLE_PART, LEAST_NOTABLE);
    find_running_costs(summary);
    for (enum kp_measure measure = 0; measure < KP_MEASURES; measure++)
        if (kp_measure_info(measure)->has_tab && !kp_measure_info(measure)->sampled)
            KP_TRY(add_measure(summary, measure));
    if (has_recorded(summary->profile, KP_MEASURE_STALLS))
        KP_TRY(kp_find_timeouts(&summary->findings, summary->profile->reading));
    find_slow_calls(summary);
    KP_TRY(divide_by_work(summary));
    kp_findings_rank(&summary->findings);
    KP_TRY(kp_findings_lead_to_stalls(&summary->findings, summary->profile->reading));
    note_own_cost(summary);
    if (!summary->profile->images.narrowed)
        note_builtin_drivers(summary);
    list_blind_spots(summary);
    summary->verdict = kp_verdict_text(&summary->findings, summary->running, &summary->blind_to);
    if (summary->findings.count)
        return NULL;
    return check_selection(summary->profile);
}

static const struct kp_query cpu_time = {.measure = KP_MEASURE_CPU_TIME, .kernel_stacks = true};

struct kp_error *kp_summary_compute(struct kp_summary *summary,
                                    const struct kp_selection *selection)
{
    KP_TRY(kp_profile_load(selection, cpu_time, &summary->profile));
    return summarize(summary);
}

struct kp_error *kp_summary_of_reading(struct kp_summary *summary, struct kp_reading *reading)
{
    KP_TRY(kp_reading_query(reading, cpu_time, &summary->profile));
    return summarize(summary);
}

char *kp_not_recorded_text(const struct kp_not_recorded *missing)
{
    if (missing->reason)
        return kp_format("%s, though it was asked for: %s", missing->what, missing->reason);
    return kp_format("%s; use %s", missing->what, missing->command);
}

void kp_summary_release(struct kp_summary *summary)
{
    KP_EACH(missing, &summary->not_recorded) {
        free(missing->command);
        free(missing->reason);
    }
    kp_vec_release(&summary->not_recorded);
    kp_strings_release(&summary->blind_to);
    free(summary->verdict);
    kp_findings_release(&summary->findings);
    kp_header_release(&summary->header);
    kp_profile_destroy(summary->profile);
}
