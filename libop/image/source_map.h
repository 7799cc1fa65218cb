/*
 * Which source file each stretch of a build's code was compiled from, as a table of symbols:
 *
 *     offset     size     file                      name
 *     0x7f3a10   0x2252   drivers/rtc/rtc-cmos.c                    from DWARF
 *     0x7f3a10   0x91     rtc-cmos.c                412             from file symbols
 *     0x7f5c70   0x3c                               mc146818_get_time
 *
 * File symbols have no folders, so a number tells files of one name apart. And they place only
 * static functions, and what lies between two of those. Any other stands with its name and no file.
 * What is inlined counts for the file that was being compiled.
 */
#ifndef KP_IMAGE_SOURCE_MAP_H
#define KP_IMAGE_SOURCE_MAP_H

#include "image/elf_file.h"
#include "image/symtab.h"

/* Fills an empty map from a file's .symtab, and finishes it. Without file symbols it stays empty.
 */
void kp_source_map_read_symbols(struct kp_symtab *map, const struct kp_elf *file,
                                enum kp_image_kind kind);
/* The address behind a vmlinux's .text. What lies further on is freed at boot, and is in no map. */
uint64_t kp_kernel_text_end(const struct kp_elf *vmlinux);
bool kp_source_map_has_folders(const struct kp_symtab *map);

/* The part of a path from drivers/, net/ or another top folder of the kernel's source; or NULL. */
const char *kp_path_in_kernel_tree(const char *path);
/*
 * Whether a file, a folder or a glob, as a user types it, means this path. It may leave out outer
 * folders, unless it starts with a top folder: net/ is not drivers/net/.
 */
bool kp_source_matches(const char *path, const char *typed);

#endif
