#include "view/findings/request.h"

#include "view/figures.h"

enum {
    FAR_ABOVE = 20, /* times the median */
    FEWEST_ALIKE = 8,
    FEWEST_CROWDED = 50,
    FEWEST_RESUMES = 5,
    FEWEST_FAILURES = 10,
    RARE_FAILURE = 1000 /* one in so many */
};

/* Longer than a few turns of a host's scheduler, or the erasing of a block of flash. */
#define LONG_FOR_A_DEVICE (20 * KP_MILLISECOND)
#define LONG_STOP (10 * KP_MILLISECOND)

/* One row of requests that is being judged. */
struct subject {
    struct kp_findings *findings;
    const struct kp_symbolizer *symbolizer;
    const struct kp_request *request;
    const struct kp_span *all;
    uint64_t median, late_from, duration;
    char *name; /* "read requests on nvme0n1" */
};

static const char *const endings[] = {[KP_ENDED_BY_TIMER] = "a timer",
                                      [KP_ENDED_BY_WORK] = "a work item",
                                      [KP_ENDED_BY_TIMEOUT] = "the timeout handler"};

static struct kp_short_text time_text(uint64_t nanoseconds)
{
    return kp_duration_text((double)nanoseconds);
}

static uint64_t mean_of(struct kp_amount amount)
{
    return amount.weight / KP_MAX(amount.count, 1U);
}

/* "20.0 ms" of one, and "20.0 ms on average" of more. */
static struct kp_short_text mean_text(struct kp_amount amount)
{
    struct kp_short_text text = time_text(mean_of(amount));
    size_t length = strlen(text.text);

    if (amount.count > 1)
        kp_copy_string(text.text + length, sizeof text.text - length, " on average");
    return text;
}

/* It is named after the ender, if there is one and a driver has it. */
static struct kp_finding *add_finding(const struct subject *subject, const struct kp_ender *ender,
                                      uint64_t time)
{
    struct kp_finding_lead lead = {.measure = subject->symbolizer->profile->query.measure,
                                   .view = KP_SHOW_HISTOGRAMS};
    struct kp_finding *finding = kp_findings_add_at(
        subject->findings, subject->all->detail == KP_REQUEST_STOPPED ? "stopped" : "request",
        subject->symbolizer, ender && ender->has_site ? ender->span.site : subject->all->site,
        lead);

    finding->time = time;
    return finding;
}

/* The one that has ended most of the time of those from that length on, or NULL. */
static const struct kp_ender *main_ender(const struct subject *subject, uint64_t length)
{
    const struct kp_ender *main = NULL;
    uint64_t most = 0;

    KP_EACH(ender, &subject->request->enders) {
        uint64_t time = kp_span_from(&ender->span, length).weight;

        if (time > most) {
            most = time;
            main = ender;
        }
    }
    return main;
}

/* How many requests of the usual length are known to have been ended in that way. */
static uint64_t count_usual(const struct subject *subject, enum kp_ending ending, uint32_t function)
{
    uint64_t count = 0;

    KP_EACH(ender, &subject->request->enders)
        if (function == KP_NONE ||
            (ender->ending == ending && ender->span.site.function == function))
            count +=
                ender->span.amount.count - kp_span_from(&ender->span, subject->late_from).count;
    return count;
}

static bool is_unusual(const struct subject *subject, const struct kp_ender *ender)
{
    return ender->ending != KP_ENDED_OTHERWISE && ender->has_site &&
           count_usual(subject, KP_ENDED_OTHERWISE, KP_NONE) &&
           !count_usual(subject, ender->ending, ender->span.site.function);
}

static bool find_timeouts(const struct subject *subject, const struct kp_ender *ender)
{
    struct kp_amount late = ender->span.amount;

    if (ender->ending != KP_ENDED_BY_TIMEOUT)
        return false;
    struct kp_finding *finding = add_finding(subject, ender, late.weight);

    finding->suspect = true;
    finding->text = kp_format(
        "%ju of %ju %s timed out, after %s; the usual one takes %s. %s", (uintmax_t)late.count,
        (uintmax_t)subject->all->amount.count, subject->name, mean_text(late).text,
        time_text(subject->median).text,
        ender->span.outcomes[KP_OUTCOME_FAILED]
            ? "The device did not answer."
            : "The timeout handler found the work done, so an interrupt was lost or passed over.");
    return true;
}

