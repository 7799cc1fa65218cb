/*
 * The tables from which excerpts are cut (image/excerpt.h), for a binary whose files a finder has.
 * Each is read on first use, from the best that is at hand:
 *
 *     source map          DWARF; else an installed module's folder; else file symbols
 *     built-in drivers    what the recording kept; else the files beside vmlinux or under -p
 */
#ifndef KP_SYMBOLS_CODE_TABLES_H
#define KP_SYMBOLS_CODE_TABLES_H

#include "image/excerpt.h"
#include "symbols/binary.h"

/* They last as long as the binary. */
struct kp_code_tables kp_code_tables_of(struct kp_binary *binary);
/*
 * What a user can select the code at a location by, and no finer than that: its folder, or failing
 * that its built-in driver or its file. NULL if none is known. The caller frees it.
 */
char *kp_code_tables_folder_at(struct kp_binary *binary, const char *section, uint64_t offset);

#endif
