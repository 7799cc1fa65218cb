#include "action/repair.h"

#include "profile/select/command_words.h"
#include "profile/select/session_set.h"
#include "store/repair/repair.h"
#include "view/doctor/session_checks.h"

static void add_repair(void *checks, const char *message)
{
    kp_check_list_add(checks, KP_GRADE_REPAIRED, "damage", "%s", message);
}

static struct kp_error *repair_session(const struct kp_session *session,
                                       const struct kp_selection *selection,
                                       struct kp_check_list *checks)
{
    KP_CLEANUP(kp_search_release) struct kp_search search = {.here = true};

    KP_EACH(directory, &selection->options->image_paths)
        kp_strings_add(&search.directories, *directory);
    KP_EACH(root, &selection->options->roots)
        kp_strings_add(&search.roots, *root);
    KP_EACH(run, &session->manifest.runs) {
        kp_strings_add_new(&search.releases, run->release);
        KP_EACH(directory, &run->image_paths)
            kp_strings_add_new(&search.directories, *directory);
    }
    struct kp_error *error =
        kp_session_repair(session->path, session->name, &search,
                          &(struct kp_notes){.emit = add_repair, .context = checks});

    if (!error || error->code != EBUSY)
        return error;
    kp_error_destroy(error);
    KP_AUTO_FREE char *stop = kp_cli_daemon_command("kp_stop", session->path);

    return kp_error_new("kprofd is recording into this session; first run %s", stop);
}

static struct kp_error *repair_each(const struct kp_selection *selection,
                                    struct kp_check_list *checks)
{
    KP_AUTO_SESSION_SET struct kp_session_set sessions = {0};

    KP_TRY(kp_session_set_open(&sessions, selection, NULL));
    if (sessions.unpacked.count) {
        KP_AUTO_FREE char *unpack = kp_suggest_for_sessions("kp_archive -o unpacked", selection);

        return kp_error_new("a .kpa file cannot be changed in place; repair archive:unpacked after "
                            "making that directory with: %s",
                            unpack);
    }
    KP_EACH(session, &sessions)
        KP_TRY(kp_error_prefix(repair_session(*session, selection, checks), "cannot repair '%s'",
                               (*session)->name));
    return NULL;
}

struct kp_error *kp_repair_sessions(const struct kp_selection *selection,
                                    struct kp_check_list *checks)
{
    KP_TRY(repair_each(selection, checks));
    return kp_check_sessions(selection, checks);
}
