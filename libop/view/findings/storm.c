#include "view/findings/storm.h"

enum {
    FEWEST_IN_ALL = 500,
    FEWEST_A_SECOND = 200,
    /* A packet that is sent and answered takes an interrupt and a poll each way, and some idle. */
    MOST_FOR_ONE_JOB = 4,
};

/* An interrupt line, over all handlers that share it. */
struct line {
    uint64_t raised, handled;
    bool has_other_drivers;
};

static uint32_t image_of(const struct kp_handlers *handlers, const struct kp_span *span)
{
    return handlers->symbolizer->functions.at[span->site.function].image;
}

static struct line line_of(const struct kp_handlers *handlers, const struct kp_span *own)
{
    struct line line = {.raised = own->amount.count};

    KP_EACH(span, &handlers->spans) {
        if (span->detail != KP_HANDLER_HARDIRQ || span->irq != own->irq)
            continue;
        line.handled += span->outcomes[KP_OUTCOME_DONE];
        line.has_other_drivers |= image_of(handlers, span) != image_of(handlers, own);
    }
    return line;
}

static double rate_of(const struct kp_handlers *handlers, uint64_t count)
{
    return (double)count / kp_seconds(KP_MAX(handlers->profile->journals.duration, 1U));
}

static bool are_many(const struct kp_handlers *handlers, uint64_t count)
{
    return count >= FEWEST_IN_ALL && rate_of(handlers, count) >= FEWEST_A_SECOND;
}

/* The handlers of its device and driver: a storm of interrupts is one of polls too. */
static uint64_t time_of_device(const struct kp_handlers *handlers, const struct kp_span *own)
{
    uint64_t time = 0;

    KP_EACH(span, &handlers->spans)
        if (span->device == own->device && image_of(handlers, span) == image_of(handlers, own))
            time += span->amount.weight;
    return time;
}

static struct kp_finding *add_storm(const struct kp_handlers *handlers, const struct kp_span *span)
{
    struct kp_finding *finding = kp_handler_add_finding(handlers, "storm", span);

    finding->time = time_of_device(handlers, span);
    finding->suspect = true;
    return finding;
}

static bool find_unhandled(const struct kp_handlers *handlers, const struct kp_span *span)
{
    struct line line = line_of(handlers, span);
    uint64_t unhandled = line.raised - KP_MIN(line.raised, line.handled);

    if (!are_many(handlers, unhandled) ||
        unhandled < line.raised / MOST_FOR_ONE_JOB * (MOST_FOR_ONE_JOB - 1))
        return false;
    struct kp_finding *finding = add_storm(handlers, span);

    finding->suspect = !line.has_other_drivers;
    finding->text = kp_format(
        "Interrupt %u (%s) came %.0f times a second, and nobody handled %ju of its %ju%s.",
        span->irq - 1, span->device, rate_of(handlers, line.raised), (uintmax_t)unhandled,
        (uintmax_t)line.raised,
        line.has_other_drivers ? ", but it may be another driver's on that line" : "");
    return true;
}

/* A poll that was not timed is a program's own, by SO_BUSY_POLL. */
static uint64_t count_runs(const struct kp_span *span)
{
    if (span->detail == KP_HANDLER_HARDIRQ)
        return span->outcomes[KP_OUTCOME_DONE];
    return span->amount.count - span->buckets[0].count;
}

static char *describe_excess(const struct kp_handlers *handlers, const struct kp_span *span,
                             struct kp_device_work work)
{
    const char *run = span->detail == KP_HANDLER_HARDIRQ ? "interrupts" : "polls";
    uint64_t count = count_runs(span);

    if (!work.count)
        return kp_format("%s had %.0f %s a second, and not one %s", span->device,
                         rate_of(handlers, count), run, work.noun);
    return kp_format("%s had %.0f %s a second, %.1f for each %s", span->device,
                     rate_of(handlers, count), run, (double)count / (double)work.count, work.noun);
}

/* Many handlers say that they have handled an interrupt that was a neighbour's on the line. */
static uint64_t work_of_neighbours(const struct kp_handlers *handlers, const struct kp_span *own)
{
    uint64_t sum = 0;

    KP_EACH(span, &handlers->spans) {
        if (span == own || !own->irq || span->irq != own->irq || span->detail != own->detail)
            continue;
        struct kp_device_work work = kp_handler_device_work(handlers, span);

        sum += work.noun ? work.count : span->outcomes[KP_OUTCOME_DONE];
    }
    return sum;
}

static struct kp_finding *find_storm_of(const struct kp_handlers *handlers,
                                        const struct kp_span *span)
{
    const struct kp_function *function = &handlers->symbolizer->functions.at[span->site.function];

    KP_EACH(finding, handlers->findings)
        if (kp_equal(finding->kind, "storm") && kp_equal(finding->symbol, function->label) &&
            kp_equal(finding->image, handlers->profile->images.at[function->image]->label))
            return finding;
    return NULL;
}

/* One function that storms for several devices is one finding. */
static void add_device(struct kp_finding *finding, uint64_t time, uint64_t work, const char *excess)
{
    finding->time += time;
    finding->per_count += work;
    kp_replace_string(&finding->text, kp_format("%s And %s.", finding->text, excess));
}

static bool find_excess(const struct kp_handlers *handlers, const struct kp_span *span)
{
    struct kp_device_work work = kp_handler_device_work(handlers, span);
    uint64_t count = count_runs(span), exhausted = span->outcomes[KP_OUTCOME_EXHAUSTED];
    /* A poll that has truly used up its budget has had more than one packet. */
    bool never_completes = exhausted > count / 2 && exhausted > work.count;

    if (!work.noun || !are_many(handlers, count) ||
        (!never_completes &&
         count <= MOST_FOR_ONE_JOB * (work.count + work_of_neighbours(handlers, span))))
        return false;
    KP_AUTO_FREE char *excess = describe_excess(handlers, span, work);
    struct kp_finding *finding = find_storm_of(handlers, span);

    if (finding) {
        add_device(finding, span->amount.weight, work.count, excess);
        return true;
    }
    finding = add_storm(handlers, span);
    finding->per = work.noun;
    finding->per_count = work.count;
    if (never_completes)
        finding->text = kp_format("This poll does not complete, as %.0f%% of its runs returned the "
                                  "whole budget: %s.",
                                  kp_percent(exhausted, count), excess);
    else
        finding->text = kp_format("It runs for nothing: %s.", excess);
    return true;
}

bool kp_handler_has_storm(const struct kp_handlers *handlers, const struct kp_span *span)
{
    return find_storm_of(handlers, span) != NULL;
}

static bool follows_interrupt_storm(const struct kp_handlers *handlers, const struct kp_span *poll)
{
    KP_EACH(span, &handlers->spans)
        if (span->detail == KP_HANDLER_HARDIRQ &&
            image_of(handlers, span) == image_of(handlers, poll) &&
            span->amount.count > poll->amount.count / 2 && kp_handler_has_storm(handlers, span))
            return true;
    return false;
}

void kp_find_storms(const struct kp_handlers *handlers)
{
    KP_EACH(span, &handlers->spans)
        if (span->detail == KP_HANDLER_HARDIRQ && kp_handler_is_judged(handlers, span) &&
            !kp_handler_has_storm(handlers, span) && !find_unhandled(handlers, span))
            find_excess(handlers, span);
    KP_EACH(span, &handlers->spans)
        if (span->detail == KP_HANDLER_NAPI && kp_handler_is_judged(handlers, span) &&
            !follows_interrupt_storm(handlers, span))
            find_excess(handlers, span);
}
