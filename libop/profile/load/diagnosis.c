#include "profile/load/diagnosis.h"

#include "base/file.h"
#include "base/suggestion.h"
#include "cli/command.h"
#include "cli/perf_habits.h"
#include "control/client.h"
#include "profile/query/totals.h"
#include "profile/select/command_words.h"
#include "store/format/calls_file.h"
#include "store/format/run_filter.h"

/* "TEXT: COMMAND". It frees the command. */
static char *advise(const char *text, char *command)
{
    char *advice = kp_format("%s: %s", text, command);

    free(command);
    return advice;
}

static bool daemon_is_running(const struct kp_profile *profile, bool *paused)
{
    const struct kp_session *session = profile->sessions.at[0];
    struct kp_daemon_state state = {0};
    bool running = kp_equal(session->name, "current") &&
                   kp_succeeded(kp_daemon_ask_state(session->path, &state));

    *paused = state.paused;
    return running;
}

/* `subject` is its first argument, or NULL for any. */
static const struct kp_run_note *find_run_note(const struct kp_profile *profile,
                                               enum kp_note_code code, const char *subject)
{
    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            KP_EACH(note, &run->notes)
                if (note->code == code &&
                    (!subject ||
                     (note->arguments[0] && strcasecmp(note->arguments[0], subject) == 0)))
                    return note;
    return NULL;
}

/* Without BPF a load can be missed, so then none is denied. NULL if none can have been. */
static char *why_perhaps_missed(const struct kp_profile *profile, const char *name,
                                const char *similar)
{
    const struct kp_run_note *missed = find_run_note(profile, KP_NOTE_MISSED_LOAD, name);
    const struct kp_run_note *without_bpf =
        find_run_note(profile, KP_NOTE_MODULES_WITHOUT_BPF, NULL);

    if (missed)
        return kp_run_note_text(missed);
    if (!without_bpf)
        return NULL;
    KP_AUTO_FREE char *limits = kp_run_note_text(without_bpf);

    if (*similar)
        return kp_format("no load or run of %s was seen (did you mean %s?), but %s", name, similar,
                         limits);
    return kp_format("no load or run of %s was seen, but %s", name, limits);
}

static bool has_usual_directory(const struct kp_selection *selection)
{
    return kp_equal(selection->session_dir,
                    kp_nonempty_or(getenv("KPROF_SESSION_DIR"), kp_default_session_dir()));
}

/* NULL unless the word looks like something other than a binary. */
static char *why_no_binary(const struct kp_selection *selection, const char *word)
{
    KP_AUTO_FREE char *samples = kp_format("%s/samples", word), *quoted = kp_shell_word(word);
    const char *slash = strchr(word, '/');
    /* Sessions are often named after their driver, so beside --session-dir a name is a driver's. */
    bool may_be_session = (slash && slash[1]) || has_usual_directory(selection);

    if (may_be_session && access(samples, F_OK) == 0)
        return kp_format("%s is a session directory, not a binary; write --session-dir=%s", word,
                         quoted);
    if (kp_ends_with(word, ".c") || kp_ends_with(word, ".h")) {
        KP_AUTO_FREE char *words = kp_format("kp_annotate --include-file=%s", quoted);
        KP_AUTO_FREE char *command = kp_suggest_for_sessions(words, selection);

        return kp_format("%s is a source file, not a binary; use %s", word, command);
    }
    if (kp_equal(word, "callers"))
        return kp_strdup("callers is no binary; write --tree=callers");
    if (!kp_perf_is_graph_style(word))
        return NULL;
    KP_AUTO_FREE char *tree = kp_suggest_for_sessions("kp_report --tree", selection);

    return kp_format("%s is no binary here; for perf's -g %s, write --tree=callers or use %s", word,
                     word, tree);
}

static char *why_never_seen(const struct kp_profile *profile, const char *word, const char *name)
{
    struct kp_suggestion suggestion = {.typed = name};

    KP_EACH(image, &profile->images)
        kp_suggestion_offer(&suggestion, (*image)->image.name);
    KP_AUTO_FREE char *missed = why_perhaps_missed(profile, name, suggestion.best),
                      *absent = kp_format("no stack passes through %s", word);

    if (!suggestion.best[0] && kp_kinds[kp_measure_main_kind(profile->query.measure)].is_off_cpu)
        return kp_format("%s; for the waits of a program, pick its tasks with comm:%s",
                         kp_text_or(missed, absent), word);
    if (missed)
        return KP_TAKE(missed);
    if (suggestion.best[0])
        return kp_format("%s was never loaded or run while sampling; did you mean %s?", word,
                         suggestion.best);
    KP_AUTO_FREE char *dump = kp_suggest_for_daemon("kp_dump", profile->selection);

    return kp_format("%s was never loaded or run while sampling (for a function, use -i NAME); "
                     "load it before or after the daemon starts, give it work, and run %s; "
                     "if it is built into the kernel, give the vmlinux with -p DIR, "
                     "or name its functions, as in function:'%s*'",
                     word, dump, word);
}

