#include "symbols/disassemble.h"

#include <inttypes.h>

#include "base/file.h"
#include "symbols/decoder.h"
#include "symbols/sections.h"

#define LARGEST_FUNCTION (16U << 20)

struct listing {
    struct kp_functions *functions;
    const struct kp_elf *file;
    const char *section;
    size_t section_number; /* for a module */
    uint64_t bias;         /* from offsets to addresses */
    KP_VEC(GElf_Rela) relocations;
    bool has_addends;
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

    listing->section_number = section_number;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
            header.sh_info != section_number)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; kp_relocation_get(data, i, &relocation); i++)
            kp_vec_push(&listing->relocations, relocation);
        listing->has_addends = header.sh_type == SHT_RELA;
        listing->symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        gelf_getshdr(elf_getscn(elf, header.sh_link), &listing->symbols_header);
    }
    kp_vec_sort(&listing->relocations, compare_relocations);
}

static char *with_offset(const char *name, uint64_t offset)
{
    if ((int64_t)offset < 0)
        return kp_format("%s-%#" PRIx64, name, -offset);
    if (!offset)
        return kp_strdup(name);
    return kp_format("%s+%#" PRIx64, name, offset);
}

static char *name_location(struct kp_functions *functions, const char *section, uint64_t offset)
{
    struct kp_found_symbol symbol;

    if (!kp_functions_find(functions, section, offset, &symbol))
        return NULL;
    KP_AUTO_FREE char *name = kp_functions_demangle(functions, symbol.name);
    return with_offset(name, offset - symbol.offset);
}

/* A static variable is referred to by its section and an offset. */
/* NULL if no symbol covers the offset. */
static char *name_object(const struct listing *listing, size_t section, uint64_t offset)
{
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(listing->symbols, i, &symbol); i++) {
        if (symbol.st_shndx != section || offset - symbol.st_value >= symbol.st_size)
            continue;
        const char *name =
            elf_strptr(listing->file->elf, listing->symbols_header.sh_link, symbol.st_name);

        if (name)
            return with_offset(name, offset - symbol.st_value);
    }
    return NULL;
}

static char *name_in_section(const struct listing *listing, size_t number, uint64_t offset)
{
    GElf_Shdr header;
    char *name = NULL;

    if (!gelf_getshdr(elf_getscn(listing->file->elf, number), &header))
        return NULL;
    const char *section = kp_elf_section_name(listing->file, &header);

    if (!*section)
        return NULL;
    if (!listing->has_addends)
        return kp_strdup(section);
    if (header.sh_flags & SHF_EXECINSTR)
        name = name_location(listing->functions, section, offset);
    if (!name)
        name = name_object(listing, number, offset);
    if (!name)
        name = with_offset(section, offset);
    return name;
}

/* Also sets the instruction's target. */
static char *name_relocation(const struct listing *listing, const GElf_Rela *relocation,
                             struct kp_instruction *instruction)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info), addend = (uint64_t)relocation->r_addend;
    GElf_Sym symbol;

    if (!gelf_getsym(listing->symbols, (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    /* x86 counts from the end of the instruction, and the addend makes up for that. */
    if (listing->file->header.e_machine == EM_X86_64 &&
        (type == R_X86_64_PC32 || type == R_X86_64_PLT32))
        addend += instruction->offset + instruction->size - relocation->r_offset;
    if (listing->has_addends && symbol.st_shndx == listing->section_number)
        instruction->target = symbol.st_value + addend;
    if (GELF_ST_TYPE(symbol.st_info) == STT_SECTION)
        return name_in_section(listing, symbol.st_shndx, addend);
    const char *name =
        elf_strptr(listing->file->elf, listing->symbols_header.sh_link, symbol.st_name);
    if (!name)
        return NULL;
    return with_offset(name, addend);
}

/* The first one within an instruction, or NULL. */
static const GElf_Rela *relocation_in(const struct listing *listing, uint64_t offset, uint64_t size)
{
    size_t below = kp_vec_count_up_to(&listing->relocations, r_offset, offset + size - 1);
    const GElf_Rela *first = NULL;

    while (below && listing->relocations.at[below - 1].r_offset >= offset)
        first = &listing->relocations.at[--below];
    return first;
}

static void take_instruction(void *context, uint64_t address, uint64_t size, const char *text,
                             uint64_t target)
{
    struct listing *listing = context;
    uint64_t offset = address - listing->bias;
    const GElf_Rela *relocation = relocation_in(listing, offset, size);
    const char *mark = strchr(text, KP_TARGET_MARK);
    KP_AUTO_FREE char *name = NULL;
    struct kp_instruction instruction = {.offset = offset, .size = size, .target = KP_NO_TARGET};
    struct kp_buf out = {0};

    if (relocation) {
        name = name_relocation(listing, relocation, &instruction);
    } else if (mark) {
        instruction.target = target - listing->bias;
        name = name_location(listing->functions, listing->section, instruction.target);
    }
    kp_buf_append(&out, text, mark ? (size_t)(mark - text) : strlen(text));
    if (mark && !relocation)
        kp_buf_printf(&out, "%" PRIx64 "%s", target, name ? " " : "");
    if (name)
        kp_buf_printf(&out, "%s<%s>", mark ? "" : "  # ", name);
    kp_buf_puts(&out, mark ? mark + 1 : "");
    for (char *tab = kp_buf_text(&out); (tab = strchr(tab, '\t'));)
        *tab = ' ';
    instruction.text = kp_buf_text(&out);
    kp_vec_push(listing->instructions, instruction);
}

/* A module's section by its name, or the kernel's that holds `address`. */
static Elf_Scn *code_section(const struct listing *listing, uint64_t address, GElf_Shdr *header)
{
    if (listing->file->header.e_type == ET_REL)
        return kp_elf_section(listing->file, listing->section, header);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(listing->file->elf, section));)
        if (gelf_getshdr(section, header) && (header->sh_flags & SHF_EXECINSTR) &&
            address - header->sh_addr < header->sh_size)
            return section;
    return NULL;
}

