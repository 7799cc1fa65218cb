/*
 * Names for the stubs through which a program calls other files' functions: "memcpy@plt".
 *
 * A stub is named after the relocation of the GOT slot that it jumps through, never by its position
 * in the table. That holds for each linker's layout, with or without IBT, BTI or retpolines.
 */
#ifndef KP_SYMBOLS_PLT_H
#define KP_SYMBOLS_PLT_H

#include "symbols/bfd_symbols.h"

/* Adds the file's sections of stubs, whose offsets are like those of its segments. */
void kp_plt_find_sections(const struct kp_elf *code, struct kp_segments *sections);
/* Adds the stubs to `target`. `functions` names those that an indirect function resolves. */
KP_RESULT kp_plt_read(const struct kp_elf *code, const struct kp_symtab *functions,
                      struct kp_symbol_target *target);

#endif
