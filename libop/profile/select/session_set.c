#include "profile/select/session_set.h"

#include <fnmatch.h>

#include "base/dir.h"
#include "base/file.h"
#include "cli/command.h"

struct opener {
    struct kp_session_set *set;
    const struct kp_selection *selection;
    const struct kp_notes *remarks;
    struct kp_strings seen; /* the names of the sessions in all places that were listed */
};

static bool matches_any(const struct kp_strings *patterns, const char *name)
{
    KP_EACH(pattern, patterns)
        if (kp_equal(*pattern, name) || fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

/* A session and an archive of it hold the same runs. Returns the set's size if it has no copy. */
static size_t find_copy(const struct kp_session_set *set, const struct kp_session *session)
{
    const struct kp_run *run = session->manifest.runs.count ? session->manifest.runs.at : NULL;

    for (size_t i = 0; run && i < set->count; i++)
        KP_EACH(known, &set->at[i]->manifest.runs)
            if (run->start == known->start && kp_equal(run->host, known->host))
                return i;
    return set->count;
}

static void take_session(struct opener *opener, struct kp_session *taken)
{
    struct kp_session_set *set = opener->set;
    KP_AUTO(kp_session) session = taken;
    size_t copy = find_copy(set, session);

    if (copy < set->count) {
        kp_note(opener->remarks, "session '%s' is there twice, and only its later state counts",
                session->name);
        if (set->at[copy]->manifest.sequence >= session->manifest.sequence)
            return;
        kp_session_destroy(set->at[copy]);
        kp_vec_erase(set, copy, 1);
    }
    kp_vec_push(set, KP_TAKE(session));
}

static struct kp_error *add_session(struct opener *opener, const char *path, const char *name)
{
    struct kp_session *session = NULL;

    KP_TRY(kp_session_open(path, name, &session));
    take_session(opener, session);
    return NULL;
}

static bool wants_session(void *context, const char *name)
{
    struct opener *opener = context;
    const struct kp_strings *values = opener->selection->values;

    kp_strings_add(&opener->seen, name);
    return (!values[KP_TAG_SESSION].count || matches_any(&values[KP_TAG_SESSION], name)) &&
           !matches_any(&values[KP_TAG_SESSION_EXCLUDE], name);
}

/* By default an archive gives all its sessions, and a session directory the current one. */
static struct kp_error *open_directory(struct opener *opener, const char *path, bool all)
{
    const struct kp_strings *wanted = &opener->selection->values[KP_TAG_SESSION],
                            *unwanted = &opener->selection->values[KP_TAG_SESSION_EXCLUDE];
    KP_AUTO_SESSIONS struct kp_sessions sessions = {0};
    size_t seen = opener->seen.count;

    if (wanted->count || all || unwanted->count)
        KP_TRY(kp_sessions_open(path, wants_session, opener, &sessions, opener->remarks));
    if (!wanted->count && opener->seen.count == seen)
        return add_session(opener, path, "current");
    KP_EACH(session, &sessions)
        take_session(opener, KP_TAKE(*session));
    return NULL;
}

/* The folder that a .kpa file is unpacked in goes when this command ends. */
static void refer_repair_to_archive(struct kp_session *session, const char *archive)
{
    KP_AUTO_FREE char *absolute = kp_absolute_path(archive);
    KP_AUTO_FREE char *word = kp_shell_word(absolute);

    kp_replace_string(&session->repair, kp_format("kp_doctor --repair archive:%s", word));
}

static struct kp_error *open_archive(struct opener *opener, const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return open_directory(opener, path, true);
    struct kp_scratch *scratch = kp_vec_add(&opener->set->unpacked);

    KP_TRY(kp_scratch_open(scratch));
    KP_TRY(kp_bundle_unpack(path, scratch->dir));
    if (!kp_dir_has(scratch->dir, "samples"))
        return kp_error_new("%s holds no profile; name a file that kp_archive wrote", path);
    KP_TRY(open_directory(opener, scratch->path, true));
    KP_EACH(session, opener->set)
        if (kp_equal((*session)->path, scratch->path))
            refer_repair_to_archive(*session, path);
    return NULL;
}

/* A name that no archive has is looked for here, which also gives the error if it is nowhere. */
static struct kp_error *open_unseen(struct opener *opener)
{
    KP_EACH(wanted, &opener->selection->values[KP_TAG_SESSION]) {
        bool seen = false;

        KP_EACH(name, &opener->seen)
            seen |= matches_any(&(struct kp_strings){.at = wanted, .count = 1}, *name);
        if (!seen)
            KP_TRY(add_session(opener, opener->selection->session_dir, *wanted));
    }
    return NULL;
}

static void opener_release(struct opener *opener)
{
    kp_strings_release(&opener->seen);
}

struct kp_error *kp_session_set_open(struct kp_session_set *set,
                                     const struct kp_selection *selection,
                                     const struct kp_notes *remarks)
{
    const struct kp_strings *archives = &selection->values[KP_TAG_ARCHIVE];
    KP_CLEANUP(opener_release)
    struct opener opener = {.set = set, .selection = selection, .remarks = remarks};

    KP_EACH(archive, archives)
        KP_TRY(open_archive(&opener, *archive));
    if (!archives->count)
        KP_TRY(open_directory(&opener, selection->session_dir, selection->all_sessions));
    KP_TRY(open_unseen(&opener));
    if (!set->count)
        return kp_error_new("session-exclude: leaves no session; exclude fewer");
    return NULL;
}

void kp_session_set_release(struct kp_session_set *set)
{
    KP_EACH(session, set)
        kp_session_destroy(*session);
    KP_EACH(scratch, &set->unpacked)
        kp_scratch_release(scratch);
    kp_vec_release(&set->unpacked);
    kp_vec_release(set);
}

uint64_t kp_session_set_counter(const struct kp_session_set *set, enum kp_counter counter)
{
    uint64_t sum = 0;

    KP_EACH(session, set)
        sum += kp_session_counter(*session, counter);
    return sum;
}

const struct kp_run *kp_session_set_last_run(const struct kp_session_set *set)
{
    const struct kp_run *last = NULL;

    KP_EACH(session, set)
        KP_EACH(run, &(*session)->manifest.runs) {
            if (!last || run->start > last->start)
                last = run;
        }
    return last;
}