/* Where in the file the code lies. */
static bool locate(struct listing *listing, uint64_t offset, uint64_t size, uint64_t *position)
{
    enum kp_image_kind kind = listing->functions->files->image->kind;
    GElf_Shdr header;

    *position = offset;
    if (kind == KP_IMAGE_USER)
        return true;
    Elf_Scn *section = code_section(listing, offset + listing->bias, &header);

    if (!section)
        return false;
    uint64_t inside = offset;

    if (kind == KP_IMAGE_MODULE)
        read_relocations(listing, elf_ndxscn(section));
    else
        inside += listing->bias - header.sh_addr;
    *position = header.sh_offset + inside;
    return inside <= header.sh_size && size <= header.sh_size - inside;
}

/* On 32-bit ARM, the symbol of a function in the Thumb instruction set has an odd value. */
static bool is_thumb(const struct listing *listing, uint64_t address)
{
    if (listing->file->header.e_machine != EM_ARM)
        return false;
    const struct kp_elf *file = kp_files_get(listing->functions->files, KP_PART_SYMBOLS);
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *table;

    if (file)
        table = elf_getdata(kp_elf_section_of_type(file, SHT_SYMTAB, &header), NULL);
    else
        table = elf_getdata(kp_elf_section_of_type(listing->file, SHT_DYNSYM, &header), NULL);
    for (int i = 0; gelf_getsym(table, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value == (address | 1))
            return true;
    return false;
}

static struct kp_error *decode_function(struct listing *listing, uint64_t offset, uint64_t size)
{
    KP_AUTO_FREE uint8_t *bytes = kp_alloc(size, 1);
    uint64_t address = offset + listing->bias, position;

    if (!locate(listing, offset, size, &position) ||
        !kp_read_at(listing->file->fd, bytes, size, position))
        return kp_error_new("%s has no code at %s+%#" PRIx64, listing->file->path, listing->section,
                            offset);
    return kp_decode(&(struct kp_code){.file = listing->file,
                                       .bytes = bytes,
                                       .address = address,
                                       .size = size,
                                       .take = take_instruction,
                                       .context = listing,
                                       .thumb = is_thumb(listing, address)});
}

struct kp_error *kp_disassemble(struct kp_functions *functions, const char *section,
                                uint64_t offset, uint64_t size,
                                struct kp_instructions *instructions)
{
    const struct kp_image *image = functions->files->image;
    struct listing listing = {.functions = functions,
                              .file = kp_files_get(functions->files, KP_PART_CODE),
                              .section = section,
                              .instructions = instructions};

    if (!listing.file)
        return kp_error_new("no file of %s (build %s) was found, so it has no assembly; name the "
                            "file, or its directory with -p",
                            image->name, kp_build_id_text(&image->id).text);
    listing.bias = kp_functions_address(functions, offset) - offset;
    struct kp_error *error = decode_function(&listing, offset, KP_MIN(size, LARGEST_FUNCTION));

    free(listing.relocations.at);
    return error;
}

void kp_instructions_release(struct kp_instructions *instructions)
{
    KP_EACH(instruction, instructions)
        free(instruction->text);
    kp_vec_release(instructions);
}
