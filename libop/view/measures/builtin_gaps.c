#include "view/measures/builtin_gaps.h"

#include "cli/command.h"
#include "image/excerpt.h"
#include "profile/load/builtin_runs.h"
#include "profile/load/diagnosis.h"

static const char *const gaps[KP_STACK_KINDS] = {
    [KP_STACK_WAITS] = "its kernel threads' interruptible waits",
    [KP_STACK_QUEUE_DELAYS] = "its work items' delays",
    [KP_STACK_ALLOCATIONS] = "its allocations",
    [KP_STACK_MAPPINGS] = "its DMA mappings",
    [KP_STACK_STALLS] = "the stalls of its single waits",
    [KP_STACK_HANDLERS] = "the runs of its timers and work items"};

const char *kp_builtin_gap(const struct kp_profile *profile, enum kp_stack_kind kind)
{
    const struct kp_run *run = kp_profile_last_run(profile);

    if (run && kp_run_has_measure(run, kp_measure_of_kind(kind)) &&
        kp_profile_has_builtin_gaps(profile))
        return gaps[kind];
    return NULL;
}

bool kp_builtin_gap_is_whole(const struct kp_profile *profile, enum kp_stack_kind kind)
{
    return (kind == KP_STACK_ALLOCATIONS || kind == KP_STACK_MAPPINGS) &&
           kp_builtin_gap(profile, kind);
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

    KP_EACH(image, &profile->images)
        if (kp_is_selected_builtin(*image))
            kp_symtab_put_all(&all->code, &(*image)->excerpt->code);
    KP_AUTO_FREE char *word = word_for(profile, all), *quoted = kp_shell_word(word);

    kp_strings_add(&words, "kp_record");
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].option && kp_builtin_gap(profile, kind))
            kp_strings_add_new(&words, kp_kinds[kind].option);
    kp_vec_push(&words, kp_format("--driver=%s --duration=10", quoted));
    KP_AUTO_FREE char *command = kp_strings_join(&words, " ");

    return kp_suggest_recording(command, profile);
}

char *kp_builtin_gaps_text(const struct kp_profile *profile)
{
    KP_AUTO_STRINGS struct kp_strings missing = {0};

    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_measure_reads(profile->selection->measure, kind) && kp_builtin_gap(profile, kind))
            kp_strings_add(&missing, kp_builtin_gap(profile, kind));
    if (!missing.count)
        return NULL;
    KP_AUTO_FREE char *list = kp_strings_join(&missing, " and "),
                      *command = kp_builtin_gap_command(profile);

    return kp_format("this code is built in, so %s were not recorded; use %s", list, command);
}
