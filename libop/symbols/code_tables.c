#include "symbols/code_tables.h"

#include "image/builtin_list.h"
#include "image/proc_text.h"
#include "image/source_map.h"
#include "store/session/kept.h"
#include "symbols/cache.h"
#include "symbols/sections.h"

/* Every kernel has this file, so what stands before it is the path of the source tree. */
#define KERNEL_MAIN "init/main.c"

struct unit_reader {
    struct kp_binary *binary;
    struct kp_symtab units; /* with the paths that the compiler was given */
    char *tree;
    uint64_t text_end; /* of the kernel */
};

static const struct kp_symtab *functions_of(struct kp_binary *binary)
{
    if (binary->is_running_kernel && !binary->functions.main_read)
        binary->functions.main_read =
            kp_succeeded(kp_kallsyms_kernel_table("/proc/kallsyms", &binary->functions.main));
    kp_functions_read_ahead(&binary->functions);
    return &binary->functions.main;
}

static const struct kp_elf *best_file(struct kp_binary *binary)
{
    const struct kp_elf *file = kp_files_local(&binary->files, KP_PART_DWARF);

    return file ? file : kp_files_local(&binary->files, KP_PART_SYMBOLS);
}

static const char *vmlinux_of(void *binary)
{
    const struct kp_elf *file = best_file(binary);

    return file ? file->path : "";
}

static void read_builtin_list(struct kp_binary *binary)
{
    struct kp_finder *finder = binary->files.finder;
    KP_AUTO_SYMTAB struct kp_symtab snapshot = {0};
    KP_AUTO_STRINGS struct kp_strings folders = {0};

    KP_EACH(session, &finder->sessions)
        if (!snapshot.symbols.count)
            kp_error_destroy(kp_snapshot_load((*session)->dir, binary->image, &snapshot));
    kp_builtin_list_take(&binary->builtin, &snapshot);
    kp_builtin_list_folders(&finder->search, vmlinux_of(binary), &folders);
    kp_builtin_list_read(&binary->builtin, &folders, functions_of(binary), finder->notes);
    if (binary->is_running_kernel)
        kp_builtin_list_add_running(&binary->builtin);
    if (best_file(binary))
        kp_builtin_list_add_initcalls(&binary->builtin, best_file(binary));
}

static void add_unit(void *context, const struct kp_extent *unit)
{
    struct unit_reader *reader = context;
    struct kp_files *files = &reader->binary->files;
    struct kp_extent stretch = *unit;
    uint64_t start = kp_binary_address(reader->binary, 0);

    if (files->image->kind == KP_IMAGE_KERNEL) {
        if (unit->offset < start || unit->offset >= reader->text_end)
            return;
        stretch.offset -= start;
    }
    if (files->image->kind == KP_IMAGE_USER &&
        !kp_segments_offset(kp_files_segments(files), unit->offset, &stretch.offset))
        return;
    if (kp_ends_with(unit->file, "/" KERNEL_MAIN))
        kp_replace_string(&reader->tree,
                          kp_strndup(unit->file, strlen(unit->file) - strlen(KERNEL_MAIN)));
    kp_symtab_put(&reader->units, &stretch);
}

static bool is_in_tree(struct kp_binary *module)
{
    static const char tag[] = "intree=Y";
    const struct kp_elf *file = kp_files_local(&module->files, KP_PART_CODE);
    GElf_Shdr header;
    Elf_Data *info = file ? elf_getdata(kp_elf_section(file, ".modinfo", &header), NULL) : NULL;

    return info && info->d_buf && memmem(info->d_buf, info->d_size, tag, sizeof tag);
}

/* Paths within the kernel's source tree count from its top, and all others are whole. */
static void read_dwarf(struct kp_binary *binary)
{
    struct unit_reader reader = {.binary = binary};
    bool in_tree = binary->image->kind == KP_IMAGE_MODULE && is_in_tree(binary);

    reader.text_end = kp_kernel_text_end(kp_files_get(&binary->files, KP_PART_DWARF));
    kp_binary_visit_units(binary, add_unit, &reader);
    KP_EACH(unit, &reader.units.symbols) {
        struct kp_extent stretch = kp_symtab_get(&reader.units, unit);

        if (binary->image->kind == KP_IMAGE_KERNEL && reader.tree &&
            kp_starts_with(stretch.file, reader.tree))
            stretch.file += strlen(reader.tree);
        else if (in_tree || binary->image->kind == KP_IMAGE_KERNEL)
            stretch.file = kp_text_or(kp_path_in_kernel_tree(stretch.file), stretch.file);
        kp_symtab_put(&binary->sources, &stretch);
    }
    kp_symtab_finish(&binary->sources);
    kp_symtab_release(&reader.units);
    free(reader.tree);
}

