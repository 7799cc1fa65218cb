#include "symbols/binary.h"

#include <libiberty/demangle.h>

#include "store/kept.h"

struct kp_binary *kp_binary_create(const struct kp_image *image, struct kp_finder *finder)
{
    struct kp_binary *binary = KP_NEW(struct kp_binary);

    binary->image = image;
    binary->finder = finder;
    return binary;
}

void kp_binary_destroy(struct kp_binary *binary)
{
    if (!binary)
        return;
    kp_lines_destroy(binary->lines);
    for (size_t i = 0; i < KP_PARTS; i++)
        kp_elf_destroy(binary->files[i]);
    for (size_t i = 0; i < KP_COUNT(binary->tables); i++)
        kp_symtab_release(&binary->tables[i]);
    free(binary);
}

static const struct kp_elf *local_file(struct kp_binary *binary, enum kp_part part)
{
    for (size_t i = 0; i < KP_PARTS; i++)
        if (binary->files[i] && binary->files[i]->has[part])
            return binary->files[i];
    if (binary->searched[part])
        return NULL;
    const struct kp_elf *code = part == KP_PART_CODE ? NULL : local_file(binary, KP_PART_CODE);
    if (code && code->has[part])
        return code;
    binary->searched[part] = true;
    return binary->files[part] = kp_finder_find(binary->finder, binary->image, part,
                                                code ? kp_elf_debug_link(code) : NULL);
}

const struct kp_elf *kp_binary_file(struct kp_binary *binary, enum kp_part part)
{
    const struct kp_elf *file = local_file(binary, part);

    if (file || binary->asked[part])
        return file;
    binary->asked[part] = true;
    return binary->files[part] = kp_finder_download(binary->finder, binary->image, part);
}

static bool read_snapshot(struct kp_binary *binary)
{
    KP_EACH(session, &binary->finder->sessions)
        if (kp_snapshot_exists((*session)->dir, binary->image) &&
            kp_note_error(binary->finder->notes,
                          kp_error_prefix(
                              kp_snapshot_load((*session)->dir, binary->image, &binary->tables[0]),
                              "warning")))
            return true;
    return false;
}

static void read_table(struct kp_binary *binary, const struct kp_elf *file, struct kp_symtab *table)
{
    enum kp_image_kind kind = binary->image->kind;

    if (file)
        kp_read_symbols(file, kind,
                        kind == KP_IMAGE_USER ? kp_binary_file(binary, KP_PART_CODE) : NULL, table,
                        &binary->text_start);
}

static void read_first_table(struct kp_binary *binary)
{
    const struct kp_image *image = binary->image;
    /* A vmlinux that nobody named is not worth the search: kallsyms has the same functions. */
    const struct kp_elf *file = image->kind == KP_IMAGE_KERNEL && !*image->path
                                    ? NULL
                                    : local_file(binary, KP_PART_SYMBOLS);
    if (!file && image->kind != KP_IMAGE_USER && read_snapshot(binary))
        return;
    if (!file && !(file = kp_binary_file(binary, KP_PART_SYMBOLS)))
        file = kp_binary_file(binary, KP_PART_CODE); /* for its dynamic symbols */
    read_table(binary, file, &binary->tables[0]);
}

static bool is_in_stubs(const struct kp_elf *code, uint64_t offset)
{
    GElf_Shdr header;

    for (const char *const *name = (const char *const[]){".plt", ".plt.got", ".plt.sec", NULL};
         *name; name++)
        if (kp_elf_section(code, *name, &header) && offset - header.sh_offset < header.sh_size)
            return true;
    return false;
}

/* Returns false if it is not worth reading for this place. */
static bool read_second_table(struct kp_binary *binary, uint64_t offset)
{
    if (binary->image->kind == KP_IMAGE_MODULE)
        read_table(binary, kp_binary_file(binary, KP_PART_DWARF), &binary->tables[1]);
    const struct kp_elf *code =
        binary->image->kind == KP_IMAGE_USER ? kp_binary_file(binary, KP_PART_CODE) : NULL;

    if (code && !is_in_stubs(code, offset))
        return false;
    if (code)
        kp_read_stubs(code, &binary->tables[1]);
    return true;
}

bool kp_binary_find_symbol(struct kp_binary *binary, const char *section, uint64_t offset,
                           struct kp_found_symbol *found)
{
    for (unsigned i = 0; i < KP_COUNT(binary->tables); i++) {
        struct kp_symtab *table = &binary->tables[i];

        if (i == binary->tables_read && i == 0)
            read_first_table(binary);
        else if (i == binary->tables_read && !read_second_table(binary, offset))
            return false;
        binary->tables_read = KP_MAX(binary->tables_read, i + 1);
        const struct kp_symbol *symbol = kp_symtab_find(table, section, offset);
        if (symbol) {
            *found = (struct kp_found_symbol){kp_symtab_string(table, symbol->name),
                                              kp_symtab_string(table, symbol->file), symbol->offset,
                                              symbol->size};
            return true;
        }
    }
    return false;
}

uint64_t kp_binary_address(struct kp_binary *binary, uint64_t offset)
{
    enum kp_image_kind kind = binary->image->kind;
    const struct kp_elf *code = kind == KP_IMAGE_USER ? kp_binary_file(binary, KP_PART_CODE) : NULL;
    uint64_t address;

    if (code && kp_elf_offset_to_address(code, offset, &address))
        return address;
    const struct kp_elf *vmlinux =
        kind == KP_IMAGE_KERNEL && !binary->text_start ? local_file(binary, KP_PART_SYMBOLS) : NULL;
    if (vmlinux)
        kp_read_symbols(vmlinux, kind, NULL, NULL, &binary->text_start);
    return binary->text_start + offset;
}

char *kp_binary_demangle(const struct kp_binary *binary, const char *name)
{
    if (binary->finder->mangled || *name != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return kp_strdup(name);
    const char *version = strchrnul(name, '@');
    KP_AUTO_FREE char *bare = kp_strndup(name, (size_t)(version - name));
    KP_AUTO_FREE char *readable = cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    return kp_format("%s%s", readable ? readable : bare, version);
}
