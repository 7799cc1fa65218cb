/*
 * A sorted table of functions by section and offset, whatever it was read from. Add symbols, call
 * kp_symtab_finish() once, then look up. An address outside every symbol's extent has no name.
 */
#ifndef KP_IMAGE_SYMTAB_H
#define KP_IMAGE_SYMTAB_H

#include "base/bytes.h"
#include "base/index.h"

/* It covers `size` bytes from `offset`, which counts as enum kp_image_kind says. */
struct kp_symbol {
    uint64_t offset;
    uint32_t size;
    uint32_t name, file; /* positions in `text`; 0 is the empty string */
    uint32_t section;    /* its number in `sections` */
    uint32_t outer;      /* the symbol that it lies inside, or KP_NONE; set when finishing */
    bool unsized;        /* `size` is only an upper bound until the table is finished */
};

/*
 * Zeroed, it is empty. Once finished, its symbols are in order of section and offset with one for
 * each place, and it does not change, so threads may share it. It owns all its strings.
 */
struct kp_symtab {
    KP_VEC(struct kp_symbol) symbols;
    struct kp_names sections;
    struct kp_buf text;
    bool keeps_labels; /* as the kernel's must, to agree with kallsyms, which cannot tell them */
};

/* A symbol with its strings, which it borrows. They may be NULL for "" when it is put. */
struct kp_extent {
    const char *section;
    uint64_t offset, size;
    const char *name, *file;
};

/* Whether a name is an assembler's marker, and no function. */
bool kp_symbol_is_marker(const char *name);
/* Orders the names of one address, the best first: dp_init before init_module, say. */
int kp_compare_aliases(const char *a, const char *b);

/* Stores a string and returns its position. This may move the others. */
uint32_t kp_symtab_text(struct kp_symtab *table, const char *text);
/* Adds `symbol` under `name`, unless that is a marker. */
void kp_symtab_add(struct kp_symtab *table, const char *name, struct kp_symbol symbol);
/* For tables of other stretches of code than functions. A table is never put into itself. */
void kp_symtab_put(struct kp_symtab *table, const struct kp_extent *extent);
void kp_symtab_put_all(struct kp_symtab *table, const struct kp_symtab *from);
struct kp_extent kp_symtab_get(const struct kp_symtab *table, const struct kp_symbol *symbol);
/*
 * Sorts, and keeps the best of each set of aliases. An unsized symbol inside a sized one is a label
 * in that function, and is dropped. The other unsized ones end at the next symbol.
 */
void kp_symtab_finish(struct kp_symtab *table);
/* The innermost symbol that covers the place, or NULL. */
const struct kp_symbol *kp_symtab_find(const struct kp_symtab *table, const char *section,
                                       uint64_t offset);
void kp_symtab_release(struct kp_symtab *table);
#define KP_AUTO_SYMTAB KP_CLEANUP(kp_symtab_release)

static inline const char *kp_symtab_string(const struct kp_symtab *table, uint32_t position)
{
    return position ? (const char *)table->text.data + position : "";
}

#endif
