#include "profile/compare/exposure.h"

#include <assert.h>

#include "profile/load/rate_steps.h"

/* Strays come at under this part of the usual rate, and make up under this part of the cost. */
#define STRAY_PART 0.05
/* An interface goes, and its counters with it, up to this long before its module has gone. */
#define LONGEST_EXIT (KP_SECOND / 2)

/* A load or unload of a module that was picked by name. */
struct reload {
    uint64_t time;
    bool load, selected; /* the latter if this build is */
};

typedef KP_VEC(struct reload) reload_list;

static int compare_reloads(const void *left, const void *right)
{
    return KP_COMPARE(((const struct reload *)left)->time, ((const struct reload *)right)->time);
}

static struct reload make_reload(const struct kp_profile *profile,
                                 const struct kp_journal_entry *entry)
{
    uint32_t image =
        kp_image_set_find(&profile->images, &(struct kp_image){KP_IMAGE_MODULE, entry->id, "", ""});

    return (struct reload){entry->time, entry->type == KP_JOURNAL_LOAD,
                           image != KP_NONE && profile->images.at[image]->selected};
}

static reload_list list_reloads(const struct kp_profile *profile, uint32_t session)
{
    KP_AUTO_NAMES struct kp_names picked = {0};
    reload_list reloads = {0};

    KP_EACH(image, &profile->images)
        if (profile->images.narrowed && (*image)->selected &&
            (*image)->image.kind == KP_IMAGE_MODULE)
            kp_names_add(&picked, (*image)->image.name);
    KP_EACH(recorded, &profile->journals.entries) {
        const struct kp_journal_entry *entry = &recorded->entry;
        if (recorded->session == session &&
            (entry->type == KP_JOURNAL_LOAD || entry->type == KP_JOURNAL_UNLOAD) &&
            kp_names_find(&picked, entry->text) != KP_NONE)
            kp_vec_push(&reloads, make_reload(profile, entry));
    }
    kp_vec_sort(&reloads, compare_reloads);
    return reloads;
}

/* The walk through one session's slices. */
struct walk {
    struct kp_profile *profile;
    const struct kp_event_info *event;
    uint32_t session;
    struct kp_exposure *exposure;
    const struct kp_divisor *divisor;
    size_t first; /* of this session's slices in the exposure */
    reload_list reloads;
    const struct kp_run *run; /* of the last slice */
    size_t passed;            /* the reloads before it */
};

static bool records_column(const struct walk *walk)
{
    enum kp_measure measure = walk->profile->selection->measure;

    if (measure != KP_MEASURE_RUNNING)
        return kp_run_has_measure(walk->run, measure);
    KP_EACH(event, &walk->run->events)
        if (kp_event_same(event, walk->event))
            return true;
    return false;
}

/* Whether the reloads on either side of the last slice show that a selected build was there. */
static bool shows_selected_build(const struct walk *walk)
{
    const struct reload *last = walk->passed ? &walk->reloads.at[walk->passed - 1] : NULL,
                        *next = walk->passed < walk->reloads.count ? &walk->reloads.at[walk->passed]
                                                                   : NULL;

    return walk->run && records_column(walk) &&
           ((last && last->selected && last->load && last->time >= walk->run->start) ||
            (next && next->selected && !next->load && next->time <= walk->run->end));
}

static void add_slice(struct kp_exposure *exposure, struct walk *walk, struct kp_slice time)
{
    struct kp_profile *profile = walk->profile;
    const struct kp_manifest *manifest = &profile->sessions.at[walk->session]->manifest;
    struct kp_exposed exposed = {.slice = kp_profile_slice(profile, walk->session, time),
                                 .seconds = kp_seconds(time.end - time.start)};

    /* No step has a reload in it, nor the end of a run. */
    if (exposure->count && kp_vec_last(exposure)->slice == exposed.slice) {
        kp_vec_last(exposure)->seconds += exposed.seconds;
        return;
    }
    const struct kp_run *run = kp_manifest_run_until(manifest, time.end);
    size_t passed = kp_vec_count_up_to(&walk->reloads, time, time.start);

    exposed.split = kp_vec_count_up_to(&walk->reloads, time, time.end - 1) > passed;
    exposed.near_reload =
        kp_vec_count_up_to(&walk->reloads, time, time.end + LONGEST_EXIT) > passed;
    if (exposure->count)
        exposed.interval = kp_vec_last(exposure)->interval +
                           (exposed.split || passed != walk->passed || run != walk->run);
    walk->run = run;
    walk->passed = passed;
    exposed.merged = time.start < manifest->merged_before && exposed.seconds > 1;
    exposed.loaded = shows_selected_build(walk);
    kp_vec_push(exposure, exposed);
}

/* An interface's traffic follows its slice in the journal. */
static void add_record(void *context, const struct kp_journal_entry *entry)
{
    struct walk *walk = context;

    if (entry->type == KP_JOURNAL_SLICE)
        add_slice(walk->exposure, walk, kp_journal_entry_time(entry));
    if (walk->exposure->count > walk->first)
        kp_vec_last(walk->exposure)->size += kp_divisor_quantity(walk->divisor, entry);
}

