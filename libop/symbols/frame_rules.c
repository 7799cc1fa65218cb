#include "symbols/frame_rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/file.h"
#include "base/map.h"

/* DWARF's numbers for registers, from each ABI. */
enum {
    X86_RBP = 6,
    X86_RSP = 7,
    ARM64_FP = 29,
    WORD = 8
};

struct file {
    struct kp_image image; /* the key */
    struct kp_elf *elf;    /* NULL if it was not found */
    Dwarf_CFI *cfi;
    bool is_go;
    struct kp_segments segments;
};

struct known_rule {
    uint64_t offset;
    uint32_t file;
    struct kp_frame_rule rule;
};

/* One row of .eh_frame's table. Places count in bytes from the canonical frame address (CFA). */
struct row {
    Dwarf_Addr start, end;
    bool outermost, after_signal;
    int base; /* the CFA is this register plus `size`; -1 if it takes an expression */
    int64_t size;
    struct saved {
        bool moved, on_stack;
        int64_t at;
    } pointer, return_address;
};

static uint64_t file_hash(const struct file *file)
{
    return kp_image_hash(&file->image);
}

static bool file_same(const struct file *a, const struct file *b)
{
    return kp_image_same(&a->image, &b->image);
}

KP_DEFINE_MAP(file_map, struct file, file_hash, file_same)
KP_DEFINE_MAP_BY(rule_map, struct known_rule, file, offset)

struct kp_frame_rules {
    struct kp_finder *finder;
    struct file_map files;
    struct rule_map known;
};

struct kp_frame_rules *kp_frame_rules_create(struct kp_finder *finder)
{
    struct kp_frame_rules *rules = KP_NEW(struct kp_frame_rules);

    rules->finder = finder;
    return rules;
}

void kp_frame_rules_destroy(struct kp_frame_rules *rules)
{
    if (!rules)
        return;
    KP_EACH(file, &rules->files) {
        dwarf_cfi_end(file->cfi);
        kp_elf_destroy(file->elf);
        kp_vec_release(&file->segments);
        kp_image_release(&file->image);
    }
    file_map_release(&rules->files);
    rule_map_release(&rules->known);
    free(rules);
}

static void read_file(struct file *file, struct kp_finder *finder)
{
    file->elf = kp_finder_find(finder, &file->image, KP_PART_CODE, NULL);
    if (!file->elf)
        return;
    GElf_Half machine = file->elf->header.e_machine;
    GElf_Shdr header;

    file->is_go = kp_elf_section(file->elf, ".note.go.buildid", &header);
    if (machine == EM_X86_64 || machine == EM_AARCH64)
        file->cfi = dwarf_getcfi_elf(file->elf->elf);
    kp_elf_segments(file->elf, &file->segments);
    /* All that is needed has been read, and a machine has more programs than we have descriptors.
     */
    elf_cntl(file->elf->elf, ELF_C_FDDONE);
    kp_close(&file->elf->fd);
}

uint32_t kp_frame_rules_open(struct kp_frame_rules *rules, const struct kp_image *image)
{
    size_t known = rules->files.count;
    uint32_t number = file_map_add(&rules->files, &(struct file){.image = *image});

    if (number == known) {
        rules->files.at[number].image = kp_image_copy(image);
        read_file(&rules->files.at[number], rules->finder);
    }
    return number;
}

/* libdw gives "at CFA + N" as DW_OP_call_frame_cfa and DW_OP_plus_uconst. */
static struct saved read_register(Dwarf_Frame *frame, int number, bool *undefined)
{
    Dwarf_Op room[3], *ops = NULL;
    size_t count = 0;

    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return (struct saved){.moved = true};
    *undefined = !count && ops;
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        return (struct saved){.moved = true, .on_stack = true, .at = (int64_t)ops[1].number};
    return (struct saved){.moved = count > 0};
}

