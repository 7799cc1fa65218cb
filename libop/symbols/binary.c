#include "symbols/binary.h"

#include <assert.h>

#include "symbols/known_lines.h"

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
    kp_known_lines_destroy(binary->known_lines);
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

/* NULL for all but a kernel that has DWARF. */
static struct kp_known_lines *known_lines_of(struct kp_binary *binary)
{
    if (binary->known_lines || binary->image->kind != KP_IMAGE_KERNEL)
        return binary->known_lines;
    const struct kp_elf *file = kp_binary_file(binary, KP_PART_DWARF);

    if (file)
        binary->known_lines = kp_known_lines_create(file);
    return binary->known_lines;
}

static void ask(struct kp_binary *binary, enum kp_line_question question, const char *section,
                uint64_t offset, kp_positions *answer)
{
    struct kp_known_lines *known = known_lines_of(binary);
    struct kp_position definition;

    if (known && kp_known_lines_find(known, question, offset, answer))
        return;
    struct kp_lines *lines = lines_of(binary);
    uint64_t address = kp_binary_address(binary, offset);

    answer->count = 0;
    if (question == KP_ASKED_POSITIONS)
        kp_lines_positions(lines, section, address, answer);
    else if (kp_lines_definition(lines, section, address, &definition))
        kp_vec_push(answer, definition);
    /* After a warning, such as of a .dwo file that is missing, a later answer may be better. */
    if (known && !binary->files.finder->warnings.list.count)
        kp_known_lines_add(known, question, offset, answer);
}

void kp_binary_positions(struct kp_binary *binary, const char *section, uint64_t offset,
                         kp_positions *positions)
{
    ask(binary, KP_ASKED_POSITIONS, section, offset, positions);
}

bool kp_binary_definition(struct kp_binary *binary, const char *section, uint64_t offset,
                          struct kp_position *position)
{
    KP_AUTO_VEC kp_positions answer = {0};

    ask(binary, KP_ASKED_DEFINITION, section, offset, &answer);
    if (answer.count)
        *position = answer.at[0];
    return answer.count;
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
