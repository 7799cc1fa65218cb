#include "symbols/tail_calls.h"

#include "symbols/sections.h"

enum {
    X86_JMP = 0xe9
};

static bool is_jump(const struct kp_elf *file, const Elf_Data *code, const GElf_Rela *relocation)
{
    if (file->header.e_machine == EM_AARCH64)
        return GELF_R_TYPE(relocation->r_info) == R_AARCH64_JUMP26;
    return file->header.e_machine == EM_X86_64 && code && code->d_buf &&
           relocation->r_offset - 1 < code->d_size &&
           ((const uint8_t *)code->d_buf)[relocation->r_offset - 1] == X86_JMP;
}

static kp_roles roles_of_target(const struct kp_elf *file, const GElf_Shdr *table,
                                const GElf_Rela *relocation)
{
    Elf_Scn *symbols = elf_getscn(file->elf, table->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return 0;
    const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);

    return name ? kp_roles_of(name) : 0;
}

bool kp_binary_find_tail_call(struct kp_binary *binary, const char *section,
                              const struct kp_found_symbol *function, kp_roles roles,
                              uint64_t *offset)
{
    const struct kp_elf *file = kp_binary_file(binary, KP_PART_CODE);
    KP_AUTO_FREE char *name = kp_format(".rela%s", section);
    GElf_Shdr table;
    Elf_Scn *relocations = file ? kp_elf_section(file, name, &table) : NULL;
    GElf_Rela relocation;
    size_t found = 0;

    if (!relocations)
        return false;
    const Elf_Data *code = elf_getdata(elf_getscn(file->elf, table.sh_info), NULL);

    for (int i = 0; kp_relocation_get(elf_getdata(relocations, NULL), i, &relocation); i++) {
        if (relocation.r_offset - function->offset >= function->size ||
            !is_jump(file, code, &relocation) ||
            !(roles_of_target(file, &table, &relocation) & roles))
            continue;
        *offset = relocation.r_offset;
        found++;
    }
    return found == 1;
}
