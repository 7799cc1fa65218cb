#include "profile/query/symbolizer.h"

#include <assert.h>
#include <inttypes.h>

#include "profile/load/skid.h"
#include "profile/select/excerpts.h"
#include "symbols/tail_calls.h"

static const struct kp_position nowhere = {.file = "", .function = ""};

/* Section names are kept by the profile, so equal ones have equal pointers. */
static uint64_t function_hash(const struct kp_function *function)
{
    return kp_hash_mix(kp_hash_mix(function->image, (uintptr_t)function->section),
                       function->offset);
}

static bool function_same(const struct kp_function *a, const struct kp_function *b)
{
    return a->image == b->image && a->section == b->section && a->offset == b->offset &&
           !a->size == !b->size;
}

static uint64_t latest_hash(const struct kp_latest_name *latest)
{
    return kp_hash_string(latest->image, latest->name);
}

static bool latest_same(const struct kp_latest_name *a, const struct kp_latest_name *b)
{
    return a->image == b->image && kp_equal(a->name, b->name);
}

static uint64_t line_hash(const struct kp_line *line)
{
    return kp_hash_string(kp_hash_pair(line->inner.line, line->own.line), line->own.file);
}

static bool line_same(const struct kp_line *a, const struct kp_line *b)
{
    return kp_position_compare(&a->inner, &b->inner) == 0 &&
           kp_position_compare(&a->own, &b->own) == 0 &&
           kp_position_compare(&a->outer, &b->outer) == 0;
}

KP_DEFINE_MAP_FUNCTIONS(kp_function_map, struct kp_function, function_hash, function_same)
KP_DEFINE_MAP_FUNCTIONS(kp_latest_names, struct kp_latest_name, latest_hash, latest_same)
KP_DEFINE_MAP_FUNCTIONS(kp_line_map, struct kp_line, line_hash, line_same)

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
    for (size_t i = 0; i < profile->locations.count; i++)
        symbolizer->function_of[i] = symbolizer->line_of[i] = KP_NONE;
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
    kp_function_map_release(&symbolizer->functions);
    kp_line_map_release(&symbolizer->lines);
    free(symbolizer->binaries);
    free(symbolizer->function_of);
    free(symbolizer->line_of);
    kp_latest_names_release(&symbolizer->latest_names);
    kp_strings_release(&symbolizer->explained);
    free(symbolizer);
}

struct kp_binary *kp_symbolizer_binary(struct kp_symbolizer *symbolizer, uint32_t image)
{
    assert(image < symbolizer->profile->images.count);
    struct kp_profile_image *entry = symbolizer->profile->images.at[image];
    struct kp_binary **binary = &symbolizer->binaries[image];

    if (!*binary)
        *binary = symbolizer->lender.lend(symbolizer->lender.context, kp_whole_image(entry));
    return *binary;
}

static char *label_with_address(const struct kp_function *function)
{
    return kp_format("%s[%s+%#" PRIx64 "]", function->name, function->section, function->offset);
}

static char *label_with_file(const struct kp_function *function)
{
    if (!*function->file)
        return label_with_address(function);
    return kp_format("%s[%s]", function->name, kp_basename(function->file));
}

/* Functions of one name are told apart by their files, or within a file by their addresses. */
static void label_function(struct kp_symbolizer *symbolizer, uint32_t number)
{
    struct kp_function *functions = symbolizer->functions.at, *function = &functions[number];
    struct kp_latest_name *latest = kp_latest_names_get(
        &symbolizer->latest_names, &(struct kp_latest_name){.image = function->image,
                                                            .name = function->name,
                                                            .function = KP_NONE});
    bool same_file = false;

    function->namesake = latest->function;
    latest->function = number;
    for (uint32_t i = function->namesake; i != KP_NONE; i = functions[i].namesake) {
        struct kp_function *other = &functions[i];

        if (kp_equal(kp_basename(other->file), kp_basename(function->file))) {
            kp_replace_string(&other->label, label_with_address(other));
            same_file = true;
        } else if (kp_equal(other->label, other->name)) {
            kp_replace_string(&other->label, label_with_file(other));
        }
    }
    if (same_file)
        function->label = label_with_address(function);
    else if (function->namesake != KP_NONE)
        function->label = label_with_file(function);
    else
        function->label = kp_strdup(function->name);
}

bool kp_function_has_label(const struct kp_function *function, const char *label)
{
    if (!kp_starts_with(label, function->name) || label[strlen(function->name)] != '[')
        return false;
    KP_AUTO_FREE char *by_file = label_with_file(function),
                      *by_address = label_with_address(function);

    return kp_equal(label, by_file) || kp_equal(label, by_address);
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
                "the directory of the build that ran with -p",
                binary->image->path);
}

static uint32_t find_function(struct kp_symbolizer *symbolizer, struct kp_image_section section,
                              uint64_t offset)
{
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, section.image);
    struct kp_found_symbol symbol = {.name = section.name, .file = ""};
    size_t known = symbolizer->functions.count;

    if (binary->image->kind != KP_IMAGE_LABEL &&
        !kp_binary_find_symbol(binary, section.name, offset, &symbol)) {
        symbol.name = "(no symbols)";
        section.name = kp_names_keep(&symbolizer->profile->section_names, "");
    }
    uint32_t number =
        kp_function_map_add(&symbolizer->functions, &(struct kp_function){.image = section.image,
                                                                          .section = section.name,
                                                                          .offset = symbol.offset,
                                                                          .size = symbol.size});

    if (number < known)
        return number;
    struct kp_function *function = &symbolizer->functions.at[number];

    function->name = kp_binary_demangle(binary, symbol.name);
    /* kallsyms knows no files, and the kernel's labels must not depend on having a vmlinux. */
    function->file = binary->image->kind == KP_IMAGE_KERNEL ? "" : symbol.file;
    label_function(symbolizer, number);
    if (!symbol.size)
        explain_missing_program(symbolizer, section.image);
    return number;
}

