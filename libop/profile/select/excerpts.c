#include "profile/select/excerpts.h"

#include "profile/select/build_samples.h"
#include "symbols/code_tables.h"

/* The patterns of source: or of function:, and what has come of each so far. */
struct patterns {
    enum kp_tag tag;
    struct kp_error *(*add)(struct kp_excerpt *, const struct kp_code_tables *, const char *);
    struct kp_strings found;
};

struct cutter {
    const struct kp_excerpt_request *request;
    struct patterns patterns[2];
    struct kp_strings obstacles; /* why a binary could not be searched */
};

static void cutter_release(struct cutter *cutter)
{
    for (size_t i = 0; i < KP_COUNT(cutter->patterns); i++)
        kp_strings_release(&cutter->patterns[i].found);
    kp_strings_release(&cutter->obstacles);
}

static struct kp_code_tables tables_of(const struct kp_excerpt_request *request,
                                       const struct kp_profile_image *image)
{
    return kp_code_tables_of(request->lend(request->context, kp_whole_image(image)));
}

/* Fills an empty set, in the same order, with the builds that these names would have meant. */
static struct kp_error *choose_builds(const struct kp_excerpt_request *request,
                                      const struct kp_strings *names, const struct kp_notes *notes,
                                      struct kp_image_set *builds)
{
    struct kp_selection named = *request->selection;

    named.notes = notes;
    named.values[kp_selection_image_tag(&named)] = *names;
    return kp_image_set_choose(builds, request->sessions, request->ranges, &named, request->stacks);
}

static struct kp_error *choose_kernels(const struct kp_excerpt_request *request,
                                       const struct kp_notes *notes, struct kp_image_set *builds)
{
    return choose_builds(request, &(struct kp_strings){.at = (char *[]){"kernel"}, .count = 1},
                         notes, builds);
}

/* Takes the excerpt over. `whole` is the binary's entry in a set that has selected it. */
static struct kp_profile_image *add_excerpt(struct kp_image_set *images,
                                            const struct kp_profile_image *whole,
                                            struct kp_excerpt *excerpt, const char *name)
{
    struct kp_profile_image image = *whole;
    const char *build = kp_equal(whole->label, whole->image.name) ? "" : strrchr(whole->label, '@');
    KP_AUTO_FREE char *label = kp_format("%s%s", name, kp_text_or(build, ""));

    excerpt->whole = kp_image_copy(kp_whole_image(whole));
    images->at[kp_image_set_find(images, &excerpt->whole)]->has_excerpts = true;
    image.image.name = (char *)name;
    image.label = label;
    image.excerpt = excerpt;
    image.has_excerpts = false;
    uint32_t position = kp_image_set_append(images, &image);

    return images->at[position];
}

/* Built-in drivers. */

static bool has_excerpt(const struct kp_image_set *images, const struct kp_image *whole,
                        const char *name)
{
    KP_EACH(image, images)
        if ((*image)->excerpt && kp_image_same(&(*image)->image, whole) &&
            kp_same_word((*image)->image.name, name))
            return true;
    return false;
}

static struct kp_error *add_driver(const struct kp_excerpt_request *request,
                                   const struct kp_profile_image *kernel, const char *name,
                                   bool excluded)
{
    KP_AUTO(kp_excerpt) excerpt = KP_NEW(struct kp_excerpt);
    struct kp_code_tables tables = tables_of(request, kernel);

    if (has_excerpt(request->images, &kernel->image, name))
        return NULL;
    KP_TRY(kp_excerpt_add_driver(excerpt, &tables, name));
    kp_note(request->selection->notes, "%s is built into the kernel: %s", name, excerpt->origin);
    struct kp_profile_image *added = add_excerpt(request->images, kernel, KP_TAKE(excerpt), name);

    added->selected = !excluded;
    added->excluded = excluded;
    return NULL;
}

/* Sets `found` if the word is a built-in driver's name. */
static struct kp_error *try_driver(const struct kp_excerpt_request *request, const char *word,
                                   bool excluded, bool *found)
{
    KP_CLEANUP(kp_image_set_release) struct kp_image_set builds = {0}, again = {0};
    KP_AUTO_FREE char *name = kp_module_name(word);

    if (!kp_is_driver_name(word))
        return NULL;
    KP_TRY(choose_kernels(request, NULL, &builds));
    KP_EACH(build, &builds) {
        if (!(*build)->selected || (*build)->image.kind != KP_IMAGE_KERNEL)
            continue;
        KP_AUTO(kp_error) error = add_driver(request, *build, name, excluded);

        if (error && error->code != ENOENT)
            return KP_TAKE(error);
        *found |= !error;
    }
    if (!*found)
        return NULL;
    return choose_kernels(request, request->selection->notes, &again);
}

