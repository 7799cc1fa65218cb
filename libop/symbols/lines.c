/*
 * Source lines and inlined frames through libdw. Units and functions are found through sorted
 * tables of their ranges: libdw's own searches need .debug_aranges, or walk a whole unit each time.
 */
#include "symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

enum {
    DEEPEST_SCOPE = 256
};

struct extent {
    uint64_t start, end;
    Dwarf_Die die;
    uint32_t functions; /* of a unit: its table in `function_tables`, once it has one */
};

typedef KP_VEC(struct extent) extents;

struct kp_lines {
    Dwfl *session;
    Dwarf *dwarf;
    extents units;
    KP_VEC(extents) function_tables;
    struct kp_names paths;
};

static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)found;
    return -1;
}

static void add_extents(extents *table, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    /* Code that the linker discarded is left at address 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end)
            kp_vec_push(table, (struct extent){start, end, *die, KP_NONE});
}

static int compare_extents(const void *left, const void *right)
{
    return KP_COMPARE(((const struct extent *)left)->start, ((const struct extent *)right)->start);
}

static struct extent *extent_at(const extents *table, uint64_t address)
{
    size_t below = kp_vec_count_up_to(table, start, address);

    return below && address < table->at[below - 1].end ? &table->at[below - 1] : NULL;
}

static struct kp_lines *lines_create(const struct kp_elf *file)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_nothing,
                                             .section_address = dwfl_offline_section_address};
    struct kp_lines *lines = KP_NEW(struct kp_lines);
    Dwarf_Addr bias;
    Dwarf_Die unit;

    if (!file || !(lines->session = dwfl_begin(&callbacks)))
        return lines;
    /* This lays a module's sections out, all of which start at 0 in the file, and relocates its
     * DWARF. */
    Dwfl_Module *module = dwfl_report_offline(lines->session, "image", file->path, dup(file->fd));
    dwfl_report_end(lines->session, NULL, NULL);
    lines->dwarf = module ? dwfl_module_getdwarf(module, &bias) : NULL;
    for (Dwarf_CU *at = NULL;
         lines->dwarf && dwarf_get_units(lines->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        add_extents(&lines->units, &unit);
    kp_vec_sort(&lines->units, compare_extents);
    return lines;
}

void kp_lines_destroy(struct kp_lines *lines)
{
    if (!lines)
        return;
    KP_EACH(table, &lines->function_tables)
        free(table->at);
    free(lines->function_tables.at);
    free(lines->units.at);
    kp_names_release(&lines->paths);
    dwfl_end(lines->session);
    free(lines);
}

static bool has_dwarf(struct kp_binary *binary)
{
    if (!binary->lines)
        binary->lines = lines_create(kp_binary_file(binary, KP_PART_DWARF));
    return binary->lines->dwarf;
}

/* The unit at a place, and the place's address in the DWARF. */
static struct extent *unit_at(struct kp_binary *binary, const char *section, uint64_t offset,
                              uint64_t *address)
{
    GElf_Shdr header;

    if (!has_dwarf(binary))
        return NULL;
    *address = kp_binary_address(binary, offset);
    if (binary->image->kind == KP_IMAGE_MODULE) {
        if (!kp_elf_section(&(struct kp_elf){.elf = dwarf_getelf(binary->lines->dwarf)}, section,
                            &header) ||
            offset >= header.sh_size)
            return NULL;
        *address += header.sh_addr;
    }
    return extent_at(&binary->lines->units, *address);
}

static int add_function(Dwarf_Die *die, void *table)
{
    add_extents(table, die);
    return DWARF_CB_OK;
}

static struct extent *function_at(struct kp_lines *lines, struct extent *unit, uint64_t address)
{
    if (unit->functions == KP_NONE) {
        extents table = {0};
        dwarf_getfuncs(&unit->die, add_function, &table, 0);
        kp_vec_sort(&table, compare_extents);
        uint32_t number = kp_vec_push(&lines->function_tables, table);
        KP_EACH(other, &lines->units)
            if (other->die.addr == unit->die.addr)
                other->functions = number;
    }
    return extent_at(&lines->function_tables.at[unit->functions], address);
}

static const char *full_path(struct kp_lines *lines, Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

    if (!file)
        return "";
    bool whole =
        *file == '/' || !directory || (*directory != '/' && kp_starts_with(file, directory));
    KP_AUTO_FREE char *path = whole ? kp_strdup(file) : kp_format("%s/%s", directory, file);
    return kp_names_keep(&lines->paths, path);
}

static struct kp_position position_in(struct kp_lines *lines, Dwarf_Die *die,
                                      unsigned file_attribute, unsigned line_attribute)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files;
    Dwarf_Die unit;

    dwarf_formudata(dwarf_attr_integrate(die, line_attribute, &attribute), &line);
    if (dwarf_formudata(dwarf_attr_integrate(die, file_attribute, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct kp_position){"", "", 0};
    return (struct kp_position){full_path(lines, &unit, dwarf_filesrc(files, file, NULL, NULL)), "",
                                (uint32_t)line};
}

static const char *name_of(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);

    return name ? name : "";
}

static bool find_inner_scope(Dwarf_Die *scope, uint64_t address, Dwarf_Die *inner, unsigned depth)
{
    for (int more = dwarf_child(scope, inner); more == 0; more = dwarf_siblingof(inner, inner)) {
        int tag = dwarf_tag(inner);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(inner, address) > 0)
            return true;
        /* A block's own ranges do not always cover what is inlined in it. */
        Dwarf_Die deeper;
        if (tag == DW_TAG_lexical_block && depth < DEEPEST_SCOPE &&
            find_inner_scope(inner, address, &deeper, depth + 1)) {
            *inner = deeper;
            return true;
        }
    }
    return false;
}

void kp_binary_positions(struct kp_binary *binary, const char *section, uint64_t offset,
                         kp_positions *positions)
{
    uint64_t address;
    int number = 0;
    struct extent *unit = unit_at(binary, section, offset, &address);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;

    positions->count = 0;
    if (!line)
        return;
    struct extent *function = function_at(binary->lines, unit, address);
    const char *name = "";
    if (function) {
        name = name_of(&function->die);
        for (Dwarf_Die scope = function->die, inner;
             positions->count < DEEPEST_SCOPE && find_inner_scope(&scope, address, &inner, 0);
             scope = inner) {
            kp_vec_insert(positions, 0,
                          position_in(binary->lines, &inner, DW_AT_call_file, DW_AT_call_line));
            positions->at[0].function = name;
            name = name_of(&inner);
        }
    }
    dwarf_lineno(line, &number);
    kp_vec_insert(
        positions, 0,
        (struct kp_position){full_path(binary->lines, &unit->die, dwarf_linesrc(line, NULL, NULL)),
                             name, (uint32_t)number});
}

bool kp_binary_definition(struct kp_binary *binary, const char *section, uint64_t offset,
                          struct kp_position *position)
{
    uint64_t address;
    struct extent *unit = unit_at(binary, section, offset, &address);
    struct extent *function = unit ? function_at(binary->lines, unit, address) : NULL;

    if (!function)
        return false;
    *position = position_in(binary->lines, &function->die, DW_AT_decl_file, DW_AT_decl_line);
    position->function = name_of(&function->die);
    return position->line;
}

struct inlined_listing {
    struct kp_lines *lines;
    const char *unit_path;
    struct kp_strings *names;
};

static int list_if_inlined(Dwarf_Die *die, void *context)
{
    const struct inlined_listing *listing = context;
    size_t folder = (size_t)(kp_basename(listing->unit_path) - listing->unit_path);

    if (dwarf_hasattr(die, DW_AT_inline) && !dwarf_hasattr(die, DW_AT_declaration) &&
        strncmp(position_in(listing->lines, die, DW_AT_decl_file, DW_AT_decl_line).file,
                listing->unit_path, folder) == 0)
        kp_strings_add_new(listing->names, name_of(die));
    return DWARF_CB_OK;
}

bool kp_binary_list_inlined(struct kp_binary *binary, struct kp_strings *names)
{
    Dwarf_Die unit;

    if (!has_dwarf(binary))
        return false;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(binary->lines->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        dwarf_getfuncs(
            &unit, list_if_inlined,
            &(struct inlined_listing){binary->lines,
                                      full_path(binary->lines, &unit, dwarf_diename(&unit)), names},
            0);
    kp_strings_sort(names);
    return true;
}
