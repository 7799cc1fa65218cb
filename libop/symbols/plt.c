#include "symbols/plt.h"

#include "base/file.h"
#include "symbols/sections.h"

/* The longest stubs: lld's with a retpoline, and arm64's with BTI and pointer authentication. */
enum {
    LONGEST_STUB = 32,
    SHORTEST_STUB = 8
};

/* A GOT slot that the dynamic linker fills. */
struct slot {
    uint64_t address;
    const char *name;
};

struct plt;

struct machine {
    GElf_Half number;
    uint32_t indirect; /* its IRELATIVE relocation */
    uint32_t alignment;
    /* The name of the stub that starts at `address`, or NULL. */
    const char *(*stub)(const struct plt *plt, struct kp_cursor code, uint64_t address);
};

struct plt {
    const struct machine *machine;
    const struct kp_elf *code;
    const struct kp_symtab *functions;
    struct kp_symbol_target *target;
    KP_VEC(struct slot) slots;       /* by address */
    KP_VEC(const char *) lazy;       /* the names in .rela.plt, in its order */
    uint64_t slots_start, slots_end; /* these take in all sections of the GOT */
    uint64_t got;                    /* what %ebx holds in position-independent i386 code */
};

static bool is_plt(const struct kp_elf *code, const GElf_Shdr *header)
{
    const char *name = kp_elf_section_name(code, header);

    return (header->sh_flags & SHF_EXECINSTR) &&
           (kp_equal(name, ".plt") || kp_starts_with(name, ".plt.") || kp_equal(name, ".iplt"));
}

void kp_plt_find_sections(const struct kp_elf *code, struct kp_segments *sections)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));)
        if (gelf_getshdr(section, &header) && is_plt(code, &header))
            kp_vec_push(sections, (struct kp_segment){.offset = header.sh_offset,
                                                      .address = header.sh_addr,
                                                      .size = header.sh_size});
}

/* An indirect function's symbol stands at its resolver. REL keeps that address in the slot. */
static const char *indirect_name(const struct plt *plt, const GElf_Rela *relocation)
{
    const struct kp_segments *segments = plt->target->segments;
    uint64_t resolver = (uint64_t)relocation->r_addend, offset;
    uint32_t stored;

    if (!resolver && kp_segments_offset(segments, relocation->r_offset, &offset) &&
        kp_read_at(plt->code->fd, &stored, sizeof stored, offset))
        resolver = le32toh(stored);
    if (!kp_segments_offset(segments, resolver, &offset))
        return NULL;
    const struct kp_symbol *symbol = kp_symtab_find(plt->functions, "", offset);

    if (!symbol || symbol->offset != offset)
        return NULL;
    return kp_symtab_string(plt->functions, symbol->name);
}

