#include "modules/from_file.h"

#include <assert.h>

#include "base/file.h"
#include "modules/from_sysfs.h"

/*
 * __get_vm_area_node() in mm/vmalloc.c leaves an unmapped page after each allocation, so sections
 * this far apart are in two.
 */
#define SMALLEST_PAGE 4096

struct description {
    struct kp_work work;
    const struct kp_host *host;
    struct kp_file_module wanted;
    void (*found)(void *context, struct kp_file_module *result);
    void *context;
};

/* A section of code in the file, and where it was loaded. */
struct code_section {
    size_t number;
    const char *name;
    struct kp_address_range range;
};

typedef KP_VEC(struct code_section) code_sections;

static struct kp_elf *find_file(const struct kp_host *host, struct kp_file_module *wanted,
                                struct kp_image *image)
{
    struct kp_elf *file = NULL;

    for (size_t i = 0; i < wanted->paths.count && !file; i++) {
        const char *path = wanted->paths.at[i];
        KP_AUTO_FREE char *here = kp_host_path(host, "%s", path);
        KP_AUTO_FREE char *inside = kp_host_path(host, "/proc/%u/root%s", wanted->loader, path);
        if ((file = kp_elf_open_build(here, &image->id)) ||
            (file = kp_elf_open_build(inside, &image->id)))
            kp_replace_string(&image->path, kp_strdup(path));
    }
    if (!file && (file = kp_search_find(&wanted->search, image, KP_PART_CODE, NULL)))
        kp_replace_string(&image->path, kp_strdup(file->path));
    return file;
}

/* Stripping keeps a file's build id but renumbers its sections, and then the layout is no use. */
static bool layout_fits(const struct kp_module_layout *layout, const struct kp_elf *file)
{
    GElf_Shdr header;
    Elf_Scn *note = kp_elf_section(file, ".note.gnu.build-id", &header);

    return note && elf_ndxscn(note) == layout->id_section &&
           file->header.e_shnum == layout->section_count;
}

static void list_code_sections(const struct kp_elf *file, code_sections *sections)
{
    GElf_Shdr header;

    for (Elf_Scn *next = NULL; (next = elf_nextscn(file->elf, next));) {
        if (!gelf_getshdr(next, &header) || !header.sh_size || !(header.sh_flags & SHF_ALLOC) ||
            !(header.sh_flags & SHF_EXECINSTR))
            continue;
        const char *name = elf_strptr(file->elf, file->header.e_shstrndx, header.sh_name);
        if (name)
            kp_vec_push(sections, (struct code_section){.number = elf_ndxscn(next),
                                                        .name = name,
                                                        .range.size = header.sh_size});
    }
}

/* 0 if it is not known. */
static uint64_t find_address(const struct kp_host *host, const struct kp_file_module *wanted,
                             bool by_layout, const struct code_section *section)
{
    if (by_layout && section->number < KP_LAYOUT_SECTIONS)
        return wanted->layout.addresses[section->number];
    uint64_t address = kp_sysfs_section_address(host, wanted->name, section->name);
    if (!wanted->sysfs_handle || kp_sysfs_module_handle(host, wanted->name) != wanted->sysfs_handle)
        return 0;
    return address;
}

/* False if a section of code is left without its address. */
static bool find_addresses(const struct description *description, const struct kp_elf *file,
                           code_sections *sections, uint64_t *this_module)
{
    const struct kp_file_module *wanted = &description->wanted;
    bool by_layout = layout_fits(&wanted->layout, file);
    GElf_Shdr header;
    struct code_section data = {
        .number = elf_ndxscn(kp_elf_section(file, KP_THIS_MODULE_SECTION, &header)),
        .name = KP_THIS_MODULE_SECTION};

    *this_module = find_address(description->host, wanted, by_layout, &data);
    KP_EACH(section, sections)
        if (!(section->range.start = find_address(description->host, wanted, by_layout, section)))
            return false;
    return true;
}

static int compare_addresses(const void *left, const void *right)
{
    return KP_COMPARE(((const struct code_section *)left)->range.start,
                      ((const struct code_section *)right)->range.start);
}

/* The longest unbroken stretch of init code, or of other code. The sections are by address. */
static struct kp_address_range longest_stretch(const code_sections *sections, bool init)
{
    struct kp_address_range longest = {0}, stretch = {0};

    KP_EACH(section, sections) {
        if (kp_starts_with(section->name, ".init") != init)
            continue;
        if (section->range.start - (stretch.start + stretch.size) >= SMALLEST_PAGE)
            stretch.start = section->range.start;
        stretch.size = section->range.start + section->range.size - stretch.start;
        if (stretch.size > longest.size)
            longest = stretch;
    }
    return longest;
}

static void add_sections(struct kp_module *module, code_sections *sections)
{
    kp_vec_sort(sections, compare_addresses);
    module->ranges[KP_MODULE_TEXT] = longest_stretch(sections, false);
    module->ranges[KP_MODULE_INIT] = longest_stretch(sections, true);
    KP_EACH(section, sections)
        kp_module_add_section(module, section->name, section->range.start);
    kp_module_finish(module);
}

static uint64_t section_start(const code_sections *sections, size_t number)
{
    KP_EACH(section, sections)
        if (section->number == number)
            return section->range.start;
    return 0;
}

