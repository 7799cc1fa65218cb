#include "profile/select/reading.h"

#include <sys/resource.h>
#include <unistd.h>

#include "profile/select/command_words.h"
#include "profile/select/excerpts.h"

static bool is_news(struct kp_reading *reading, const char *message)
{
    size_t known = reading->said.list.count;

    return kp_names_add(&reading->said, message) == known;
}

static void relay_note(void *context, const char *message)
{
    struct kp_reading *reading = context;

    if (is_news(reading, message))
        kp_note(reading->listener, "%s", message);
}

static void relay_warning(void *context, const char *message)
{
    struct kp_reading *reading = context;

    if (is_news(reading, message))
        kp_warn(reading->listener, "%s", message);
}

static bool names_same_sessions(const struct kp_selection *a, const struct kp_selection *b)
{
    static const enum kp_tag tags[] = {KP_TAG_ARCHIVE, KP_TAG_SESSION, KP_TAG_SESSION_EXCLUDE};

    for (size_t i = 0; i < KP_COUNT(tags); i++) {
        KP_AUTO_FREE char *left = kp_strings_join(&a->values[tags[i]], "\n");
        KP_AUTO_FREE char *right = kp_strings_join(&b->values[tags[i]], "\n");

        if (!kp_equal(left, right))
            return false;
    }
    return kp_equal(a->session_dir, b->session_dir);
}

struct kp_reading *kp_reading_create(const struct kp_selection *selection,
                                     struct kp_reading *beside)
{
    struct kp_reading *reading = KP_NEW(struct kp_reading);

    reading->owner = reading;
    reading->listener = selection->notes;
    reading->relay =
        (struct kp_notes){.emit = relay_note, .warn = relay_warning, .context = reading};
    if (beside && names_same_sessions(selection, &beside->selection)) {
        reading->beside = beside;
        reading->owner = beside->owner;
        reading->sessions = beside->sessions;
    }
    reading->selection = *selection;
    reading->selection.notes = &reading->owner->relay;
    return reading;
}

/* Each binary that is looked into stays open. */
static void allow_many_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* Where a reading's range lies, or 0 if it has none. */
static uint64_t moment_of(const struct kp_reading *reading)
{
    if (!reading)
        return 0;
    struct kp_slice range = *kp_vec_last(&reading->ranges);

    if (range.start || range.end == KP_FOREVER)
        return range.start;
    return range.end;
}

static bool has_binary_here(const struct kp_image_set *images)
{
    KP_EACH(entry, images) {
        const struct kp_image *image = &(*entry)->image;

        if (image->kind != KP_IMAGE_MODULE && image->kind != KP_IMAGE_KERNEL)
            continue;
        KP_AUTO_FREE char *name =
            kp_format("%s%s", image->name, image->kind == KP_IMAGE_MODULE ? ".ko" : "");

        if (access(name, F_OK) == 0)
            return true;
    }
    return false;
}

struct kp_error *kp_reading_open(struct kp_reading *reading, const struct kp_query *main)
{
    struct kp_selection *selection = &reading->selection;

    selection->measure = main->measure;
    KP_TRY(kp_selection_check(selection));
    allow_many_files();
    if (!reading->sessions.count)
        KP_TRY(kp_session_set_open(&reading->sessions, selection, selection->notes));
    KP_TRY(kp_time_ranges_resolve(&reading->ranges, &reading->sessions, selection,
                                  moment_of(reading->beside)));
    KP_TRY(kp_image_set_choose(&reading->images, &reading->sessions, &reading->ranges, selection,
                               kp_query_has_stacks(main)));
    reading->owner->finder.uses_current_folder |= has_binary_here(&reading->images);
    selection->has_binary_here = &reading->owner->finder.uses_current_folder;
    if (reading->owner == reading)
        kp_reading_set_up_finder(reading, &reading->finder);
    KP_EACH(file, &reading->images.files)
        kp_strings_add_new(&reading->owner->finder.search.files, *file);
    return kp_excerpts_choose(&(struct kp_excerpt_request){.images = &reading->images,
                                                           .sessions = &reading->sessions,
                                                           .ranges = &reading->ranges,
                                                           .selection = selection,
                                                           .stacks = kp_query_has_stacks(main),
                                                           .lend = kp_reading_binary,
                                                           .context = reading});
}

void kp_reading_destroy(struct kp_reading *reading)
{
    if (!reading)
        return;
    kp_image_set_release(&reading->named);
    kp_frame_rules_destroy(reading->frame_rules);
    kp_finder_release(&reading->finder);
    kp_image_set_release(&reading->images);
    kp_vec_release(&reading->ranges);
    if (reading->owner == reading)
        kp_session_set_release(&reading->sessions);
    kp_names_release(&reading->said);
    free(reading);
}

void kp_reading_set_up_finder(const struct kp_reading *reading, struct kp_finder *finder)
{
    const struct kp_selection_options *options = reading->selection.options;
    struct kp_search *search = &finder->search;
    KP_AUTO_FREE char *repair = kp_suggest_for_sessions("kp_doctor --repair", &reading->selection);

    finder->repair = kp_format("; run %s", repair);
    finder->notes = reading->selection.notes;
    finder->mangled = options->demangle && kp_same_word(options->demangle, "none");
    search->here = true;
    KP_EACH(file, &reading->images.files)
        kp_strings_add(&search->files, *file);
    KP_EACH(directory, &options->image_paths)
        kp_strings_add(&search->directories, *directory);
    KP_EACH(root, &options->roots)
        kp_strings_add(&search->roots, *root);
    KP_EACH(session, &reading->sessions) {
        kp_vec_push(&finder->sessions, *session);
        KP_EACH(run, &(*session)->manifest.runs) {
            kp_strings_add_new(&search->releases, run->release);
            KP_EACH(directory, &run->image_paths)
                kp_strings_add_new(&search->directories, *directory);
        }
    }
}

struct kp_profile_image *kp_reading_symbols_of(struct kp_reading *reading,
                                               const struct kp_image *image)
{
    struct kp_image_set *named = &reading->owner->named;
    uint32_t position = kp_image_set_add(named, image);

    return named->at[position];
}

struct kp_frame_rules *kp_reading_frame_rules(struct kp_reading *reading)
{
    struct kp_reading *owner = reading->owner;

    if (!owner->frame_rules)
        owner->frame_rules = kp_frame_rules_create(&owner->finder);
    return owner->frame_rules;
}

struct kp_binary *kp_reading_binary(void *reading, const struct kp_image *image)
{
    struct kp_finder *finder = &((struct kp_reading *)reading)->owner->finder;
    struct kp_profile_image *entry = kp_reading_symbols_of(reading, image);

    if (!entry->binary)
        entry->binary = kp_binary_create(&entry->image, finder);
    else if (!entry->binary->files.finder) /* another thread has read it */
        kp_binary_move(entry->binary, finder);
    return entry->binary;
}
