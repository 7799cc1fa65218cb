#include "view/header.h"

#include <inttypes.h>

#include "profile/load/row_filter.h"
#include "profile/select/command_words.h"
#include "view/figures.h"
#include "view/measures/builtin_gaps.h"
#include "view/measures/measure_view.h"

static const struct kp_measure_info *measure_of(const struct kp_profile *profile)
{
    return kp_measure_info(profile->selection->measure);
}

static uint64_t unknown_samples(const struct kp_profile *profile)
{
    uint32_t number = kp_image_set_find(
        &profile->images,
        &(struct kp_image){.kind = KP_IMAGE_LABEL, .name = KP_LABEL_UNKNOWN, .path = ""});

    if (number == KP_NONE)
        return 0;
    return profile->images.at[number]->samples;
}

static uint64_t selected_samples(const struct kp_profile *profile)
{
    uint64_t sum = 0;

    KP_EACH(column, &profile->columns)
        sum += column->total.count;
    return sum;
}

static void list_losses(const struct kp_profile *profile, struct kp_strings *lines)
{
    static const struct {
        enum kp_counter counter;
        bool of_samples;
        const char *what;
    } losses[] = {
        {KP_LOST_SAMPLES, true, "samples were lost to full buffers, so costs are low by that much"},
        {KP_DROPPED_DISK, true, "samples were dropped because the disk could not be written"},
        {KP_DROPPED_MALFORMED, true, "samples could not be decoded"},
        {KP_LOST_MAPPINGS, false,
         "records of processes were lost, which left some user samples unknown"},
        {KP_LOST_MODULE_EVENTS, false,
         "module events were lost, which left some module samples unknown"},
    };
    for (size_t i = 0; i < KP_COUNT(losses); i++)
        if (kp_profile_counter(profile, losses[i].counter) &&
            (!losses[i].of_samples ||
             kp_measure_reads(profile->selection->measure, KP_STACK_SAMPLES)))
            kp_vec_push(lines,
                        kp_format("%" PRIu64 " %s", kp_profile_counter(profile, losses[i].counter),
                                  losses[i].what));
    if (kp_profile_counter(profile, KP_THROTTLED_TIME))
        kp_vec_push(
            lines,
            kp_format(
                "the kernel throttled sampling for %s of CPU time",
                kp_duration_text((double)kp_profile_counter(profile, KP_THROTTLED_TIME)).text));
    if (!profile->damage.count)
        return;
    KP_AUTO_FREE char *verify = kp_suggest_for_sessions("kp_doctor --verify", profile->selection);

    kp_vec_push(lines, kp_format("%zu damaged file%s left out in whole or part; list them with: %s",
                                 profile->damage.count,
                                 profile->damage.count == 1 ? " is" : "s are", verify));
}

static void list_filters(const struct kp_run *run, struct kp_strings *lines)
{
    KP_AUTO_FREE char *filters = kp_strings_join(&run->filters, " "),
                      *line = kp_format("recorded with %s", filters);

    if (*filters)
        kp_strings_add_new(lines, line);
}

/* A note on how one kind was recorded is of no use in reports on the others. */
static bool concerns(const struct kp_run_note *note, enum kp_measure measure)
{
    if (!note->unrecorded || note->code == KP_NOTE_NOT_RECORDED)
        return true;
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_measure_reads(measure, kind) && (kp_kinds[kind].recorded & note->unrecorded))
            return true;
    return false;
}

static void list_session_caveats(const struct kp_session *session, enum kp_measure measure,
                                 struct kp_strings *lines)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_measure_reads(measure, kind))
            kp_session_list_caveats(session, kind, lines);
    KP_EACH(run, &session->manifest.runs) {
        list_filters(run, lines);
        KP_EACH(note, &run->notes) {
            KP_AUTO_FREE char *text = kp_run_note_text(note);

            if (concerns(note, measure))
                kp_strings_add_new(lines, text);
        }
    }
}

/* The runs in the selected time, and how many of them recorded all of `recorded`. */
static size_t count_runs(const struct kp_profile *profile, uint64_t recorded)
{
    size_t count = 0;

    for (size_t i = 0; i < profile->sessions.count; i++) {
        struct kp_slice range = profile->journals.ranges.at[i];

        KP_EACH(run, &profile->sessions.at[i]->manifest.runs)
            count += (run->recorded & recorded) == recorded && run->start < range.end &&
                     run->end >= range.start;
    }
    return count;
}

