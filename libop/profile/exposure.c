#include "profile/exposure.h"

/* A shorter pause is part of the work. */
#define SECONDS_BETWEEN_BURSTS 10.0
/* A slice with less than this part of the usual cost has only strays, such as a watchdog's. */
#define LEAST_BUSY 0.05

/* An interface goes, and its counters with it, up to this long before its module has gone. */
#define LONGEST_EXIT (KP_SECOND / 2)

enum {
    MOST_INTERFACES_NAMED = 20
};

struct kp_error *kp_divisor_parse(const char *text, struct kp_divisor *divisor)
{
    static const char *const units[] = {"packet", "packets", "byte", "bytes"};

    *divisor = (struct kp_divisor){.given = text};
    if (!text || kp_same_word(text, "second"))
        return NULL;
    KP_AUTO_FREE char *copy = kp_strdup(text);
    char *interface = copy;
    int unit = kp_find_word(units, KP_COUNT(units), kp_trim(strsep(&interface, ":")));
    if (unit < 0 || !interface || !*(interface = kp_trim(interface)))
        return kp_error_usage(
            "--per takes second, packet:INTERFACE or byte:INTERFACE, as in packet:eth0, not '%s'",
            text);
    divisor->bytes = unit >= 2;
    kp_copy_string(divisor->interface, sizeof divisor->interface, interface);
    return NULL;
}

const char *kp_divisor_name(const struct kp_divisor *divisor)
{
    return !divisor->interface[0] ? "second" : divisor->bytes ? "byte" : "packet";
}

static double quantity(const struct kp_divisor *divisor, const struct kp_happening *happening)
{
    const uint64_t *values = happening->values + (divisor->bytes ? 2 : 0);

    if (!divisor->interface[0])
        return happening->type == KP_HAPPENED_SLICE ? kp_seconds(happening->duration) : 0;
    return happening->type == KP_HAPPENED_TRAFFIC && kp_equal(happening->text, divisor->interface)
               ? (double)(values[0] + values[1])
               : 0;
}

static struct kp_error *nothing_to_divide_by(const struct kp_profile *profile,
                                             const struct kp_divisor *divisor)
{
    KP_AUTO_STRINGS struct kp_strings busy = {0};

    if (!divisor->interface[0])
        return kp_error_new(
            "the journal has no sampled time in the selection; kp_doctor --verify checks it");
    KP_EACH(recorded, &profile->journal)
        if (recorded->happening.type == KP_HAPPENED_TRAFFIC && busy.count < MOST_INTERFACES_NAMED)
            kp_strings_add_new(&busy, recorded->happening.text);
    if (kp_strings_contain(&busy, divisor->interface))
        return kp_error_new(
            "%s had no traffic while the selected code ran; divide by another interface",
            divisor->interface);
    KP_AUTO_FREE char *list = kp_strings_join(&busy, ", ");

    return kp_error_new(
        "%s had no traffic in the selected time; %s%s", divisor->interface,
        *list ? "these had: " : "no interface in the daemon's network namespace had", list);
}

struct reload {
    uint64_t time;
};

typedef KP_VEC(struct reload) reload_list;

static int compare_reloads(const void *left, const void *right)
{
    return KP_COMPARE(((const struct reload *)left)->time, ((const struct reload *)right)->time);
}

static reload_list list_reloads(const struct kp_profile *profile, uint32_t session)
{
    KP_AUTO_NAMES struct kp_names picked = {0};
    reload_list reloads = {0};

    KP_EACH(image, &profile->images)
        if (profile->narrowed && (*image)->selected && (*image)->image.kind == KP_IMAGE_MODULE)
            kp_names_add(&picked, (*image)->image.name);
    KP_EACH(recorded, &profile->journal) {
        const struct kp_happening *happening = &recorded->happening;
        if (recorded->session == session &&
            (happening->type == KP_HAPPENED_LOAD || happening->type == KP_HAPPENED_UNLOAD) &&
            kp_names_find(&picked, happening->text) != KP_NONE)
            kp_vec_push(&reloads, (struct reload){happening->time});
    }
    kp_vec_sort(&reloads, compare_reloads);
    return reloads;
}

