#include "symbols/split_dwarf.h"

#include <assert.h>
#include <dwarf.h>
#include <inttypes.h>

#include "base/file.h"
#include "symbols/dwo.h"

/* One of the second set of skeletons. */
struct proxy {
    uint64_t id;
    Dwarf_CU *unit;
    bool tried;
};

struct kp_split_dwarf {
    struct kp_files *files;
    const struct kp_dwarf_file *main;
    struct kp_dwo package;
    bool proxies_made, warned;
    Dwarf *proxy_file;
    KP_VEC(struct proxy) proxies;
    int port; /* the descriptor that each proxy names as its file */
};

struct kp_split_dwarf *kp_split_dwarf_create(struct kp_files *files,
                                             const struct kp_dwarf_file *main)
{
    struct kp_split_dwarf *split = KP_NEW(struct kp_split_dwarf);

    *split = (struct kp_split_dwarf){.files = files, .main = main, .port = -1};
    return split;
}

void kp_split_dwarf_destroy(struct kp_split_dwarf *split)
{
    if (!split)
        return;
    dwarf_end(split->proxy_file);
    kp_vec_release(&split->proxies);
    kp_dwo_release(&split->package);
    kp_close(&split->port);
    free(split);
}

/* DWARF 5's attribute, or GNU's extension of DWARF 4 that it came from. */
static Dwarf_Attribute *either(Dwarf_Die *unit, unsigned standard, unsigned gnu,
                               Dwarf_Attribute *attribute)
{
    if (dwarf_attr(unit, standard, attribute))
        return attribute;
    return dwarf_attr(unit, gnu, attribute);
}