uint32_t kp_symbolizer_function(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_profile *profile = symbolizer->profile;

    assert(number < profile->locations.count);
    const struct kp_location *location = &profile->locations.at[number];

    if (symbolizer->function_of[number] == KP_NONE)
        symbolizer->function_of[number] =
            find_function(symbolizer, profile->sections.at[location->section], location->offset);
    return symbolizer->function_of[number];
}

int kp_function_compare(const struct kp_symbolizer *symbolizer, uint32_t a, uint32_t b)
{
    const struct kp_function *left = &symbolizer->functions.at[a],
                             *right = &symbolizer->functions.at[b];
    int order = strcmp(left->label, right->label);

    if (order)
        return order;
    return strcmp(symbolizer->profile->images.at[left->image]->label,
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
        return (struct kp_line){.inner = nowhere, .own = nowhere, .outer = nowhere};
    const struct kp_position *own = positions.at;
    while (!kp_equal(own->file, kp_vec_last(&positions)->file))
        own++;
    return (struct kp_line){
        .inner = positions.at[0], .own = *own, .outer = *kp_vec_last(&positions)};
}

static uint32_t add_line(struct kp_symbolizer *symbolizer, struct kp_line line)
{
    return kp_line_map_add(&symbolizer->lines, &line);
}

uint32_t kp_symbolizer_line(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_profile *profile = symbolizer->profile;

    assert(number < profile->locations.count);
    const struct kp_location *location = &profile->locations.at[number];
    struct kp_image_section section = profile->sections.at[location->section];

    if (symbolizer->line_of[number] == KP_NONE)
        symbolizer->line_of[number] =
            add_line(symbolizer, kp_symbolizer_line_at(symbolizer, section.image, section.name,
                                                       location->offset));
    return symbolizer->line_of[number];
}

uint32_t kp_symbolizer_line_near(struct kp_symbolizer *symbolizer, uint32_t number, uint64_t offset)
{
    const struct kp_location *location = &symbolizer->profile->locations.at[number];
    struct kp_image_section section = symbolizer->profile->sections.at[location->section];

    return add_line(symbolizer,
                    kp_symbolizer_line_at(symbolizer, section.image, section.name, offset));
}

/* At a function's very start, the line of its jump to a function with one of these roles. */
static uint32_t line_of_jump(struct kp_symbolizer *symbolizer, uint32_t location, kp_roles roles)
{
    uint32_t number = kp_symbolizer_function(symbolizer, location);
    const struct kp_function *function = &symbolizer->functions.at[number];
    struct kp_found_symbol extent = {.offset = function->offset, .size = function->size};
    struct kp_line line = {.inner = nowhere, .own = nowhere, .outer = nowhere};
    uint64_t jump;

    if (!function->size || symbolizer->profile->locations.at[location].offset != function->offset)
        return kp_symbolizer_line(symbolizer, location);
    if (kp_binary_find_tail_call(kp_symbolizer_binary(symbolizer, function->image),
                                 function->section, &extent, roles, &jump))
        line = kp_symbolizer_line_at(symbolizer, function->image, function->section, jump);
    return add_line(symbolizer, line);
}

uint32_t kp_symbolizer_waker_line(struct kp_symbolizer *symbolizer, uint32_t location)
{
    return line_of_jump(symbolizer, location, KP_ROLE_UNLOCK);
}

uint32_t kp_symbolizer_wait_line(struct kp_symbolizer *symbolizer, uint32_t location)
{
    uint32_t line = line_of_jump(symbolizer, location, KP_ROLES_WAIT);

    if (*symbolizer->lines.at[line].own.file)
        return line;
    return kp_symbolizer_line(symbolizer, location);
}

struct kp_position kp_symbolizer_definition(struct kp_symbolizer *symbolizer, uint32_t number)
{
    const struct kp_function *function = &symbolizer->functions.at[number];
    struct kp_position position = nowhere;

    if (function->size && !kp_binary_definition(kp_symbolizer_binary(symbolizer, function->image),
                                                function->section, function->offset, &position))
        position =
            kp_symbolizer_line_at(symbolizer, function->image, function->section, function->offset)
                .own;
    return position;
}

static const char *remedy_for_lines(struct kp_binary *binary)
{
    if (binary->image->kind == KP_IMAGE_KERNEL)
        return "install the kernel's debug package, or give its vmlinux's directory with -p";
    if (!kp_binary_file(binary, KP_PART_CODE))
        return "no file of this build was found, so name it, or its directory with -p";
    if (binary->image->kind == KP_IMAGE_MODULE)
        return "rebuild it with 'make KCFLAGS=-g' and do not strip it, or give its debug file's "
               "directory with -p";
    return "rebuild it with -g, or install its debug package";
}

void kp_symbolizer_explain_lines(struct kp_symbolizer *symbolizer, uint32_t number)
{
    struct kp_binary *binary = kp_symbolizer_binary(symbolizer, number);
    const struct kp_image *image = binary->image;

    if (image->kind == KP_IMAGE_LABEL || kp_binary_file(binary, KP_PART_DWARF))
        return;
    KP_AUTO_FREE char *text = kp_format("%s has no debug info, so no source lines; %s", image->name,
                                        remedy_for_lines(binary));
    if (kp_strings_add_new(&symbolizer->explained, text))
        kp_note(symbolizer->finder.notes, "%s", text);
}
