#include "profile/load/loader.h"

#include <malloc.h>
#include <sys/resource.h>

#include "profile/load/block_loader.h"
#include "profile/load/diagnosis.h"
#include "profile/load/old_slices.h"

enum {
    MOST_RESTARTS = 50
};

static struct kp_error *read_samples(void *context, struct kp_preloader *preloader)
{
    struct kp_profile *profile = context;
    KP_AUTO(kp_block_loader) loader = kp_block_loader_create(profile);
    const struct kp_notes damage = kp_notes_held_in(&profile->damage);

    kp_block_loader_preload_with(loader, preloader);
    KP_TRY(kp_block_loader_read_sessions(loader, &damage));
    return kp_block_loader_finish(loader);
}

/* Notes are held back until the end, so that an attempt that is given up has said nothing. */
static struct kp_error *load_once(const struct kp_selection *selection, unsigned keep,
                                  struct kp_profile **result)
{
    KP_AUTO(kp_profile) profile = kp_profile_create(selection, keep);
    KP_AUTO_STRINGS struct kp_strings remarks = {0};
    struct kp_notes to_remarks = kp_notes_held_in(&remarks),
                    to_damage = kp_notes_held_in(&profile->damage);

    KP_TRY(kp_session_set_open(&profile->sessions, selection, &to_remarks));
    KP_TRY(kp_journals_read(&profile->journals, &profile->sessions, selection,
                            keep & KP_KEEP_JOURNAL, &to_damage));
    KP_TRY(kp_image_set_choose(&profile->images, &profile->sessions, &profile->journals, selection,
                               profile->keep & KP_KEEP_STACKS, &to_remarks));
    if ((keep & KP_KEEP_SLICE_WEIGHTS) && !(keep & KP_KEEP_SLICES) &&
        !kp_profile_keeps_bursts(profile))
        KP_TRY(kp_join_old_slices(&profile->journals, &profile->sessions));
    KP_TRY(kp_preloader_run(profile, read_samples, profile));
    /* What other threads have freed lies in heaps that this one will not use for its graph. */
    if (profile->keep & KP_KEEP_STACKS)
        malloc_trim(0);
    KP_EACH(remark, &remarks)
        kp_note(selection->notes, "%s", *remark);
    KP_EACH(damage, &profile->damage)
        kp_note(selection->notes, "warning: %s", *damage);
    *result = KP_TAKE(profile);
    return NULL;
}

struct kp_error *kp_profile_load(const struct kp_selection *selection, unsigned keep,
                                 struct kp_profile **result)
{
    struct rlimit files; /* each binary that is looked into stays open */

    KP_TRY(kp_selection_check(selection));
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

/* Why a profile without stacks is empty, if the reason is that the code only called other code. */
static char *why_only_a_caller(const struct kp_profile *empty)
{
    struct kp_selection quiet = *empty->selection;
    KP_AUTO(kp_profile) profile = NULL;

    quiet.notes = NULL;
    if (!empty->images.narrowed || (empty->keep & KP_KEEP_STACKS) ||
        !kp_succeeded(kp_profile_load(&quiet, KP_KEEP_STACKS, &profile)) || !profile)
        return NULL;
    return kp_profile_describe_callees(profile);
}

struct kp_error *kp_profile_load_recorded(const struct kp_selection *selection, unsigned keep,
                                          struct kp_profile **result)
{
    KP_TRY(kp_profile_load(selection, keep, result));
    KP_TRY(kp_profile_check_recorded(*result));
    if ((*result)->cells.count || kp_profile_is_rightly_empty(*result))
        return NULL;
    KP_EACH(session, &(*result)->sessions)
        for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
            if (kp_measure_reads(selection->measure, kind) &&
                (*session)->manifest.losses[kind].damaged)
                return kp_error_new("no samples: none of the selection is left, and session '%s' "
                                    "has lost some to damage; kp_doctor --verify says how many",
                                    (*session)->name);
    KP_AUTO_FREE char *reason = why_only_a_caller(*result);

    reason = reason ? reason : kp_profile_why_empty(*result);
    return kp_error_new("no samples: %s", reason);
}

struct kp_error *kp_profile_load_some(const struct kp_selection *selection, unsigned keep,
                                      struct kp_profile **result)
{
    KP_TRY(kp_profile_load_recorded(selection, keep, result));
    KP_EACH(column, &(*result)->columns)
        if (!kp_amount_is_zero(column->total))
            return NULL;
    return kp_error_new("no samples: the selection has no %s%s",
                        kp_measure_info(selection->measure)->described,
                        (*result)->columns.at->idle
                            ? ", but for threads that wait for work; --idle-waits counts those"
                            : "");
}
