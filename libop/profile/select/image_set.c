#include "profile/select/image_set.h"

#include "base/file.h"
#include "image/excerpt.h"
#include "image/search.h"
#include "profile/select/build_samples.h"
#include "symbols/binary.h"

enum {
    SHORT_ID = 8,
    MOST_OTHERS_NAMED = 5
};

struct chooser {
    struct kp_image_set *images;
    const struct kp_session_set *sessions;
    const kp_slices *ranges;
    const struct kp_selection *selection;
    bool stacks;
};

/* An excerpt has the build id of its binary, so its key is NULL, which no search finds. */
static uint64_t key_hash(const struct kp_image *const *image)
{
    return *image ? kp_image_hash(*image) : 0;
}

static bool key_same(const struct kp_image *const *a, const struct kp_image *const *b)
{
    return *a && *b && kp_image_same(*a, *b);
}

KP_DEFINE_MAP_FUNCTIONS(kp_image_keys, const struct kp_image *, key_hash, key_same)

uint32_t kp_image_set_find(const struct kp_image_set *set, const struct kp_image *image)
{
    return kp_image_keys_find(&set->keys, &image);
}

uint32_t kp_image_set_append(struct kp_image_set *set, const struct kp_profile_image *original)
{
    struct kp_profile_image *added = KP_NEW(struct kp_profile_image);
    const struct kp_image *key = original->excerpt ? NULL : &added->image;

    *added = *original;
    added->image = kp_image_copy(&original->image);
    added->label = kp_strdup(original->label);
    kp_vec_push(set, added);
    kp_image_keys_add(&set->keys, &key);
    assert(set->keys.count == set->count);
    return (uint32_t)set->count - 1;
}

uint32_t kp_image_set_add(struct kp_image_set *set, const struct kp_image *image)
{
    uint32_t number = kp_image_set_find(set, image);

    if (number == KP_NONE)
        return kp_image_set_append(
            set, &(struct kp_profile_image){.image = *image, .label = image->name});
    /* Format 1 has no hash of a program's symbols, so its id is the same as any that has one. */
    if (image->id.symbol_hash && !set->at[number]->image.id.symbol_hash)
        set->at[number]->image.id = image->id;
    return number;
}

struct kp_image_set kp_image_set_copy(const struct kp_image_set *set)
{
    struct kp_image_set copy = {
        .narrowed = set->narrowed, .is_copy = true, .first_excerpt = set->first_excerpt};

    KP_EACH(image, set)
        kp_image_set_append(&copy, *image);
    return copy;
}

void kp_image_set_release(struct kp_image_set *set)
{
    KP_EACH(image, set) {
        kp_binary_destroy((*image)->binary);
        if (!set->is_copy)
            kp_excerpt_destroy((*image)->excerpt);
        kp_image_release(&(*image)->image);
        free((*image)->label);
        free(*image);
    }
    kp_vec_release(set);
    kp_image_keys_release(&set->keys);
    kp_strings_release(&set->files);
    kp_strings_release(&set->unmatched);
}

bool kp_image_set_has_several(const struct kp_image_set *set)
{
    size_t count = 0;

    KP_EACH(image, set)
        count += (*image)->selected;
    return count > 1 || !set->narrowed;
}

static void add_entry(struct kp_image_set *set, const struct kp_entry *entry)
{
    uint32_t number = kp_image_set_add(set, &entry->image);
    struct kp_profile_image *image = set->at[number];

    image->samples += entry->samples;
    image->last_seen = KP_MAX(image->last_seen, entry->last_seen);
    image->last_load = KP_MAX(image->last_load, entry->last_load);
}

bool kp_is_same_binary(const struct kp_image *a, const struct kp_image *b)
{
    return a->kind == b->kind && kp_equal(a->name, b->name) &&
           (a->kind != KP_IMAGE_USER || kp_equal(a->path, b->path));
}

static bool has_run(const struct kp_profile_image *image)
{
    return image->samples || image->samples_in_range;
}

