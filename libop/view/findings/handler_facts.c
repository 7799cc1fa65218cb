#include "view/findings/handler_facts.h"

#include "profile/load/loader.h"
#include "profile/select/device_names.h"

static struct kp_device_work *get_device(struct kp_handlers *handlers, const char *name,
                                         const char *noun)
{
    KP_EACH(known, &handlers->devices)
        if (strncmp(known->device.name, name, KP_DEVICE_NAME_SIZE - 1) == 0)
            return known;
    struct kp_device_work *work = kp_vec_add(&handlers->devices);

    kp_copy_string(work->device.name, sizeof work->device.name, name);
    work->noun = noun;
    return work;
}

static void add_work(void *handlers, const struct kp_journal_entry *entry)
{
    if (kp_journal_is_device_work(entry))
        get_device(handlers, entry->text, entry->type == KP_JOURNAL_TRAFFIC ? "packet" : "request")
            ->count += entry->values[0] + entry->values[1];
}

enum {
    POLLS_FOR_ONE_INTERRUPT = 4
};

/* A poll that never completes leaves its interrupt off. A busy one goes on getting them. */
static bool may_be_endless(const struct kp_handlers *handlers, const struct kp_span *poll)
{
    uint64_t exhausted = poll->outcomes[KP_OUTCOME_EXHAUSTED], interrupts = 0;

    KP_EACH(span, &handlers->spans)
        if (span->detail == KP_HANDLER_HARDIRQ && span->device == poll->device)
            interrupts += span->outcomes[KP_OUTCOME_DONE];
    return exhausted > poll->amount.count / 2 && exhausted / POLLS_FOR_ONE_INTERRUPT > interrupts;
}

/*
 * An interface that polls but has no traffic in the journal has had none, or counts it late. A
 * poll that uses up its budget may be lying, but the others' packets can be believed.
 */
static void add_polled_work(struct kp_handlers *handlers)
{
    KP_EACH(span, &handlers->spans) {
        if (span->detail != KP_HANDLER_NAPI || !*span->device)
            continue;
        struct kp_device_work *work = get_device(handlers, span->device, "packet");

        work->count =
            KP_MAX(work->count,
                   may_be_endless(handlers, span) ? span->outcomes[KP_OUTCOME_DONE] : span->work);
    }
}

struct kp_error *kp_handlers_load(struct kp_handlers *handlers, struct kp_reading *reading)
{
    const struct kp_query query = {
        .measure = KP_MEASURE_INTERRUPTS, .by = KP_BY(CONTEXT), .bystanders = true};

    KP_TRY(kp_reading_query(reading, query, &handlers->profile));
    const struct kp_profile *profile = handlers->profile;

    handlers->symbolizer = kp_symbolizer_create(handlers->profile);
    kp_spans_compute(&handlers->spans, handlers->symbolizer);
    for (uint32_t i = 0; i < profile->sessions.count && handlers->spans.count; i++)
        KP_TRY(kp_journals_visit(&profile->journals, &profile->sessions, i, add_work, handlers));
    add_polled_work(handlers);
    return NULL;
}

void kp_handlers_release(struct kp_handlers *handlers)
{
    kp_vec_release(&handlers->devices);
    kp_vec_release(&handlers->spans);
    kp_symbolizer_destroy(handlers->symbolizer);
    kp_profile_destroy(handlers->profile);
}

bool kp_handler_is_judged(const struct kp_handlers *handlers, const struct kp_span *span)
{
    const struct kp_image_set *images = &handlers->profile->images;
    const struct kp_profile_image *image =
        images->at[handlers->symbolizer->functions.at[span->site.function].image];

    return image->selected && (images->narrowed || kp_is_driver(image));
}

static void add_to_work(struct kp_device_work *sum, const struct kp_device_work *work)
{
    sum->noun = work->noun;
    sum->count += work->count;
}

struct kp_device_work kp_handler_device_work(const struct kp_handlers *handlers,
                                             const struct kp_span *span)
{
    struct kp_device_work sum = {0};

    KP_EACH(work, &handlers->devices)
        if (kp_device_takes(work->device.name, span->device))
            add_to_work(&sum, work);
    return sum;
}

static bool has_served(const struct kp_handlers *handlers, const struct kp_span *like,
                       const char *device)
{
    KP_EACH(span, &handlers->spans)
        if (span->site.function == like->site.function && span->detail == like->detail &&
            kp_device_takes(device, span->device))
            return true;
    return false;
}

struct kp_device_work kp_handler_work(const struct kp_handlers *handlers,
                                      const struct kp_span *span)
{
    struct kp_device_work sum = {0};

    KP_EACH(work, &handlers->devices)
        if (has_served(handlers, span, work->device.name))
            add_to_work(&sum, work);
    return sum;
}

struct kp_finding *kp_handler_add_finding(const struct kp_handlers *handlers, const char *kind,
                                          const struct kp_span *span)
{
    return kp_findings_add_at(
        handlers->findings, kind, handlers->symbolizer, span->site,
        (struct kp_finding_lead){.measure = KP_MEASURE_INTERRUPTS, .view = KP_SHOW_PLACES});
}
