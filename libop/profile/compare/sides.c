#include "profile/compare/sides.h"

#include "image/elf_file.h"
#include "profile/load/loader.h"

/* By image: whether it ran in the selection, if only as a caller. The caller frees it. */
static bool *find_candidates(const struct kp_profile *profile)
{
    bool *ran = KP_NEW_ARRAY(bool, profile->images.count);

    for (uint32_t i = 0; i < profile->locations.count; i++)
        ran[kp_profile_image_of(profile, i)] = true;
    for (size_t i = 0; i < profile->images.count; i++) {
        const struct kp_profile_image *image = profile->images.at[i];

        ran[i] =
            image->selected && (ran[i] || (!profile->measure->by_event && image->samples_in_range));
    }
    return ran;
}

/* The newest build that ran, or the newest other build of the binary of `newer`. */
static const struct kp_profile_image *last_build(const struct kp_profile *profile,
                                                 const struct kp_profile_image *newer)
{
    KP_AUTO_FREE bool *ran = find_candidates(profile);
    const struct kp_profile_image *last = NULL;

    KP_EACH(image, &profile->images)
        if (ran[image - profile->images.at] && *image != newer &&
            (!newer || kp_is_same_binary(&(*image)->image, &newer->image)) &&
            (!last || !kp_is_newer(last, *image)))
            last = *image;
    return last;
}

/* Narrows the two sides to the last two builds of the binary that both name. */
static struct kp_error *select_last_builds(struct kp_sides *both)
{
    struct kp_selection *sides = both->selections, all = sides[0];
    struct kp_query query = kp_query_make(&all, KP_BY(STACK));
    KP_AUTO(kp_profile) profile = NULL;

    all.all_builds = true;
    both->survey = kp_reading_create(&all, NULL);
    KP_TRY(kp_reading_open(both->survey, &query));
    KP_TRY(kp_reading_query(both->survey, query, &profile));
    KP_TRY(kp_profile_require_data(profile));
    const struct kp_profile_image *newer = last_build(profile, NULL),
                                  *builds[] = {last_build(profile, newer), newer};

    const struct kp_strings *names = &sides[0].values[KP_TAG_IMAGE];

    if (!builds[0] || !builds[1])
        return kp_error_new("only one build of %s has samples; rebuild, reload and run it again, "
                            "or name an older one to compare with, as in %s session:current",
                            names->count ? names->at[0] : "that code",
                            all.values[KP_TAG_ARCHIVE].count ? "archive:OLD" : "session:OLD");
    for (int i = 0; i < 2; i++)
        kp_strings_add(&sides[i].values[KP_TAG_BUILD], kp_build_id_text(&builds[i]->image.id).text);
    kp_note(sides[0].notes, "%s: comparing build %.8s with build %.8s", builds[1]->image.name,
            sides[0].values[KP_TAG_BUILD].at[0], sides[1].values[KP_TAG_BUILD].at[0]);
    return NULL;
}

static struct kp_error *select_build_of(const char *path, struct kp_selection *side)
{
    KP_AUTO(kp_elf) file = NULL;

    KP_TRY(kp_error_advise(kp_elf_open(path, &file),
                           "name the files of two builds, or the module alone"));
    if (file)
        kp_strings_add(&side->values[KP_TAG_BUILD], kp_build_id_text(&file->id).text);
    return NULL;
}

/* Kinds of word, as bits. */
enum {
    BUILD = 1,
    SESSION = 2,
    ARCHIVE = 4,
    MODULE_FILE = 8
};

static unsigned kind_of(const char *word)
{
    if (strncasecmp(word, "build:", strlen("build:")) == 0 || kp_is_build_label(word))
        return BUILD;
    if (strncasecmp(word, "session:", strlen("session:")) == 0)
        return SESSION;
    if (strncasecmp(word, "archive:", strlen("archive:")) == 0 || kp_is_bundle_name(word))
        return ARCHIVE;
    if (strstr(word, ".ko"))
        return MODULE_FILE;
    return 0;
}

static size_t count_words(const struct kp_strings *words, unsigned kinds)
{
    size_t count = 0;

    KP_EACH(word, words)
        count += (kind_of(*word) & kinds) != 0;
    return count;
}

/* The kinds of the words that are old and new, or of the one that is old. The rest are shared. */
static unsigned find_side_kinds(const struct kp_strings *words)
{
    static const unsigned pairs[] = {BUILD, SESSION, ARCHIVE, SESSION | ARCHIVE, MODULE_FILE};

    for (size_t i = 0; i < KP_COUNT(pairs); i++)
        if (count_words(words, pairs[i]) == 2)
            return pairs[i];
    if (count_words(words, BUILD))
        return BUILD;
    return SESSION;
}

