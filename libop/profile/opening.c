/* Opens the selected sessions and archives, and settles the time range from their journals. */
#include "profile/profile.h"

#include <fnmatch.h>

#include "base/file.h"

static bool matches_any(const struct kp_strings *patterns, const char *name)
{
    KP_EACH(pattern, patterns)
        if (kp_equal(*pattern, name) || fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

/* A session and an archive of it hold the same runs, which must not count twice. */
static size_t find_twin(const struct kp_profile *profile, const struct kp_session *session)
{
    const struct kp_run *run = session->manifest.runs.count ? session->manifest.runs.at : NULL;

    for (size_t i = 0; run && i < profile->sessions.count; i++)
        KP_EACH(known, &profile->sessions.at[i]->manifest.runs)
            if (run->start == known->start && kp_equal(run->host, known->host))
                return i;
    return profile->sessions.count;
}

static struct kp_error *add_session(struct kp_profile *profile, const char *path, const char *name)
{
    KP_AUTO(kp_session) session = NULL;

    KP_TRY(kp_session_open(path, name, &session));
    size_t twin = find_twin(profile, session);
    if (twin < profile->sessions.count) {
        kp_vec_push(
            &profile->remarks,
            kp_format("session '%s' is there twice, and only its later state counts", name));
        if (profile->sessions.at[twin]->manifest.sequence >= session->manifest.sequence)
            return NULL;
        kp_session_destroy(profile->sessions.at[twin]);
        kp_vec_erase(&profile->sessions, twin, 1);
        kp_vec_erase(&profile->finder.sessions, twin, 1);
    }
    KP_EACH(run, &session->manifest.runs) {
        kp_strings_add_new(&profile->finder.search.releases, run->release);
        KP_EACH(directory, &run->image_paths)
            kp_strings_add_new(&profile->finder.search.directories, *directory);
    }
    kp_vec_push(&profile->finder.sessions, session);
    kp_vec_push(&profile->sessions, KP_TAKE(session));
    return NULL;
}

/* By default an archive gives all its sessions, and a session directory the current one. */
static struct kp_error *open_directory(struct kp_profile *profile, const char *path, bool archive,
                                       struct kp_strings *found)
{
    const struct kp_strings *wanted = &profile->selection->values[KP_TAG_SESSION],
                            *unwanted = &profile->selection->values[KP_TAG_SESSION_EXCLUDE];
    KP_AUTO_STRINGS struct kp_strings names = {0};
    kp_list_sessions(path, &names);
    if (!wanted->count && (!names.count || (!archive && !unwanted->count)))
        return add_session(profile, path, "current");
    KP_EACH(name, &names) {
        kp_strings_add(found, *name);
        if ((!wanted->count || matches_any(wanted, *name)) && !matches_any(unwanted, *name))
            KP_TRY(add_session(profile, path, *name));
    }
    return NULL;
}

static struct kp_error *open_archive(struct kp_profile *profile, const char *path,
                                     struct kp_strings *found)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return open_directory(profile, path, true, found);
    struct kp_scratch *scratch = kp_vec_add(&profile->scratches);
    KP_TRY(kp_scratch_open(scratch));
    KP_TRY(kp_bundle_unpack(path, scratch->dir));
    if (!kp_dir_has(scratch->dir, "samples"))
        return kp_error_new("%s holds no profile; name a file that kp_archive wrote", path);
    return open_directory(profile, scratch->path, true, found);
}

static void set_up_search(struct kp_profile *profile)
{
    const struct kp_selection_options *options = profile->selection->options;
    profile->finder.search.here = true;
    KP_EACH(directory, &options->image_paths)
        kp_strings_add(&profile->finder.search.directories, *directory);
    KP_EACH(root, &options->roots)
        kp_strings_add(&profile->finder.search.roots, *root);
}

struct kp_error *kp_profile_open_sessions(struct kp_profile *profile)
{
    const struct kp_selection *selection = profile->selection;
    const struct kp_strings *archives = &selection->values[KP_TAG_ARCHIVE];
    KP_AUTO_STRINGS struct kp_strings found = {0};
    set_up_search(profile);
    KP_EACH(archive, archives)
        KP_TRY(open_archive(profile, *archive, &found));
    if (!archives->count)
        KP_TRY(open_directory(profile, selection->session_dir, false, &found));
    /* A name that no archive has is looked for here, which also gives the error if it is nowhere.
     */
    KP_EACH(wanted, &selection->values[KP_TAG_SESSION]) {
        bool seen = false;
        KP_EACH(name, &found)
            seen |= matches_any(&(struct kp_strings){wanted, 1, 1}, *name);
        if (!seen)
            KP_TRY(add_session(profile, selection->session_dir, *wanted));
    }
    return profile->sessions.count
               ? NULL
               : kp_error_new("session-exclude: leaves no session; exclude fewer");
}

struct journal_reading {
    struct kp_profile *profile;
    uint32_t session;
    bool marks_only;
};

static void take_happening(void *context, const struct kp_happening *happening)
{
    const struct journal_reading *reading = context;
    struct kp_profile *profile = reading->profile;
    if (reading->marks_only
            ? happening->type != KP_HAPPENED_MARK
            : !kp_slice_in_range(
                  (struct kp_slice){happening->time, happening->time + happening->duration},
                  profile->range))
        return;
    profile->duration += happening->type == KP_HAPPENED_SLICE ? happening->duration : 0;
    if (reading->marks_only || (profile->keep & KP_KEEP_JOURNAL))
        kp_vec_push(&profile->journal, (struct kp_recorded){*happening, reading->session});
}

static struct kp_error *read_journals(struct kp_profile *profile, bool marks_only)
{
    struct kp_notes damage = kp_profile_damage_notes(profile);
    profile->journal.count = 0;
    for (uint32_t i = 0; i < profile->sessions.count; i++) {
        const struct kp_session *session = profile->sessions.at[i];
        struct journal_reading reading = {profile, i, marks_only};
        KP_TRY(kp_session_judge(session,
                                kp_journal_read(session->fd, &session->manifest.journal,
                                                take_happening, &reading, &damage),
                                &damage));
    }
    return NULL;
}

/* With `after` 0, the last mark of that name; otherwise the first one after that time. */
static struct kp_error *resolve_moment(const struct kp_profile *profile, enum kp_tag tag,
                                       uint64_t after, uint64_t *moment)
{
    const struct kp_strings *values = &profile->selection->values[tag];
    if (!values->count)
        return NULL;
    const char *text = *kp_vec_last(values),
               *label = text + (kp_starts_with(text, "mark:") ? strlen("mark:") : 0);
    KP_AUTO_STRINGS struct kp_strings labels = {0};
    bool found = false;
    KP_EACH(mark, &profile->journal) {
        if (labels.count < 20)
            kp_strings_add_new(&labels, mark->happening.text);
        if (kp_equal(mark->happening.text, label) && !(found && after && *moment > after)) {
            *moment = mark->happening.time;
            found = true;
        }
    }
    if (found || kp_parse_moment(text, kp_clock(CLOCK_REALTIME), moment))
        return NULL;
    KP_AUTO_FREE char *list = kp_strings_join(&labels, ", ");
    return kp_error_usage(
        "'%s' is neither a time nor a mark; write 14:05, 2026-03-01 14:05:30 or '10m ago'%s%s",
        text, *list ? ", or one of the marks: " : "", list);
}

struct kp_error *kp_profile_read_journals(struct kp_profile *profile)
{
    const struct kp_strings *values = profile->selection->values;
    bool ranged = values[KP_TAG_SINCE].count || values[KP_TAG_UNTIL].count;
    profile->range = (struct kp_slice){0, KP_FOREVER};
    if (ranged) {
        KP_TRY(read_journals(profile, true));
        KP_TRY(resolve_moment(profile, KP_TAG_SINCE, 0, &profile->range.start));
        KP_TRY(resolve_moment(profile, KP_TAG_UNTIL, profile->range.start, &profile->range.end));
    }
    if (profile->range.start >= profile->range.end)
        return kp_error_usage(
            "the range starts at %s, which is not before its end at %s; swap --since and --until",
            kp_moment_text(profile->range.start).text, kp_moment_text(profile->range.end).text);
    profile->range.start = KP_MAX(profile->range.start, profile->selection->not_before);
    if (ranged || (profile->keep & KP_KEEP_JOURNAL))
        return read_journals(profile, false);
    profile->duration = kp_profile_counter(profile, KP_SAMPLED_TIME);
    KP_EACH(session, &profile->sessions)
        profile->duration -= KP_MIN(profile->duration, (*session)->manifest.expired_time);
    return NULL;
}
