#include "profile/query/symbolizer.h"

#include <assert.h>
#include <inttypes.h>

#include "profile/load/skid.h"

static uint32_t named_function(void *context, uint32_t location)
{
    struct kp_symbolizer *symbolizer = context;
    uint32_t function = kp_symbolizer_function(symbolizer, location);

    return symbolizer->functions.at[function].size ? function : KP_NONE;
}

struct kp_symbolizer *kp_symbolizer_create_borrowing(struct kp_profile *profile,
                                                     struct kp_binary_lender lender)
{
    struct kp_symbolizer *symbolizer = KP_NEW(struct kp_symbolizer);

    symbolizer->profile = profile;
    symbolizer->lender = lender;
    symbolizer->binaries = kp_alloc(profile->images.count, sizeof(void *));
    symbolizer->function_of = KP_NEW_ARRAY(uint32_t, profile->locations.count);
    symbolizer->line_of = KP_NEW_ARRAY(uint32_t, profile->locations.count);
    kp_reading_set_up_finder(profile->reading, &symbolizer->finder);
    kp_profile_remove_skids(profile, named_function, symbolizer);
    return symbolizer;
}

struct kp_symbolizer *kp_symbolizer_create(struct kp_profile *profile)
{
    return kp_symbolizer_create_borrowing(
        profile, (struct kp_binary_lender){.lend = kp_reading_binary, .context = profile->reading});
}

void kp_symbolizer_destroy(struct kp_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    KP_EACH(function, &symbolizer->functions) {
        free(function->name);
        free(function->label);
    }
    kp_finder_release(&symbolizer->finder);
    kp_vec_release(&symbolizer->functions);
    kp_vec_release(&symbolizer->lines);
    free(symbolizer->binaries);
    free(symbolizer->function_of);
    free(symbolizer->line_of);
    kp_index_release(&symbolizer->function_index);
    kp_index_release(&symbolizer->name_index);
    kp_index_release(&symbolizer->line_index);
    kp_strings_release(&symbolizer->explained);
    free(symbolizer);
}

struct kp_binary *kp_symbolizer_binary(struct kp_symbolizer *symbolizer, uint32_t image)
{
    assert(image < symbolizer->profile->images.count);
    struct kp_profile_image *entry = symbolizer->profile->images.at[image];
    struct kp_binary **binary = &symbolizer->binaries[image];

    if (!*binary)
        *binary = symbolizer->lender.lend(symbolizer->lender.context, &entry->image);
    return *binary;
}

static char *label_with_address(const struct kp_function *function)
{
    return kp_format("%s[%s+%#" PRIx64 "]", function->name, function->section, function->offset);
}

static char *label_with_place(const struct kp_function *function)
{
    return *function->file ? kp_format("%s[%s]", function->name, kp_basename(function->file))
                           : label_with_address(function);
}

static void label_function(struct kp_symbolizer *symbolizer, uint32_t number)
{
    struct kp_function *function = &symbolizer->functions.at[number];
    uint64_t hash = kp_hash_string(function->image, function->name);
    bool shared = false, same_file = false;

    KP_INDEX_EACH(i, &symbolizer->name_index, hash) {
        struct kp_function *other = &symbolizer->functions.at[i];
        if (other->image != function->image || !kp_equal(other->name, function->name))
            continue;
        bool twin = kp_equal(kp_basename(other->file), kp_basename(function->file));

        if (twin || kp_equal(other->label, other->name))
            kp_replace_string(&other->label, (twin ? label_with_address : label_with_place)(other));
        shared = true;
        same_file |= twin;
    }
    function->label = same_file ? label_with_address(function)
                      : shared  ? label_with_place(function)
                                : kp_strdup(function->name);
    kp_index_add(&symbolizer->name_index, hash, number);
}

bool kp_function_has_label(const struct kp_function *function, const char *label)
{
    if (!kp_starts_with(label, function->name) || label[strlen(function->name)] != '[')
        return false;
    KP_AUTO_FREE char *by_place = label_with_place(function),
                      *by_address = label_with_address(function);

    return kp_equal(label, by_place) || kp_equal(label, by_address);
}

/* Only for a program that was asked about: a whole machine has many that have gone. */
static void explain_missing_program(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_image_set *images = &symbolizer->profile->images;
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, number);

    if (binary->image->kind == KP_IMAGE_USER && *binary->image->path && images->narrowed &&
        images->at[number]->selected && !kp_binary_file(binary, KP_PART_CODE))
        kp_note(symbolizer->finder.notes,
                "%s has gone, been rebuilt or cannot be read, so its functions have no names; give "
                "the directory "
                "of the build that ran with -p",
                binary->image->path);
}

