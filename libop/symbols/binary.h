/*
 * What can be known of one build: names, source lines and instructions. Each comes from whichever
 * file of that build has it, found on first use. Places are always (section, offset), as in
 * samples.
 */
#ifndef KP_SYMBOLS_BINARY_H
#define KP_SYMBOLS_BINARY_H

#include "image/symtab.h"
#include "symbols/finder.h"

struct kp_lines;

struct kp_binary {
    const struct kp_image *image;
    struct kp_finder *finder;
    struct kp_elf *files[KP_PARTS];
    bool searched[KP_PARTS], asked[KP_PARTS];
    struct kp_symtab
        tables[2]; /* the second, of a debug file or stubs, is read when the first has a gap */
    unsigned tables_read;
    uint64_t text_start; /* the kernel's _stext as linked */
    struct kp_lines *lines;
};

struct kp_found_symbol {
    const char *name, *file;
    uint64_t offset, size;
};

/* A source position. Strings belong to the binary. */
struct kp_position {
    const char *file, *function;
    uint32_t line;
};

typedef KP_VEC(struct kp_position) kp_positions;

struct kp_instruction {
    uint64_t offset, size;
    char *text;
};

struct kp_instructions {
    struct kp_instruction *at;
    size_t count, capacity;
};

struct kp_binary *kp_binary_create(const struct kp_image *image, struct kp_finder *finder);
void kp_binary_destroy(struct kp_binary *binary);
/* The file that has `part`, or NULL. */
const struct kp_elf *kp_binary_file(struct kp_binary *binary, enum kp_part part);
bool kp_binary_find_symbol(struct kp_binary *binary, const char *section, uint64_t offset,
                           struct kp_found_symbol *found);
/* The address as objdump shows it for the file. */
uint64_t kp_binary_address(struct kp_binary *binary, uint64_t offset);
/* The readable form of a symbol's name, which the caller frees. */
char *kp_binary_demangle(const struct kp_binary *binary, const char *name);

/*
 * bfd_symbols.c: reads a file's functions. `code` places a program's; `text_start` gets a kernel's.
 */
void kp_read_symbols(const struct kp_elf *file, enum kp_image_kind kind, const struct kp_elf *code,
                     struct kp_symtab *table, uint64_t *text_start);
/* A program's "memcpy@plt" and its like. */
void kp_read_stubs(const struct kp_elf *code, struct kp_symtab *table);
/* An open BFD for the file, or NULL. */
struct bfd *kp_open_bfd(const struct kp_elf *file);

/*
 * lines.c: an instruction's position, then each place that it was inlined into. Empty if unknown.
 */
void kp_binary_positions(struct kp_binary *binary, const char *section, uint64_t offset,
                         kp_positions *positions);
/* Where the function at this place is defined. */
bool kp_binary_definition(struct kp_binary *binary, const char *section, uint64_t offset,
                          struct kp_position *position);
/* The inlined functions that are defined beside the binary's own sources. False without DWARF. */
bool kp_binary_list_inlined(struct kp_binary *binary, struct kp_strings *names);
void kp_lines_destroy(struct kp_lines *lines);

/* disassemble.c */
KP_RESULT kp_binary_disassemble(struct kp_binary *binary, const char *section, uint64_t offset,
                                uint64_t size, struct kp_instructions *instructions);
void kp_instructions_release(struct kp_instructions *instructions);

#endif