static bool is_binary(const struct kp_image_set *images, const char *word)
{
    KP_EACH(image, images)
        if (kp_image_matches(&(*image)->image, word))
            return true;
    return false;
}

/* The excluded ones come first, as the first excerpt that holds a frame gets it. */
static struct kp_error *add_drivers(const struct kp_excerpt_request *request)
{
    const struct kp_selection *selection = request->selection;
    KP_AUTO_STRINGS struct kp_strings meaningless = {0};
    bool found = false;

    KP_EACH(word, &selection->values[KP_TAG_IMAGE_EXCLUDE])
        if (!is_binary(request->images, *word))
            KP_TRY(try_driver(request, *word, true, &found));
    KP_EACH(word, &request->images->unmatched) {
        found = false;
        KP_TRY(try_driver(request, *word, false, &found));
        if (!found)
            kp_strings_add(&meaningless, *word);
    }
    /* If all are, the diagnosis has more to say. */
    if (meaningless.count < selection->values[kp_selection_image_tag(selection)].count)
        KP_EACH(word, &meaningless)
            kp_warn(selection->notes, " '%s' is no binary of this profile, and is passed over",
                    *word);
    return NULL;
}

/* source: and function: */

static const struct kp_strings *typed(const struct cutter *cutter, const struct patterns *patterns)
{
    return &cutter->request->selection->values[patterns->tag];
}

static struct kp_excerpt *match(struct cutter *cutter, struct patterns *patterns,
                                const struct kp_code_tables *tables)
{
    struct kp_excerpt *excerpt = KP_NEW(struct kp_excerpt);

    KP_EACH(pattern, typed(cutter, patterns)) {
        KP_AUTO(kp_error) error = patterns->add(excerpt, tables, *pattern);

        if (!error)
            kp_strings_add_new(&patterns->found, *pattern);
        else if (error->code != ENOENT)
            kp_strings_add_new(&cutter->obstacles, error->message);
    }
    return excerpt;
}

/* Returns whether the patterns leave anything of the image. */
static bool cut(struct cutter *cutter, const struct kp_profile_image *image)
{
    struct kp_code_tables tables = tables_of(cutter->request, image);
    KP_AUTO(kp_excerpt) kept = NULL;

    for (size_t i = 0; i < KP_COUNT(cutter->patterns); i++) {
        if (!typed(cutter, &cutter->patterns[i])->count)
            continue;
        KP_AUTO(kp_excerpt) outer = KP_TAKE(kept);

        kept = match(cutter, &cutter->patterns[i], &tables);
        if (outer || image->excerpt)
            kp_excerpt_narrow(kept, outer ? outer : image->excerpt);
    }
    if (!kept || !kept->code.symbols.count)
        return false;
    add_excerpt(cutter->request->images, image, KP_TAKE(kept), image->image.name);
    return true;
}

static void cut_named(struct cutter *cutter)
{
    struct kp_image_set *images = cutter->request->images;

    for (size_t i = 0, count = images->count; i < count; i++) {
        struct kp_profile_image *image = images->at[i];

        if (!image->selected)
            continue;
        if (image->image.kind != KP_IMAGE_LABEL)
            cut(cutter, image);
        image->selected = false;
    }
}

/* Of the kernel, and of the modules that are in any stack: a desktop has a hundred others. */
static struct kp_error *list_kernel_code(const struct kp_excerpt_request *request,
                                         struct kp_strings *names)
{
    const struct kp_build_query query = {.sessions = request->sessions,
                                         .ranges = request->ranges,
                                         .kinds = ~0U,
                                         .as_callers = true,
                                         .any = true};
    KP_AUTO_VEC KP_VEC(struct kp_build_samples) builds = {0};

    KP_EACH(image, request->images)
        if (!(*image)->excerpt &&
            ((*image)->image.kind == KP_IMAGE_MODULE || (*image)->image.kind == KP_IMAGE_KERNEL))
            kp_vec_push(&builds, (struct kp_build_samples){.build = &(*image)->image,
                                                           .count = request->is_live});
    if (!request->is_live)
        KP_TRY(kp_count_build_samples(&query, builds.at, builds.count));
    KP_EACH(build, &builds)
        if (build->count || build->build->kind == KP_IMAGE_KERNEL)
            kp_strings_add_new(names, build->build->name);
    return NULL;
}