static const char *relocation_name(const struct plt *plt, const GElf_Shdr *table,
                                   const GElf_Rela *relocation)
{
    Elf_Scn *symbols = elf_getscn(plt->code->elf, table->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;

    if (GELF_R_TYPE(relocation->r_info) == plt->machine->indirect)
        return indirect_name(plt, relocation);
    if (!GELF_R_SYM(relocation->r_info) || !gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(plt->code->elf, header.sh_link, symbol.st_name);
}

static void add_slots(struct plt *plt, Elf_Scn *section, const GElf_Shdr *header)
{
    bool lazy = kp_ends_with(kp_elf_section_name(plt->code, header), ".plt");
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Rela relocation;

    for (int i = 0; kp_relocation_get(data, i, &relocation); i++) {
        /* Nearly all of a large program's relocations are of its data. */
        if (!lazy &&
            (relocation.r_offset < plt->slots_start || relocation.r_offset >= plt->slots_end))
            continue;
        const char *name = relocation_name(plt, header, &relocation);

        if (lazy)
            kp_vec_push(&plt->lazy, name);
        if (name)
            kp_vec_push(&plt->slots, (struct slot){.address = relocation.r_offset, .name = name});
    }
}

static int compare_slots(const void *left, const void *right)
{
    return KP_COMPARE(((const struct slot *)left)->address, ((const struct slot *)right)->address);
}

static void find_slots(struct plt *plt)
{
    GElf_Shdr header;

    plt->slots_start = UINT64_MAX;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(plt->code->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            !strstr(kp_elf_section_name(plt->code, &header), "got"))
            continue;
        plt->slots_start = KP_MIN(plt->slots_start, header.sh_addr);
        plt->slots_end = KP_MAX(plt->slots_end, header.sh_addr + header.sh_size);
    }
}

static void read_slots(struct plt *plt)
{
    GElf_Shdr header;

    find_slots(plt);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(plt->code->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
            add_slots(plt, section, &header);
    kp_vec_sort(&plt->slots, compare_slots);
    if (kp_elf_section(plt->code, ".got.plt", &header) ||
        kp_elf_section(plt->code, ".got", &header))
        plt->got = header.sh_addr;
}

static const char *slot_name(const struct plt *plt, uint64_t address)
{
    size_t below = kp_vec_count_up_to(&plt->slots, address, address);

    if (!below || plt->slots.at[below - 1].address != address)
        return NULL;
    return plt->slots.at[below - 1].name;
}

/* Moves past `bytes` if they come next. */
static bool skip(struct kp_cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);

    return code->left >= size && memcmp(code->at, bytes, size) == 0 && kp_cursor_take(code, size);
}

/* The half of a stub that runs once, to have the slot filled: push $INDEX; jmp HEADER. */
static const char *x86_lazy_stub(const struct plt *plt, struct kp_cursor code)
{
    size_t index = kp_cursor_u32(&code);

    if (plt->code->header.e_machine == EM_386)
        index /= sizeof(Elf32_Rel);
    skip(&code, "\xf2");
    if (!skip(&code, "\xe9") || index >= plt->lazy.count)
        return NULL;
    return plt->lazy.at[index];
}

static const char *x86_stub(const struct plt *plt, struct kp_cursor code, uint64_t address)
{
    bool narrow = plt->code->header.e_machine == EM_386;
    const uint8_t *start = code.at;

    skip(&code, narrow ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa"); /* endbr */
    if (skip(&code, "\x68"))
        return x86_lazy_stub(plt, code);
    if (skip(&code, narrow ? "\xb9" : "\x41\xbb")) /* mold passes the index in a register */
        kp_cursor_u32(&code);
    skip(&code, "\xf2"); /* bnd */
    /* jmp *SLOT(%ebx) and jmp *SLOT, or a retpoline's load from there. */
    if (narrow && (skip(&code, "\xff\xa3") || skip(&code, "\x50\x8b\x83")))
        return slot_name(plt, (uint32_t)(plt->got + kp_cursor_u32(&code)));
    if (!skip(&code, "\xff\x25") && !skip(&code, narrow ? "\x50\xa1" : "\x4c\x8b\x1d"))
        return NULL;
    uint32_t operand = kp_cursor_u32(&code);

    if (narrow)
        return slot_name(plt, operand);
    return slot_name(plt, address + (uint64_t)(code.at - start + (int32_t)operand));
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, #OFFSET] */
static const char *arm64_stub(const struct plt *plt, struct kp_cursor code, uint64_t address)
{
    if (skip(&code, "\x5f\x24\x03\xd5"))
        address += 4;
    uint32_t adrp = kp_cursor_u32(&code), load = kp_cursor_u32(&code);

    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return NULL;
    int64_t pages = (int32_t)((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11) / (1 << 11);

    return slot_name(plt, (address & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) +
                              (load >> 10 & 0xfff) * 8);
}

/* [bx pc; nop;] add ip, pc, #A; add ip, ip, #B...; ldr pc, [ip, #C]! */
static const char *arm_stub(const struct plt *plt, struct kp_cursor code, uint64_t address)
{
    if (skip(&code, "\x78\x47\xc0\x46") || skip(&code, "\x78\x47\xfd\xe7"))
        address += 4;
    uint32_t slot = (uint32_t)address + 8, word = kp_cursor_u32(&code);

    if ((word & 0xfffff000) != 0xe28fc000)
        return NULL;
    do {
        uint32_t value = word & 0xff, turn = word >> 7 & 30;

        slot += value >> turn | value << ((32 - turn) & 31);
        word = kp_cursor_u32(&code);
    } while ((word & 0xfffff000) == 0xe28cc000);
    if ((word & 0xfffff000) != 0xe5bcf000)
        return NULL;
    return slot_name(plt, slot + (word & 0xfff));
}

static const struct machine machines[] = {{EM_X86_64, R_X86_64_IRELATIVE, 8, x86_stub},
                                          {EM_386, R_386_IRELATIVE, 8, x86_stub},
                                          {EM_AARCH64, R_AARCH64_IRELATIVE, 4, arm64_stub},
                                          {EM_ARM, R_ARM_IRELATIVE, 4, arm_stub}};

static void add_stub(struct plt *plt, const char *name, uint64_t offset, uint64_t longest)
{
    kp_symtab_add(plt->target->table, name,
                  (struct kp_symbol){.offset = offset,
                                     .size = (uint32_t)KP_MIN(longest, UINT32_MAX),
                                     .unsized = true});
}

/* What lies before the first stub calls the dynamic linker, and goes by the section's name. */
static void add_section(struct plt *plt, const GElf_Shdr *header, const struct kp_buf *bytes)
{
    KP_AUTO_BUF struct kp_buf label = {0};
    size_t first = bytes->size;

    for (size_t at = 0; at < bytes->size; at += plt->machine->alignment) {
        struct kp_cursor code = kp_cursor_over(bytes->data + at, bytes->size - at);
        const char *name = plt->machine->stub(plt, code, header->sh_addr + at);

        if (!name)
            continue;
        label.size = 0;
        kp_buf_puts(&label, name);
        kp_buf_puts(&label, "@plt");
        add_stub(plt, kp_buf_text(&label), header->sh_offset + at,
                 KP_MIN(code.left, (size_t)LONGEST_STUB));
        first = KP_MIN(first, at);
        at += SHORTEST_STUB - plt->machine->alignment;
    }
    if (first)
        add_stub(plt, kp_elf_section_name(plt->code, header), header->sh_offset, first);
}

static void plt_release(struct plt *plt)
{
    kp_vec_release(&plt->slots);
    kp_vec_release(&plt->lazy);
}

struct kp_error *kp_plt_read(const struct kp_elf *code, const struct kp_symtab *functions,
                             struct kp_symbol_target *target)
{
    KP_CLEANUP(plt_release)
    struct plt plt = {.machine = NULL, .code = code, .functions = functions, .target = target};
    GElf_Shdr header;

    for (size_t i = 0; i < KP_COUNT(machines); i++)
        if (machines[i].number == code->header.e_machine)
            plt.machine = &machines[i];
    if (!plt.machine)
        return kp_bfd_read_stubs(code, target);
    kp_names_add(&target->table->sections, "");
    read_slots(&plt);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
        KP_AUTO_BUF struct kp_buf bytes = {0};

        if (!gelf_getshdr(section, &header) || !is_plt(code, &header))
            continue;
        KP_TRY(kp_section_read(code, section, &bytes));
        add_section(&plt, &header, &bytes);
    }
    return NULL;
}