/* NULL if the unit is no skeleton. */
static const char *dwo_name(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

static uint64_t unit_id(Dwarf_Die *unit)
{
    uint64_t id = 0;

    dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static char *kept_name(const struct kp_split_dwarf *split, uint64_t id)
{
    return kp_format("images/%s/debug/%016" PRIx64 ".dwo",
                     kp_build_id_text(&split->files->image->id).text, id);
}

/* A unit as a plain .dwo in memory, and where it came from. */
struct found_unit {
    uint64_t id;
    int fd;
    char *path;
};

static void found_unit_release(struct found_unit *found)
{
    kp_close(&found->fd);
    free(found->path);
}

static void try_dwo(struct kp_split_dwarf *split, struct kp_dwo *dwo, struct found_unit *found)
{
    kp_files_warn(split->files, kp_dwo_extract(dwo, found->id, &found->fd));
    if (found->fd >= 0)
        found->path = kp_strdup(dwo->path);
}

/* Takes `file`, which may be NULL. A package is held on to, as it has the other units too. */
static void try_file(struct kp_split_dwarf *split, struct kp_elf *file, struct found_unit *found)
{
    KP_CLEANUP(kp_dwo_release) struct kp_dwo dwo = {0};

    if (!file)
        return;
    kp_files_warn(split->files, kp_dwo_read(&dwo, file));
    kp_elf_destroy(file);
    try_dwo(split, &dwo, found);
    if (found->fd >= 0 && kp_ends_with(dwo.path, ".dwp") && !split->package.path) {
        split->package = dwo;
        dwo = (struct kp_dwo){0};
    }
}

static void try_paths(struct kp_split_dwarf *split, const struct kp_strings *paths,
                      struct found_unit *found)
{
    for (size_t i = 0; i < paths->count && found->fd < 0; i++) {
        struct kp_elf *file = NULL;
        KP_AUTO(kp_error) error = kp_elf_open(paths->at[i], &file);

        if (error && !kp_search_is_miss(error))
            kp_files_warn(split->files, KP_TAKE(error));
        try_file(split, file, found);
    }
}

static void add_package_paths(struct kp_split_dwarf *split, struct kp_strings *paths)
{
    const char *binaries[] = {split->main->path, split->files->image->path};

    for (size_t i = 0; i < KP_COUNT(binaries); i++) {
        KP_AUTO_FREE char *path = kp_format("%s.dwp", binaries[i]);

        kp_search_candidates(&split->files->finder->search, path, paths);
    }
}

static void add_dwo_paths(struct kp_split_dwarf *split, Dwarf_Die *skeleton,
                          struct kp_strings *paths)
{
    Dwarf_Attribute attribute;
    const char *name = dwo_name(skeleton), *main = split->main->path,
               *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    KP_AUTO_FREE char *built =
        *name == '/' || !directory ? kp_strdup(name) : kp_format("%s/%s", directory, name);
    int folder = (int)(kp_basename(main) - main);

    kp_search_candidates(&split->files->finder->search, built, paths);
    kp_vec_push(paths, kp_format("%.*s%s", folder, main, name));
    kp_vec_push(paths, kp_format("%.*s%s", folder, main, kp_basename(name)));
}

static struct found_unit find_unit(struct kp_split_dwarf *split, Dwarf_Die *skeleton)
{
    struct kp_files *files = split->files;
    struct found_unit found = {.id = unit_id(skeleton), .fd = -1};
    KP_AUTO_FREE char *kept = kept_name(split, found.id);
    KP_AUTO_STRINGS struct kp_strings paths = {0};

    try_dwo(split, &split->package, &found);
    if (found.fd < 0)
        try_file(split, kp_finder_open_kept(files->finder, files->image, kept), &found);
    if (found.fd >= 0)
        return found;
    add_dwo_paths(split, skeleton, &paths);
    if (!split->package.path)
        add_package_paths(split, &paths);
    try_paths(split, &paths, &found);
    if (found.fd < 0 && !split->warned)
        kp_files_warn(files, kp_error_new("its inlined functions are in %s, and no such file of "
                                          "this build was found; give its directory with -p",
                                          dwo_name(skeleton)));
    split->warned |= found.fd < 0;
    return found;
}

static void put_abbreviation(struct kp_buf *out)
{
    static const uint16_t words[] = {1,
                                     DW_TAG_compile_unit,
                                     DW_CHILDREN_no,
                                     DW_AT_GNU_dwo_name,
                                     DW_FORM_string,
                                     DW_AT_GNU_dwo_id,
                                     DW_FORM_data8,
                                     DW_AT_GNU_addr_base,
                                     DW_FORM_sec_offset,
                                     DW_AT_GNU_ranges_base,
                                     DW_FORM_sec_offset,
                                     DW_AT_low_pc,
                                     DW_FORM_addr,
                                     0,
                                     0,
                                     0};

    for (size_t i = 0; i < KP_COUNT(words); i++)
        kp_buf_varint(out, words[i]);
}

static uint32_t section_offset(Dwarf_Die *unit, unsigned standard, unsigned gnu)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;

    dwarf_formudata(either(unit, standard, gnu, &attribute), &offset);
    return (uint32_t)offset;
}

/* All of a unit's header but its length. */
static void put_unit_header(struct kp_buf *out, Dwarf_Half version, uint8_t address_size,
                            uint64_t id)
{
    kp_buf_append(out, (uint8_t[]){(uint8_t)version, 0}, 2);
    if (version >= 5)
        kp_buf_append(out, (uint8_t[]){DW_UT_skeleton, address_size}, 2);
    kp_buf_u32(out, 0);
    if (version >= 5)
        kp_buf_u64(out, id);
    else
        kp_buf_u8(out, address_size);
}

static void put_proxy(struct kp_buf *out, Dwarf_Die *skeleton, int port)
{
    KP_AUTO_BUF struct kp_buf unit = {0};
    Dwarf_Half version = 0;
    uint8_t address_size = 0;
    Dwarf_Addr base = 0;

    dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, NULL, &address_size, NULL);
    dwarf_lowpc(skeleton, &base);
    put_unit_header(&unit, version, address_size, unit_id(skeleton));
    kp_buf_varint(&unit, 1);
    kp_buf_printf(&unit, "/proc/self/fd/%d", port);
    kp_buf_u8(&unit, 0);
    kp_buf_u64(&unit, unit_id(skeleton));
    kp_buf_u32(&unit, section_offset(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base));
    kp_buf_u32(&unit, section_offset(skeleton, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base));
    kp_buf_append(&unit, &(uint64_t){htole64(base)}, KP_MIN(address_size, sizeof base));
    kp_buf_u32(out, (uint32_t)unit.size);
    kp_buf_append(out, unit.data, unit.size);
}

