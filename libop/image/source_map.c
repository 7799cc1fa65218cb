#include "image/source_map.h"

#include <fnmatch.h>

struct function {
    uint32_t section; /* 0 but in a module */
    uint64_t offset, size;
    const char *name, *file; /* the file is NULL while it is not known */
    int file_number;
};

struct reader {
    const struct kp_elf *file;
    enum kp_image_kind kind;
    struct kp_segments segments;
    uint64_t text_start, text_end;
    KP_VEC(struct function) functions;
};

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;

    if (a->section != b->section)
        return KP_COMPARE(a->section, b->section);
    if (a->offset != b->offset)
        return KP_COMPARE(a->offset, b->offset);
    return KP_COMPARE(!a->file, !b->file);
}

/* A linker lists the symbols that it has made local under no name, or under that of its output. */
static bool is_source(const char *name)
{
    return strchr(name, '.') && !kp_starts_with(name, "vmlinux");
}

static void list_functions(struct reader *reader)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *table = elf_getdata(kp_elf_section_of_type(reader->file, SHT_SYMTAB, &header), NULL);
    uint64_t thumb_bit = reader->file->header.e_machine == EM_ARM;
    const char *file = NULL;
    int file_number = 0;

    for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
        const char *name =
            kp_text_or(elf_strptr(reader->file->elf, header.sh_link, symbol.st_name), "");

        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) {
            file = is_source(name) ? kp_basename(name) : NULL;
            file_number++;
        }
        if (kp_equal(name, "_stext"))
            reader->text_start = symbol.st_value;
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size ||
            kp_symbol_is_marker(name))
            continue;
        kp_vec_push(
            &reader->functions,
            (struct function){.section = reader->kind == KP_IMAGE_MODULE ? symbol.st_shndx : 0,
                              .offset = symbol.st_value & ~thumb_bit,
                              .size = symbol.st_size,
                              .name = name,
                              .file = GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? file : NULL,
                              .file_number = file_number});
    }
    kp_vec_sort(&reader->functions, compare_functions);
}

/* The linker keeps the code of one file together. */
static void place_globals(struct reader *reader)
{
    struct function *last = NULL;

    KP_EACH(function, &reader->functions) {
        if (!function->file)
            continue;
        if (last && last->file_number == function->file_number &&
            last->section == function->section)
            while (++last < function) {
                last->file = function->file;
                last->file_number = function->file_number;
            }
        last = function;
    }
}

static bool locate(const struct reader *reader, const struct function *function,
                   struct kp_extent *extent)
{
    GElf_Shdr header;

    if (reader->kind == KP_IMAGE_USER)
        return kp_segments_offset(&reader->segments, function->offset, &extent->offset);
    extent->offset = function->offset - reader->text_start;
    if (reader->kind == KP_IMAGE_KERNEL)
        return reader->text_start && function->offset >= reader->text_start &&
               function->offset < reader->text_end;
    if (!gelf_getshdr(elf_getscn(reader->file->elf, function->section), &header))
        return false;
    extent->offset = function->offset;
    extent->section = kp_elf_section_name(reader->file, &header);
    return true;
}

uint64_t kp_kernel_text_end(const struct kp_elf *vmlinux)
{
    GElf_Shdr header;

    if (!vmlinux || !kp_elf_section(vmlinux, ".text", &header))
        return UINT64_MAX;
    return header.sh_addr + header.sh_size;
}

void kp_source_map_read_symbols(struct kp_symtab *map, const struct kp_elf *file,
                                enum kp_image_kind kind)
{
    struct reader reader = {.file = file, .kind = kind, .text_end = kp_kernel_text_end(file)};
    bool has_files = false;

    kp_elf_segments(file, &reader.segments);
    list_functions(&reader);
    place_globals(&reader);
    KP_EACH(function, &reader.functions) {
        KP_AUTO_FREE char *number = kp_format("%d", function->file_number);
        struct kp_extent extent = {.size = function->size,
                                   .name = function->file ? number : function->name,
                                   .file = function->file};
        bool is_alias = function > reader.functions.at && function[-1].offset == function->offset &&
                        function[-1].section == function->section;

        has_files |= function->file != NULL;
        if (!is_alias && locate(&reader, function, &extent))
            kp_symtab_put(map, &extent);
    }
    if (!has_files)
        kp_symtab_release(map);
    kp_symtab_finish(map);
    kp_vec_release(&reader.functions);
    kp_vec_release(&reader.segments);
}

bool kp_source_map_has_folders(const struct kp_symtab *map)
{
    return map->symbols.count && strchr(kp_symtab_string(map, map->symbols.at->file), '/');
}

static bool starts_at_top(const char *path)
{
    static const char *const folders[] = {
        "arch",   "block", "certs", "crypto", "drivers", "fs",      "init",     "io_uring", "ipc",
        "kernel", "lib",   "mm",    "net",    "rust",    "samples", "security", "sound",    "virt"};
    size_t length = strcspn(path, "/");

    for (size_t i = 0; i < KP_COUNT(folders); i++)
        if (strlen(folders[i]) == length && kp_starts_with(path, folders[i]))
            return true;
    return false;
}

static const char *next_folder(const char *path)
{
    const char *slash = strchr(path, '/');

    return slash ? slash + 1 : NULL;
}

const char *kp_path_in_kernel_tree(const char *path)
{
    while (path && !starts_at_top(path))
        path = next_folder(path);
    return path;
}

bool kp_source_matches(const char *path, const char *typed)
{
    if (*typed == '/' && *path != '/')
        typed = kp_text_or(kp_path_in_kernel_tree(typed), typed);
    while (kp_starts_with(typed, "./"))
        typed += strlen("./");
    KP_AUTO_FREE char *pattern = kp_strndup(typed, strlen(typed) - kp_ends_with(typed, "/"));
    bool is_anchored = *path != '/' && starts_at_top(pattern);

    for (; path; path = is_anchored ? NULL : next_folder(path))
        if (fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}