static bool find_detours(const struct subject *subject, const struct kp_ender *ender)
{
    struct kp_amount late = kp_span_from(&ender->span, subject->late_from);

    if (late.weight < subject->findings->least_time || !is_unusual(subject, ender))
        return false;
    struct kp_finding *finding = add_finding(subject, ender, late.weight);

    finding->suspect = true;
    finding->text = kp_format("%ju of %ju %s took %s, and the usual one %s. %s "
                              "completed here, by %s that completes none of the usual ones.",
                              (uintmax_t)late.count, (uintmax_t)subject->all->amount.count,
                              subject->name, mean_text(late).text, time_text(subject->median).text,
                              late.count == 1 ? "It was" : "They were", endings[ender->ending]);
    return true;
}

/* The most that two buckets side by side have, of those from that length on. */
static uint64_t count_alike(const struct kp_span *span, uint64_t length)
{
    uint64_t most = 0;

    for (size_t i = kp_span_bucket(length); i + 1 < KP_SPAN_BUCKETS; i++)
        most = KP_MAX(most, span->buckets[i].count + span->buckets[i + 1].count);
    return most;
}

/* Time in which the machine did not run at all makes requests late too. */
static bool are_late_alike(const struct subject *subject, struct kp_amount late)
{
    const struct kp_profile *profile = subject->symbolizer->profile;
    uint64_t alike = count_alike(subject->all, KP_MAX(subject->late_from, LONG_FOR_A_DEVICE));

    return alike >= FEWEST_ALIKE && alike >= late.count - late.count / 5 &&
           kp_profile_counter(profile, KP_UNEXPLAINED_TIME) < alike * LONG_FOR_A_DEVICE / 2;
}

static void find_tail(const struct subject *subject)
{
    struct kp_amount late = kp_span_from(subject->all, subject->late_from);

    if (late.weight < subject->findings->least_time ||
        late.weight < subject->all->amount.weight / 5)
        return;
    struct kp_finding *finding =
        add_finding(subject, main_ender(subject, subject->late_from), late.weight);
    KP_AUTO_FREE char *longest =
        kp_format(" and %s at most", time_text(subject->all->longest).text);

    finding->suspect = are_late_alike(subject, late);
    finding->is_effect = true;
    finding->text = kp_format(
        "%ju of %ju %s took %s%s, and the usual one %s. %s", (uintmax_t)late.count,
        (uintmax_t)subject->all->amount.count, subject->name, mean_text(late).text,
        late.count > 1 ? longest : "", time_text(subject->median).text,
        finding->suspect ? "Nearly all were late by the same time, as if something had waited."
                         : "The device or the whole machine may have paused.");
}

static void find_slowness(const struct subject *subject)
{
    uint64_t time = KP_MIN(subject->all->amount.weight, subject->duration);

    if (subject->median < KP_LONG_STALL || time < subject->duration / 10)
        return;
    struct kp_finding *finding = add_finding(subject, main_ender(subject, 0), time);

    finding->is_effect = true;
    finding->text = kp_format(
        "The %ju %s usually took %s, and %s at most. %.0f%% of their time was at the device.",
        (uintmax_t)subject->all->amount.count, subject->name, time_text(subject->median).text,
        time_text(subject->all->longest).text,
        kp_percent(kp_request_time_at_device(subject->request), subject->all->amount.weight));
}

static void note_pause(void *paused, const struct kp_journal_entry *entry)
{
    *(bool *)paused |= entry->type == KP_JOURNAL_PAUSE;
}

/* A request may also have ended in a pause, or behind the selected time. */
static bool has_every_end(const struct kp_profile *profile)
{
    bool paused = false;

    for (uint32_t i = 0; i < profile->sessions.count; i++)
        if (profile->journals.ranges.at[i].end != KP_FOREVER ||
            !kp_succeeded(
                kp_journals_visit(&profile->journals, &profile->sessions, i, note_pause, &paused)))
            return false;
    return !paused;
}

static void find_unfinished(const struct subject *subject)
{
    uint64_t length = subject->request->unfinished;

    if (length < subject->late_from || !has_every_end(subject->symbolizer->profile))
        return;
    struct kp_finding *finding = add_finding(subject, NULL, length);

    finding->suspect = true;
    finding->text = kp_format("One of the %s had not ended after %s, when the recording did. The "
                              "device has hung, or its interrupt was lost.",
                              subject->name, time_text(length).text);
}

