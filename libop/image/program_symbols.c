#include "image/program_symbols.h"

/* The daemon reads whatever users run, and holds all of this in memory. */
#define LARGEST_TABLE (256U << 20)

struct table_reader {
    const struct kp_elf *file;
    struct kp_segments segments;
    struct kp_symtab *table;
    bool complete; /* .symtab, in which a symbol with no size ends at the next one */
    uint32_t source_file;
};

static bool find_code_section(const struct kp_elf *file, const GElf_Sym *symbol, GElf_Shdr *header)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), header) &&
           (header->sh_flags & SHF_EXECINSTR);
}

static void add_symbol(struct table_reader *reader, const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    uint64_t address = symbol->st_value, size = symbol->st_size;
    struct kp_symbol entry = {.unsized = !size};
    GElf_Shdr section;

    if (type == STT_FILE)
        reader->source_file = kp_symtab_text(reader->table, name);
    if (type == STT_FILE || type == STT_SECTION || type == STT_OBJECT ||
        (!size && !reader->complete) || !find_code_section(reader->file, symbol, &section))
        return;
    if (reader->file->header.e_machine == EM_ARM && type != STT_NOTYPE)
        address &= ~UINT64_C(1); /* which says Thumb */
    if (address - section.sh_addr >= section.sh_size ||
        !kp_segments_offset(&reader->segments, address, &entry.offset))
        return;
    if (!size)
        size = section.sh_addr + section.sh_size - address;
    entry.size = (uint32_t)KP_MIN(size, UINT32_MAX);
    if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
        entry.file = reader->source_file;
    kp_symtab_add(reader->table, name, entry);
}

static void add_symbols(struct table_reader *reader)
{
    Elf *elf = reader->file->elf;
    GElf_Shdr header, names;
    Elf_Scn *section =
        kp_elf_section_of_type(reader->file, reader->complete ? SHT_SYMTAB : SHT_DYNSYM, &header);
    GElf_Sym symbol;

    if (!section || !gelf_getshdr(elf_getscn(elf, header.sh_link), &names) ||
        header.sh_size > LARGEST_TABLE || names.sh_size > LARGEST_TABLE)
        return;
    Elf_Data *symbols = elf_getdata(section, NULL);

    /* Symbols can share one long name, so the table's size alone is no bound. */
    for (int i = 1; gelf_getsym(symbols, i, &symbol) && reader->table->text.size < LARGEST_TABLE;
         i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

        if (name)
            add_symbol(reader, &symbol, name);
    }
}

void kp_program_symbols_read(const struct kp_elf *file, struct kp_symtab *table)
{
    struct table_reader reader = {
        .file = file, .table = table, .complete = file->has[KP_PART_SYMBOLS]};

    kp_names_add(&table->sections, "");
    kp_elf_segments(file, &reader.segments);
    add_symbols(&reader);
    kp_vec_release(&reader.segments);
    kp_symtab_finish(table);
}
