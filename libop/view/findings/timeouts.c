#include "view/findings/timeouts.h"

#include "profile/load/loader.h"
#include "view/figures.h"
#include "view/stalls/stalls.h"

static const struct timeout {
    enum kp_trigger trigger;
    const char *kind, *subject, *cause;
} timeouts[] = {
    {.trigger = KP_TRIGGER_BLOCK_TIMEOUT,
     .kind = "request",
     .subject = "A request that it had taken timed out",
     .cause = "The device did not answer, or its interrupt was lost or passed over."},
    {.trigger = KP_TRIGGER_TRANSMIT_TIMEOUT,
     .kind = "stopped",
     .subject = "A transmit queue that it had stopped timed out",
     .cause = "Nothing woke it: the device has hung, or the driver has missed the wake."},
};

static bool is_accounted_for(const struct kp_findings *findings, const struct timeout *timeout,
                             const char *image, uint64_t time)
{
    KP_EACH(finding, findings)
        if (finding->suspect && kp_equal(finding->kind, timeout->kind) &&
            kp_equal(finding->image, image) && finding->time >= time / 2)
            return true;
    return false;
}

static void add_place(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                      const struct kp_place *place, const struct timeout *timeout)
{
    uint32_t image = symbolizer->functions.at[place->site.function].image;

    if (!kp_site_is_judged(symbolizer, place->site) ||
        is_accounted_for(findings, timeout, symbolizer->profile->images.at[image]->label,
                         place->amount.weight))
        return;
    struct kp_finding *finding = kp_findings_add_place(findings, timeout->kind, symbolizer, place);
    KP_AUTO_FREE char *often = kp_format(" %ju times", (uintmax_t)place->amount.count);
    bool is_one = place->amount.count == 1;

    finding->suspect = true;
    finding->time = place->amount.weight;
    finding->text = kp_format("%s%s, after %s%s. %s", timeout->subject, is_one ? "" : often,
                              kp_duration_text((double)place->longest).text,
                              is_one ? "" : " at most", timeout->cause);
}

struct kp_error *kp_find_timeouts(struct kp_findings *findings, struct kp_reading *reading)
{
    static const struct kp_symbol_filter everything;
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_PLACES struct kp_places places = {0};

    KP_TRY(kp_reading_query(reading, kp_stalls_query(), &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    kp_places_compute(&places, symbolizer, &everything, false);
    KP_EACH(place, &places)
        for (size_t i = 0; i < KP_COUNT(timeouts); i++)
            if (place->detail == timeouts[i].trigger && place->amount.count)
                add_place(findings, symbolizer, place, &timeouts[i]);
    return NULL;
}