/* A full device has requests requeued too, but those go on as soon as any other has ended. */
static bool find_requeues(const struct subject *subject)
{
    const struct kp_span *requeued = &subject->request->requeued;
    struct kp_amount late = kp_span_from(requeued, subject->late_from);

    if (late.weight < subject->findings->least_time || requeued->work < requeued->amount.weight / 2)
        return false;
    struct kp_finding *finding = add_finding(subject, NULL, late.weight);

    finding->suspect = late.count >= FEWEST_ALIKE && late.count > requeued->amount.count / 2;
    finding->text = kp_format(
        "%ju of %ju %s went back to the queue and took %s, %.0f%% of it before the last try; the "
        "usual one "
        "takes %s. That happens when the driver refuses one, or ends it with a status that asks "
        "for a retry.",
        (uintmax_t)requeued->amount.count, (uintmax_t)subject->all->amount.count, subject->name,
        mean_text(requeued->amount).text, kp_percent(requeued->work, requeued->amount.weight),
        time_text(subject->median).text);
    return late.weight > kp_span_from(subject->all, subject->late_from).weight / 2;
}

/* These fail where a device lacks a feature, or is in use. */
static bool may_be_refused(enum kp_operation operation)
{
    return operation == KP_REQUEST_COMMAND || operation == KP_REQUEST_CONTROL ||
           operation == KP_REQUEST_RUNTIME_SUSPEND;
}

/* All of a disk's requests fail while it has no medium, and a transfer while its device is busy. */
static void find_failures(const struct subject *subject)
{
    const struct kp_span *all = subject->all;
    uint64_t failed = all->outcomes[KP_OUTCOME_FAILED], timed_out = 0;

    KP_EACH(ender, &subject->request->enders)
        if (ender->ending == KP_ENDED_BY_TIMEOUT)
            timed_out += ender->span.outcomes[KP_OUTCOME_FAILED];
    if (failed == timed_out || may_be_refused(all->detail))
        return;
    struct kp_finding *finding = add_finding(subject, NULL, subject->request->time_of_failed);

    finding->kind = "error";
    finding->suspect = all->detail <= KP_REQUEST_FLUSH && failed >= FEWEST_FAILURES &&
                       failed >= all->amount.count / RARE_FAILURE && failed < all->amount.count;
    finding->text = kp_format("%ju of %ju %s failed.", (uintmax_t)failed,
                              (uintmax_t)all->amount.count, subject->name);
}

static void find_late(const struct subject *subject)
{
    bool found = find_requeues(subject);

    KP_EACH(ender, &subject->request->enders)
        found |= find_timeouts(subject, ender) || find_detours(subject, ender);
    if (found)
        return;
    find_tail(subject);
    find_slowness(subject);
}

/* USB sticks, memory cards and their like, by the names of their disks. */
static bool cannot_queue(const char *disk)
{
    static const char *const kinds[] = {"sd", "sr", "mmcblk", "fd", "mtdblock", "mspblk"};

    for (size_t i = 0; i < KP_COUNT(kinds); i++)
        if (kp_starts_with(disk, kinds[i]))
            return true;
    return false;
}

static void find_shallow_queue(const struct subject *subject)
{
    const struct kp_span *all = subject->all;
    uint64_t crowded = all->outcomes[KP_OUTCOME_EXHAUSTED];

    if (all->irq != 1 || crowded < FEWEST_CROWDED || crowded < all->amount.count / 20)
        return;
    /* Each of those has kept another waiting. */
    struct kp_finding *finding =
        add_finding(subject, NULL, KP_MAX(all->work, crowded * mean_of(all->amount)));

    finding->suspect = !cannot_queue(all->device);
    finding->text = kp_format("The queue has a depth of 1. When %ju of the %ju %s ended, another "
                              "was waiting for its place.",
                              (uintmax_t)crowded, (uintmax_t)all->amount.count, subject->name);
}