static char *why_absent(const struct kp_profile *profile, const char *word, bool running)
{
    KP_AUTO_FREE char *name = kp_module_name(word),
                      *state = kp_format("/sys/module/%s/initstate", name);
    char *mistake = why_no_binary(profile->selection, word);

    if (mistake)
        return mistake;
    if (!running || access(state, F_OK) != 0)
        return why_never_seen(profile, word, name);
    KP_AUTO_FREE char *dump = kp_suggest_for_daemon("kp_dump", profile->selection);

    return kp_format("%s is loaded, but has not been dumped yet; run %s", name, dump);
}

/* The CPU time between two samples of a run's first event, or 0 if that is not known. */
static double sampling_interval(const struct kp_run *run)
{
    if (!run || !run->events.count)
        return 0;
    const struct kp_event_info *event = run->events.at;

    if (event->unit == KP_UNIT_TIME)
        return (double)event->period;
    if (event->rate)
        return 1e9 / (double)event->rate;
    if (event->unit == KP_UNIT_CYCLES && run->mhz)
        return (double)event->period * 1000 / (double)run->mhz;
    return 0;
}

static char *why_idle(const struct kp_profile *profile, const struct kp_image *image,
                      bool is_excerpt, bool running)
{
    double needed = sampling_interval(kp_profile_last_run(profile));
    KP_AUTO_FREE char *dump = kp_suggest_for_daemon("kp_dump", profile->selection);
    struct kp_buf text = {0};

    kp_buf_printf(&text, "%s was %s", is_excerpt ? "the code that was picked" : image->name,
                  is_excerpt ? "idle" : "loaded but idle");
    if (needed > 0)
        kp_buf_printf(&text, ": one sample needs about %s of CPU time in it",
                      kp_duration_text(needed).text);
    kp_buf_puts(&text, "; give it more work, or sample faster with --event=cycles:10khz");
    if (running)
        kp_buf_printf(&text, "; the last seconds may not be dumped yet, so run %s", dump);
    return kp_buf_text(&text);
}

/* Whether the run has a filter with this code. A KP_FILTER_IMAGE must also name `image`. */
static bool has_filter(const struct kp_run *run, enum kp_filter_code code,
                       const struct kp_image *image)
{
    KP_EACH(stored, &run->filters) {
        struct kp_run_filter filter = kp_run_filter_read(*stored);

        if (filter.code == code && (!filter.image || kp_image_matches(image, filter.image)))
            return true;
    }
    return false;
}

/* The recording options that may have kept `image` out, or any samples if that is NULL. */
static char *recording_filter(const struct kp_profile *profile, const struct kp_image *image)
{
    const struct kp_run *run = kp_profile_last_run(profile);
    KP_AUTO_STRINGS struct kp_strings culprits = {0};

    if (!run)
        return NULL;
    bool in_kernel = image && image->kind != KP_IMAGE_USER;
    bool named = image && has_filter(run, KP_FILTER_IMAGE, image);
    bool passes[KP_FILTER_CODES] = {[KP_FILTER_IMAGE] = named, [KP_FILTER_KERNEL_ONLY] = in_kernel};

    KP_EACH(stored, &run->filters)
        if (!passes[kp_run_filter_read(*stored).code])
            kp_strings_add(&culprits, *stored);
    if (in_kernel && run->events.count && !(run->events.at[0].flags & KP_EVENT_KERNEL))
        kp_strings_add(&culprits, "an event that counts no kernel code");
    return culprits.count ? kp_strings_join(&culprits, " ") : NULL;
}

static struct kp_slice recorded_span(const struct kp_profile *profile)
{
    struct kp_slice span = {0};

    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            kp_span_cover(&span, (struct kp_slice){.start = run->start, .end = run->end});
    return span;
}