bool kp_is_newer(const struct kp_profile_image *a, const struct kp_profile_image *b)
{
    if (has_run(a) != has_run(b))
        return has_run(a);
    if (a->last_load != b->last_load)
        return a->last_load > b->last_load;
    if (a->last_seen != b->last_seen)
        return a->last_seen > b->last_seen;
    return a->samples > b->samples;
}

static bool has_wanted_build(const struct kp_strings *builds, const struct kp_image *image)
{
    struct kp_short_text id = kp_build_id_text(&image->id);

    KP_EACH(build, builds)
        if (strncasecmp(id.text, *build, strlen(*build)) == 0)
            return true;
    return false;
}

static void mention_other_builds(const struct chooser *chooser,
                                 const struct kp_profile_image *chosen, const char *reason)
{
    KP_AUTO_BUF struct kp_buf others = {0};
    size_t count = 0;

    for (size_t i = chooser->images->count; i--;) {
        const struct kp_profile_image *other = chooser->images->at[i];
        if (other != chosen && has_run(other) && kp_is_same_binary(&other->image, &chosen->image) &&
            count++ < MOST_OTHERS_NAMED)
            kp_buf_printf(&others, "%sbuild:%.*s (%ju samples)", kp_buf_separator(&others, ", "),
                          SHORT_ID, kp_build_id_text(&other->image.id).text,
                          (uintmax_t)other->samples);
    }
    if (count)
        kp_note(chooser->selection->notes, "%s: showing build %.*s, %s; there %s also %s%s",
                chosen->image.name, SHORT_ID, kp_build_id_text(&chosen->image.id).text, reason,
                count == 1 ? "is" : "are", kp_buf_text(&others),
                count > MOST_OTHERS_NAMED ? " and more" : "");
}

/*
 * Counts the samples of each build of a binary. That a build has no waits or leaks is an answer, so
 * for those measures it is enough to have been loaded.
 */
static struct kp_error *count_builds(const struct chooser *chooser, const struct kp_image *binary)
{
    const struct kp_selection *selection = chooser->selection;
    bool ranged = kp_selection_has_range(selection) || selection->not_before;
    const struct kp_measure_info *measure = kp_measure_info(selection->measure);
    bool running = measure->by_event;
    struct kp_build_query query = {.sessions = chooser->sessions,
                                   .ranges = chooser->ranges,
                                   .kinds = running ? measure->kinds : ~0U,
                                   .as_callers = chooser->stacks,
                                   .any = !ranged};
    KP_AUTO_VEC KP_VEC(struct kp_build_samples) builds = {0};

    KP_EACH(image, chooser->images)
        if (kp_is_same_binary(&(*image)->image, binary) && !(*image)->counted)
            kp_vec_push(&builds, (struct kp_build_samples){
                                     .build = &(*image)->image,
                                     .count = !ranged && ((*image)->samples || !running)});
    if (builds.count == 1)
        builds.at->count |= chooser->stacks;
    else if (builds.count && (ranged || (chooser->stacks && running)))
        KP_TRY(kp_count_build_samples(&query, builds.at, builds.count));
    KP_EACH(build, &builds) {
        struct kp_profile_image *image =
            chooser->images->at[kp_image_set_find(chooser->images, build->build)];

        image->samples_in_range = build->count;
        image->counted = true;
    }
    return NULL;
}

/* A build that only grazes the time range, as one loaded just before a mark, is passed over. */
static struct kp_profile_image *newest_build(const struct chooser *chooser,
                                             struct kp_profile_image *image)
{
    struct kp_profile_image *newest = NULL;
    uint64_t most = 0;

    KP_EACH(other, chooser->images)
        if (kp_is_same_binary(&(*other)->image, &image->image))
            most = KP_MAX(most, (*other)->samples_in_range);
    KP_EACH(other, chooser->images)
        if (kp_is_same_binary(&(*other)->image, &image->image) &&
            (*other)->samples_in_range * 100 >= most && (!newest || !kp_is_newer(newest, *other)))
            newest = *other;
    return newest ? newest : image;
}

