#include "trace/target/entry_points.h"

#include <fnmatch.h>

#include "trace/target/module_file.h"

struct scan {
    Elf *elf;
    bool x86;
    Elf_Data *symbols;
    size_t section_names;
    kp_file_functions functions;
    bool *traced, *entry_point; /* by function */
};

static void mark_entry_point(struct scan *scan, uint64_t location)
{
    for (size_t i = kp_vec_count_up_to(&scan->functions, location, location);
         i && scan->functions.at[i - 1].location == location; i--)
        scan->entry_point[i - 1] = true;
}

/* The end of the traced function that this location lies in, or 0. */
static uint64_t end_of_traced(const struct scan *scan, uint64_t location)
{
    size_t below = kp_vec_count_up_to(&scan->functions, location, location);

    for (size_t i = below;
         i && scan->functions.at[i - 1].location == scan->functions.at[below - 1].location; i--) {
        const struct kp_file_function *function = &scan->functions.at[i - 1];

        if (scan->traced[i - 1] && location - function->location < function->size)
            return function->location + function->size;
    }
    return 0;
}

static struct kp_cursor bytes_at(const Elf_Data *code, uint64_t offset)
{
    struct kp_cursor bytes = kp_cursor_over(code->d_buf, code->d_size);

    kp_cursor_take(&bytes, offset);
    return bytes;
}

/* Whether the byte at `offset` may be the last of the opcode of a call, jmp or jcc with a rel32. */
static bool is_x86_long_branch(const Elf_Data *code, uint64_t offset)
{
    struct kp_cursor here = bytes_at(code, offset), before = bytes_at(code, offset - 1);
    uint8_t opcode = kp_cursor_u8(&here);

    return opcode == 0xe8 || opcode == 0xe9 || (opcode >> 4 == 8 && kp_cursor_u8(&before) == 0x0f);
}

/* How far the branch at `offset` would go, if there is one. x86 code is tried at every byte. */
static bool branch_distance(const struct scan *scan, const Elf_Data *code, uint64_t offset,
                            int64_t *distance)
{
    struct kp_cursor bytes = bytes_at(code, offset);

    if (!scan->x86) {
        uint32_t word = kp_cursor_u32(&bytes);

        *distance = (int32_t)(word << 6) >> 4;
        return offset % 4 == 0 && (word & 0x7c000000) == 0x14000000; /* B, BL */
    }
    uint8_t opcode = kp_cursor_u8(&bytes);

    if (is_x86_long_branch(code, offset))
        *distance = 5 + (int64_t)(int32_t)kp_cursor_u32(&bytes);
    else if (opcode == 0xeb || opcode >> 4 == 7)
        *distance = 2 + (int8_t)kp_cursor_u8(&bytes);
    else
        return false;
    return !bytes.failed;
}

/* A branch within a section has no relocation. */
static void scan_untraced_code(struct scan *scan, Elf_Scn *section)
{
    const Elf_Data *code = elf_getdata(section, NULL);
    uint64_t base = KP_FILE_LOCATION(elf_ndxscn(section), 0);
    int64_t distance;

    for (uint64_t offset = 0; code && code->d_buf && offset < code->d_size; offset++) {
        uint64_t end = end_of_traced(scan, base + offset);

        if (end)
            offset = end - base - 1;
        else if (branch_distance(scan, code, offset, &distance))
            mark_entry_point(scan, base + offset + (uint64_t)distance);
    }
}

/* Tables that list addresses in the code, and through which nothing is called. */
static bool only_describes_code(const char *name)
{
    static const char *const tables[] = {"__mcount_loc", "__patchable_function_entries",
                                         ".orc_*",       ".*_sites",
                                         ".discard*",    ".ibt_endbr_seal",
                                         "__*_table",    ".altinstructions",
                                         ".smp_locks",   ".parainstructions",
                                         ".*eh_frame",   ".sframe"};

    for (size_t i = 0; i < KP_COUNT(tables); i++)
        if (fnmatch(tables[i], name, 0) == 0)
            return true;
    return false;
}

/* `code` is the section that it applies to if that is executable, or else NULL. */
static void follow_relocation(struct scan *scan, const GElf_Rela *relocation, size_t section,
                              const Elf_Data *code)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    bool relative = scan->x86 && code && (type == R_X86_64_PC32 || type == R_X86_64_PLT32);
    bool branch = type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
    GElf_Sym symbol;

    if (scan->x86)
        branch = relative && is_x86_long_branch(code, relocation->r_offset - 1);
    if (gelf_getsym(scan->symbols, (int)GELF_R_SYM(relocation->r_info), &symbol) &&
        !(branch && end_of_traced(scan, KP_FILE_LOCATION(section, relocation->r_offset))))
        mark_entry_point(scan, KP_FILE_LOCATION(symbol.st_shndx,
                                                symbol.st_value + (uint64_t)relocation->r_addend +
                                                    (relative ? 4 : 0)));
}

static void scan_relocations(struct scan *scan, Elf_Scn *section, size_t target)
{
    Elf_Scn *subject = elf_getscn(scan->elf, target);
    Elf_Data *relocations = elf_getdata(section, NULL);
    GElf_Shdr header;
    GElf_Rela relocation;

    if (!gelf_getshdr(subject, &header) || !(header.sh_flags & SHF_ALLOC))
        return;
    const char *name = elf_strptr(scan->elf, scan->section_names, header.sh_name);
    const Elf_Data *code = header.sh_flags & SHF_EXECINSTR ? elf_getdata(subject, NULL) : NULL;

    if (name && only_describes_code(name))
        return;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
        follow_relocation(scan, &relocation, target, code);
}

static void scan_sections(struct scan *scan)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(scan->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            scan_untraced_code(scan, section);
        else if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            scan_relocations(scan, section, header.sh_info);
    }
}

void kp_find_internal_functions(const struct kp_elf *module, const struct kp_names *traced,
                                struct kp_names *internal)
{
    GElf_Shdr header;
    struct scan scan = {.elf = module->elf,
                        .x86 = module->header.e_machine == EM_X86_64,
                        .symbols = elf_getdata(kp_elf_section(module, ".symtab", &header), NULL)};

    if ((!scan.x86 && module->header.e_machine != EM_AARCH64) ||
        elf_getshdrstrndx(scan.elf, &scan.section_names) != 0)
        return;
    kp_module_file_list_functions(module, &scan.functions);
    KP_AUTO_FREE bool *is_traced = scan.traced = KP_NEW_ARRAY(bool, scan.functions.count);
    KP_AUTO_FREE bool *entry_point = scan.entry_point = KP_NEW_ARRAY(bool, scan.functions.count);

    /* A name that several functions share does not tell which of them are traced. */
    for (size_t i = 0; i < scan.functions.count; i++) {
        entry_point[i] = scan.functions.at[i].shared_name;
        is_traced[i] =
            !entry_point[i] && kp_names_find(traced, scan.functions.at[i].name) != KP_NONE;
    }
    scan_sections(&scan);
    for (size_t i = 0; i < scan.functions.count; i++)
        if (!entry_point[i])
            kp_names_add(internal, scan.functions.at[i].name);
    free(scan.functions.at);
}
