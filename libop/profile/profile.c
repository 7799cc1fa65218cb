#include "profile/profile.h"

#include <sys/resource.h>

enum {
    MOST_RESTARTS = 50
};

static struct kp_error *load_once(const struct kp_selection *selection, unsigned keep,
                                  struct kp_profile **result)
{
    static const char *const styles[] = {"none", "normal", "smart"};
    const char *demangle = selection->options->demangle;
    int style = demangle ? kp_find_word(styles, KP_COUNT(styles), demangle) : 1;

    if (style < 0)
        return kp_error_usage("--demangle takes none, normal or smart, not '%s'", demangle);
    KP_AUTO(kp_profile) profile = KP_NEW(struct kp_profile);
    profile->selection = selection;
    profile->keep = keep;
    profile->finder = (struct kp_finder){.notes = selection->notes, .mangled = style == 0};
    KP_TRY(kp_profile_open_sessions(profile));
    KP_TRY(kp_profile_read_journals(profile));
    KP_TRY(kp_profile_choose_images(profile));
    KP_TRY(kp_profile_read_samples(profile));
    KP_EACH(remark, &profile->remarks)
        kp_note(selection->notes, "%s", *remark);
    KP_EACH(damage, &profile->damage)
        kp_note(selection->notes, "warning: %s; what it held is left out", *damage);
    *result = KP_TAKE(profile);
    return NULL;
}

struct kp_error *kp_profile_load(const struct kp_selection *selection, unsigned keep,
                                 struct kp_profile **result)
{
    struct rlimit files; /* each binary that is looked into stays open */

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    for (int restarts = 0;; restarts++) {
        struct kp_error *error = load_once(selection, keep, result);
        if (!error || error->code != ESTALE)
            return error;
        if (restarts == MOST_RESTARTS)
            return kp_error_advise(
                error,
                "the session keeps being rewritten, so raise --max-size or pause the daemon");
        kp_error_destroy(error);
    }
}

struct kp_error *kp_profile_load_sessions(const struct kp_selection *selection,
                                          struct kp_profile **result)
{
    *result = KP_NEW(struct kp_profile);
    (*result)->selection = selection;
    return kp_profile_open_sessions(*result);
}

void kp_profile_destroy(struct kp_profile *profile)
{
    if (!profile)
        return;
    KP_EACH(image, &profile->images) {
        kp_binary_destroy((*image)->binary);
        kp_image_release(&(*image)->image);
        free((*image)->label);
        free(*image);
    }
    KP_EACH(function, &profile->functions) {
        free(function->name);
        free(function->label);
    }
    KP_EACH(session, &profile->sessions)
        kp_session_destroy(*session);
    KP_EACH(scratch, &profile->scratches)
        kp_scratch_release(scratch);
    void *arrays[] = {profile->scratches.at,
                      profile->sessions.at,
                      profile->ranges.at,
                      profile->merged.at,
                      profile->journal.at,
                      profile->columns.at,
                      profile->images.at,
                      profile->places.at,
                      profile->locations.at,
                      profile->nodes.at,
                      profile->tasks.at,
                      profile->slices.at,
                      profile->cells.at,
                      profile->functions.at,
                      profile->lines.at,
                      profile->image_index.slots,
                      profile->place_index.slots,
                      profile->location_index.slots,
                      profile->node_index.slots,
                      profile->task_index.slots,
                      profile->slice_index.slots,
                      profile->cell_index.slots,
                      profile->function_index.slots,
                      profile->namesake_index.slots,
                      profile->line_index.slots};
    for (size_t i = 0; i < KP_COUNT(arrays); i++)
        free(arrays[i]);
    kp_finder_release(&profile->finder);
    kp_strings_release(&profile->damage);
    kp_strings_release(&profile->remarks);
    kp_names_release(&profile->names);
    free(profile);
}

static void add_damage(void *damage, const char *message)
{
    kp_strings_add_new(damage, message);
}

struct kp_notes kp_profile_damage_notes(struct kp_profile *profile)
{
    return (struct kp_notes){add_damage, &profile->damage};
}

uint32_t kp_profile_find_image(const struct kp_profile *profile, const struct kp_image *image)
{
    uint64_t hash = kp_image_hash(image);

    KP_INDEX_EACH(i, &profile->image_index, hash)
        if (kp_image_same(&profile->images.at[i]->image, image))
            return i;
    return KP_NONE;
}

uint64_t kp_profile_counter(const struct kp_profile *profile, enum kp_counter counter)
{
    uint64_t sum = 0;

    KP_EACH(session, &profile->sessions)
        sum += kp_session_counter(*session, counter);
    return sum;
}

const struct kp_run *kp_profile_last_run(const struct kp_profile *profile)
{
    const struct kp_run *last = NULL;

    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            last = !last || run->start > last->start ? run : last;
    return last;
}

const struct kp_run *kp_profile_run_of(const struct kp_profile *profile, uint32_t slice)
{
    const struct kp_period *period = &profile->slices.at[slice];

    return kp_manifest_run_until(&profile->sessions.at[period->session]->manifest,
                                 period->slice.end);
}

uint32_t kp_profile_slice(struct kp_profile *profile, uint32_t session, struct kp_slice slice)
{
    uint64_t hash = kp_hash_mix(session, slice.start);

    KP_INDEX_EACH(i, &profile->slice_index, hash)
        if (profile->slices.at[i].session == session &&
            profile->slices.at[i].slice.start == slice.start)
            return i;
    return kp_index_add(&profile->slice_index, hash,
                        kp_vec_push(&profile->slices, (struct kp_period){slice, session}));
}

bool kp_slice_in_range(struct kp_slice slice, struct kp_slice range)
{
    uint64_t middle = slice.start + (slice.end - slice.start) / 2;

    return middle >= range.start && middle < range.end;
}
