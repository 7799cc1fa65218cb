/*
 * What can be known of one build: names, source lines and instructions. This is the top of its
 * folder. Each comes from whichever file of that build has it, found on first use. Locations are
 * always (section, offset), as in samples.
 */
#ifndef KP_SYMBOLS_BINARY_H
#define KP_SYMBOLS_BINARY_H

#include "symbols/disassemble.h"
#include "symbols/lines.h"

/* It borrows its image and its finder, and belongs to the finder's thread. */
struct kp_binary {
    const struct kp_image *image;
    struct kp_files files;
    struct kp_functions functions;
    struct kp_lines *lines;             /* NULL until they are first asked for */
    struct kp_known_lines *known_lines; /* likewise, and only for a kernel */
    struct kp_symtab sources, builtin;  /* see code_tables.h */
    bool sources_read, builtin_read;
    bool is_running_kernel; /* so that /proc and /sys may stand in for its files */
};

struct kp_binary *kp_binary_create(const struct kp_image *image, struct kp_finder *finder);
void kp_binary_destroy(struct kp_binary *binary);
KP_DEFINE_AUTO(kp_binary)
/* Gives it to another finder, and so to that one's thread. With NULL it can only be moved again or
 * destroyed. Its lines must not have been read. */
void kp_binary_move(struct kp_binary *binary, struct kp_finder *finder);

/* The file that has `part`, or NULL. It is closed when another binary of the finder is used. */
const struct kp_elf *kp_binary_file(struct kp_binary *binary, enum kp_part part);
/* Visits the further files that its DWARF needs, for an archive. */
KP_RESULT kp_binary_visit_companions(struct kp_binary *binary,
                                     const struct kp_companion_visitor *visitor);

bool kp_binary_find_symbol(struct kp_binary *binary, const char *section, uint64_t offset,
                           struct kp_found_symbol *found);
/* The address as objdump shows it for the file. */
uint64_t kp_binary_address(struct kp_binary *binary, uint64_t offset);
/* The readable form of a symbol's name, which the caller frees. */
char *kp_binary_demangle(const struct kp_binary *binary, const char *name);

/* An instruction's position, then each call that it was inlined at. Empty if unknown. */
void kp_binary_positions(struct kp_binary *binary, const char *section, uint64_t offset,
                         kp_positions *positions);
/* Where the function at this location is defined. */
bool kp_binary_definition(struct kp_binary *binary, const char *section, uint64_t offset,
                          struct kp_position *position);
/* The inlined functions that are defined beside the binary's own sources. False without DWARF. */
bool kp_binary_list_inlined(struct kp_binary *binary, struct kp_strings *names);
/* See kp_lines_visit_units(). */
void kp_binary_visit_units(struct kp_binary *binary,
                           void (*visit)(void *context, const struct kp_extent *unit),
                           void *context);

/* Inline, so that a command that lists no code does not link libopcodes, which is slow to load. */
static inline KP_RESULT kp_binary_disassemble(struct kp_binary *binary, const char *section,
                                              uint64_t offset, uint64_t size,
                                              struct kp_instructions *instructions)
{
    return kp_disassemble(&binary->functions, section, offset, size, instructions);
}

#endif
