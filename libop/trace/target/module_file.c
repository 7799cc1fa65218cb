#include "trace/target/module_file.h"

#include <assert.h>

#include "base/dir.h"
#include "image/symtab.h"

static int compare_functions(const void *left, const void *right)
{
    const struct kp_file_function *a = left, *b = right;

    return a->place != b->place ? KP_COMPARE(a->place, b->place)
                                : kp_compare_aliases(a->name, b->name);
}

static void mark_shared_names(kp_file_functions *functions)
{
    KP_AUTO_NAMES struct kp_names seen = {0};
    KP_AUTO_NAMES struct kp_names shared = {0};

    KP_EACH(function, functions)
        kp_names_add(kp_names_find(&seen, function->name) == KP_NONE ? &seen : &shared,
                     function->name);
    KP_EACH(function, functions)
        function->shared_name = kp_names_find(&shared, function->name) != KP_NONE;
}

static const char *section_name(Elf *elf, size_t number)
{
    GElf_Shdr header;
    size_t names;

    return elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(elf_getscn(elf, number), &header)
               ? elf_strptr(elf, names, header.sh_name)
               : NULL;
}

void kp_module_file_list_functions(const struct kp_elf *file, kp_file_functions *functions)
{
    GElf_Shdr header;
    Elf_Scn *table = kp_elf_section(file, ".symtab", &header);
    Elf_Data *symbols = table ? elf_getdata(table, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_shndx)
            continue;
        struct kp_file_function function = {
            KP_FILE_PLACE(symbol.st_shndx, symbol.st_value), symbol.st_size,
            elf_strptr(file->elf, header.sh_link, symbol.st_name),
            section_name(file->elf, symbol.st_shndx), symbol.st_value};

        if (function.name && function.section && !kp_symbol_is_marker(function.name))
            kp_vec_push(functions, function);
    }
    kp_vec_sort(functions, compare_functions);
    mark_shared_names(functions);
}

char *kp_module_file_name(const char *path)
{
    KP_AUTO(kp_elf) file = NULL;
    GElf_Shdr header;

    if (!strstr(kp_basename(path), ".ko") || !kp_succeeded(kp_elf_open(path, &file)))
        return NULL;
    Elf_Scn *section = kp_elf_section(file, ".modinfo", &header);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

    for (size_t at = 0; data && data->d_buf && at < data->d_size;) {
        KP_AUTO_FREE char *entry = kp_strndup((const char *)data->d_buf + at, data->d_size - at);

        if (kp_starts_with(entry, "name="))
            return kp_strdup(entry + strlen("name="));
        at += strlen(entry) + 1;
    }
    return NULL;
}

/*
 * mod_sysfs_fini() in kernel/module/sysfs.c removes the notes before the sections, so an id that is
 * still there afterwards shows that no section was missed.
 */
void kp_module_layout_read(struct kp_module_layout *layout, const char *directory)
{
    KP_AUTO_FD int module = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_FREE char *note = kp_format("%s/notes/.note.gnu.build-id", directory);
    KP_AUTO_STRINGS struct kp_strings names = {0};

    assert(!layout->sections.count);
    kp_dir_list(module, "sections", &names);
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *text = kp_file_text("%s/sections/%s", directory, *name);

        kp_vec_push(&layout->sections, (struct kp_loaded_section){
                                           kp_strdup(*name), text ? strtoull(text, NULL, 16) : 0});
    }
    layout->id = kp_build_id_in_file(note);
    if (!layout->id.size || !kp_dir_has(module, "notes"))
        kp_module_layout_release(layout);
}

void kp_module_layout_release(struct kp_module_layout *layout)
{
    KP_EACH(section, &layout->sections)
        free(section->name);
    free(layout->sections.at);
    *layout = (struct kp_module_layout){0};
}

static uint64_t section_address(const struct kp_module_layout *layout, const char *name)
{
    KP_EACH(section, &layout->sections)
        if (kp_equal(section->name, name))
            return section->address;
    return 0;
}

/* Its section is NULL if there is none. */
static struct kp_file_function find_init(const struct kp_elf *file)
{
    KP_AUTO_VEC kp_file_functions functions = {0};

    kp_module_file_list_functions(file, &functions);
    KP_EACH(function, &functions)
        if (kp_equal(function->name, "init_module"))
            return *function;
    return (struct kp_file_function){0};
}

bool kp_module_file_has_init(const struct kp_elf *file)
{
    return find_init(file).section;
}

bool kp_module_layout_fits(const struct kp_module_layout *layout, const struct kp_elf *file,
                           uint64_t init_address)
{
    struct kp_file_function init = find_init(file);

    return init.section && section_address(layout, init.section) + init.offset == init_address;
}

struct kp_live_module *kp_module_file_place(const struct kp_elf *file, const char *name,
                                            const struct kp_module_layout *layout,
                                            uint64_t init_address, struct kp_live_symbols *symbols)
{
    KP_AUTO_VEC kp_file_functions functions = {0};
    struct kp_live_module *module = kp_live_symbols_add_module(symbols, name);
    struct kp_file_function init = find_init(file);
    uint64_t base = 0;

    kp_module_file_list_functions(file, &functions);
    KP_EACH(function, &functions) {
        if (function == functions.at || function[-1].section != function->section)
            base = init_address && init.section && kp_equal(function->section, init.section)
                       ? init_address - init.offset
                       : section_address(layout, function->section);
        if (base && function->size)
            kp_vec_push(&module->symbols,
                        (struct kp_live_symbol){base + function->offset, function->size,
                                                kp_names_keep(&symbols->names, function->name),
                                                KP_NONE, kp_starts_with(function->section, ".init"),
                                                kp_starts_with(function->section, ".exit")});
    }
    module->this_module = section_address(layout, ".gnu.linkonce.this_module");
    kp_live_module_finish(module);
    return module;
}

static size_t count_call_sites(const struct kp_elf *file)
{
    GElf_Shdr header;

    if (!kp_elf_section(file, "__mcount_loc", &header) &&
        !kp_elf_section(file, "__patchable_function_entries", &header))
        return SIZE_MAX;
    return (size_t)(header.sh_size / sizeof(long));
}

void kp_module_file_complete(const struct kp_elf *file, struct kp_live_module *module)
{
    KP_AUTO_VEC kp_file_functions functions = {0};
    size_t named = 0;
    bool all_listed = true;

    kp_module_file_list_functions(file, &functions);
    KP_EACH(function, &functions) {
        struct kp_live_symbol *first = kp_live_module_find(module, function->name);

        named += function == functions.at || function[-1].place != function->place;
        all_listed &= first || kp_starts_with(function->section, ".init");
        for (size_t i = first && !function->shared_name ? kp_live_module_aliases(module, first) : 0;
             i--;)
            first[i].size = function->size;
    }
    if (all_listed && named >= count_call_sites(file))
        module->stripping = KP_UNSTRIPPED;
}
