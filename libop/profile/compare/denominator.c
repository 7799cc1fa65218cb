#include "profile/compare/denominator.h"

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
    uint32_t image = kp_image_set_find(
        &profile->images,
        &(struct kp_image){.kind = KP_IMAGE_MODULE, .id = entry->id, .name = "", .path = ""});

    return (struct reload){.time = entry->time,
                           .load = entry->type == KP_JOURNAL_LOAD,
                           .selected = image != KP_NONE && profile->images.at[image]->selected};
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
    struct kp_denominator *denominator;
    const struct kp_divisor *divisor;
    size_t first; /* of this session's slices in the denominator */
    reload_list reloads;
    const struct kp_run *run; /* of the last slice */
    size_t passed;            /* the reloads before it */
};

static bool records_column(const struct walk *walk)
{
    if (!walk->profile->measure->by_event)
        return kp_run_has_measure(walk->run, walk->profile->query.measure);
    KP_EACH(event, &walk->run->events)
        if (kp_event_same(event, walk->event))
            return true;
    return false;
}

/* Whether the reloads on either side of the last slice show that a selected build was there. */
static bool shows_selected_build(const struct walk *walk)
{
    if (!walk->run || !records_column(walk))
        return false;
    if (walk->passed) {
        const struct reload *last = &walk->reloads.at[walk->passed - 1];

        if (last->selected && last->load && last->time >= walk->run->start)
            return true;
    }
    if (walk->passed == walk->reloads.count)
        return false;
    const struct reload *next = &walk->reloads.at[walk->passed];

    return next->selected && !next->load && next->time <= walk->run->end;
}

static void add_slice(struct kp_denominator *denominator, struct walk *walk, struct kp_slice time)
{
    struct kp_profile *profile = walk->profile;
    const struct kp_manifest *manifest = &profile->sessions.at[walk->session]->manifest;
    struct kp_counted_step step = {.slice = kp_profile_slice(profile, walk->session, time),
                                   .seconds = kp_seconds(time.end - time.start)};

    /* No step has a reload in it, nor the end of a run. */
    if (denominator->count && kp_vec_last(denominator)->slice == step.slice) {
        kp_vec_last(denominator)->seconds += step.seconds;
        return;
    }
    const struct kp_run *run = kp_manifest_run_until(manifest, time.end);
    size_t passed = kp_vec_count_up_to(&walk->reloads, time, time.start);

    step.split = kp_vec_count_up_to(&walk->reloads, time, time.end - 1) > passed;
    step.near_reload = kp_vec_count_up_to(&walk->reloads, time, time.end + LONGEST_EXIT) > passed;
    if (denominator->count)
        step.interval = kp_vec_last(denominator)->interval +
                        (step.split || passed != walk->passed || run != walk->run);
    walk->run = run;
    walk->passed = passed;
    step.merged = time.start < manifest->merged_before && step.seconds > 1;
    step.loaded = shows_selected_build(walk);
    kp_vec_push(denominator, step);
}

/* An interface's traffic follows its slice in the journal. */
static void add_record(void *context, const struct kp_journal_entry *entry)
{
    struct walk *walk = context;

    if (entry->type == KP_JOURNAL_SLICE)
        add_slice(walk->denominator, walk, kp_journal_entry_time(entry));
    if (walk->denominator->count > walk->first)
        kp_vec_last(walk->denominator)->size += kp_divisor_quantity(walk->divisor, entry);
}

static struct kp_error *add_session(struct walk walk)
{
    KP_AUTO_VEC reload_list reloads = list_reloads(walk.profile, walk.session);

    walk.reloads = reloads;
    walk.first = walk.denominator->count;
    return kp_journals_visit(&walk.profile->journals, &walk.profile->sessions, walk.session,
                             add_record, &walk);
}

static void add_weights(struct kp_denominator *denominator, const struct kp_profile *profile,
                        uint32_t column)
{
    const __auto_type weights = &profile->slice_weights[column];

    assert(profile->query.rates != KP_NO_RATES);
    KP_EACH(step, denominator)
        if (step->slice < weights->count)
            step->weight = weights->at[step->slice];
}

/* Keeps the slices that are `wanted`, unless they have no sample. */
static bool keep(struct kp_denominator *denominator, const bool *wanted)
{
    size_t kept = 0;
    bool any = false;

    for (size_t i = 0; i < denominator->count; i++)
        any |= wanted[i] && denominator->at[i].weight;
    for (size_t i = 0; i < denominator->count; i++)
        if (wanted[i] || !any)
            denominator->at[kept++] = denominator->at[i];
    denominator->count = kept;
    return any;
}

static bool keep_selected_intervals(struct kp_denominator *denominator)
{
    KP_AUTO_FREE bool *selected = KP_NEW_ARRAY(bool, denominator->count);
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, denominator->count);

    KP_EACH(step, denominator)
        selected[step->interval] |= step->weight || step->loaded;
    for (size_t i = 0; i < denominator->count; i++)
        wanted[i] = selected[denominator->at[i].interval];
    return keep(denominator, wanted);
}

