#include "symbols/functions.h"

#include LIBIBERTY_DEMANGLE_HEADER
#include <sys/mman.h>

#include "base/file.h"
#include "image/builtin_list.h"
#include "store/session/kept.h"
#include "symbols/cache.h"
#include "symbols/plt.h"
#include "symbols/sections.h"

enum {
    LEAST_CACHED_FILE = 2 << 20 /* a smaller one is read as fast as its entry in the cache */
};

static struct kp_symbol_target target_for(struct kp_functions *functions, struct kp_symtab *table)
{
    return (struct kp_symbol_target){.table = table,
                                     .kind = functions->files->image->kind,
                                     .segments = kp_files_segments(functions->files)};
}

static struct kp_error *read_symbols(struct kp_functions *functions, const struct kp_elf *file,
                                     enum kp_cached what, struct kp_symtab *table)
{
    struct kp_symbol_target target = target_for(functions, table);

    if (what == KP_CACHED_STUBS)
        return kp_plt_read(file, &functions->main, &target);
    functions->text_start_read = true;
    struct kp_error *error = kp_bfd_read_symbols(file, &target);

    functions->text_start = target.text_start;
    return error;
}

/* Without DWARF a module's id does not cover its names, and a program's offsets need its code. */
static bool is_cached(struct kp_functions *functions, const struct kp_cache_key *key)
{
    enum kp_image_kind kind = functions->files->image->kind;

    return key->size >= LEAST_CACHED_FILE &&
           (kind == KP_IMAGE_KERNEL ||
            (kind == KP_IMAGE_USER && kp_files_segments(functions->files)->count));
}

/* Adds to `table` and finishes it. `file` may be NULL. */
static void read_table(struct kp_functions *functions, const struct kp_elf *file,
                       enum kp_cached what, struct kp_symtab *table)
{
    struct kp_cache_key key = file ? kp_cache_key(file, what) : (struct kp_cache_key){0};
    bool cached = !table->symbols.count && is_cached(functions, &key);

    if (what == KP_CACHED_STUBS) /* that of an indirect function is named after its resolver */
        key.helped_by = functions->main.symbols.count;
    if (cached && kp_cache_load_table(&key, table))
        return;
    struct kp_error *error = file ? read_symbols(functions, file, what, table) : NULL;

    kp_symtab_finish(table);
    if (cached && !error)
        kp_cache_save_table(&key, table);
    kp_files_warn(functions->files, error);
}

static bool read_snapshot(struct kp_functions *functions, struct kp_symtab *table)
{
    struct kp_files *files = functions->files;

    KP_EACH(session, &files->finder->sessions) {
        KP_AUTO(kp_error) error = kp_snapshot_load((*session)->dir, files->image, table);

        KP_AUTO_SYMTAB struct kp_symtab builtin = {0};

        if (!error && files->image->kind == KP_IMAGE_KERNEL)
            kp_builtin_list_take(&builtin, table);
        if (!error)
            return true;
        if (error->code != ENOENT)
            kp_files_warn(files, KP_TAKE(error));
    }
    return false;
}

/* MiniDebugInfo: an ELF file, packed with xz, with the functions that are not exported. */
static struct kp_error *read_mini_debug_info(struct kp_functions *functions,
                                             const struct kp_elf *code)
{
    GElf_Shdr header;
    Elf_Scn *section = kp_elf_section(code, ".gnu_debugdata", &header);
    KP_AUTO_BUF struct kp_buf packed = {0};
    KP_AUTO(kp_elf) file = NULL;

    if (!section || header.sh_type == SHT_NOBITS)
        return NULL;
    KP_TRY(kp_section_read(code, section, &packed));
    KP_AUTO_FREE char *name = kp_format("the MiniDebugInfo of %s", code->path);
    KP_AUTO_FD int fd = memfd_create("kprof", MFD_CLOEXEC);

    if (fd < 0 || !kp_write_all(fd, packed.data, packed.size))
        return kp_error_os(errno, "cannot unpack %s", name);
    KP_TRY(kp_elf_adopt(kp_take_fd(&fd), name, &file));
    return read_symbols(functions, file, KP_CACHED_FUNCTIONS, &functions->main);
}

/* A function of `loaded` that `table` has under another name, or NULL. Its name may have been cut.
 */
static const char *find_renamed(const struct kp_symtab *loaded, const struct kp_symtab *table)
{
    KP_EACH(symbol, &loaded->symbols) {
        const char *name = kp_symtab_string(loaded, symbol->name);
        const struct kp_symbol *other =
            kp_symtab_find(table, loaded->sections.list.at[symbol->section], symbol->offset);

        if (other && other->offset == symbol->offset && other->size == symbol->size &&
            !kp_starts_with(kp_symtab_string(table, other->name), name))
            return name;
    }
    return NULL;
}

/* Without DWARF, a module's build id does not cover its names. Those that were loaded count. */
static void check_against_snapshot(struct kp_functions *functions, const struct kp_elf *file)
{
    KP_AUTO_SYMTAB struct kp_symtab loaded = {0};
    const char *renamed = NULL;

    if (!file->has[KP_PART_DWARF] && read_snapshot(functions, &loaded))
        renamed = find_renamed(&loaded, &functions->main);
    if (!renamed)
        return;
    kp_warn(functions->files->finder->notes,
            "%s has the build id of the %s that was loaded, but another name for %s; "
            "the loaded names are shown",
            file->path, functions->files->image->name, renamed);
    kp_symtab_release(&functions->main);
    functions->main = loaded;
    loaded = (struct kp_symtab){0};
}

