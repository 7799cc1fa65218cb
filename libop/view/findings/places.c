#include "view/findings/places.h"

#include "view/figures.h"

enum {
    /* Being preempted now and then is the machine's doing, so it takes this many times more. */
    PREEMPTION_FACTOR = 10
};

static char *describe_waker(const struct kp_symbolizer *symbolizer, const struct kp_place *place)
{
    bool lock = place->detail == KP_WAIT_MUTEX || place->detail == KP_WAIT_RWSEM;

    if (!place->wakers.count || place->detail == KP_WAIT_SLEEP)
        return kp_strdup("");
    KP_AUTO_FREE char *name = kp_site_text(symbolizer, place->wakers.at->site);

    return kp_format("; %s %s%s", lock ? "the holder was" : "it was woken by",
                     place->wakers.count > 1 ? "mostly " : "", name);
}

static void add_wait(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                     const struct kp_place *place)
{
    static const char *const verbs[KP_WAIT_REASONS] = {[KP_WAIT_OTHER] = "was off the CPU",
                                                       [KP_WAIT_MUTEX] = "waited for a mutex",
                                                       [KP_WAIT_RWSEM] = "waited for an rwsem",
                                                       [KP_WAIT_COMPLETION] =
                                                           "waited for a completion",
                                                       [KP_WAIT_QUEUE] = "waited on a wait queue",
                                                       [KP_WAIT_SLEEP] = "slept",
                                                       [KP_WAIT_IO] = "waited for I/O",
                                                       [KP_WAIT_PREEMPTED] = "was preempted"};

    if (!verbs[place->detail] ||
        place->amount.weight <
            findings->least_time * (place->detail == KP_WAIT_PREEMPTED ? PREEMPTION_FACTOR : 1))
        return;
    struct kp_finding *finding =
        kp_findings_add_at(findings, "wait", symbolizer, place->site, "kp_report --waits", false);
    KP_AUTO_FREE char *waker = describe_waker(symbolizer, place);

    finding->time = place->amount.weight;
    finding->text = place->amount.count > 1
                        ? kp_format("It %s %ju times, for %s in all and %s at most%s.",
                                    verbs[place->detail], (uintmax_t)place->amount.count,
                                    kp_duration_text((double)place->amount.weight).text,
                                    kp_duration_text((double)place->longest).text, waker)
                        : kp_format("It %s for %s%s.", verbs[place->detail],
                                    kp_duration_text((double)place->amount.weight).text, waker);
}

/* Short delays add up with their number, and are what a queue is for. */
static void add_queue_delay(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                            const struct kp_place *place)
{
    uint64_t mean = place->amount.weight / KP_MAX(place->amount.count, 1U);

    if (place->amount.weight < findings->least_time || mean < KP_LONG_STALL)
        return;
    struct kp_finding *finding =
        kp_findings_add_at(findings, "queue", symbolizer, place->site, "kp_report --waits", false);

    finding->time = place->amount.weight;
    finding->text = kp_format("This %s started %s after it was queued on average, and %s at most.",
                              kp_queue_name(place->detail), kp_duration_text((double)mean).text,
                              kp_duration_text((double)place->longest).text);
}

static void add_leak(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                     const struct kp_place *place)
{
    if (!place->leaked.count)
        return;
    struct kp_finding *finding =
        kp_findings_add_at(findings, "leak", symbolizer, place->site, "kp_report --memory", false);

    finding->bytes = place->leaked.weight;
    finding->text = kp_format(
        "It leaked %ju byte%s: %ju of its %ju allocation%s here %s still live after rmmod.",
        (uintmax_t)place->leaked.weight, kp_plural(place->leaked.weight),
        (uintmax_t)place->leaked.count, (uintmax_t)place->amount.count,
        kp_plural(place->amount.count), place->leaked.count == 1 ? "was" : "were");
}

void kp_find_place_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer)
{
    const struct kp_image_set *images = &symbolizer->profile->images;
    KP_AUTO_PLACES struct kp_places places = {0};

    kp_places_compute(&places, symbolizer, &(struct kp_symbol_filter){0}, false);
    KP_EACH(place, &places) {
        /* Most of a machine's tasks are asleep at any time, and that is no finding. */
        if (!images->narrowed &&
            images->at[symbolizer->functions.at[place->site.function].image]->image.kind !=
                KP_IMAGE_MODULE)
            continue;
        (place->kind == KP_STACK_WAITS          ? add_wait
         : place->kind == KP_STACK_QUEUE_DELAYS ? add_queue_delay
                                                : add_leak)(findings, symbolizer, place);
    }
}