static void put_proxies(const struct kp_split_dwarf *split, struct kp_sections *sections)
{
    static const char *const shared[] = {".debug_addr", ".debug_ranges"};
    Dwarf_Die unit;

    for (size_t i = 0; i < KP_COUNT(shared); i++) {
        struct kp_cursor bytes = kp_dwarf_file_section(split->main, shared[i]);

        kp_buf_append(kp_sections_get(sections, shared[i]), bytes.at, bytes.left);
    }
    put_abbreviation(kp_sections_get(sections, ".debug_abbrev"));
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(split->main->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (dwo_name(&unit))
            put_proxy(kp_sections_get(sections, ".debug_info"), &unit, split->port);
}

static struct kp_error *make_proxies(struct kp_split_dwarf *split)
{
    KP_AUTO_SECTIONS struct kp_sections sections = {0};
    KP_AUTO_FD int fd = -1;
    Dwarf_Die unit;

    assert(!split->proxy_file);
    if ((split->port = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return kp_error_os(errno, "cannot open /dev/null");
    put_proxies(split, &sections);
    KP_TRY(kp_sections_write(&sections, &split->main->header, &fd));
    KP_TRY(kp_dwarf_begin(fd, &split->proxy_file));
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(split->proxy_file, at, &at, NULL, NULL, &unit, NULL) == 0;)
        kp_vec_push(&split->proxies, (struct proxy){.id = unit_id(&unit), .unit = at});
    return NULL;
}

/* Puts the unit where the proxy's path leads, for libdw to open when it is next asked. */
static bool offer_unit(struct kp_split_dwarf *split, Dwarf_Die *skeleton)
{
    KP_CLEANUP(found_unit_release) struct found_unit found = find_unit(split, skeleton);

    return found.fd >= 0 && dup3(found.fd, split->port, O_CLOEXEC) >= 0;
}

Dwarf_Die kp_split_dwarf_unit(struct kp_split_dwarf *split, Dwarf_Die *unit)
{
    Dwarf_Die rest = {0};

    if (!dwo_name(unit))
        return *unit;
    if (!split->proxies_made)
        kp_files_warn(split->files, make_proxies(split));
    split->proxies_made = true;
    uint64_t id = unit_id(unit);

    KP_EACH(proxy, &split->proxies) {
        if (proxy->id != id || rest.addr)
            continue;
        if (!proxy->tried && !offer_unit(split, unit))
            proxy->unit = NULL;
        proxy->tried = true;
        dwarf_cu_info(proxy->unit, NULL, NULL, NULL, &rest, NULL, NULL, NULL);
    }
    return rest.addr ? rest : *unit;
}

struct kp_error *kp_split_dwarf_visit(struct kp_split_dwarf *split,
                                      const struct kp_companion_visitor *visitor)
{
    Dwarf_Die unit;

    for (Dwarf_CU *at = NULL;
         dwarf_get_units(split->main->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (!dwo_name(&unit))
            continue;
        KP_CLEANUP(found_unit_release) struct found_unit found = find_unit(split, &unit);
        KP_AUTO_FREE char *name = kept_name(split, found.id);

        if (found.fd >= 0)
            KP_TRY(visitor->visit(
                visitor->context,
                &(struct kp_companion){.kept_name = name, .path = found.path, .fd = found.fd}));
    }
    return NULL;
}
