/* Symbol tables through libbfd. */
#include "symbols/binary.h"

#include <bfd.h>
#include <unistd.h>

struct reading {
    const struct kp_elf *file, *code;
    enum kp_image_kind kind;
    struct kp_symtab *table;
    uint64_t text_start;
    uint32_t source_file;
    bool complete; /* the full table, in which a symbol with no size ends at the next one */
};

static void ignore_message(const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
}

bfd *kp_open_bfd(const struct kp_elf *file)
{
    char **candidates = NULL;

    bfd_init();
    bfd_set_error_handler(ignore_message);
    /* Trying each of a multiarch build's formats takes longer than reading the symbols. */
    bool little = file->header.e_ident[EI_DATA] == ELFDATA2LSB &&
                  file->header.e_ident[EI_CLASS] == ELFCLASS64;
    const char *format = little && file->header.e_machine == EM_X86_64    ? "elf64-x86-64"
                         : little && file->header.e_machine == EM_AARCH64 ? "elf64-littleaarch64"
                                                                          : NULL;
    bfd *object = bfd_fdopenr(file->path, format && bfd_find_target(format, NULL) ? format : NULL,
                              dup(file->fd));
    bool known = object && bfd_check_format_matches(object, bfd_object, &candidates);
    if (!known && candidates && bfd_find_target(candidates[0], object))
        known = bfd_check_format(object, bfd_object);
    free(candidates);
    if (object && !known)
        bfd_close(object);
    return known ? object : NULL;
}

/*
 * libbfd's public symbols have no size, but its tables follow the file's own, less the first entry.
 */
static Elf_Data *own_table(const struct kp_elf *file, GElf_Word type)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

static bool place(const struct reading *reading, const asymbol *symbol, uint64_t *offset)
{
    uint64_t address = bfd_asymbol_value(symbol);
    GElf_Phdr segment;

    *offset = reading->kind == KP_IMAGE_MODULE ? symbol->value : address - reading->text_start;
    if (reading->kind != KP_IMAGE_USER)
        return reading->kind == KP_IMAGE_MODULE || address >= reading->text_start;
    for (int i = 0; reading->code && gelf_getphdr(reading->code->elf, i, &segment); i++) {
        *offset = address - segment.p_vaddr + segment.p_offset;
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return true;
    }
    return false;
}

static void add_symbol(struct reading *reading, const asymbol *symbol, uint64_t size)
{
    const asection *section = symbol->section;
    struct kp_symtab *table = reading->table;
    struct kp_symbol entry = {.unsized = !size,
                              .file = symbol->flags & BSF_LOCAL ? reading->source_file : 0};

    if (symbol->flags & BSF_FILE)
        reading->source_file = kp_symtab_text(table, symbol->name);
    if (!(section->flags & SEC_CODE) ||
        (symbol->flags & (BSF_SECTION_SYM | BSF_FILE | BSF_OBJECT)) ||
        symbol->value >= section->size || (!size && !reading->complete) ||
        !place(reading, symbol, &entry.offset))
        return;
    entry.size = (uint32_t)KP_MIN(size ? size : section->size - symbol->value, UINT32_MAX);
    entry.section =
        reading->kind == KP_IMAGE_MODULE ? kp_names_add(&table->sections, section->name) : 0;
    kp_symtab_add(table, symbol->name, entry);
}

static asymbol **load_table(bfd *object, bool dynamic, long *count)
{
    long size =
        dynamic ? bfd_get_dynamic_symtab_upper_bound(object) : bfd_get_symtab_upper_bound(object);
    asymbol **symbols = size > 0 ? kp_alloc((size_t)size, 1) : NULL;

    *count = !symbols  ? 0
             : dynamic ? bfd_canonicalize_dynamic_symtab(object, symbols)
                       : bfd_canonicalize_symtab(object, symbols);
    *count = KP_MAX(*count, 0);
    return symbols;
}

static void add_table(struct reading *reading, asymbol **symbols, long count)
{
    Elf_Data *own = own_table(reading->file, reading->complete ? SHT_SYMTAB : SHT_DYNSYM);
    GElf_Sym entry;

    for (long i = 0; i < count && gelf_getsym(own, (int)i + 1, &entry); i++)
        add_symbol(reading, symbols[i], entry.st_size);
}

static void read_object(struct reading *reading, bfd *object)
{
    long count;
    KP_AUTO_FREE asymbol **symbols = load_table(object, !reading->complete, &count);

    for (long i = 0; reading->kind == KP_IMAGE_KERNEL && i < count && !reading->text_start; i++)
        if (kp_equal(symbols[i]->name, "_stext"))
            reading->text_start = bfd_asymbol_value(symbols[i]);
    if (reading->table && (reading->kind != KP_IMAGE_KERNEL || reading->text_start))
        add_table(reading, symbols, count);
}

void kp_read_symbols(const struct kp_elf *file, enum kp_image_kind kind, const struct kp_elf *code,
                     struct kp_symtab *table, uint64_t *text_start)
{
    struct reading reading = {file, code, kind, table, .complete = file->has[KP_PART_SYMBOLS]};
    bfd *object = kp_open_bfd(file);

    if (!object)
        return;
    if (table)
        kp_names_add(&table->sections, "");
    read_object(&reading, object);
    bfd_close(object);
    *text_start = reading.text_start;
    if (table)
        kp_symtab_finish(table);
}

void kp_read_stubs(const struct kp_elf *code, struct kp_symtab *table)
{
    struct reading reading = {code, code, KP_IMAGE_USER, table};
    bfd *object = kp_open_bfd(code);
    long count = 0;
    KP_AUTO_FREE asymbol **dynamic = object ? load_table(object, true, &count) : NULL;
    KP_AUTO_FREE asymbol *stubs = NULL;
    long found = count ? bfd_get_synthetic_symtab(object, 0, NULL, count, dynamic, &stubs) : 0;

    kp_names_add(&table->sections, "");
    for (long i = 0; i < found; i++)
        add_symbol(&reading, &stubs[i], kp_equal(stubs[i].section->name, ".plt.got") ? 8 : 16);
    if (object)
        bfd_close(object);
    kp_symtab_finish(table);
}
