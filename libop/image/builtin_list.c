#include "image/builtin_list.h"

#include "base/dir.h"

#define INITCALL "__initcall__kmod_"

enum {
    LARGEST_FILE = 4 << 20,
    /* Before a function lie its alignment, and room for ftrace, CFI and call depth tracking. */
    MOST_PADDING = 64
};

struct range {
    uint64_t start, end;
    const char *names;
};

static bool is_in(const struct kp_symtab *list, const struct kp_symbol *entry, const char *section)
{
    return kp_equal(list->sections.list.at[entry->section], section);
}

static bool has_ranges(const struct kp_symtab *list)
{
    return kp_names_find(&list->sections, KP_BUILTIN_RANGES) != KP_NONE;
}

bool kp_names_include(const char *names, const char *separators, const char *name)
{
    KP_AUTO_FREE char *copy = kp_strdup(names);

    for (char *rest = copy, *one; (one = strsep(&rest, separators));)
        if (kp_same_word(one, name))
            return true;
    return false;
}

const struct kp_symbol *kp_builtin_list_find(const struct kp_symtab *list, const char *name)
{
    KP_EACH(entry, &list->symbols)
        if (kp_same_word(kp_symtab_string(list, entry->name), name) &&
            is_in(list, entry, KP_BUILTIN_NAMES))
            return entry;
    return NULL;
}

static void add_name(struct kp_symtab *list, const char *name, const char *path)
{
    const struct kp_symbol *known = kp_builtin_list_find(list, name);

    if (known && !known->file)
        list->symbols.at[known - list->symbols.at].file = kp_symtab_text(list, path);
    else if (*name && !known)
        kp_symtab_put(list, &(struct kp_extent){.section = KP_BUILTIN_NAMES,
                                                .offset = list->symbols.count,
                                                .size = 1,
                                                .name = name,
                                                .file = path});
}

/* Only a module that was loaded has the folder "holders". */
void kp_builtin_list_add_running(struct kp_symtab *list)
{
    KP_AUTO_FD int modules = open("/sys/module", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_dir_list(modules, ".", &names);
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *holders = kp_format("%s/holders", *name),
                          *parameters = kp_format("%s/parameters", *name);

        if (kp_dir_has(modules, parameters) && !kp_dir_has(modules, holders))
            add_name(list, *name, "");
    }
    kp_symtab_finish(list);
}

void kp_builtin_list_add_initcalls(struct kp_symtab *list, const struct kp_elf *vmlinux)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *table = elf_getdata(kp_elf_section_of_type(vmlinux, SHT_SYMTAB, &header), NULL);

    for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
        const char *text = elf_strptr(vmlinux->elf, header.sh_link, symbol.st_name);

        if (!text || !kp_starts_with(text, INITCALL))
            continue;
        text += strlen(INITCALL);
        KP_AUTO_FREE char *name =
            kp_strndup(text, (size_t)(kp_text_or(strstr(text, "__"), text) - text));

        add_name(list, name, "");
    }
    kp_symtab_finish(list);
}

bool kp_builtin_list_is_whole(const struct kp_symtab *list)
{
    KP_EACH(entry, &list->symbols)
        if (entry->file)
            return true;
    return false;
}

void kp_builtin_list_take(struct kp_symtab *list, struct kp_symtab *snapshot)
{
    size_t kept = 0;

    KP_EACH(symbol, &snapshot->symbols) {
        if (is_in(snapshot, symbol, "")) {
            snapshot->symbols.at[kept++] = *symbol;
            continue;
        }
        struct kp_extent extent = kp_symtab_get(snapshot, symbol);

        kp_symtab_put(list, &extent);
    }
    snapshot->symbols.count = kept;
    kp_symtab_finish(list);
}

static void add_installed_folders(const struct kp_search *search, const char *root,
                                  struct kp_strings *folders)
{
    KP_EACH(release, &search->releases) {
        kp_vec_push(folders, kp_format("%s/lib/modules/%s", root, *release));
        kp_vec_push(folders, kp_format("%s/usr/lib/modules/%s", root, *release));
    }
}

void kp_builtin_list_folders(const struct kp_search *search, const char *vmlinux,
                             struct kp_strings *folders)
{
    if (*vmlinux)
        kp_vec_push(folders, kp_format("%.*s.", (int)(kp_basename(vmlinux) - vmlinux), vmlinux));
    if (search->here)
        kp_strings_add(folders, ".");
    KP_EACH(directory, &search->directories) {
        kp_strings_add(folders, *directory);
        add_installed_folders(search, *directory, folders);
    }
    KP_EACH(root, &search->roots)
        add_installed_folders(search, *root, folders);
    add_installed_folders(search, "", folders);
}

static bool read_text(const char *path, struct kp_buf *text)
{
    KP_AUTO_FD int fd = kp_open_regular(path);

    return fd >= 0 && kp_read_rest(fd, LARGEST_FILE, text);
}