static void find_resumes(const struct subject *subject)
{
    const struct kp_amount resumes = subject->all->amount;

    if (resumes.count < FEWEST_RESUMES || resumes.weight < subject->findings->least_time)
        return;
    struct kp_finding *finding = add_finding(subject, NULL, resumes.weight);

    finding->suspect = resumes.weight >= subject->duration / 10;
    finding->text =
        kp_format("%s had %ju runtime resumes of %s each, one every %s. It is suspended "
                  "while it is in use: give it a longer autosuspend delay.",
                  subject->all->device, (uintmax_t)resumes.count, time_text(mean_of(resumes)).text,
                  time_text(subject->duration / resumes.count).text);
}

/*
 * Whether an ender stands for the long stops, and is not just what ends all. Short stops keep their
 * ender only now and then, so they are counted in the whole row.
 */
static bool ends_only_long_stops(const struct subject *subject, const struct kp_ender *ender)
{
    uint64_t late = kp_span_from(&ender->span, LONG_STOP).count, others = 0;

    if (2 * late > subject->all->amount.count)
        return true;
    KP_EACH(other, &subject->request->enders)
        others += other->span.amount.count - kp_span_from(&other->span, LONG_STOP).count;
    return late == ender->span.amount.count && others;
}

/* A full link stops a queue for most of the time, but briefly, and its interrupt wakes it. */
static void find_late_wakes(const struct subject *subject)
{
    KP_EACH(ender, &subject->request->enders) {
        struct kp_amount late = kp_span_from(&ender->span, LONG_STOP);
        bool is_detour = ender->ending != KP_ENDED_OTHERWISE;

        if (late.weight < (is_detour ? subject->findings->least_time : subject->duration / 10) ||
            !ends_only_long_stops(subject, ender))
            continue;
        struct kp_finding *finding = add_finding(subject, ender, late.weight);

        finding->suspect = is_detour;
        finding->is_effect = !is_detour;
        finding->text =
            kp_format("The transmit queue of %s was stopped %ju time%s for %s, until %s woke it "
                      "here.",
                      subject->all->device, (uintmax_t)late.count, kp_plural(late.count),
                      mean_text(late).text, is_detour ? endings[ender->ending] : "the driver");
    }
}

static void judge(const struct subject *subject)
{
    const struct kp_detail *operation = kp_detail_of(subject->all->kind, subject->all->detail);

    if (subject->all->detail == KP_REQUEST_STOPPED) {
        find_late_wakes(subject);
    } else if (subject->all->detail == KP_REQUEST_RUNTIME_RESUME) {
        find_resumes(subject);
    } else if (!operation->has_no_usual) {
        find_unfinished(subject);
        find_late(subject);
        find_shallow_queue(subject);
    }
    find_failures(subject);
}

static bool is_like(const struct kp_finding *a, const struct kp_finding *b)
{
    return kp_equal(a->kind, b->kind) && kp_equal(a->symbol, b->symbol) &&
           kp_equal(a->image, b->image) && a->suspect == b->suspect;
}

/* One cause gives one finding: the largest, with the time of all. */
static void merge_like_ones(struct kp_findings *findings, size_t first)
{
    for (size_t i = findings->count; i-- > first;) {
        struct kp_finding *later = &findings->at[i], *kept = &findings->at[first];

        while (!is_like(kept, later))
            kept++;
        if (kept == later)
            continue;
        struct kp_finding smaller = later->time > kept->time ? *kept : *later;

        if (later->time > kept->time)
            *kept = *later;
        kept->time += smaller.time;
        kept->remark = "Its other devices or operations show the like.";
        kp_finding_release(&smaller);
        kp_vec_erase(findings, i, 1);
    }
}

void kp_find_slow_requests(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                           const struct kp_requests *requests)
{
    size_t first = findings->count;

    KP_EACH(request, requests) {
        const char *device = kp_request_device(request);
        uint64_t median = kp_span_percentile(&request->all, 50);
        KP_AUTO_FREE char *name = kp_format("%s requests%s%s", kp_request_operation(request),
                                            *device ? " on " : "", device);

        if (kp_site_is_judged(symbolizer, request->all.site))
            judge(&(struct subject){.findings = findings,
                                    .symbolizer = symbolizer,
                                    .request = request,
                                    .all = &request->all,
                                    .median = median,
                                    .late_from = KP_MAX(FAR_ABOVE * median, KP_LONG_STALL),
                                    .duration = symbolizer->profile->journals.duration,
                                    .name = name});
    }
    merge_like_ones(findings, first);
}
