#include "view/findings/stall_leads.h"

#include "profile/load/loader.h"
#include "view/stalls/stalls.h"

/* Stalls tell why something was late, and not where a CPU's time or the memory went. */
static bool is_about_lateness(const struct kp_finding *finding)
{
    const struct kp_kind *kind = &kp_kinds[kp_measure_main_kind(finding->lead.measure)];

    return finding->suspect && finding->time && (kind->is_off_cpu || kind->is_span);
}

/* The function that takes all requests is in every story, and a snapshot's has all handlers. */
static bool features(const struct kp_stalls *stalls, const char *symbol)
{
    for (size_t i = 0; i < stalls->stories.count; i++) {
        const struct kp_stretch *stretch = stalls->kept.at[i].stretch;
        const struct kp_story *story = &stalls->stories.at[i];

        if (stretch->trigger == KP_TRIGGER_SNAPSHOT ||
            (stretch->slow.request && kp_equal(story->symbol, symbol)))
            continue;
        KP_EACH(step, &story->steps)
            if (kp_equal(step->symbol, symbol))
                return true;
    }
    return false;
}

struct kp_error *kp_findings_lead_to_stalls(struct kp_findings *findings,
                                            struct kp_reading *reading)
{
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_STALLS struct kp_stalls stalls = {0};

    KP_EACH(finding, findings) {
        if (!is_about_lateness(finding))
            continue;
        if (!profile) {
            KP_TRY(kp_reading_query(reading, kp_stalls_query(), &profile));
            kp_stalls_compute(&stalls, profile);
        }
        if (features(&stalls, finding->symbol))
            kp_finding_point_to(finding, findings,
                                (struct kp_finding_lead){.measure = KP_MEASURE_STALLS});
    }
    return NULL;
}
