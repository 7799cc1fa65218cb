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

    noted.notes = &(struct kp_notes){.emit = add_note, .context = checks};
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

/* `found` is the count that the files of this kind hold. */
static void check_books(const struct kp_session *session, enum kp_stack_kind kind, uint64_t found,
                        struct kp_check_list *checks)
{
    uint64_t counters[KP_COUNTERS];

    for (enum kp_counter i = 0; i < KP_COUNTERS; i++)
        counters[i] = kp_session_counter(session, i);
    uintmax_t received = counters[kp_book(kind, KP_RECEIVED)];
    uintmax_t stored = counters[kp_book(kind, KP_STORED)];
    uintmax_t dropped = kp_books_dropped(counters, kind);
    uintmax_t expired = session->manifest.losses[kind].expired;
    uintmax_t damaged = session->manifest.losses[kind].damaged;
    enum kp_grade grade = damaged ? KP_GRADE_LIMITED : KP_GRADE_OK;

    if (received != stored + dropped || stored != found + expired + damaged)
        grade = KP_GRADE_PROBLEM;
    if (grade == KP_GRADE_OK && !received && kp_kinds[kind].recorded)
        return;
    KP_AUTO_FREE char *damage = kp_format(", %ju were lost to damage", damaged);

    kp_check_list_add(
        checks, grade, session->name,
        "%s: %ju received = %ju stored + %ju dropped; %ju are in the files%s and %ju expired",
        kp_kinds[kind].name, received, stored, dropped, (uintmax_t)found, damaged ? damage : "",
        expired);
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
            kp_check_list_add(checks, KP_GRADE_PROBLEM, "damage", "%s; run %s", fault->message,
                              session->repair);
    }
    if (found.closed_copies)
        kp_check_list_add(checks, KP_GRADE_LIMITED, "binaries",
                          "%zu kept for other users cannot be checked without sudo",
                          found.closed_copies);
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        check_books(session, kind, found.counts[kind], checks);
    return NULL;
}

/* A session that cannot be opened is a finding, and one that is there twice is not. */
static void add_warning_as_problem(void *checks, const char *message)
{
    kp_check_list_add(checks, KP_GRADE_PROBLEM, "session", "%s", message);
}

struct kp_error *kp_check_sessions(const struct kp_selection *selection,
                                   struct kp_check_list *checks)
{
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};

    KP_TRY(
        kp_session_set_open(&sessions, selection,
                            &(struct kp_notes){.warn = add_warning_as_problem, .context = checks}));
    KP_EACH(session, &sessions)
        KP_TRY(check_session(*session, checks));
    return NULL;
}
