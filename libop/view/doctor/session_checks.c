#include "view/doctor/session_checks.h"

#include "profile/load/loader.h"
#include "profile/query/symbolizer.h"
#include "store/repair/verify.h"

static void add_note(void *checks, const char *message)
{
    kp_check_list_add(checks, KP_GRADE_LIMITED, "note", "%s", message);
}

struct kp_error *kp_check_binaries(const struct kp_selection *selection,
                                   struct kp_check_list *checks)
{
    struct kp_selection noted = *selection;
    KP_AUTO(kp_profile) profile = NULL;

    noted.notes = &(struct kp_notes){add_note, checks};
    KP_AUTO(kp_error)
    error = kp_profile_load(&noted, kp_query_make(&noted, KP_BY(IMAGE)), &profile);

    if (!error)
        error = kp_profile_require_cost(profile);
    if (error && error->usage)
        return KP_TAKE(error);
    if (error || !profile) {
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "samples", "%s", error ? error->message : "");
        return NULL;
    }
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    for (uint32_t i = 0; i < profile->images.count; i++) {
        const struct kp_profile_image *image = profile->images.at[i];

        if (!image->selected_samples)
            continue;
        kp_check_list_add(checks, KP_GRADE_OK, image->label, "%ju samples of build %s",
                          (uintmax_t)image->selected_samples,
                          kp_build_id_text(&image->image.id).text);
        kp_symbolizer_explain_lines(symbolizer, i);
    }
    return NULL;
}

static void check_books(const struct kp_session *session, uint64_t found,
                        struct kp_check_list *checks)
{
    uint64_t counters[KP_COUNTERS];

    for (enum kp_counter i = 0; i < KP_COUNTERS; i++)
        counters[i] = kp_session_counter(session, i);
    uint64_t expired = session->manifest.expired_samples, dropped = kp_counters_dropped(counters),
             damaged = session->manifest.losses[KP_STACK_SAMPLES].damaged;
    bool balanced = counters[KP_RECEIVED] == counters[KP_STORED] + dropped &&
                    found + expired + damaged == counters[KP_STORED];
    KP_AUTO_FREE char *lost = kp_format(", %ju were lost to damage", (uintmax_t)damaged);

    kp_check_list_add(
        checks,
        !balanced ? KP_GRADE_PROBLEM
        : damaged ? KP_GRADE_LIMITED
                  : KP_GRADE_OK,
        session->name,
        "%ju received = %ju stored + %ju dropped; %ju are in the files%s and %ju expired",
        (uintmax_t)counters[KP_RECEIVED], (uintmax_t)counters[KP_STORED], (uintmax_t)dropped,
        (uintmax_t)found, damaged ? lost : "", (uintmax_t)expired);
}

static struct kp_error *check_session(const struct kp_session *session,
                                      struct kp_check_list *checks)
{
    KP_AUTO_VERIFICATION struct kp_verification found = {0};

    KP_TRY(kp_session_verify(session, &found));
    KP_EACH(fault, &found.faults) {
        if (fault->type == KP_FAULT_NO_SNAPSHOT)
            kp_check_list_add(checks, KP_GRADE_LIMITED, "names", "%s", fault->message);
        else
            kp_check_list_add(checks, KP_GRADE_PROBLEM, "damage", "%s; run kp_doctor --repair",
                              fault->message);
    }
    check_books(session, found.samples, checks);
    return NULL;
}

/* A session that cannot be opened is a finding, and one that is there twice is not. */
static void add_warning_as_problem(void *checks, const char *message)
{
    const char *warning = kp_warning_text(message);

    if (warning)
        kp_check_list_add(checks, KP_GRADE_PROBLEM, "session", "%s", warning);
}

struct kp_error *kp_check_sessions(const struct kp_selection *selection,
                                   struct kp_check_list *checks)
{
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};

    KP_TRY(kp_session_set_open(&sessions, selection,
                               &(struct kp_notes){add_warning_as_problem, checks}));
    KP_EACH(session, &sessions)
        KP_TRY(check_session(*session, checks));
    return NULL;
}
