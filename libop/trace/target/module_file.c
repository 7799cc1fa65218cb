#include "trace/target/module_file.h"

#include "image/symtab.h"

static int compare_functions(const void *left, const void *right)
{
    const struct kp_file_function *a = left, *b = right;

    if (a->location != b->location)
        return KP_COMPARE(a->location, b->location);
    return kp_compare_aliases(a->name, b->name);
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

static const char *section_name(const struct kp_elf *file, size_t number)
{
    GElf_Shdr header;

    if (!gelf_getshdr(elf_getscn(file->elf, number), &header))
        return NULL;
    return elf_strptr(file->elf, file->header.e_shstrndx, header.sh_name);
}

void kp_module_file_list_functions(const struct kp_elf *file, kp_file_functions *functions)
{
    GElf_Shdr header;
    Elf_Scn *table = kp_elf_section(file, ".symtab", &header);
    Elf_Data *symbols = elf_getdata(table, NULL);
    GElf_Sym symbol;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_shndx)
            continue;
        struct kp_file_function function = {
            .location = KP_FILE_LOCATION(symbol.st_shndx, symbol.st_value),
            .size = symbol.st_size,
            .name = elf_strptr(file->elf, header.sh_link, symbol.st_name),
            .section = section_name(file, symbol.st_shndx)};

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
    const Elf_Data *data = elf_getdata(section, NULL);

    for (size_t at = 0; data && data->d_buf && at < data->d_size;) {
        KP_AUTO_FREE char *entry = kp_strndup((const char *)data->d_buf + at, data->d_size - at);

        if (kp_starts_with(entry, "name="))
            return kp_strdup(entry + strlen("name="));
        at += strlen(entry) + 1;
    }
    return NULL;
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

        named += function == functions.at || function[-1].location != function->location;
        all_listed &= first || kp_starts_with(function->section, ".init");
        if (!first || function->shared_name)
            continue;
        for (size_t i = kp_live_module_aliases(module, first); i--;)
            first[i].size = function->size;
    }
    if (all_listed && named >= count_call_sites(file))
        module->stripping = KP_UNSTRIPPED;
}
