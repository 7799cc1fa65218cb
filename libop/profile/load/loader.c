#include "profile/load/loader.h"

#include <malloc.h>

#include "profile/load/block_loader.h"
#include "profile/load/builtin_runs.h"
#include "profile/load/diagnosis.h"
#include "profile/load/rate_steps.h"
#include "profile/load/row_filter.h"
#include "profile/select/command_words.h"

enum {
    MOST_RESTARTS = 50
};

static struct kp_error *read_blocks(void *context, struct kp_preloader *preloader)
{
    struct kp_profile *profile = context;
    KP_AUTO(kp_block_loader) loader = kp_block_loader_create(profile);
    const struct kp_notes damage = kp_notes_held_in(&profile->damage);

    kp_block_loader_preload_with(loader, preloader);
    KP_TRY(kp_block_loader_read_sessions(loader, &damage));
    return kp_block_loader_finish(loader);
}

struct kp_error *kp_reading_query(struct kp_reading *reading, struct kp_query query,
                                  struct kp_profile **result)
{
    KP_AUTO(kp_profile) profile = kp_profile_create(reading, query);
    const struct kp_notes damage = kp_notes_held_in(&profile->damage);
    bool bursts = query.rates == KP_RATES_IN_BURSTS && reading->images.narrowed;

    KP_TRY(kp_journals_read(&profile->journals, &reading->sessions, &reading->ranges,
                            profile->selection, query.rates != KP_NO_RATES, &damage));
    if (query.rates != KP_NO_RATES && !bursts && !kp_profile_has(profile, KP_BY(TIME)))
        KP_TRY(kp_profile_join_evenly(profile));
    KP_TRY(kp_preloader_run(profile, read_blocks, profile));
    if (bursts)
        KP_TRY(kp_profile_join_pauses(profile));
    /* What other threads have freed lies in heaps that this one will not use for its graph. */
    if (kp_profile_has(profile, KP_BY(STACK)))
        malloc_trim(0);
    KP_EACH(line, &profile->damage)
        kp_warn(profile->selection->notes, "%s", *line);
    *result = KP_TAKE(profile);
    return NULL;
}

static struct kp_error *open_and_query(const struct kp_selection *selection, struct kp_query query,
                                       struct kp_profile **result)
{
    KP_AUTO(kp_reading) reading = kp_reading_create(selection, NULL);

    KP_TRY(kp_reading_open(reading, &query));
    KP_TRY(kp_reading_query(reading, query, result));
    (*result)->own_reading = KP_TAKE(reading);
    return NULL;
}

struct kp_error *kp_profile_load(const struct kp_selection *selection, struct kp_query query,
                                 struct kp_profile **result)
{
    for (int restarts = 0;; restarts++) {
        struct kp_error *error = open_and_query(selection, query, result);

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
    KP_AUTO(kp_profile) profile = NULL;

    if (!empty->images.narrowed || kp_profile_has(empty, KP_BY(STACK)) ||
        !kp_succeeded(
            kp_reading_query(empty->reading, (struct kp_query){.by = KP_BY(STACK)}, &profile)))
        return NULL;
    return kp_profile_describe_callees(profile);
}

struct kp_error *kp_profile_require_data(const struct kp_profile *profile)
{
    KP_TRY(kp_profile_check_recorded(profile));
    if (profile->cells.count || kp_profile_is_rightly_empty(profile))
        return NULL;
    KP_AUTO_FREE char *verify = kp_suggest_for_sessions("kp_doctor --verify", profile->selection);

    KP_EACH(session, &profile->sessions)
        for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
            if (kp_measure_reads(profile->query.measure, kind) &&
                (*session)->manifest.losses[kind].damaged)
                return kp_error_new("no samples: none of the selection is left, and session '%s' "
                                    "has lost some to damage; count them with: %s",
                                    (*session)->name, verify);
    KP_AUTO_FREE char *reason = why_only_a_caller(profile);

    if (!reason)
        reason = kp_profile_why_empty(profile);
    return kp_error_new("no samples: %s", reason);
}

struct kp_error *kp_profile_require_cost(const struct kp_profile *profile)
{
    KP_TRY(kp_profile_require_data(profile));
    if (kp_profile_has_cost(profile))
        return NULL;
    const char *described = kp_measure_info(profile->query.measure)->described;

    if (kp_profile_has_builtin_gaps(profile)) {
        KP_AUTO_FREE char *summary = kp_suggest_command("kp_report --summary", profile->selection);

        return kp_error_new("no samples: the selection has no %s, but it is built in, and not all "
                            "was recorded of it without --driver; see %s",
                            described, summary);
    }
    if (profile->columns.at->idle)
        return kp_error_new("no samples: the selection has no %s, but for threads that wait for "
                            "work; --idle-waits counts those",
                            described);
    if (kp_profile_lacks_clock(profile))
        return kp_error_new("no samples: " KP_NO_CLOCK);
    return kp_error_new("no samples: the selection has no %s", described);
}
