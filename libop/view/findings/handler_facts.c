#include "view/findings/handler_facts.h"

#include "profile/load/loader.h"
#include "profile/select/device_names.h"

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
        struct kp_known_device *device = kp_devices_get(&handlers->devices, span->device, false);

        device->work =
            KP_MAX(device->work,
                   may_be_endless(handlers, span) ? span->outcomes[KP_OUTCOME_DONE] : span->work);
    }
}

struct kp_error *kp_handlers_load(struct kp_handlers *handlers, struct kp_reading *reading)
{
    const struct kp_query query = {
        .measure = KP_MEASURE_INTERRUPTS, .by = KP_BY(CONTEXT), .bystanders = true};

    KP_TRY(kp_reading_query(reading, query, &handlers->profile));
    handlers->symbolizer = kp_symbolizer_create(handlers->profile);
    kp_spans_compute(&handlers->spans, handlers->symbolizer);
    if (handlers->spans.count)
        KP_TRY(kp_devices_read(&handlers->devices, handlers->profile));
    add_polled_work(handlers);
    return NULL;
}

void kp_handlers_release(struct kp_handlers *handlers)
{
    kp_devices_release(&handlers->devices);
    kp_vec_release(&handlers->spans);
    kp_symbolizer_destroy(handlers->symbolizer);
    kp_profile_destroy(handlers->profile);
}

bool kp_handler_is_judged(const struct kp_handlers *handlers, const struct kp_span *span)
{
    const struct kp_image_set *images = &handlers->profile->images;
    const struct kp_profile_image *image =
        images->at[handlers->symbolizer->functions.at[span->site.function].image];

    return image->selected && kp_site_is_judged(handlers->symbolizer, span->site);
}

static void add_to_work(struct kp_device_work *sum, const struct kp_known_device *device)
{
    sum->noun = device->is_disk ? "request" : "packet";
    sum->count += device->work;
}

struct kp_device_work kp_handler_device_work(const struct kp_handlers *handlers,
                                             const struct kp_span *span)
{
    struct kp_device_work sum = {0};

    KP_EACH(device, &handlers->devices)
        if (kp_device_takes(device->name, span->device))
            add_to_work(&sum, device);
    return sum;
}

/* A disk's interrupts are often named after its driver or its controller alone. */
static bool has_served(const struct kp_handlers *handlers, const struct kp_span *like,
                       const struct kp_known_device *device)
{
    uint32_t image = handlers->symbolizer->functions.at[like->site.function].image;

    if (like->detail == KP_HANDLER_HARDIRQ &&
        kp_strings_contain(&device->bound, handlers->profile->images.at[image]->label))
        return true;
    KP_EACH(span, &handlers->spans)
        if (span->site.function == like->site.function && span->detail == like->detail &&
            kp_device_takes(device->name, span->device))
            return true;
    return false;
}

struct kp_device_work kp_handler_work(const struct kp_handlers *handlers,
                                      const struct kp_span *span)
{
    struct kp_device_work sum = {0};

    KP_EACH(device, &handlers->devices)
        if (has_served(handlers, span, device))
            add_to_work(&sum, device);
    return sum;
}

struct kp_finding *kp_handler_add_finding(const struct kp_handlers *handlers, const char *kind,
                                          const struct kp_span *span)
{
    return kp_findings_add_at(
        handlers->findings, kind, handlers->symbolizer, span->site,
        (struct kp_finding_lead){.measure = KP_MEASURE_INTERRUPTS, .view = KP_SHOW_PLACES});
}