static struct kp_profile_image *image_of_file(const struct chooser *chooser,
                                              const struct kp_elf *file)
{
    KP_EACH(image, chooser->images)
        if (file && kp_build_id_equal(&(*image)->image.id, &file->id) && has_run(*image))
            return *image;
    return NULL;
}

/* A module's path is only where it was loaded from; a program is known by its path. */
static bool means(const struct kp_image *image, const char *word, const char *resolved)
{
    if (kp_kind_of_file(image)->file)
        return false;
    return kp_image_matches(image, word) ||
           (resolved && image->kind == KP_IMAGE_USER && kp_equal(image->path, resolved));
}

static void choose(const struct chooser *chooser, struct kp_profile_image *image, const char *word,
                   const struct kp_elf *file)
{
    image->selected = true;
    if (file && !kp_build_id_equal(&file->id, &image->image.id))
        kp_note(chooser->selection->notes,
                "%s is build %s, but these samples are of build %s; the file is not used", word,
                kp_build_id_text(&file->id).text, kp_build_id_text(&image->image.id).text);
}

static void choose_newest(const struct chooser *chooser, struct kp_profile_image *any,
                          const char *word, const struct kp_elf *file)
{
    struct kp_profile_image *newest = newest_build(chooser, any);
    bool running = kp_measure_info(chooser->selection->measure)->by_event;

    choose(chooser, newest, word, file);
    mention_other_builds(chooser, newest, running ? "the newest with samples" : "the newest");
}

static bool has_chosen_build(const struct chooser *chooser, const struct kp_profile_image *image)
{
    KP_EACH(other, chooser->images)
        if ((*other)->selected && kp_is_same_binary(&(*other)->image, &image->image))
            return true;
    return false;
}

/* The builds that narrow what a word means. One that is another binary's alone does not. */
static struct kp_strings builds_for(const struct chooser *chooser, const char *word,
                                    const char *resolved)
{
    const struct kp_strings *values = chooser->selection->values;
    struct kp_strings builds = {0};

    KP_EACH(build, &values[KP_TAG_BUILD]) {
        bool own = false, anothers = false;
        KP_EACH(image, chooser->images) {
            if (!has_wanted_build(&(struct kp_strings){.at = build, .count = 1}, &(*image)->image))
                continue;
            own |= means(&(*image)->image, word, resolved);
            KP_EACH(other, &values[kp_selection_image_tag(chooser->selection)])
                anothers |= kp_image_matches(&(*image)->image, *other);
        }
        if (own || !anothers)
            kp_strings_add(&builds, *build);
    }
    return builds;
}

/* A word may be the path of a file; one that is there but cannot be read is an error. */
static struct kp_error *open_named_file(const struct chooser *chooser, const char *word,
                                        const char *resolved, struct kp_elf **file)
{
    KP_AUTO(kp_error) error = resolved ? kp_elf_open(word, file) : NULL;

    if (*file)
        kp_strings_add(&chooser->images->files, resolved);
    if (!error || kp_search_is_miss(error))
        return NULL;
    return KP_TAKE(error);
}

static void mention_missing_file(const struct chooser *chooser, const char *word,
                                 const struct kp_image *image)
{
    if (image->kind == KP_IMAGE_MODULE && strchr(word, '/') && !strpbrk(word, "*?[") &&
        !kp_equal(word, image->path))
        kp_note(chooser->selection->notes, "there is no file %s, so it is taken as the name %s",
                word, image->name);
}

/* Sets `found` if the word means any binary. */
static struct kp_error *choose_by_word(const struct chooser *chooser, const char *word, bool *found)
{
    KP_AUTO_FREE char *resolved = realpath(word, NULL);
    KP_AUTO_STRINGS struct kp_strings builds = builds_for(chooser, word, resolved);
    KP_AUTO(kp_elf) file = NULL;

    KP_AUTO(kp_error) unreadable = open_named_file(chooser, word, resolved, &file);

