#include "symbols/binary.h"

#include <assert.h>

struct kp_binary *kp_binary_create(const struct kp_image *image, struct kp_finder *finder)
{
    struct kp_binary *binary = KP_NEW(struct kp_binary);

    binary->image = image;
    binary->files = (struct kp_files){.image = image, .finder = finder};
    binary->functions.files = &binary->files;
    return binary;
}

void kp_binary_destroy(struct kp_binary *binary)
{
    if (!binary)
        return;
    kp_lines_destroy(binary->lines);
    kp_symtab_release(&binary->sources);
    kp_symtab_release(&binary->builtin);
    kp_functions_release(&binary->functions);
    kp_files_release(&binary->files);
    free(binary);
}

void kp_binary_move(struct kp_binary *binary, struct kp_finder *finder)
{
    assert(!binary->lines);
    kp_files_close(&binary->files);
    binary->files.finder = finder;
}

static struct kp_lines *lines_of(struct kp_binary *binary)
{
    if (!binary->lines)
        binary->lines = kp_lines_create(&binary->files);
    return binary->lines;
}

const struct kp_elf *kp_binary_file(struct kp_binary *binary, enum kp_part part)
{
    return kp_files_get(&binary->files, part);
}

struct kp_error *kp_binary_visit_companions(struct kp_binary *binary,
                                            const struct kp_companion_visitor *visitor)
{
    return kp_lines_visit_companions(lines_of(binary), visitor);
}

bool kp_binary_find_symbol(struct kp_binary *binary, const char *section, uint64_t offset,
                           struct kp_found_symbol *found)
{
    return kp_functions_find(&binary->functions, section, offset, found);
}

uint64_t kp_binary_address(struct kp_binary *binary, uint64_t offset)
{
    return kp_functions_address(&binary->functions, offset);
}

char *kp_binary_demangle(const struct kp_binary *binary, const char *name)
{
    return kp_functions_demangle(&binary->functions, name);
}

void kp_binary_positions(struct kp_binary *binary, const char *section, uint64_t offset,
                         kp_positions *positions)
{
    struct kp_lines *lines = lines_of(binary);

    kp_lines_positions(lines, section, kp_binary_address(binary, offset), positions);
}

bool kp_binary_definition(struct kp_binary *binary, const char *section, uint64_t offset,
                          struct kp_position *position)
{
    struct kp_lines *lines = lines_of(binary);

    return kp_lines_definition(lines, section, kp_binary_address(binary, offset), position);
}

bool kp_binary_list_inlined(struct kp_binary *binary, struct kp_strings *names)
{
    kp_lines_list_inlined(lines_of(binary), names);
    return kp_lines_exist(binary->lines);
}

void kp_binary_visit_units(struct kp_binary *binary,
                           void (*visit)(void *context, const struct kp_extent *unit),
                           void *context)
{
    kp_lines_visit_units(lines_of(binary), visit, context);
}