static bool read_row(const struct file *file, Dwarf_Addr address, struct row *row)
{
    KP_AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    bool x86 = file->elf->header.e_machine == EM_X86_64, ignored;

    *row = (struct row){.base = -1};
    if (dwarf_cfi_addrframe(file->cfi, address, &frame) != 0)
        return false;
    int return_register = dwarf_frame_info(frame, &row->start, &row->end, &row->after_signal);

    if (dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 && ops->atom == DW_OP_bregx) {
        row->base = (int)ops->number;
        row->size = (int64_t)ops->number2;
    }
    row->return_address = read_register(frame, return_register, &row->outermost);
    row->pointer = read_register(frame, x86 ? X86_RBP : ARM64_FP, &ignored);
    return true;
}

/* Whether the two lie as a frame pointer expects them. */
static bool has_frame_record(const struct row *row)
{
    return row->pointer.on_stack && row->return_address.on_stack &&
           row->return_address.at == row->pointer.at + WORD;
}

static bool has_x86_pointer(const struct row *row)
{
    return has_frame_record(row) && row->base == X86_RBP && row->size == -row->pointer.at;
}

/* %rbp is still the caller's between "push %rbp" and "mov %rsp,%rbp", and again behind its pop. */
static bool reuses_x86_pointer(const struct file *file, const struct row *row)
{
    struct row next;

    if (!row->pointer.moved || row->after_signal)
        return false;
    if (row->base != X86_RSP || !row->pointer.on_stack)
        return true;
    if (-row->pointer.at > row->size)
        return false;
    return !(row->size == 2L * WORD && read_row(file, row->end, &next) && has_x86_pointer(&next));
}

static struct kp_frame_rule x86_rule(const struct file *file, const struct row *row)
{
    struct kp_frame_rule rule = {.shape = KP_FRAME_NO_POINTER, .return_word = KP_NONE};

    if (has_x86_pointer(row))
        return (struct kp_frame_rule){.shape = KP_FRAME_POINTER};
    rule.reuses_pointer = reuses_x86_pointer(file, row);
    if (row->base == X86_RSP && row->size >= WORD && row->size % WORD == 0 &&
        row->return_address.on_stack && row->return_address.at == -WORD) {
        rule.words = (uint32_t)KP_MIN(row->size / WORD, UINT16_MAX);
        rule.return_word = rule.words - 1;
    }
    return rule;
}

/* The one word is the link register. Right behind the store of a record, x29 is not yet set. */
static struct kp_frame_rule arm64_rule(const struct file *file, const struct row *row,
                                       Dwarf_Addr address)
{
    struct row before;
    bool just_stored = has_frame_record(row) && address % 4 == 0 &&
                       read_row(file, address - 4, &before) && !before.return_address.moved;

    if (!row->return_address.moved || just_stored)
        return (struct kp_frame_rule){.shape = KP_FRAME_NO_POINTER, .return_word = 0, .words = 1};
    if (has_frame_record(row) && !row->after_signal)
        return (struct kp_frame_rule){.shape = KP_FRAME_POINTER};
    return (struct kp_frame_rule){.shape = KP_FRAME_NO_POINTER,
                                  .reuses_pointer = row->pointer.moved && !row->after_signal,
                                  .return_word = KP_NONE};
}

static struct kp_frame_rule work_out(const struct file *file, uint64_t offset)
{
    uint64_t address;
    struct row row;

    if (!file->cfi || !kp_segments_address(&file->segments, offset, &address) ||
        !read_row(file, address, &row))
        return (struct kp_frame_rule){.shape =
                                          file->is_go ? KP_FRAME_BY_CONVENTION : KP_FRAME_UNKNOWN};
    if (row.outermost)
        return (struct kp_frame_rule){.shape = KP_FRAME_OUTERMOST};
    if (file->elf->header.e_machine == EM_X86_64)
        return x86_rule(file, &row);
    return arm64_rule(file, &row, address);
}

struct kp_frame_rule kp_frame_rules_find(struct kp_frame_rules *rules, uint32_t file,
                                         uint64_t offset)
{
    size_t count = rules->known.count;
    struct known_rule *known =
        rule_map_get(&rules->known, &(struct known_rule){.file = file, .offset = offset});

    if (rules->known.count > count)
        known->rule = work_out(&rules->files.at[file], offset);
    return known->rule;
}