static char *why_filtered(const struct kp_profile *profile)
{
    const struct kp_selection *selection = profile->selection;
    KP_AUTO_FREE char *filters = kp_selection_row_filters(selection);
    struct kp_slice span = recorded_span(profile);

    if (profile->journals.duration || span.end <= span.start) {
        KP_AUTO_FREE char *command =
            kp_suggest_for_sessions("kp_report --by=task,cpu,context", selection);

        return kp_format("there are samples, but none with %s; widen it, and see what there is "
                         "with: %s",
                         filters, command);
    }
    KP_AUTO_FREE char *command = kp_suggest_for_sessions("kp_report --by=time", selection);

    return kp_format("there are samples, but none with %s; widen it: the recording runs from %s "
                     "to %s; see its pauses with: %s",
                     filters, kp_moment_text(span.start).text, kp_moment_text(span.end).text,
                     command);
}

static char *why_damaged(const struct kp_selection *selection)
{
    KP_AUTO_FREE char *filters = kp_selection_row_filters(selection);
    KP_AUTO_FREE char *verify = kp_suggest_for_sessions("kp_doctor --verify", selection);

    if (*filters)
        return kp_format("what is not damaged has none with %s; widen it, and see %s", filters,
                         verify);
    return kp_format("all that was selected is damaged; list the damage with: %s", verify);
}

static bool holds_only_calls(const struct kp_profile *profile)
{
    KP_AUTO_STRINGS struct kp_strings results = {0};

    KP_EACH(session, &profile->sessions)
        kp_calls_list(*session, &results);
    return results.count && !kp_profile_last_run(profile);
}

char *kp_profile_why_empty(const struct kp_profile *profile)
{
    const struct kp_selection *selection = profile->selection;
    const struct kp_strings *words = &selection->values[kp_selection_image_tag(selection)];
    const struct kp_profile_image *chosen = NULL;
    bool paused, running = daemon_is_running(profile, &paused);

    KP_EACH(image, &profile->images)
        if ((*image)->selected && (!chosen || (*image)->samples > chosen->samples))
            chosen = *image;
    if (profile->damage.count)
        return why_damaged(selection);
    if (holds_only_calls(profile))
        return advise("the session holds only results of kp_calls; see them with",
                      kp_suggest_for_sessions("kp_calls --show", selection));
    if (!chosen && selection->values[KP_TAG_BUILD].count)
        return kp_format("no binary that was selected has the build id %s; leave build: out, and "
                         "the report lists the builds",
                         selection->values[KP_TAG_BUILD].at[0]);
    KP_AUTO_FREE char *row_filters = kp_selection_row_filters(selection);

    /* An excerpt has the count of its whole binary. */
    if ((chosen && chosen->samples && (!chosen->excerpt || *row_filters)) ||
        (!chosen && !profile->images.narrowed && profile->images.count))
        return why_filtered(profile);
    if (paused)
        return advise("sampling is paused; go on with",
                      kp_suggest_for_daemon("kp_control --resume", selection));
    KP_AUTO_FREE char *filter =
        recording_filter(profile, chosen && profile->images.narrowed ? &chosen->image : NULL);
    if (filter && (chosen || !profile->images.narrowed || !strstr(words->at[0], ".ko")))
        return kp_format(
            "the samples were filtered out while recording, by %s; record again without that",
            filter);
    if (profile->images.narrowed && chosen)
        return why_idle(profile, &chosen->image, chosen->excerpt, running);
    if (profile->images.narrowed)
        return why_absent(profile, words->at[0], running);
    if (running)
        return advise("nothing has been dumped yet; do that with",
                      kp_suggest_for_daemon("kp_dump", selection));
    return kp_strdup("the session has no samples; record for longer, or with an event that "
                     "happens more often");
}

char *kp_profile_describe_callees(struct kp_profile *profile)
{
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);
    KP_AUTO_TOTALS struct kp_totals callers = {0};
    uint64_t samples = 0;

    kp_totals_compute_credited(&callers, symbolizer, KP_BY(SYMBOL), KP_CREDIT_PLACE);
    if (!callers.rows.count)
        return NULL;
    for (size_t i = 0; i < profile->columns.count; i++)
        samples += callers.whole[i].count;
    const struct kp_function *first = &symbolizer->functions.at[callers.rows.at->key[KP_BY_SYMBOL]];
    const struct kp_image *image = &profile->images.at[first->image]->image;
    KP_AUTO_FREE char *command = kp_suggest_command("kp_report --inclusive", profile->selection);
    const struct kp_run *run = kp_profile_last_run(profile);

    if (image->kind == KP_IMAGE_USER && run && has_filter(run, KP_FILTER_KERNEL_ONLY, image))
        return kp_format("%s's own samples were filtered out while recording, by --kernel-only; "
                         "see the %ju in what it calls with: %s",
                         profile->images.at[first->image]->label, (uintmax_t)samples, command);
    return kp_format("%s has none in its own code, but %ju in what it calls, most of them from %s; "
                     "see them with: %s",
                     profile->images.at[first->image]->label, (uintmax_t)samples, first->label,
                     command);
}