static struct kp_error *cut_kernel_code(struct cutter *cutter)
{
    const struct kp_excerpt_request *request = cutter->request;
    KP_CLEANUP(kp_image_set_release) struct kp_image_set builds = {0}, again = {0};
    KP_AUTO_STRINGS struct kp_strings names = {0}, matched = {0};

    KP_EACH(image, request->images)
        (*image)->selected = false;
    request->images->narrowed = true;
    KP_TRY(list_kernel_code(request, &names));
    if (names.count)
        KP_TRY(choose_builds(request, &names, NULL, &builds));
    KP_EACH(build, &builds)
        if ((*build)->selected && (*build)->image.kind != KP_IMAGE_USER &&
            (*build)->image.kind != KP_IMAGE_LABEL && cut(cutter, *build))
            kp_strings_add_new(&matched, (*build)->image.name);
    if (!matched.count)
        return NULL;
    return choose_builds(request, &matched, request->selection->notes, &again);
}

static bool has_selected(const struct kp_image_set *images)
{
    KP_EACH(image, images)
        if ((*image)->selected)
            return true;
    return false;
}

static void list_misses(const struct cutter *cutter, const struct patterns *patterns,
                        struct kp_strings *lines)
{
    KP_EACH(pattern, typed(cutter, patterns)) {
        if (kp_strings_contain(&patterns->found, *pattern))
            continue;
        if (patterns->tag == KP_TAG_SOURCE)
            kp_vec_push(lines, kp_format("no code was compiled from %s; --by=source lists the "
                                         "folders, and a header counts for the files that use it",
                                         *pattern));
        else
            kp_vec_push(lines, kp_format("no function matches %s; -l lists those that ran, and an "
                                         "inlined one counts as its caller",
                                         *pattern));
    }
}

static struct kp_error *report_misses(const struct cutter *cutter)
{
    const struct kp_excerpt_request *request = cutter->request;
    KP_AUTO_STRINGS struct kp_strings misses = {0};

    for (size_t i = 0; i < KP_COUNT(cutter->patterns) && !request->is_live; i++)
        list_misses(cutter, &cutter->patterns[i], &misses);
    if (has_selected(request->images)) {
        KP_EACH(obstacle, &cutter->obstacles)
            kp_note(request->selection->notes, "some code may be left out: %s", *obstacle);
        KP_EACH(miss, &misses)
            kp_warn(request->selection->notes, "%s", *miss);
        return NULL;
    }
    if (cutter->obstacles.count)
        return kp_error_new("%s", cutter->obstacles.at[0]);
    if (request->is_live)
        return NULL;
    return kp_error_new(
        "%s", misses.count ? misses.at[0] : "no code fits all of the names, source: and function:");
}

static struct kp_error *apply_patterns(const struct kp_excerpt_request *request)
{
    const struct kp_selection *selection = request->selection;
    KP_CLEANUP(cutter_release)
    struct cutter cutter = {
        .request = request,
        .patterns = {{.tag = KP_TAG_SOURCE, .add = kp_excerpt_add_source},
                     {.tag = KP_TAG_FUNCTION, .add = kp_excerpt_add_functions}}};

    if (!kp_selection_has_patterns(selection))
        return NULL;
    if (!selection->values[kp_selection_image_tag(selection)].count)
        KP_TRY(cut_kernel_code(&cutter));
    else if (has_selected(request->images))
        cut_named(&cutter);
    else
        return NULL;
    return report_misses(&cutter);
}

struct kp_error *kp_excerpts_choose(const struct kp_excerpt_request *request)
{
    KP_TRY(add_drivers(request));
    KP_TRY(apply_patterns(request));
    KP_EACH(image, request->images) {
        KP_AUTO_FREE char *doubt =
            (*image)->excerpt && (*image)->selected ? kp_excerpt_doubt((*image)->excerpt) : NULL;

        if (doubt)
            kp_note(request->selection->notes, "%s: %s", (*image)->label, doubt);
    }
    return NULL;
}

uint32_t kp_excerpts_image_at(const struct kp_image_set *images, uint32_t whole,
                              const char *section, uint64_t offset)
{
    for (uint32_t i = images->first_excerpt; i < images->count && images->at[i]->excerpt; i++) {
        const struct kp_profile_image *image = images->at[i];

        if ((image->selected || image->excluded) &&
            kp_symtab_find(&image->excerpt->code, section, offset) &&
            kp_image_same(&image->excerpt->whole, &images->at[whole]->image))
            return i;
    }
    return whole;
}
