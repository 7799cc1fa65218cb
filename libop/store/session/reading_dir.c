#include "store/session/reading_dir.h"

#include "base/file.h"
#include "cli/command.h"
#include "store/format/calls_file.h"

static bool wants_all(void *context, const char *name)
{
    (void)context;
    (void)name;
    return true;
}

/* By what is stored, as copying changes the times of files. 0 if nothing there can be read. */
static uint64_t last_recorded(const char *directory)
{
    KP_AUTO_SESSIONS struct kp_sessions sessions = {0};
    uint64_t last = 0;

    kp_error_destroy(kp_sessions_open(directory, wants_all, NULL, &sessions, NULL));
    KP_EACH(session, &sessions) {
        KP_AUTO_STRINGS struct kp_strings traces = {0};

        KP_EACH(run, &(*session)->manifest.runs)
            last = KP_MAX(last, run->end);
        kp_calls_list(*session, &traces);
        if (traces.count) /* their names begin with their times */
            last = KP_MAX(last, strtoull(kp_basename(*kp_vec_last(&traces)), NULL, 10));
    }
    return last;
}

/* 0, or the reason why it cannot be read. */
static int obstacle(const char *directory)
{
    KP_AUTO_FREE char *samples = kp_format("%s/samples", directory);

    if (access(samples, R_OK | X_OK) != 0)
        return errno;
    return 0;
}

static const char *choose(const struct kp_notes *notes)
{
    const char *chosen = kp_default_session_dir(), *other = "./" KP_USER_SESSION_DIR;
    KP_AUTO_FREE char *system = kp_absolute_path(chosen), *local = kp_absolute_path(other);

    if (obstacle(local) == ENOENT || obstacle(local) == ENOTDIR || kp_equal(local, system))
        return chosen;
    if (obstacle(system) == ENOENT)
        return other;
    if (obstacle(system) || last_recorded(local) > last_recorded(system)) {
        other = chosen;
        chosen = "./" KP_USER_SESSION_DIR;
    }
    KP_AUTO_FREE char *quoted = kp_shell_word(other);

    if (obstacle(other))
        kp_note(notes, "using %s, as you may not read %s; for that, use sudo and --session-dir=%s",
                chosen, other, quoted);
    else
        kp_note(notes, "using %s, which is the newer recording; --session-dir=%s names the other",
                chosen, quoted);
    return chosen;
}

const char *kp_reading_dir(const struct kp_cli *cli)
{
    static char *chosen;

    if (cli->session_dir)
        return cli->session_dir;
    if (!chosen)
        chosen = kp_strdup(choose(&cli->notes));
    return chosen;
}
