/* A function's instructions, with what they refer to named through symbols and relocations. */
#include "symbols/decoder.h"

#include <inttypes.h>

#include "base/file.h"

#define LARGEST_FUNCTION (16U << 20)

struct listing {
    struct kp_binary *binary;
    const struct kp_elf *file;
    const char *section;
    uint64_t bias; /* from offsets to addresses */
    KP_VEC(GElf_Rela) relocations;
    GElf_Shdr symbols_header;
    Elf_Data *symbols;
    struct kp_instructions *instructions;
};

static int compare_relocations(const void *left, const void *right)
{
    return KP_COMPARE(((const GElf_Rela *)left)->r_offset, ((const GElf_Rela *)right)->r_offset);
}

static void read_relocations(struct listing *listing, size_t section_number)
{
    Elf *elf = listing->file->elf;
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            header.sh_info != section_number)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getrela(data, i, &relocation); i++)
            kp_vec_push(&listing->relocations, relocation);
        listing->symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        gelf_getshdr(elf_getscn(elf, header.sh_link), &listing->symbols_header);
    }
    kp_vec_sort(&listing->relocations, compare_relocations);
}

static char *with_offset(const char *name, uint64_t offset)
{
    if ((int64_t)offset < 0)
        return kp_format("%s-%#" PRIx64, name, -offset);
    return offset ? kp_format("%s+%#" PRIx64, name, offset) : kp_strdup(name);
}

static char *name_place(struct kp_binary *binary, const char *section, uint64_t offset)
{
    struct kp_found_symbol symbol;

    if (!kp_binary_find_symbol(binary, section, offset, &symbol))
        return NULL;
    KP_AUTO_FREE char *name = kp_binary_demangle(binary, symbol.name);
    return with_offset(name, offset - symbol.offset);
}

/* A static variable is referred to by its section and an offset. */
static char *name_in_section(const struct listing *listing, size_t number, uint64_t offset)
{
    Elf *elf = listing->file->elf;
    GElf_Shdr header;
    GElf_Sym symbol;
    size_t names;
    const char *name =
        gelf_getshdr(elf_getscn(elf, number), &header) && elf_getshdrstrndx(elf, &names) == 0
            ? elf_strptr(elf, names, header.sh_name)
            : NULL;

    if (!name)
        return NULL;
    char *function =
        header.sh_flags & SHF_EXECINSTR ? name_place(listing->binary, name, offset) : NULL;
    for (int i = 0; !function && gelf_getsym(listing->symbols, i, &symbol); i++) {
        const char *object = symbol.st_shndx == number && offset - symbol.st_value < symbol.st_size
                                 ? elf_strptr(elf, listing->symbols_header.sh_link, symbol.st_name)
                                 : NULL;
        if (object)
            return with_offset(object, offset - symbol.st_value);
    }
    return function ? function : with_offset(name, offset);
}

static char *name_relocation(const struct listing *listing, const GElf_Rela *relocation,
                             uint64_t instruction_end)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info), addend = (uint64_t)relocation->r_addend;
    GElf_Sym symbol;

    if (!gelf_getsym(listing->symbols, (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    /* x86 counts from the end of the instruction, and the addend makes up for that. */
    if (listing->file->header.e_machine == EM_X86_64 &&
        (type == R_X86_64_PC32 || type == R_X86_64_PLT32))
        addend += instruction_end - relocation->r_offset;
    if (GELF_ST_TYPE(symbol.st_info) == STT_SECTION)
        return name_in_section(listing, symbol.st_shndx, addend);
    const char *name =
        elf_strptr(listing->file->elf, listing->symbols_header.sh_link, symbol.st_name);
    return name ? with_offset(name, addend) : NULL;
}

static void take_instruction(void *context, uint64_t address, uint64_t size, const char *text,
                             uint64_t target)
{
    struct listing *listing = context;
    uint64_t offset = address - listing->bias;
    size_t below = kp_vec_count_up_to(&listing->relocations, r_offset, offset + size - 1);

    while (below > 1 && listing->relocations.at[below - 2].r_offset >= offset)
        below--;
    const GElf_Rela *relocation = below && listing->relocations.at[below - 1].r_offset >= offset
                                      ? &listing->relocations.at[below - 1]
                                      : NULL;
    const char *mark = strchr(text, KP_TARGET_MARK);
    KP_AUTO_FREE char *name =
        relocation ? name_relocation(listing, relocation, offset + size)
        : mark     ? name_place(listing->binary, listing->section, target - listing->bias)
                   : NULL;
    struct kp_buf out = {0};
    kp_buf_append(&out, text, mark ? (size_t)(mark - text) : strlen(text));
    if (mark && !relocation)
        kp_buf_printf(&out, "%" PRIx64 "%s", target, name ? " " : "");
    if (name)
        kp_buf_printf(&out, "%s<%s>", mark ? "" : "  # ", name);
    kp_buf_puts(&out, mark ? mark + 1 : "");
    for (char *tab = kp_buf_text(&out); (tab = strchr(tab, '\t'));)
        *tab = ' ';
    kp_vec_push(listing->instructions, (struct kp_instruction){offset, size, kp_buf_text(&out)});
}

/* Where in the file the code lies. */
static bool locate(struct listing *listing, uint64_t offset, uint64_t size, uint64_t *position)
{
    GElf_Shdr header;

    if (listing->binary->image->kind == KP_IMAGE_USER) {
        *position = offset;
        return true;
    }
    bool module = listing->binary->image->kind == KP_IMAGE_MODULE;
    Elf_Scn *section = kp_elf_section(listing->file, module ? listing->section : ".text", &header);
    if (!section)
        return false;
    uint64_t inside = module ? offset : offset + listing->bias - header.sh_addr;
    *position = header.sh_offset + inside;
    if (module)
        read_relocations(listing, elf_ndxscn(section));
    return inside <= header.sh_size && size <= header.sh_size - inside;
}

struct kp_error *kp_binary_disassemble(struct kp_binary *binary, const char *section,
                                       uint64_t offset, uint64_t size,
                                       struct kp_instructions *instructions)
{
    const struct kp_image *image = binary->image;
    struct listing listing = {binary, kp_binary_file(binary, KP_PART_CODE), section,
                              kp_binary_address(binary, offset) - offset,
                              .instructions = instructions};

    if (!listing.file)
        return kp_error_new("no file of %s (build %s) was found, so it has no assembly; name the "
                            "file, or its directory with -p",
                            image->name, kp_build_id_text(&image->id).text);
    size = KP_MIN(size, LARGEST_FUNCTION);
    KP_AUTO_FREE uint8_t *bytes = kp_alloc(size, 1);
    uint64_t position;
    struct kp_error *error =
        locate(&listing, offset, size, &position) &&
                kp_read_at(listing.file->fd, bytes, size, position)
            ? kp_decode(&(struct kp_code){listing.file, bytes, offset + listing.bias, size,
                                          take_instruction, &listing})
            : kp_error_new("%s has no code at %s+%#" PRIx64, listing.file->path, section, offset);
    free(listing.relocations.at);
    return error;
}

void kp_instructions_release(struct kp_instructions *instructions)
{
    KP_EACH(instruction, instructions)
        free(instruction->text);
    kp_vec_release(instructions);
}
