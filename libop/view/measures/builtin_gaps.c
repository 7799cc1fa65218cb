#include "view/measures/builtin_gaps.h"

#include "image/excerpt.h"
#include "profile/select/command_words.h"

static const char *const gaps[KP_STACK_KINDS] = {
    [KP_STACK_WAITS] = "its kernel threads' interruptible waits",
    [KP_STACK_QUEUE_DELAYS] = "its work items' delays",
    [KP_STACK_ALLOCATIONS] = "its allocations",
    [KP_STACK_MAPPINGS] = "its DMA mappings",
    [KP_STACK_HANDLERS] = "the runs of its timers and work items"};

static bool is_built_in(const struct kp_profile_image *image)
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
    for (size_t i = 0; is_built_in(image) && i < profile->sessions.count; i++) {
        struct kp_slice range = profile->journals.ranges.at[i];

        KP_EACH(run, &profile->sessions.at[i]->manifest.runs)
            if (run->start < range.end && run->end >= range.start &&
                !has_followed(run, image->excerpt))
                return true;
    }
    return false;
}

const char *kp_builtin_gap(const struct kp_profile *profile, enum kp_stack_kind kind)
{
    const struct kp_run *run = kp_profile_last_run(profile);

    KP_EACH(image, &profile->images)
        if (run && kp_run_has_measure(run, kp_measure_of_kind(kind)) && has_gaps(profile, *image))
            return gaps[kind];
    return NULL;
}

/* The daemon can match names of functions by itself. For the rest it may lack the files. */
static char *word_for(const struct kp_profile *profile, const struct kp_excerpt *all)
{
    const struct kp_strings *values = profile->selection->values;
    KP_AUTO_FREE char *globs = kp_strings_join(&values[KP_TAG_FUNCTION], ",");
    char *offsets = kp_excerpt_offsets(all);

    if (offsets && *globs && !values[KP_TAG_SOURCE].count && !values[KP_TAG_IMAGE].count)
        kp_replace_string(&offsets, kp_format("function:%s", globs));
    return offsets ? offsets : kp_strdup("NAME");
}

char *kp_builtin_gap_command(const struct kp_profile *profile)
{
    KP_AUTO(kp_excerpt) all = KP_NEW(struct kp_excerpt);
    KP_AUTO_STRINGS struct kp_strings words = {0};
    bool any = false;

    KP_EACH(image, &profile->images) {
        any |= has_gaps(profile, *image);
        if (is_built_in(*image))
            kp_symtab_put_all(&all->code, &(*image)->excerpt->code);
    }
    if (!any)
        return NULL;
    KP_AUTO_FREE char *word = word_for(profile, all), *quoted = kp_shell_word(word);

    kp_strings_add(&words, "kp_record");
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].option && kp_builtin_gap(profile, kind))
            kp_strings_add_new(&words, kp_kinds[kind].option);
    kp_vec_push(&words, kp_format("--driver=%s --duration=10", quoted));
    KP_AUTO_FREE char *command = kp_strings_join(&words, " ");

    return kp_suggest_for_daemon(command, profile->selection);
}

void kp_builtin_gaps_list(const struct kp_profile *profile, struct kp_strings *lines)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        const char *gap = kp_measure_reads(profile->selection->measure, kind)
                              ? kp_builtin_gap(profile, kind)
                              : NULL;
        KP_AUTO_FREE char *command = gap ? kp_builtin_gap_command(profile) : NULL;

        if (command)
            kp_vec_push(lines, kp_format("this code is built in, so %s were not recorded; use %s",
                                         gap, command));
    }
}
