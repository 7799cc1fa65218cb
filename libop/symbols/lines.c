#include "symbols/lines.h"

#include <dwarf.h>

#include "symbols/split_dwarf.h"

enum {
    DEEPEST_SCOPE = 256,
    LONGEST_CHAIN_OF_ORIGINS = 16
};

struct extent {
    uint64_t start, end;
    Dwarf_Die die;
    uint32_t functions; /* of a unit: its table in `function_tables`, once it has one */
};

typedef KP_VEC(struct extent) extents;

struct kp_lines {
    struct kp_files *files;
    struct kp_dwarf_file file;
    struct kp_split_dwarf *split;
    extents units;
    KP_VEC(extents) function_tables;
    struct kp_names paths;
};

static void add_extents(extents *table, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    /* Code that the linker discarded is left at address 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end)
            kp_vec_push(table, (struct extent){
                                   .start = start, .end = end, .die = *die, .functions = KP_NONE});
}

static int compare_extents(const void *left, const void *right)
{
    return KP_COMPARE(((const struct extent *)left)->start, ((const struct extent *)right)->start);
}

static struct extent *extent_at(const extents *table, uint64_t address)
{
    size_t below = kp_vec_count_up_to(table, start, address);

    if (!below || address >= table->at[below - 1].end)
        return NULL;
    return &table->at[below - 1];
}

struct kp_lines *kp_lines_create(struct kp_files *files)
{
    struct kp_lines *lines = KP_NEW(struct kp_lines);
    Dwarf_Die unit;

    lines->files = files;
    kp_dwarf_file_open(&lines->file, files);
    lines->split = kp_split_dwarf_create(files, &lines->file);
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(lines->file.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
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
    kp_split_dwarf_destroy(lines->split);
    kp_dwarf_file_release(&lines->file);
    free(lines);
}

bool kp_lines_exist(const struct kp_lines *lines)
{
    return lines->file.dwarf;
}

/* The unit at a location. `address` becomes the location's address in the DWARF. */
static struct extent *unit_at(struct kp_lines *lines, const char *section, uint64_t *address)
{
    if (!kp_lines_exist(lines) ||
        (lines->files->image->kind == KP_IMAGE_MODULE &&
         !kp_dwarf_file_module_address(&lines->file, section, *address, address)))
        return NULL;
    return extent_at(&lines->units, *address);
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
        Dwarf_Die whole = kp_split_dwarf_unit(lines->split, &unit->die);

        dwarf_getfuncs(&whole, add_function, &table, 0);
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
    if (*file == '/' || !directory || (*directory != '/' && kp_starts_with(file, directory)))
        return kp_names_keep(&lines->paths, file);
    KP_AUTO_FREE char *path = kp_format("%s/%s", directory, file);

    return kp_names_keep(&lines->paths, path);
}

/* libdw 0.188 looks for the target of DW_FORM_ref_sup4 in the wrong file (dwarf_formref_die.c). */
static Dwarf_Die *follow(const struct kp_lines *lines, Dwarf_Attribute *reference, Dwarf_Die *die)
{
    if (reference->form != DW_FORM_ref_sup4)
        return dwarf_formref_die(reference, die);
    struct kp_cursor value = kp_cursor_over(reference->valp, sizeof(uint32_t));

    return dwarf_offdie(lines->file.supplement, kp_cursor_u32(&value), die);
}

/* An attribute of a function, or else of the one that it is an instance or the definition of. */
static Dwarf_Attribute *inherited(const struct kp_lines *lines, Dwarf_Die die, unsigned name,
                                  Dwarf_Attribute *attribute)
{
    for (int steps = 0; steps < LONGEST_CHAIN_OF_ORIGINS; steps++) {
        if (dwarf_attr(&die, name, attribute))
            return attribute;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, attribute) &&
             !dwarf_attr(&die, DW_AT_specification, attribute)) ||
            !follow(lines, attribute, &die))
            break;
    }
    return NULL;
}

/* The unit whose table of files an attribute counts in. A split unit uses its skeleton's. */
static bool unit_with_files(const Dwarf_Attribute *attribute, const Dwarf_Die *skeleton,
                            Dwarf_Die *unit)
{
    uint8_t type;

    if (dwarf_cu_info(attribute->cu, NULL, &type, unit, NULL, NULL, NULL, NULL) != 0)
        return false;
    if (type == DW_UT_split_compile)
        *unit = *skeleton;
    return true;
}

/* `home` is the unit of the binary's own that `die` was reached from. */
static struct kp_position position_in(struct kp_lines *lines, const Dwarf_Die *home, Dwarf_Die *die,
                                      unsigned file_attribute, unsigned line_attribute)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files;
    Dwarf_Die unit;

    dwarf_formudata(inherited(lines, *die, line_attribute, &attribute), &line);
    if (dwarf_formudata(inherited(lines, *die, file_attribute, &attribute), &file) != 0 ||
        !unit_with_files(&attribute, home, &unit) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct kp_position){.file = "", .function = "", .line = 0};
    return (struct kp_position){.file =
                                    full_path(lines, &unit, dwarf_filesrc(files, file, NULL, NULL)),
                                .function = "",
                                .line = (uint32_t)line};
}

