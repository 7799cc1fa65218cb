/*
 * Source lines and inlined frames through libdw. Units and functions are found through sorted
 * tables of their ranges: libdw's own searches need .debug_aranges, or walk a whole unit each time.
 */
#ifndef KP_SYMBOLS_LINES_H
#define KP_SYMBOLS_LINES_H

#include "image/symtab.h"
#include "symbols/companion.h"
#include "symbols/files.h"

struct kp_lines;

/*
 * A source position. Its strings are never NULL, and last as long as the lines. What is not known
 * is "" or 0. The file has the path that it was built from, which need not exist here.
 */
struct kp_position {
    const char *file, *function;
    uint32_t line;
};

typedef KP_VEC(struct kp_position) kp_positions;

/* It borrows `files`. A build with no DWARF gets lines that know nothing. */
KP_NEVER_NULL struct kp_lines *kp_lines_create(struct kp_files *files);
void kp_lines_destroy(struct kp_lines *lines);
bool kp_lines_exist(const struct kp_lines *lines);

/*
 * Replaces `positions` with the instruction's own, and then each call that it was inlined through,
 * innermost first. It is empty if there is no line.
 *
 * In both of these, `address` is as linked; in a module it counts from the start of `section`.
 */
void kp_lines_positions(struct kp_lines *lines, const char *section, uint64_t address,
                        kp_positions *positions);
/* Where the function around `address` is defined, whatever was inlined there. */
bool kp_lines_definition(struct kp_lines *lines, const char *section, uint64_t address,
                         struct kp_position *position);
/*
 * Adds the inlined functions that are defined in or below their unit's folder, and sorts the names.
 */
void kp_lines_list_inlined(struct kp_lines *lines, struct kp_strings *names);
/* Visits each stretch of code with the file that it was compiled from. Offsets are as `address`. */
void kp_lines_visit_units(struct kp_lines *lines,
                          void (*visit)(void *context, const struct kp_extent *unit),
                          void *context);
KP_RESULT kp_lines_visit_companions(struct kp_lines *lines,
                                    const struct kp_companion_visitor *visitor);

#endif