/* The X of "until:X since:X", which selects nothing as one range; or NULL. */
static const char *find_turning_point(const struct kp_strings *words)
{
    const size_t length = strlen("until:");

    KP_EACH(until, words)
        KP_EACH(since, words)
            if (strncasecmp(*until, "until:", length) == 0 &&
                strncasecmp(*since, "since:", length) == 0 &&
                kp_equal(*until + length, *since + length))
                return *until + length;
    return NULL;
}

struct kp_error *kp_sides_select(struct kp_sides *both, const struct kp_strings *words)
{
    struct kp_selection *sides = both->selections;

    if (kp_has_braces(words))
        return kp_selection_add_braces(sides, words);
    const char *moment = find_turning_point(words);
    unsigned kinds = find_side_kinds(words);
    size_t next = 0;

    if (moment)
        return kp_error_usage(
            "to compare the two sides of a moment, write { until:%s } { since:%s }", moment,
            moment);
    KP_EACH(word, words) {
        bool own = kind_of(*word) & kinds;
        for (size_t i = 0; i < 2; i++)
            if (!own || i == next)
                KP_TRY(kp_selection_add(&sides[i], *word));
        if (own && kinds == MODULE_FILE)
            KP_TRY(select_build_of(*word, &sides[next]));
        next += own;
    }
    bool left_over = count_words(words, ~kinds & (BUILD | SESSION)) > 1 ||
                     count_words(words, ~kinds & ARCHIVE) > 1;

    size_t names = sides[0].values[KP_TAG_IMAGE].count;
    bool names_one = names == 1 || (!names && kp_selection_has_patterns(&sides[0]));

    if (next > 2 || left_over || (!next && !names_one))
        return kp_error_usage("say what to compare: a module (its last two builds), session:OLD "
                              "session:NEW, or { OLD } { NEW }");
    if (next)
        return NULL;
    return select_last_builds(both);
}

struct kp_sides kp_sides_make(const struct kp_cli *cli, const struct kp_selection_options *options)
{
    return (struct kp_sides){
        .selections = {kp_selection_make(cli, options), kp_selection_make(cli, options)}};
}

static struct kp_error *query_side(struct kp_sides *sides, int which, struct kp_reading *reading,
                                   struct kp_query query)
{
    KP_TRY(kp_reading_query(reading, query, &sides->profiles[which]));
    KP_TRY(kp_profile_require_data(sides->profiles[which]));
    sides->symbolizers[which] = kp_symbolizer_create(sides->profiles[which]);
    return NULL;
}

static struct kp_error *name_side(struct kp_error *error, int which)
{
    return kp_error_prefix(error, "the %s side", which ? "new" : "old");
}

/* The new side opens first, so that a time of day on the old one goes by the new one's day. */
struct kp_error *kp_sides_load(struct kp_sides *sides, struct kp_query query)
{
    struct kp_reading *beside = sides->survey;

    for (int i = 1; i >= 0; i--) {
        beside = sides->readings[i] = kp_reading_create(&sides->selections[i], beside);
        KP_TRY(name_side(kp_reading_open(sides->readings[i], &query), i));
    }
    for (int i = 0; i < 2; i++)
        KP_TRY(name_side(query_side(sides, i, sides->readings[i], query), i));
    return NULL;
}

struct kp_error *kp_sides_query_stacks(struct kp_sides *sides,
                                       struct kp_symbolizer *const loaded[2])
{
    for (int i = 0; i < 2; i++) {
        struct kp_query query = loaded[i]->profile->query;

        query.by |= KP_BY(STACK);
        KP_TRY(query_side(sides, i, loaded[i]->profile->reading, query));
    }
    return NULL;
}

struct kp_error *kp_sides_query(struct kp_sides *sides, const struct kp_sides *loaded,
                                struct kp_query query)
{
    for (int i = 0; i < 2; i++) {
        KP_TRY(name_side(kp_reading_query(loaded->readings[i], query, &sides->profiles[i]), i));
        sides->symbolizers[i] = kp_symbolizer_create(sides->profiles[i]);
    }
    return NULL;
}

void kp_sides_release(struct kp_sides *sides)
{
    for (int i = 0; i < 2; i++) {
        kp_symbolizer_destroy(sides->symbolizers[i]);
        kp_profile_destroy(sides->profiles[i]);
        kp_reading_destroy(sides->readings[i]);
        kp_selection_release(&sides->selections[i]);
    }
    kp_reading_destroy(sides->survey);
}
