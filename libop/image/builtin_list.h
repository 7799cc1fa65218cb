/*
 * The drivers that are built into a kernel, from the two files that Kbuild makes of them:
 *
 *     modules.builtin           kernel/drivers/rtc/rtc-cmos.ko
 *     modules.builtin.ranges    .text 00000000-00000000 = _text
 *                               .text 007f3a10-007f5c62 rtc_cmos
 *
 * The second needs CONFIG_BUILTIN_MODULE_RANGES, of Linux 6.12. It has no build id, so it is
 * believed only if its ranges start where the kernel's functions do.
 *
 * The list is a table of symbols with two sections of its own. So it can stand behind the kernel's
 * functions in their snapshot, and goes wherever that does.
 */
#ifndef KP_IMAGE_BUILTIN_LIST_H
#define KP_IMAGE_BUILTIN_LIST_H

#include "image/search.h"
#include "image/symtab.h"

/* A symbol here is a range, named by its drivers with spaces between them. */
#define KP_BUILTIN_RANGES ".builtin"
/* A symbol here is a driver, with its path in the source tree or "" as its file. */
#define KP_BUILTIN_NAMES ".builtin.names"

/* Adds the folders that may have those files. `vmlinux` is its path, or "". */
void kp_builtin_list_folders(const struct kp_search *search, const char *vmlinux,
                             struct kp_strings *folders);
/*
 * Adds what the list lacks from the first of the folders that has it, and finishes the list. Ranges
 * that do not fit the kernel's functions are left out, with a warning.
 */
void kp_builtin_list_read(struct kp_symtab *list, const struct kp_strings *folders,
                          const struct kp_symtab *functions, const struct kp_notes *notes);
/*
 * These two add names alone, for a board that has neither file: those that this machine's sysfs
 * lists, and those in a vmlinux's __initcall__kmod_NAME__ symbols.
 */
void kp_builtin_list_add_running(struct kp_symtab *list);
void kp_builtin_list_add_initcalls(struct kp_symtab *list, const struct kp_elf *vmlinux);
/* Moves a list out of a snapshot, which keeps the functions. */
void kp_builtin_list_take(struct kp_symtab *list, struct kp_symtab *snapshot);

/* The driver's entry among the names, or NULL. */
const struct kp_symbol *kp_builtin_list_find(const struct kp_symtab *list, const char *name);
/* Whether it has modules.builtin, so that a driver which it lacks is not built in. */
bool kp_builtin_list_is_whole(const struct kp_symtab *list);
/* Adds the driver's ranges to `code`. False if it has none, or one that ends inside a function. */
bool kp_builtin_list_ranges(const struct kp_symtab *list, const char *name,
                            const struct kp_symtab *functions, struct kp_symtab *code);
/* Whether a list of names, such as "crc32 crc32c", has this one. */
bool kp_names_include(const char *names, const char *separators, const char *name);

#endif