static void read_symbols(const struct kp_elf *file, const code_sections *sections,
                         struct kp_module *module)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = elf_getdata(kp_elf_section(file, ".symtab", &header), NULL);
    /* The lowest bit of a Thumb function's value is no part of its address (AAELF32, 5.5.3). */
    uint64_t thumb_bit = file->header.e_machine == EM_ARM;
    uint32_t source = 0;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        uint64_t start = section_start(sections, symbol.st_shndx);
        int type = GELF_ST_TYPE(symbol.st_info);
        if (name && type == STT_FILE)
            source = kp_symtab_text(&module->symbols, name);
        else if (name && start && (type == STT_FUNC || type == STT_NOTYPE))
            kp_module_add_symbol(
                module, name,
                (struct kp_address_range){.start = start + (symbol.st_value & ~thumb_bit),
                                          .size = symbol.st_size},
                GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? source : 0);
    }
}

/* The table of call sites is all zeros in the file, and has a relocation for each. */
static void read_call_sites(const struct kp_elf *file, const code_sections *sections,
                            struct kp_module *module)
{
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym symbol;
    Elf_Data *symbols = elf_getdata(kp_elf_section(file, ".symtab", &header), NULL);

    for (Elf_Scn *next = NULL;
         (next = elf_nextscn(file->elf, next)) && gelf_getshdr(next, &header);) {
        const char *name = elf_strptr(file->elf, file->header.e_shstrndx, header.sh_name);

        if (!name || !(kp_equal(name, ".rela__mcount_loc") ||
                       kp_equal(name, ".rela__patchable_function_entries")))
            continue;
        Elf_Data *relocations = elf_getdata(next, NULL);

        module->has_call_sites = true;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
            if (gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
                kp_vec_push(&module->call_sites, section_start(sections, symbol.st_shndx) +
                                                     symbol.st_value +
                                                     (uint64_t)relocation.r_addend);
    }
}

/* Returns whether it has found a file of the build, which may be of no use. */
static bool read_file(struct description *description)
{
    const struct kp_host *host = description->host;
    struct kp_file_module *wanted = &description->wanted;
    KP_AUTO(kp_module) module = kp_module_create(wanted->name, wanted->handle);
    KP_AUTO_VEC code_sections sections = {0};

    /* An id from sysfs may be a later load's, but then find_addresses() fails. */
    if (wanted->layout.id_section)
        module->image.id = wanted->layout.id;
    else
        module->image.id = kp_sysfs_module_id(host, wanted->name);
    KP_AUTO(kp_elf) file = module->image.id.size ? find_file(host, wanted, &module->image) : NULL;
    if (!file)
        return false;
    list_code_sections(file, &sections);
    if (!find_addresses(description, file, &sections, &module->this_module))
        return true;
    add_sections(module, &sections);
    read_symbols(file, &sections, module);
    if (wanted->call_sites)
        read_call_sites(file, &sections, module);
    wanted->module = KP_TAKE(module);
    return true;
}

/* Once the module has gone, a stripped or unstripped copy cannot stand in for its own file. */
static void read_file_of_layout(struct description *description)
{
    struct kp_file_module *wanted = &description->wanted;

    KP_EACH(path, &wanted->paths)
        kp_strings_add(&wanted->search.files, *path);
    kp_strings_release(&wanted->paths);
    wanted->search.section_count = wanted->layout.section_count;
    read_file(description);
}

static void read_sysfs(struct description *description)
{
    struct kp_file_module *wanted = &description->wanted;
    struct kp_sysfs_module found = {.handle = wanted->sysfs_handle, .with_init = true};

    memcpy(found.name, wanted->name, sizeof found.name);
    kp_error_destroy(kp_sysfs_modules_read(
        description->host, &(kp_sysfs_module_list){.at = &found, .count = 1}, NULL, NULL));
    wanted->module = found.module;
}

static bool is_live(const struct kp_host *host, const struct kp_file_module *wanted)
{
    KP_AUTO_FREE char *state = kp_host_text(host, "/sys/module/%s/initstate", wanted->name);

    return wanted->sysfs_handle && state && kp_equal(state, "live");
}

/* All ways are tried in one piece of work, as a dump waits only for what has been submitted. */
static void run(struct kp_work *work)
{
    struct description *description = (struct description *)work;
    const struct kp_file_module *wanted = &description->wanted;

    if (read_file(description) && !wanted->module && wanted->layout.id_section)
        read_file_of_layout(description);
    if (!wanted->module && is_live(description->host, wanted))
        read_sysfs(description);
}

static void done(struct kp_work *work)
{
    KP_AUTO_FREE struct description *description = (struct description *)work;
    struct kp_file_module *wanted = &description->wanted;

    description->found(description->context, wanted);
    kp_module_destroy(wanted->module);
    kp_strings_release(&wanted->paths);
    kp_search_release(&wanted->search);
}

void kp_file_module_describe(const struct kp_host *host, const struct kp_file_module *wanted,
                             void (*found)(void *context, struct kp_file_module *result),
                             void *context)
{
    struct description *description = KP_NEW(struct description);

    assert(wanted->handle && !wanted->module);
    *description = (struct description){.work = {.run = run, .done = done},
                                        .host = host,
                                        .wanted = *wanted,
                                        .found = found,
                                        .context = context};
    host->submit(host->context, &description->work);
}