    /* Another user's program can still go by its name. */
    if (unreadable && unreadable->code != EACCES)
        return KP_TAKE(unreadable);
    KP_EACH(image, chooser->images)
        if (file && kp_build_id_equal(&(*image)->image.id, &file->id))
            KP_TRY(count_builds(chooser, &(*image)->image));
    struct kp_profile_image *named = image_of_file(chooser, file);

    if (named && !builds.count && !chooser->selection->all_builds) {
        *found = named->selected = true;
        mention_other_builds(chooser, named, "that of the file named");
        return NULL;
    }
    KP_EACH(slot, chooser->images) {
        struct kp_profile_image *image = *slot;

        if (!means(&image->image, word, resolved) &&
            !(named && kp_is_same_binary(&named->image, &image->image)))
            continue;
        if (!*found && !resolved)
            mention_missing_file(chooser, word, &image->image);
        *found = true;
        KP_TRY(count_builds(chooser, &image->image));
        if (chooser->selection->all_builds && !builds.count)
            image->selected = true;
        else if (builds.count && has_wanted_build(&builds, &image->image))
            choose(chooser, image, word, file);
        else if (!builds.count && !has_chosen_build(chooser, image))
            choose_newest(chooser, image, word, file);
    }
    if (*found)
        return NULL;
    return KP_TAKE(unreadable);
}

static struct kp_error *choose_by_words(const struct chooser *chooser,
                                        const struct kp_strings *words)
{
    KP_EACH(word, words) {
        bool found = false;

        KP_TRY(choose_by_word(chooser, *word, &found));
        if (!found)
            kp_strings_add(&chooser->images->unmatched, *word);
    }
    return NULL;
}

static bool is_excluded(const struct kp_strings *values, const struct kp_image *image)
{
    bool excluded = false;

    KP_EACH(word, &values[KP_TAG_IMAGE_EXCLUDE])
        excluded |= kp_image_matches(image, *word);
    KP_EACH(word, &values[KP_TAG_LIB_IMAGE_EXCLUDE])
        excluded |= kp_image_matches(image, *word);
    return excluded;
}

static void label_builds(struct kp_image_set *set, enum kp_measure measure)
{
    KP_AUTO_NAMES struct kp_names once = {0};
    KP_AUTO_NAMES struct kp_names twice = {0};

    KP_EACH(image, set)
        if ((*image)->selected && (has_run(*image) || !kp_measure_info(measure)->by_event))
            kp_names_add(kp_names_find(&once, (*image)->image.name) == KP_NONE ? &once : &twice,
                         (*image)->image.name);
    KP_EACH(slot, set) {
        const struct kp_image *image = &(*slot)->image;

        if (kp_names_find(&twice, image->name) != KP_NONE)
            kp_replace_string(&(*slot)->label, kp_format("%s@%.*s", image->name, SHORT_ID,
                                                         kp_build_id_text(&image->id).text));
    }
}

struct kp_error *kp_image_set_choose(struct kp_image_set *set,
                                     const struct kp_session_set *sessions, const kp_slices *ranges,
                                     const struct kp_selection *selection, bool stacks)
{
    const struct kp_strings *values = selection->values,
                            *words = &values[kp_selection_image_tag(selection)];
    const struct chooser chooser = {.images = set,
                                    .sessions = sessions,
                                    .ranges = ranges,
                                    .selection = selection,
                                    .stacks = stacks};

    KP_EACH(session, sessions)
        KP_EACH(entry, &(*session)->manifest.entries)
            add_entry(set, entry);
    set->first_excerpt = (uint32_t)set->count;
    set->narrowed = words->count || values[KP_TAG_BUILD].count;
    KP_TRY(choose_by_words(&chooser, words));
    KP_EACH(slot, set) {
        struct kp_profile_image *image = *slot;

        if (!words->count)
            image->selected =
                !set->narrowed || has_wanted_build(&values[KP_TAG_BUILD], &image->image);
        image->excluded = is_excluded(values, &image->image);
        image->selected &= !image->excluded;
    }
    label_builds(set, selection->measure);
    return NULL;
}
