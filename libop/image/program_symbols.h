/*
 * A program's functions, read with libelf alone. The daemon keeps them as a snapshot, so that a
 * session has its names after the program is rebuilt or upgraded. Reports prefer the file, which
 * they read with libbfd; this picks the same symbols, but for the stubs in the PLT.
 */
#ifndef KP_IMAGE_PROGRAM_SYMBOLS_H
#define KP_IMAGE_PROGRAM_SYMBOLS_H

#include "image/elf_file.h"
#include "image/symtab.h"

/* Fills an empty table, by offsets in the file, and finishes it. A stripped file gives its exports.
 */
void kp_program_symbols_read(const struct kp_elf *file, struct kp_symtab *table);

#endif
