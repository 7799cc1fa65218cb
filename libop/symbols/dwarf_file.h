/* A build's DWARF, opened with libdw: unpacked, relocated, and joined to what dwz moved out. */
#ifndef KP_SYMBOLS_DWARF_FILE_H
#define KP_SYMBOLS_DWARF_FILE_H

#include <elfutils/libdwfl.h>

#include "symbols/companion.h"
#include "symbols/files.h"

/* It holds no descriptor. libdw reads lazily, so it belongs to one thread. */
struct kp_dwarf_file {
    Dwarf *dwarf;      /* NULL if the build has none, or it cannot be read */
    Dwarf *supplement; /* what dwz moved out, or NULL if it needs none */
    Dwfl *relocator;   /* owns `dwarf`, for a module */
    char *path;
    GElf_Ehdr header;
};

/* Fills a zeroed one. What goes wrong is a warning to the finder, and leaves it zeroed. */
void kp_dwarf_file_open(struct kp_dwarf_file *dwarf, struct kp_files *files);
void kp_dwarf_file_release(struct kp_dwarf_file *dwarf);
/*
 * The address that a location in a module has in its DWARF. That is libdwfl's own layout of the
 * sections, and has nothing to do with where the kernel loaded them.
 */
bool kp_dwarf_file_module_address(const struct kp_dwarf_file *dwarf, const char *section,
                                  uint64_t offset, uint64_t *address);
/* The other way round, for code. */
bool kp_dwarf_file_module_location(const struct kp_dwarf_file *dwarf, uint64_t address,
                                   const char **section, uint64_t *offset);
/* The contents of a debug section, as libdw sees them; empty if there is none. */
struct kp_cursor kp_dwarf_file_section(const struct kp_dwarf_file *dwarf, const char *name);
KP_RESULT kp_dwarf_file_visit_supplement(struct kp_files *files,
                                         const struct kp_companion_visitor *visitor);

/*
 * Reads a file's DWARF in such a way that `fd` may be closed afterwards. End it with dwarf_end().
 */
KP_RESULT kp_dwarf_begin(int fd, Dwarf **dwarf);

#endif