static void list_timer_caveats(const struct kp_profile *profile, struct kp_strings *lines)
{
    size_t aware = count_runs(profile, KP_RECORDED_IRQS_OFF);
    uint64_t unclaimed = kp_profile_counter(profile, KP_LOST_CLAIMS);

    if (unclaimed)
        kp_vec_push(lines, kp_format("%ju sample%s not given to a handler or a device, as a buffer "
                                     "was full; raise --ring-size",
                                     (uintmax_t)unclaimed, kp_plural_were(unclaimed)));
    KP_EACH(column, &profile->columns) {
        bool timer = column->event.unit == KP_UNIT_TIME && (column->event.flags & KP_EVENT_KERNEL);

        if (timer && (!aware || aware < count_runs(profile, 0)))
            kp_strings_add_new(lines, "a timer cannot see code that runs with interrupts off; that "
                                      "time lands where they come back on");
        else if (timer && count_runs(profile, KP_RECORDED_HANDLERS) == aware)
            kp_strings_add_new(lines, "a timer cannot see which instructions ran with interrupts "
                                      "off, so a hard handler's time stands at its start");
        else if (timer)
            kp_strings_add_new(lines, "a timer cannot see interrupt handlers, nor which "
                                      "instructions ran with interrupts off");
        else if (aware && (column->event.flags & KP_EVENT_CLOCKED))
            kp_strings_add_new(lines, "a counter with no NMI cannot see which instructions ran "
                                      "with interrupts off");
        if (!column->irqs_off || !measure_of(profile)->by_event)
            continue;
        KP_AUTO_FREE char *command = kp_suggest_command("kp_report --irqs-off", profile->selection);

        kp_vec_push(
            lines,
            kp_format(
                "%s (%.1f%%) ran with interrupts off and is marked where they came back on, so "
                "shares go by time and not by samples; list it with: %s",
                kp_cost_with_unit(column->irqs_off, column->event.unit).text,
                kp_percent(column->irqs_off, column->total.weight), command));
    }
}

/* Of the kinds other than samples, which list_losses() tells of. */
static void list_measure_losses(const struct kp_profile *profile, struct kp_strings *lines)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (!kp_kinds[kind].counts_samples && kp_measure_reads(profile->selection->measure, kind))
            kp_measure_view_of(kp_measure_of_kind(kind)).list_losses(profile, kind, lines);
}

static void list_builtin_gaps(const struct kp_profile *profile, struct kp_strings *lines)
{
    char *text = kp_builtin_gaps_text(profile);

    if (text)
        kp_vec_push(lines, text);
}

static void list_measure_caveats(const struct kp_profile *profile, struct kp_strings *lines)
{
    const struct kp_measure_info *measure = measure_of(profile);
    struct kp_measure_view view = kp_measure_view_of(profile->selection->measure);
    size_t runs = count_runs(profile, 0), lacking = runs - count_runs(profile, measure->recorded);

    if (lacking)
        kp_vec_push(lines, kp_format("%zu of the %zu runs did not record %s", lacking, runs,
                                     kp_text_or(measure->option, measure->described)));
    if (view.list_caveats)
        view.list_caveats(profile, lines);
    list_measure_losses(profile, lines);
    list_builtin_gaps(profile, lines);
}

static void list_ranges(const struct kp_profile *profile, struct kp_strings *lines)
{
    const kp_slices *ranges = &profile->reading->ranges;
    bool alike = true;

    KP_EACH(range, ranges)
        alike &= range->start == ranges->at->start && range->end == ranges->at->end;
    for (size_t i = 0; i < ranges->count; i++) {
        KP_AUTO_FREE char *text = kp_time_range_text(ranges->at[i]);

        if (alike) {
            kp_vec_push(lines, kp_format("the time selected is %s", text));
            return;
        }
        kp_vec_push(lines, kp_format("the time selected of session '%s' is %s",
                                     profile->sessions.at[i]->name, text));
    }
}

static void list_caveats(const struct kp_profile *profile, struct kp_strings *lines)
{
    if (kp_selection_has_range(profile->selection))
        list_ranges(profile, lines);
    KP_EACH(column, &profile->columns) {
        const struct kp_event_info *event = &column->event;
        if (event->flags & KP_EVENT_FALLBACK)
            kp_vec_push(lines,
                        kp_format("no working cycle counter, so %s was sampled by a timer every "
                                  "%s: the figures are time, not cycles",
                                  event->name, kp_duration_text((double)event->period).text));
        if (column->mixed_periods)
            kp_vec_push(
                lines,
                kp_format(
                    "%s was sampled at several rates, so shares go by cost and not by samples",
                    column->label));
    }
    list_timer_caveats(profile, lines);
    if (kp_profile_lacks_clock(profile))
        kp_strings_add_new(lines, KP_NO_CLOCK);
    list_measure_caveats(profile, lines);
    list_losses(profile, lines);
    KP_EACH(session, &profile->sessions)
        list_session_caveats(*session, profile->selection->measure, lines);
}

