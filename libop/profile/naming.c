/* Gives a profile's locations their functions and source lines. */
#include "profile/profile.h"

#include <inttypes.h>

struct kp_binary *kp_profile_binary(struct kp_profile *profile, uint32_t number)
{
    struct kp_profile_image *image = profile->images.at[number];

    if (!image->binary)
        image->binary = kp_binary_create(&image->image, &profile->finder);
    return image->binary;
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

static void label_function(struct kp_profile *profile, uint32_t number)
{
    struct kp_function *function = &profile->functions.at[number];
    uint64_t hash = kp_hash_string(function->image, function->name);
    bool shared = false, same_file = false;

    KP_INDEX_EACH(i, &profile->namesake_index, hash) {
        struct kp_function *other = &profile->functions.at[i];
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
    kp_index_add(&profile->namesake_index, hash, number);
}

bool kp_function_has_label(const struct kp_function *function, const char *label)
{
    if (!kp_starts_with(label, function->name) || label[strlen(function->name)] != '[')
        return false;
    KP_AUTO_FREE char *by_place = label_with_place(function),
                      *by_address = label_with_address(function);

    return kp_equal(label, by_place) || kp_equal(label, by_address);
}

static uint32_t find_function(struct kp_profile *profile, struct kp_place place, uint64_t offset)
{
    struct kp_binary *binary = kp_profile_binary(profile, place.image);
    struct kp_found_symbol symbol = {place.section, "", 0, 0};

    if (binary->image->kind != KP_IMAGE_LABEL &&
        !kp_binary_find_symbol(binary, place.section, offset, &symbol)) {
        symbol.name = "(no symbols)";
        place.section = kp_names_keep(&profile->names, "");
    }
    uint64_t hash = kp_hash_mix(kp_hash_mix(place.image, (uintptr_t)place.section), symbol.offset);
    KP_INDEX_EACH(i, &profile->function_index, hash) {
        const struct kp_function *known = &profile->functions.at[i];
        if (known->image == place.image && known->section == place.section &&
            known->offset == symbol.offset && !known->size == !symbol.size)
            return i;
    }
    /*
     * kallsyms knows no files, and the kernel's labels must not depend on a vmlinux being at hand.
     */
    const char *file = binary->image->kind == KP_IMAGE_KERNEL ? "" : symbol.file;
    uint32_t number =
        kp_vec_push(&profile->functions,
                    (struct kp_function){place.image, place.section, symbol.offset, symbol.size,
                                         kp_binary_demangle(binary, symbol.name), NULL, file});
    label_function(profile, number);
    return kp_index_add(&profile->function_index, hash, number);
}

uint32_t kp_profile_function(struct kp_profile *profile, uint32_t number)
{
    struct kp_location *location = &profile->locations.at[number];

    if (location->function == KP_NONE)
        location->function =
            find_function(profile, profile->places.at[location->place], location->offset);
    return location->function;
}

struct kp_line kp_profile_line_at(struct kp_profile *profile, uint32_t image, const char *section,
                                  uint64_t offset)
{
    KP_AUTO_VEC kp_positions positions = {0};
    struct kp_binary *binary = kp_profile_binary(profile, image);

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

uint32_t kp_profile_line(struct kp_profile *profile, uint32_t number)
{
    struct kp_location *location = &profile->locations.at[number];

    if (location->line != KP_NONE)
        return location->line;
    struct kp_place place = profile->places.at[location->place];
    struct kp_line line = kp_profile_line_at(profile, place.image, place.section, location->offset);
    uint64_t hash = kp_hash_string(kp_hash_pair(line.inner.line, line.own.line), line.own.file);
    KP_INDEX_EACH(i, &profile->line_index, hash)
        if (same_position(&profile->lines.at[i].inner, &line.inner) &&
            same_position(&profile->lines.at[i].own, &line.own) &&
            same_position(&profile->lines.at[i].outer, &line.outer))
            return location->line = i;
    return location->line =
               kp_index_add(&profile->line_index, hash, kp_vec_push(&profile->lines, line));
}

void kp_profile_explain_lines(struct kp_profile *profile, uint32_t number)
{
    struct kp_binary *binary = kp_profile_binary(profile, number);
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
    if (kp_strings_add_new(&profile->remarks, text))
        kp_note(profile->selection->notes, "%s", text);
}