static struct kp_error *add_session(struct walk walk)
{
    KP_AUTO_VEC reload_list reloads = list_reloads(walk.profile, walk.session);

    walk.reloads = reloads;
    walk.first = walk.exposure->count;
    return kp_journals_visit(&walk.profile->journals, &walk.profile->sessions, walk.session,
                             add_record, &walk);
}

static void add_weights(struct kp_exposure *exposure, const struct kp_profile *profile,
                        uint32_t column)
{
    const __auto_type weights = &profile->slice_weights[column];

    assert(profile->query.rates != KP_NO_RATES);
    KP_EACH(exposed, exposure)
        exposed->weight = exposed->slice < weights->count ? weights->at[exposed->slice] : 0;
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

static bool keep_selected_intervals(struct kp_exposure *exposure)
{
    KP_AUTO_FREE bool *selected = KP_NEW_ARRAY(bool, exposure->count);
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, exposure->count);

    KP_EACH(exposed, exposure)
        selected[exposed->interval] |= exposed->weight || exposed->loaded;
    for (size_t i = 0; i < exposure->count; i++)
        wanted[i] = selected[exposure->at[i].interval];
    return keep(exposure, wanted);
}

/* With no cost to go by, only loads show where a build was; without those, all time counts. */
static void keep_loaded(struct kp_exposure *exposure)
{
    size_t kept = 0;

    KP_EACH(exposed, exposure)
        if (exposed->loaded)
            exposure->at[kept++] = *exposed;
    exposure->count = kept ? kept : exposure->count;
}

struct kp_error *kp_exposure_compute(struct kp_exposure *exposure, struct kp_profile *profile,
                                     uint32_t column, const struct kp_divisor *divisor)
{
    for (uint32_t session = 0; session < profile->sessions.count; session++)
        KP_TRY(add_session((struct walk){profile, &profile->columns.at[column].event, session,
                                         exposure, divisor}));
    add_weights(exposure, profile, column);
    if (kp_amount_is_zero(profile->columns.at[column].total))
        keep_loaded(exposure);
    else if (!keep_selected_intervals(exposure))
        exposure->count = 0;
    if (kp_exposure_size(exposure) <= 0)
        return kp_divisor_missing(divisor, profile);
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
        const struct kp_exposed *exposed = &exposure->at[i];
        wanted[i] = !exposed->split && (exposed->size > 0 || !exposed->near_reload);
        size += wanted[i] ? exposed->size : 0;
    }
    return size > 0 && keep(exposure, wanted);
}

double kp_exposure_weight(const struct kp_exposure *exposure)
{
    double weight = 0;

    KP_EACH(exposed, exposure)
        weight += (double)exposed->weight;
    return weight;
}

double kp_exposure_estimate_traffic(struct kp_exposure *exposure)
{
    double weight = kp_exposure_weight(exposure);

    kp_exposure_keep_whole(exposure);
    return kp_exposure_size(exposure) * (weight / kp_exposure_weight(exposure));
}

/* The cost of a second, averaged over the samples and not over time, so that idling does not lower
 * it. */
static double usual_rate(const struct kp_exposure *exposure)
{
    double sum = 0;

    KP_EACH(exposed, exposure)
        sum += (double)exposed->weight * (double)exposed->weight / KP_MAX(exposed->seconds, 1.0);
    return sum / kp_exposure_weight(exposure);
}

double kp_exposure_stray_rate(const struct kp_exposure *exposure)
{
    double rate = usual_rate(exposure) * STRAY_PART, strays = 0;

    KP_EACH(exposed, exposure)
        strays += (double)exposed->weight <= rate * exposed->seconds ? (double)exposed->weight : 0;
    return strays <= kp_exposure_weight(exposure) * STRAY_PART ? rate : 0;
}

bool kp_exposure_drop_merged(struct kp_exposure *exposure)
{
    size_t kept = 0;
    uint32_t gaps = 0; /* no burst goes on across one */
    bool any = false;

    KP_EACH(exposed, exposure) {
        any |= exposed->merged && exposed->weight;
        gaps += exposed->merged;
        exposed->interval += gaps;
        if (!exposed->merged)
            exposure->at[kept++] = *exposed;
    }
    exposure->count = kept;
    return any;
}

bool kp_exposure_keep_bursts(struct kp_exposure *exposure, double stray_rate)
{
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, exposure->count);
    double pause = 0;
    const struct kp_exposed *last_busy = NULL;
    bool last_was_first = false;

    KP_EACH(exposed, exposure) {
        if ((double)exposed->weight <= stray_rate * exposed->seconds) {
            pause += exposed->seconds;
            continue;
        }
        bool goes_on = last_busy && last_busy->interval == exposed->interval &&
                       pause < kp_seconds(KP_PAUSE_BETWEEN_BURSTS);

        for (const struct kp_exposed *inner = goes_on ? last_busy + last_was_first : exposed;
             inner < exposed; inner++)
            wanted[inner - exposure->at] = true;
        last_was_first = !goes_on;
        last_busy = exposed;
        pause = 0;
    }
    return keep(exposure, wanted);
}