/* An interface's traffic follows its slice in the journal. */
static void add_session(struct kp_exposure *exposure, struct kp_profile *profile, uint32_t session,
                        const struct kp_divisor *divisor)
{
    KP_AUTO_VEC reload_list reloads = list_reloads(profile, session);
    const struct kp_run *last_run = NULL;
    size_t first = exposure->count, last_reloads = 0;
    uint64_t margin = divisor->interface[0] ? LONGEST_EXIT : 0;

    KP_EACH(recorded, &profile->journal) {
        const struct kp_happening *happening = &recorded->happening;
        if (recorded->session == session && happening->type == KP_HAPPENED_SLICE) {
            struct kp_slice time = {happening->time, happening->time + happening->duration};
            uint32_t slice = kp_profile_slice(profile, session, time);
            const struct kp_run *run = kp_profile_run_of(profile, slice);
            size_t before = kp_vec_count_up_to(&reloads, time, time.start);
            bool split = kp_vec_count_up_to(&reloads, time, time.end - 1 + margin) > before,
                 ends =
                     exposure->count == first || split || before != last_reloads || run != last_run;
            uint32_t tenure = exposure->count ? kp_vec_last(exposure)->tenure + ends : 0;

            kp_vec_push(exposure,
                        (struct kp_exposed){slice, tenure, split, kp_seconds(happening->duration)});
            last_run = run;
            last_reloads = before;
        }
        if (recorded->session == session && exposure->count > first)
            kp_vec_last(exposure)->size += quantity(divisor, happening);
    }
}

static void add_weights(struct kp_exposure *exposure, const struct kp_profile *profile,
                        uint32_t column)
{
    KP_AUTO_FREE uint64_t *weights = KP_NEW_ARRAY(uint64_t, profile->slices.count);

    KP_EACH(cell, &profile->cells)
        weights[cell->slice] += cell->column == column ? cell->amount.weight : 0;
    KP_EACH(exposed, exposure)
        exposed->weight = weights[exposed->slice];
}

/* Keeps the slices that are `wanted`, unless they have no sample. */
static bool keep(struct kp_exposure *exposure, const bool *wanted)
{
    size_t kept = 0;
    bool any = false;

    for (size_t i = 0; i < exposure->count; i++)
        any |= wanted[i] && exposure->at[i].weight;
    for (size_t i = 0; i < exposure->count; i++)
        if (wanted[i] || !any)
            exposure->at[kept++] = exposure->at[i];
    exposure->count = kept;
    return any;
}

static bool keep_sampled_tenures(struct kp_exposure *exposure)
{
    KP_AUTO_FREE bool *sampled = KP_NEW_ARRAY(bool, exposure->count);
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, exposure->count);

    KP_EACH(exposed, exposure)
        sampled[exposed->tenure] |= exposed->weight > 0;
    for (size_t i = 0; i < exposure->count; i++)
        wanted[i] = sampled[exposure->at[i].tenure];
    return keep(exposure, wanted);
}

struct kp_error *kp_exposure_compute(struct kp_exposure *exposure, struct kp_profile *profile,
                                     uint32_t column, const struct kp_divisor *divisor)
{
    for (uint32_t session = 0; session < profile->sessions.count; session++)
        add_session(exposure, profile, session, divisor);
    add_weights(exposure, profile, column);
    if (!keep_sampled_tenures(exposure) || kp_exposure_size(exposure) <= 0)
        return nothing_to_divide_by(profile, divisor);
    return NULL;
}

double kp_exposure_size(const struct kp_exposure *exposure)
{
    double size = 0;

    KP_EACH(exposed, exposure)
        size += exposed->size;
    return size;
}

bool kp_exposure_keep_whole(struct kp_exposure *exposure)
{
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, exposure->count);
    double size = 0;

    for (size_t i = 0; i < exposure->count; i++) {
        wanted[i] = !exposure->at[i].split;
        size += wanted[i] ? exposure->at[i].size : 0;
    }
    return size > 0 && keep(exposure, wanted);
}

static double weight_of(const struct kp_exposure *exposure)
{
    double weight = 0;

    KP_EACH(exposed, exposure)
        weight += (double)exposed->weight;
    return weight;
}

double kp_exposure_estimate_traffic(struct kp_exposure *exposure)
{
    double weight = weight_of(exposure);

    kp_exposure_keep_whole(exposure);
    return kp_exposure_size(exposure) * (weight / weight_of(exposure));
}

/* The cost of a second, averaged over the samples and not over time, so that idling does not lower
 * it. */
static double usual_rate(const struct kp_exposure *exposure)
{
    double sum = 0;

    KP_EACH(exposed, exposure)
        sum += (double)exposed->weight * (double)exposed->weight / KP_MAX(exposed->seconds, 1.0);
    return sum / weight_of(exposure);
}

bool kp_exposure_keep_bursts(struct kp_exposure *exposure)
{
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, exposure->count);
    double least = usual_rate(exposure) * LEAST_BUSY, pause = 0;
    const struct kp_exposed *last_busy = NULL;
    bool last_was_first = false;

    KP_EACH(exposed, exposure) {
        if ((double)exposed->weight <= least * exposed->seconds) {
            pause += exposed->seconds;
            continue;
        }
        bool goes_on =
            last_busy && last_busy->tenure == exposed->tenure && pause < SECONDS_BETWEEN_BURSTS;

        for (const struct kp_exposed *inner = goes_on ? last_busy + last_was_first : exposed;
             inner < exposed; inner++)
            wanted[inner - exposure->at] = true;
        last_was_first = !goes_on;
        last_busy = exposed;
        pause = 0;
    }
    return keep(exposure, wanted);
}