static void list_gaps(const struct kp_profile *profile, struct kp_strings *lines)
{
    list_measure_losses(profile, lines);
    list_builtin_gaps(profile, lines);
    list_losses(profile, lines);
    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            list_filters(run, lines);
}

static char *describe_event(const struct kp_column *column)
{
    const struct kp_event_info *event = &column->event;
    uint64_t count = event->count ? event->count : event->period;

    if (!count)
        count = column->total.weight / KP_MAX(column->total.count, 1U);
    return kp_format("Counted %s events (%s) with a unit mask of 0x%02" PRIx64
                     " (%s) count %" PRIu64,
                     event->name, kp_event_description(event), event->unit_mask,
                     event->unit_mask ? "as given" : "No unit mask", count);
}

static char *describe_measure(const struct kp_profile *profile)
{
    const struct kp_measure_info *info = measure_of(profile);
    struct kp_amount total = profile->columns.at->total;
    struct kp_buf text = {0};

    kp_buf_printf(&text, "Duration: %.3f s; %s: %s", kp_seconds(profile->journals.duration),
                  info->described, kp_weight_text(total.weight, info->unit).text);
    if (info->counted && (info->unit->is_time || info->unit->is_bytes))
        kp_buf_printf(&text, " in %" PRIu64 " %.*s%s", total.count, (int)strlen(info->counted) - 1,
                      info->counted, kp_plural(total.count));
    return kp_buf_text(&text);
}

static void add_lines(struct kp_header *header, const struct kp_run *run)
{
    const struct kp_profile *profile = header->profile;

    if (run)
        kp_vec_push(&header->setup, kp_format("CPU: %s, speed %" PRIu64 " MHz (estimated)",
                                              run->cpu_model, run->mhz));
    if (!measure_of(profile)->by_event) {
        header->totals = describe_measure(profile);
        return;
    }
    KP_EACH(column, &profile->columns)
        kp_vec_push(&header->setup, describe_event(column));
    header->totals =
        kp_format("Duration: %.3f s; samples: %" PRIu64 " selected, %" PRIu64 " stored, %" PRIu64
                  " dropped, %" PRIu64 " lost, %" PRIu64 " unknown",
                  kp_seconds(profile->journals.duration), selected_samples(profile),
                  header->counters[KP_STORED], kp_counters_dropped(header->counters),
                  header->counters[KP_LOST_SAMPLES], header->unknown);
}

struct kp_header kp_header_make(const struct kp_profile *profile)
{
    const struct kp_run *run = kp_profile_last_run(profile);
    struct kp_header header = {.profile = profile,
                               .host = run ? run->host : "",
                               .kernel = run ? run->release : "",
                               .unknown = unknown_samples(profile)};

    for (enum kp_counter i = 0; i < KP_COUNTERS; i++)
        header.counters[i] = kp_profile_counter(profile, i);
    KP_EACH(session, &profile->sessions)
        header.expired += (*session)->manifest.losses[KP_STACK_SAMPLES].expired;
    add_lines(&header, run);
    list_caveats(profile, &header.notes);
    list_gaps(profile, &header.gaps);
    return header;
}

void kp_header_release(struct kp_header *header)
{
    kp_strings_release(&header->setup);
    kp_replace_string(&header->totals, NULL);
    kp_strings_release(&header->gaps);
    kp_strings_release(&header->notes);
}

void kp_note_caveats(const struct kp_profile *profile)
{
    KP_AUTO_HEADER struct kp_header header = kp_header_make(profile);

    KP_EACH(note, &header.notes)
        kp_note(profile->selection->notes, "%s", *note);
}

void kp_header_add_losses(struct kp_header *header, const struct kp_profile *other)
{
    KP_AUTO_STRINGS struct kp_strings lines = {0};

    list_measure_losses(other, &lines);
    KP_EACH(session, &other->sessions)
        list_session_caveats(*session, other->selection->measure, &lines);
    KP_EACH(damage, &other->damage)
        kp_strings_add(&lines, *damage);
    KP_EACH(line, &lines)
        kp_strings_add_new(&header->notes, *line);
}
