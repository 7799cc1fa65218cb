#include "profile/load/builtin_runs.h"

#include "image/excerpt.h"

bool kp_is_selected_builtin(const struct kp_profile_image *image)
{
    return image->selected && image->excerpt && image->image.kind == KP_IMAGE_KERNEL;
}

static bool has_followed(const struct kp_run *run, const struct kp_excerpt *excerpt)
{
    KP_AUTO(kp_excerpt) followed = KP_NEW(struct kp_excerpt);

    if (!run->drivers || !*run->drivers ||
        !kp_succeeded(kp_excerpt_add_word(followed, NULL, run->drivers)))
        return false;
    /* A range from one table may have padding in front that one from another lacks. */
    KP_EACH(stretch, &excerpt->code.symbols)
        if (!kp_symtab_find(&followed->code, "", stretch->offset + stretch->size / 2))
            return false;
    return true;
}

static bool has_gaps(const struct kp_profile *profile, const struct kp_profile_image *image)
{
    for (size_t i = 0; kp_is_selected_builtin(image) && i < profile->sessions.count; i++) {
        struct kp_slice range = profile->journals.ranges.at[i];

        KP_EACH(run, &profile->sessions.at[i]->manifest.runs)
            if (run->start < range.end && run->end >= range.start &&
                !has_followed(run, image->excerpt))
                return true;
    }
    return false;
}

bool kp_profile_has_builtin_gaps(const struct kp_profile *profile)
{
    KP_EACH(image, &profile->images)
        if (has_gaps(profile, *image))
            return true;
    return false;
}