/* With no cost to go by, only loads show where a build was; without those, all time counts. */
static void keep_loaded(struct kp_denominator *denominator)
{
    size_t kept = 0;

    KP_EACH(step, denominator)
        if (step->loaded)
            denominator->at[kept++] = *step;
    if (kept)
        denominator->count = kept;
}

/* Each run gets the size 1, which its slices share by their lengths. */
static void count_runs(struct kp_denominator *denominator, const struct kp_profile *profile)
{
    for (size_t first = 0, end = 0; first < denominator->count; first = end) {
        const struct kp_run *run = kp_profile_run_of(profile, denominator->at[first].slice);
        double seconds = 0;

        for (; end < denominator->count &&
               kp_profile_run_of(profile, denominator->at[end].slice) == run;
             end++)
            seconds += denominator->at[end].seconds;
        for (size_t i = first; i < end && seconds > 0; i++)
            denominator->at[i].size = denominator->at[i].seconds / seconds;
    }
}

struct kp_error *kp_denominator_compute(struct kp_denominator *denominator,
                                        struct kp_profile *profile, uint32_t column,
                                        const struct kp_divisor *divisor)
{
    for (uint32_t session = 0; session < profile->sessions.count; session++)
        KP_TRY(add_session((struct walk){.profile = profile,
                                         .event = &profile->columns.at[column].event,
                                         .session = session,
                                         .denominator = denominator,
                                         .divisor = divisor}));
    add_weights(denominator, profile, column);
    if (kp_amount_is_zero(profile->columns.at[column].total))
        keep_loaded(denominator);
    else if (!keep_selected_intervals(denominator))
        denominator->count = 0;
    if (divisor->unit == KP_PER_RUN)
        count_runs(denominator, profile);
    if (kp_denominator_size(denominator) <= 0)
        return kp_divisor_missing(divisor, profile);
    return NULL;
}

double kp_denominator_size(const struct kp_denominator *denominator)
{
    double size = 0;

    KP_EACH(step, denominator)
        size += step->size;
    return size;
}

bool kp_denominator_keep_whole(struct kp_denominator *denominator)
{
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, denominator->count);
    double size = 0;

    for (size_t i = 0; i < denominator->count; i++) {
        const struct kp_counted_step *step = &denominator->at[i];
        wanted[i] = !step->split && (step->size > 0 || !step->near_reload);
        if (wanted[i])
            size += step->size;
    }
    return size > 0 && keep(denominator, wanted);
}

void kp_denominator_drop_unmetered(struct kp_denominator *denominator)
{
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, denominator->count);

    for (size_t i = 0; i < denominator->count; i++)
        wanted[i] = denominator->at[i].size > 0 || !denominator->at[i].near_reload;
    keep(denominator, wanted);
}

double kp_denominator_weight(const struct kp_denominator *denominator)
{
    double weight = 0;

    KP_EACH(step, denominator)
        weight += (double)step->weight;
    return weight;
}

double kp_denominator_estimate_traffic(struct kp_denominator *denominator)
{
    double weight = kp_denominator_weight(denominator);

    kp_denominator_keep_whole(denominator);
    return kp_denominator_size(denominator) * (weight / kp_denominator_weight(denominator));
}

/* The cost of a second, averaged over the samples, so that idling does not lower it. */
static double usual_rate(const struct kp_denominator *denominator)
{
    double sum = 0;

    KP_EACH(step, denominator)
        sum += (double)step->weight * (double)step->weight / KP_MAX(step->seconds, 1.0);
    return sum / kp_denominator_weight(denominator);
}

double kp_denominator_stray_rate(const struct kp_denominator *denominator)
{
    double rate = usual_rate(denominator) * STRAY_PART, strays = 0;

    KP_EACH(step, denominator)
        if ((double)step->weight <= rate * step->seconds)
            strays += (double)step->weight;
    return strays <= kp_denominator_weight(denominator) * STRAY_PART ? rate : 0;
}

bool kp_denominator_drop_merged(struct kp_denominator *denominator)
{
    size_t kept = 0;
    uint32_t gaps = 0; /* no burst goes on across one */
    bool any = false;

    KP_EACH(step, denominator) {
        any |= step->merged && step->weight;
        gaps += step->merged;
        step->interval += gaps;
        if (!step->merged)
            denominator->at[kept++] = *step;
    }
    denominator->count = kept;
    return any;
}

bool kp_denominator_keep_bursts(struct kp_denominator *denominator, double stray_rate)
{
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, denominator->count);
    double pause = 0;
    const struct kp_counted_step *last_busy = NULL;
    bool last_was_first = false;

    KP_EACH(step, denominator) {
        if ((double)step->weight <= stray_rate * step->seconds) {
            pause += step->seconds;
            continue;
        }
        bool goes_on = last_busy && last_busy->interval == step->interval &&
                       pause < kp_seconds(KP_PAUSE_BETWEEN_BURSTS);

        if (goes_on)
            for (const struct kp_counted_step *inner = last_busy + last_was_first; inner < step;
                 inner++)
                wanted[inner - denominator->at] = true;
        last_was_first = !goes_on;
        last_busy = step;
        pause = 0;
    }
    return keep(denominator, wanted);
}