/* Returns whether the filter's -i takes any of the profile's functions. */
static bool offer_functions(const struct kp_symbol_filter *filter, struct kp_symbolizer *symbolizer,
                            struct kp_suggestion *suggestion)
{
    struct kp_symbol_filter wanted = {.include = filter->include};

    for (uint32_t i = 0; i < symbolizer->profile->locations.count; i++)
        kp_symbolizer_function(symbolizer, i);
    KP_EACH(function, &symbolizer->functions) {
        if (kp_symbol_filter_takes(&wanted, function))
            return true;
        kp_suggestion_offer(suggestion, function->name);
    }
    return false;
}

char *kp_why_no_function(const struct kp_symbol_filter *filter,
                         struct kp_symbolizer *const *symbolizers, size_t count)
{
    if (!filter->include.count)
        return NULL;
    struct kp_suggestion suggestion = {.typed = filter->include.at[0]};

    for (size_t i = 0; i < count; i++)
        if (offer_functions(filter, symbolizers[i], &suggestion))
            return NULL;
    KP_AUTO_FREE char *names = kp_strings_join(&filter->include, "' or '");

    if (suggestion.best[0])
        return kp_format("no function '%s' is in what was selected; did you mean %s?", names,
                         suggestion.best);
    return kp_format("no function '%s' is in what was selected; leave -i out to see those "
                     "that are, and an inlined one counts as its caller",
                     names);
}

char *kp_suggest_recording(const char *command, const struct kp_profile *profile)
{
    const struct kp_run *run = kp_profile_last_run(profile);
    KP_AUTO_BUF struct kp_buf words = {0};

    kp_buf_puts(&words, command);
    if (run && run->on) {
        KP_AUTO_FREE char *host = kp_shell_word(run->on), *config = kp_shell_word(run->ssh_config);

        kp_buf_printf(&words, " --on=%s", host);
        if (*run->ssh_config)
            kp_buf_printf(&words, " --ssh-config=%s", config);
    }
    return kp_suggest_for_daemon(kp_buf_text(&words), profile->selection);
}

struct kp_error *kp_profile_check_recorded(const struct kp_profile *profile)
{
    enum kp_measure measure = profile->selection->measure;
    const struct kp_measure_info *info = kp_measure_info(measure);

    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            if (kp_run_has_measure(run, measure))
                return NULL;
    if (!info->recorded)
        return NULL;
    const char *option = info->only_irqs_off ? "--event=cpu-clock" : info->option;
    KP_AUTO_FREE char *words = kp_format("kp_record %s --duration=10", option ? option : "");
    KP_AUTO_FREE char *record = kp_suggest_recording(kp_trim(words), profile);
    const struct kp_run_note *failure =
        kp_run_find_failure(kp_profile_last_run(profile), info->recorded);
    KP_AUTO_FREE char *reason = failure ? kp_run_note_text(failure) : NULL;

    if (failure && !info->option)
        return kp_error_new("%s", reason);
    if (failure)
        return kp_error_new("the recording had %s, but %s", info->option, reason);
    if (!info->option)
        return kp_error_new("%s was not recorded: %s; record it as root with %s", info->described,
                            info->needs, record);
    return kp_error_new("%s were not recorded; give the daemon %s%s, as in %s",
                        kp_measure_info(kp_measure_of_kind(info->main_kind))->counted, info->option,
                        info->has_stories ? ", BPF and the whole machine" : "", record);
}

bool kp_profile_is_rightly_empty(const struct kp_profile *profile)
{
    bool any = !profile->images.narrowed;

    KP_EACH(image, &profile->images)
        any |= (*image)->selected;
    return any && !kp_measure_info(profile->query.measure)->by_event && !profile->damage.count &&
           profile->journals.duration;
}