/* A module of the kernel's own is installed under the path that it has in the source tree. */
static bool place_installed_module(struct kp_binary *binary)
{
    const struct kp_elf *file = kp_files_local(&binary->files, KP_PART_CODE);
    const char *installed = strstr(binary->image->path, "/modules/");

    if (!installed && file)
        installed = strstr(file->path, "/modules/");
    const char *inside = installed ? strstr(installed, "/kernel/") : NULL;

    if (!inside)
        return false;
    KP_AUTO_FREE char *path = kp_strdup(inside + strlen("/kernel/"));
    const struct kp_symtab *functions = functions_of(binary);

    KP_EACH(symbol, &functions->symbols) {
        struct kp_extent stretch = kp_symtab_get(functions, symbol);

        stretch.name = "";
        stretch.file = path;
        kp_symtab_put(&binary->sources, &stretch);
    }
    kp_symtab_finish(&binary->sources);
    return true;
}

static void read_source_map(struct kp_binary *binary)
{
    const struct kp_elf *file = kp_files_get(&binary->files, KP_PART_DWARF);
    bool is_cached = file && binary->image->kind == KP_IMAGE_KERNEL;
    struct kp_cache_key key = {0};

    if (is_cached)
        key = kp_cache_key(file, KP_CACHED_SOURCES);
    if (is_cached && kp_cache_load_table(&key, &binary->sources))
        return;
    if (file)
        read_dwarf(binary);
    if (is_cached && binary->sources.symbols.count)
        kp_cache_save_table(&key, &binary->sources);
    if (binary->sources.symbols.count ||
        (binary->image->kind == KP_IMAGE_MODULE && place_installed_module(binary)))
        return;
    if ((file = kp_files_local(&binary->files, KP_PART_SYMBOLS)))
        kp_source_map_read_symbols(&binary->sources, file, binary->image->kind);
}

static const struct kp_symtab *get_table(void *context, enum kp_code_table table)
{
    struct kp_binary *binary = context;

    if (table == KP_TABLE_FUNCTIONS)
        return functions_of(binary);
    if (table == KP_TABLE_BUILTIN) {
        if (!binary->builtin_read)
            read_builtin_list(binary);
        binary->builtin_read = true;
        return &binary->builtin;
    }
    if (binary->sources_read || (table == KP_TABLE_LOCAL_SOURCES && !*vmlinux_of(binary)))
        return &binary->sources;
    read_source_map(binary);
    binary->sources_read = true;
    return &binary->sources;
}

struct kp_code_tables kp_code_tables_of(struct kp_binary *binary)
{
    return (struct kp_code_tables){.image = binary->image,
                                   .get = get_table,
                                   .vmlinux = vmlinux_of,
                                   .context = binary,
                                   .remedy = "with -p DIR"};
}

char *kp_code_tables_folder_at(struct kp_binary *binary, const char *section, uint64_t offset)
{
    const struct kp_symtab *map = get_table(binary, KP_TABLE_SOURCES);
    const struct kp_symbol *stretch = kp_symtab_find(map, section, offset), *driver = NULL;
    const char *file = stretch ? kp_symtab_string(map, stretch->file) : "";

    if (strchr(file, '/'))
        return kp_strndup(file, (size_t)(kp_basename(file) - file));
    if (binary->image->kind == KP_IMAGE_KERNEL)
        driver = kp_symtab_find(get_table(binary, KP_TABLE_BUILTIN), KP_BUILTIN_RANGES, offset);
    if (driver)
        return kp_strdup(kp_symtab_string(&binary->builtin, driver->name));
    return *file ? kp_strdup(file) : NULL;
}