static bool read_names(struct kp_symtab *list, const char *folder)
{
    KP_AUTO_FREE char *path = kp_format("%s/modules.builtin", folder);
    KP_AUTO_BUF struct kp_buf text = {0};

    if (!read_text(path, &text))
        return false;
    for (char *rest = kp_buf_text(&text), *line; (line = kp_next_line(&rest));) {
        line = kp_trim(line);
        KP_AUTO_FREE char *name = kp_module_name(line);

        if (kp_starts_with(line, "kernel/") && kp_ends_with(line, ".ko"))
            add_name(list, name, line + strlen("kernel/"));
    }
    return true;
}

/* Only .text counts, as init code has been freed before anything is recorded. */
static bool parse_range(char *line, struct range *range)
{
    char *rest = NULL;

    if (!kp_starts_with(line, ".text "))
        return false;
    range->start = strtoull(line + strlen(".text "), &rest, 16);
    if (*rest != '-')
        return false;
    range->end = strtoull(rest + 1, &rest, 16);
    range->names = kp_trim(rest);
    return *range->names != '=' && *range->names && range->start < range->end &&
           range->end <= UINT32_MAX;
}

static bool function_starts_near(const struct kp_symtab *functions, uint64_t offset)
{
    size_t before = offset ? kp_vec_count_up_to(&functions->symbols, offset, offset - 1) : 0;

    return before < functions->symbols.count &&
           functions->symbols.at[before].offset - offset <= MOST_PADDING;
}

/* The file's anchor is the start of .text, and so _stext. If it is not, the ranges do not fit. */
static bool parse_ranges(char *text, const struct kp_symtab *functions, struct kp_symtab *ranges)
{
    struct range range;

    for (char *line; (line = kp_next_line(&text));) {
        if (!parse_range(kp_trim(line), &range))
            continue;
        if (!function_starts_near(functions, range.start))
            return false;
        kp_symtab_put(ranges, &(struct kp_extent){.section = KP_BUILTIN_RANGES,
                                                  .offset = range.start,
                                                  .size = range.end - range.start,
                                                  .name = range.names});
    }
    return ranges->symbols.count;
}

static void read_ranges(struct kp_symtab *list, const char *folder,
                        const struct kp_symtab *functions, const struct kp_notes *notes)
{
    KP_AUTO_FREE char *path = kp_format("%s/modules.builtin.ranges", folder);
    KP_AUTO_BUF struct kp_buf text = {0};
    KP_AUTO_SYMTAB struct kp_symtab ranges = {0};

    if (!read_text(path, &text))
        return;
    if (parse_ranges(kp_buf_text(&text), functions, &ranges))
        kp_symtab_put_all(list, &ranges);
    else
        kp_warn(notes, "%s does not fit this kernel's functions, so it is not used", path);
}

void kp_builtin_list_read(struct kp_symtab *list, const struct kp_strings *folders,
                          const struct kp_symtab *functions, const struct kp_notes *notes)
{
    bool has_names = false;

    KP_EACH(folder, folders) {
        has_names = has_names || read_names(list, *folder);
        if (!has_ranges(list) && functions->symbols.count)
            read_ranges(list, *folder, functions, notes);
    }
    kp_symtab_finish(list);
}

/* A function of kallsyms reaches up to the next one, and so has that one's padding. */
static bool is_deep_in_function(const struct kp_symtab *functions, uint64_t offset)
{
    const struct kp_symbol *function = kp_symtab_find(functions, "", offset);

    return function && function->offset != offset &&
           function->offset + function->size - offset > UINT64_C(2) * MOST_PADDING;
}

/* A function goes whole with the range that it starts in. */
static void add_functions_in(struct kp_symtab *code, const struct kp_symtab *functions,
                             const struct kp_extent *range)
{
    KP_EACH(symbol, &functions->symbols) {
        if (symbol->offset - range->offset >= range->size)
            continue;
        struct kp_extent function = kp_symtab_get(functions, symbol);

        kp_symtab_put(code, &function);
    }
}

bool kp_builtin_list_ranges(const struct kp_symtab *list, const char *name,
                            const struct kp_symtab *functions, struct kp_symtab *code)
{
    KP_AUTO_SYMTAB struct kp_symtab found = {0};

    KP_EACH(entry, &list->symbols) {
        struct kp_extent range = kp_symtab_get(list, entry);
        uint64_t end = range.offset + range.size;

        if (!is_in(list, entry, KP_BUILTIN_RANGES) || !kp_names_include(range.name, " ", name))
            continue;
        if (is_deep_in_function(functions, end))
            return false;
        add_functions_in(&found, functions, &range);
    }
    kp_symtab_put_all(code, &found);
    return found.symbols.count;
}