/* Without its code, or once that has been stripped, a program's snapshot knows more. */
static bool has_lost_names(struct kp_files *files)
{
    if (!kp_files_get(files, KP_PART_CODE))
        return true;
    return files->image->id.symbol_count && !kp_files_get(files, KP_PART_SYMBOLS);
}

static void read_main_table(struct kp_functions *functions)
{
    struct kp_files *files = functions->files;
    const struct kp_image *image = files->image;
    const struct kp_elf *file = NULL;

    /* A vmlinux that nobody named is not worth the search: kallsyms has the same functions. */
    if (image->kind != KP_IMAGE_KERNEL || *image->path)
        file = kp_files_local(files, KP_PART_SYMBOLS);
    if (!file && image->kind != KP_IMAGE_USER && read_snapshot(functions, &functions->main))
        return;
    if (image->kind == KP_IMAGE_USER && has_lost_names(files) &&
        read_snapshot(functions, &functions->main)) {
        functions->debug_read = true;
        return;
    }
    if (!file && !(file = kp_files_get(files, KP_PART_SYMBOLS)) &&
        (file = kp_files_get(files, KP_PART_CODE)))
        kp_files_warn(files, read_mini_debug_info(functions, file));
    functions->main.keeps_labels = image->kind == KP_IMAGE_KERNEL;
    read_table(functions, file, KP_CACHED_FUNCTIONS, &functions->main);
    if (file && image->kind == KP_IMAGE_MODULE)
        check_against_snapshot(functions, file);
    if (image->kind == KP_IMAGE_USER && (file = kp_files_get(files, KP_PART_CODE)))
        kp_plt_find_sections(file, &functions->stub_sections);
    functions->debug_read = file && file->has[KP_PART_DWARF];
}

static void read_debug_table(struct kp_functions *functions)
{
    enum kp_image_kind kind = functions->files->image->kind;
    const struct kp_elf *file = NULL;

    if (kind == KP_IMAGE_MODULE)
        file = kp_files_get(functions->files, KP_PART_DWARF);
    else if (kind != KP_IMAGE_KERNEL)
        file = kp_files_local(functions->files, KP_PART_DWARF);
    read_table(functions, file, KP_CACHED_FUNCTIONS, &functions->debug);
}

static void read_stubs(struct kp_functions *functions)
{
    read_table(functions, kp_files_get(functions->files, KP_PART_CODE), KP_CACHED_STUBS,
               &functions->stubs);
}

static bool is_program_with_snapshot(const struct kp_files *files)
{
    if (files->image->kind != KP_IMAGE_USER)
        return false;
    KP_EACH(session, &files->finder->sessions)
        if (kp_snapshot_exists((*session)->dir, files->image))
            return true;
    return false;
}

static void once(bool *done, void (*read)(struct kp_functions *), struct kp_functions *functions)
{
    struct kp_finder *finder = functions->files->finder;

    if (*done)
        return;
    finder->snapshot_suffices = is_program_with_snapshot(functions->files);
    read(functions);
    finder->snapshot_suffices = false;
    *done = true;
}

void kp_functions_read_ahead(struct kp_functions *functions)
{
    const struct kp_files *files = functions->files;

    once(&functions->main_read, read_main_table, functions);
    if (files->image->kind == KP_IMAGE_USER && files->not_here[KP_PART_SYMBOLS])
        once(&functions->debug_read, read_debug_table, functions);
}

static bool look_up(const struct kp_symtab *table, const char *section, uint64_t offset,
                    struct kp_found_symbol *found)
{
    const struct kp_symbol *symbol = kp_symtab_find(table, section, offset);

    if (symbol)
        *found = (struct kp_found_symbol){.name = kp_symtab_string(table, symbol->name),
                                          .file = kp_symtab_string(table, symbol->file),
                                          .offset = symbol->offset,
                                          .size = symbol->size};
    return symbol;
}

bool kp_functions_find(struct kp_functions *functions, const char *section, uint64_t offset,
                       struct kp_found_symbol *found)
{
    uint64_t address;

    once(&functions->main_read, read_main_table, functions);
    if (kp_segments_address(&functions->stub_sections, offset, &address)) {
        once(&functions->stubs_read, read_stubs, functions);
        if (look_up(&functions->stubs, section, offset, found))
            return true;
    }
    if (look_up(&functions->main, section, offset, found))
        return true;
    once(&functions->debug_read, read_debug_table, functions);
    return look_up(&functions->debug, section, offset, found);
}

uint64_t kp_functions_address(struct kp_functions *functions, uint64_t offset)
{
    struct kp_files *files = functions->files;
    uint64_t address;

    if (kp_segments_address(kp_files_segments(files), offset, &address))
        return address;
    if (files->image->kind != KP_IMAGE_KERNEL || functions->text_start_read)
        return functions->text_start + offset;
    const struct kp_elf *file = kp_files_local(files, KP_PART_SYMBOLS);

    if (file)
        kp_files_warn(files, read_symbols(functions, file, KP_CACHED_FUNCTIONS, NULL));
    return functions->text_start + offset;
}

char *kp_functions_demangle(const struct kp_functions *functions, const char *name)
{
    if (functions->files->finder->mangled || *name != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return kp_strdup(name);
    const char *version = strchrnul(name, '@');
    KP_AUTO_FREE char *bare = kp_strndup(name, (size_t)(version - name));
    KP_AUTO_FREE char *readable = cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);

    return kp_format("%s%s", kp_text_or(readable, bare), version);
}

void kp_functions_release(struct kp_functions *functions)
{
    kp_symtab_release(&functions->main);
    kp_symtab_release(&functions->debug);
    kp_symtab_release(&functions->stubs);
    kp_vec_release(&functions->stub_sections);
}