static uint32_t find_function(struct kp_symbolizer *symbolizer, struct kp_image_section place,
                              uint64_t offset)
{
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, place.image);
    struct kp_found_symbol symbol = {place.name, "", 0, 0};

    if (binary->image->kind != KP_IMAGE_LABEL &&
        !kp_binary_find_symbol(binary, place.name, offset, &symbol)) {
        symbol.name = "(no symbols)";
        place.name = kp_names_keep(&symbolizer->profile->section_names, "");
    }
    uint64_t hash = kp_hash_mix(kp_hash_mix(place.image, (uintptr_t)place.name), symbol.offset);
    KP_INDEX_EACH(i, &symbolizer->function_index, hash) {
        const struct kp_function *known = &symbolizer->functions.at[i];
        if (known->image == place.image && known->section == place.name &&
            known->offset == symbol.offset && !known->size == !symbol.size)
            return i;
    }
    /*
     * kallsyms knows no files, and the kernel's labels must not depend on a vmlinux being at hand.
     */
    const char *file = binary->image->kind == KP_IMAGE_KERNEL ? "" : symbol.file;
    uint32_t number =
        kp_vec_push(&symbolizer->functions,
                    (struct kp_function){place.image, place.name, symbol.offset, symbol.size,
                                         kp_binary_demangle(binary, symbol.name), NULL, file});
    label_function(symbolizer, number);
    if (!symbol.size)
        explain_missing_program(symbolizer, place.image);
    return kp_index_add(&symbolizer->function_index, hash, number);
}

uint32_t kp_symbolizer_function(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_profile *profile = symbolizer->profile;

    assert(number < profile->locations.count);
    const struct kp_location *location = &profile->locations.at[number];

    if (!symbolizer->function_of[number])
        symbolizer->function_of[number] =
            1 +
            find_function(symbolizer, profile->sections.at[location->section], location->offset);
    return symbolizer->function_of[number] - 1;
}

int kp_function_compare(const struct kp_symbolizer *symbolizer, uint32_t a, uint32_t b)
{
    const struct kp_function *left = &symbolizer->functions.at[a],
                             *right = &symbolizer->functions.at[b];
    int order = strcmp(left->label, right->label);

    return order ? order
                 : strcmp(symbolizer->profile->images.at[left->image]->label,
                          symbolizer->profile->images.at[right->image]->label);
}

struct kp_line kp_symbolizer_line_at(struct kp_symbolizer *symbolizer, uint32_t image,
                                     const char *section, uint64_t offset)
{
    KP_AUTO_VEC kp_positions positions = {0};
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, image);

    if (binary->image->kind != KP_IMAGE_LABEL)
        kp_binary_positions(binary, section, offset, &positions);
    if (!positions.count)
        return (struct kp_line){{"", "", 0}, {"", "", 0}, {"", "", 0}};
    const struct kp_position *own = positions.at;
    while (!kp_equal(own->file, kp_vec_last(&positions)->file))
        own++;
    return (struct kp_line){positions.at[0], *own, *kp_vec_last(&positions)};
}

static bool same_position(const struct kp_position *a, const struct kp_position *b)
{
    return a->line == b->line && kp_equal(a->file, b->file);
}

static uint32_t add_line(struct kp_symbolizer *symbolizer, struct kp_line line)
{
    uint64_t hash = kp_hash_string(kp_hash_pair(line.inner.line, line.own.line), line.own.file);

    KP_INDEX_EACH(i, &symbolizer->line_index, hash)
        if (same_position(&symbolizer->lines.at[i].inner, &line.inner) &&
            same_position(&symbolizer->lines.at[i].own, &line.own) &&
            same_position(&symbolizer->lines.at[i].outer, &line.outer))
            return i;
    return kp_index_add(&symbolizer->line_index, hash, kp_vec_push(&symbolizer->lines, line));
}

uint32_t kp_symbolizer_line(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_profile *profile = symbolizer->profile;

    assert(number < profile->locations.count);
    const struct kp_location *location = &profile->locations.at[number];
    struct kp_image_section section = profile->sections.at[location->section];

    if (!symbolizer->line_of[number])
        symbolizer->line_of[number] =
            1 + add_line(symbolizer, kp_symbolizer_line_at(symbolizer, section.image, section.name,
                                                           location->offset));
    return symbolizer->line_of[number] - 1;
}

uint32_t kp_symbolizer_line_before(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_location *location = &symbolizer->profile->locations.at[number];
    struct kp_image_section section = symbolizer->profile->sections.at[location->section];

    return add_line(symbolizer, kp_symbolizer_line_at(symbolizer, section.image, section.name,
                                                      location->offset - (location->offset > 0)));
}

struct kp_position kp_symbolizer_definition(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_function *function = &symbolizer->functions.at[number];
    struct kp_position position = {"", "", 0};

    if (function->size && !kp_binary_definition(kp_symbolizer_binary(symbolizer, function->image),
                                                function->section, function->offset, &position))
        position =
            kp_symbolizer_line_at(symbolizer, function->image, function->section, function->offset)
                .own;
    return position;
}

void kp_symbolizer_explain_lines(struct kp_symbolizer *symbolizer, uint32_t number)
{
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, number);
    const struct kp_image *image = binary->image;

    if (image->kind == KP_IMAGE_LABEL || kp_binary_file(binary, KP_PART_DWARF))
        return;
    const char *remedy =
        image->kind == KP_IMAGE_KERNEL
            ? "install the kernel's debug package, or give its vmlinux's directory with -p"
        : !kp_binary_file(binary, KP_PART_CODE)
            ? "no file of this build was found, so name it, or its directory with -p"
        : image->kind == KP_IMAGE_MODULE ? "rebuild it with 'make KCFLAGS=-g' and do not strip it, "
                                           "or give its debug file's directory with -p"
                                         : "rebuild it with -g, or install its debug package";
    KP_AUTO_FREE char *text =
        kp_format("%s has no debug info, so no source lines; %s", image->name, remedy);
    if (kp_strings_add_new(&symbolizer->explained, text))
        kp_note(symbolizer->finder.notes, "%s", text);
}
