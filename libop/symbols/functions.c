#include "symbols/functions.h"

#include LIBIBERTY_DEMANGLE_HEADER
#include <sys/mman.h>

#include "base/file.h"
#include "image/builtin_list.h"
#include "store/session/kept.h"
#include "symbols/plt.h"
#include "symbols/sections.h"

static struct kp_symbol_target target_for(struct kp_functions *functions, struct kp_symtab *table)
{
    return (struct kp_symbol_target){.table = table,
                                     .kind = functions->files->image->kind,
                                     .segments = kp_files_segments(functions->files)};
}

static void read_file(struct kp_functions *functions, const struct kp_elf *file,
                      struct kp_symtab *table)
{
    if (!file)
        return;
    struct kp_symbol_target target = target_for(functions, table);

    kp_files_warn(functions->files, kp_bfd_read_symbols(file, &target));
    functions->text_start = target.text_start;
    functions->text_start_read = true;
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
    read_file(functions, file, &functions->main);
    return NULL;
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
    read_file(functions, file, &functions->main);
    functions->main.keeps_labels = image->kind == KP_IMAGE_KERNEL;
    kp_symtab_finish(&functions->main);
    if (file && image->kind == KP_IMAGE_MODULE)
        check_against_snapshot(functions, file);
    if (image->kind == KP_IMAGE_USER && (file = kp_files_get(files, KP_PART_CODE)))
        kp_plt_find_sections(file, &functions->stub_sections);
    functions->debug_read = file && file->has[KP_PART_DWARF];
}

static void read_debug_table(struct kp_functions *functions)
{
    enum kp_image_kind kind = functions->files->image->kind;

    if (kind == KP_IMAGE_MODULE)
        read_file(functions, kp_files_get(functions->files, KP_PART_DWARF), &functions->debug);
    else if (kind != KP_IMAGE_KERNEL)
        read_file(functions, kp_files_local(functions->files, KP_PART_DWARF), &functions->debug);
    kp_symtab_finish(&functions->debug);
}

static void read_stubs(struct kp_functions *functions)
{
    struct kp_symbol_target target = target_for(functions, &functions->stubs);
    const struct kp_elf *code = kp_files_get(functions->files, KP_PART_CODE);

    if (code)
        kp_files_warn(functions->files, kp_plt_read(code, &functions->main, &target));
    kp_symtab_finish(&functions->stubs);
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
    if (files->image->kind == KP_IMAGE_KERNEL && !functions->text_start_read)
        read_file(functions, kp_files_local(files, KP_PART_SYMBOLS), NULL);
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