static const char *name_of(const struct kp_lines *lines, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;

    return kp_text_or(dwarf_formstring(inherited(lines, *die, DW_AT_name, &attribute)), "");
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

/* Adds the calls that were inlined at `address`, and returns the innermost function's name. */
static const char *add_call_sites(struct kp_lines *lines, struct extent *unit, uint64_t address,
                                  kp_positions *positions)
{
    struct extent *function = function_at(lines, unit, address);

    if (!function)
        return "";
    const char *name = name_of(lines, &function->die);

    for (Dwarf_Die scope = function->die, inner;
         positions->count < DEEPEST_SCOPE && find_inner_scope(&scope, address, &inner, 0);
         scope = inner) {
        kp_vec_insert(positions, 0,
                      position_in(lines, &unit->die, &inner, DW_AT_call_file, DW_AT_call_line));
        positions->at[0].function = name;
        name = name_of(lines, &inner);
    }
    return name;
}

void kp_lines_positions(struct kp_lines *lines, const char *section, uint64_t address,
                        kp_positions *positions)
{
    struct extent *unit = unit_at(lines, section, &address);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
    int number = 0;

    positions->count = 0;
    if (!line)
        return;
    const char *name = add_call_sites(lines, unit, address, positions);

    dwarf_lineno(line, &number);
    kp_vec_insert(
        positions, 0,
        (struct kp_position){.file = full_path(lines, &unit->die, dwarf_linesrc(line, NULL, NULL)),
                             .function = name,
                             .line = (uint32_t)number});
}

bool kp_lines_definition(struct kp_lines *lines, const char *section, uint64_t address,
                         struct kp_position *position)
{
    struct extent *unit = unit_at(lines, section, &address);
    struct extent *function = unit ? function_at(lines, unit, address) : NULL;

    if (!function)
        return false;
    *position = position_in(lines, &unit->die, &function->die, DW_AT_decl_file, DW_AT_decl_line);
    position->function = name_of(lines, &function->die);
    return position->line;
}

struct inlined_listing {
    struct kp_lines *lines;
    Dwarf_Die *unit;
    const char *unit_path;
    struct kp_strings *names;
};

static int list_if_inlined(Dwarf_Die *die, void *context)
{
    const struct inlined_listing *listing = context;
    size_t folder = (size_t)(kp_basename(listing->unit_path) - listing->unit_path);

    if (!dwarf_hasattr(die, DW_AT_inline) || dwarf_hasattr(die, DW_AT_declaration))
        return DWARF_CB_OK;
    struct kp_position definition =
        position_in(listing->lines, listing->unit, die, DW_AT_decl_file, DW_AT_decl_line);

    if (strncmp(definition.file, listing->unit_path, folder) == 0)
        kp_strings_add_new(listing->names, name_of(listing->lines, die));
    return DWARF_CB_OK;
}

void kp_lines_list_inlined(struct kp_lines *lines, struct kp_strings *names)
{
    Dwarf_Die unit;

    for (Dwarf_CU *at = NULL;
         dwarf_get_units(lines->file.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Die whole = kp_split_dwarf_unit(lines->split, &unit);
        struct inlined_listing listing = {.lines = lines,
                                          .unit = &unit,
                                          .unit_path =
                                              full_path(lines, &unit, dwarf_diename(&whole)),
                                          .names = names};

        dwarf_getfuncs(&whole, list_if_inlined, &listing, 0);
    }
    kp_strings_sort(names);
}

void kp_lines_visit_units(struct kp_lines *lines,
                          void (*visit)(void *context, const struct kp_extent *unit), void *context)
{
    KP_EACH(unit, &lines->units) {
        Dwarf_Die whole = kp_split_dwarf_unit(lines->split, &unit->die);
        struct kp_extent stretch = {.section = "",
                                    .offset = unit->start,
                                    .size = unit->end - unit->start,
                                    .file = full_path(lines, &unit->die, dwarf_diename(&whole))};

        if (*stretch.file && (lines->files->image->kind != KP_IMAGE_MODULE ||
                              kp_dwarf_file_module_location(&lines->file, unit->start,
                                                            &stretch.section, &stretch.offset)))
            visit(context, &stretch);
    }
}

struct kp_error *kp_lines_visit_companions(struct kp_lines *lines,
                                           const struct kp_companion_visitor *visitor)
{
    KP_TRY(kp_dwarf_file_visit_supplement(lines->files, visitor));
    return kp_split_dwarf_visit(lines->split, visitor);
}
