#include "symbols/dwo.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/file.h"

#define INDEX ".debug_cu_index"
#define STRINGS ".debug_str.dwo"
#define STRING_OFFSETS ".debug_str_offsets.dwo"

/* What functions and inlined frames need. Files and lines come from the skeleton's table. */
static const struct {
    const char *name;
    uint32_t column; /* in a package's index */
} parts[] = {{".debug_info.dwo", DW_SECT_INFO},
             {".debug_abbrev.dwo", DW_SECT_ABBREV},
             {STRING_OFFSETS, DW_SECT_STR_OFFSETS},
             {".debug_rnglists.dwo", DW_SECT_RNGLISTS}};

/* The tables of a package's index: one row of `columns` offsets, and one of sizes, for a unit. */
struct package_row {
    uint32_t version, columns;
    struct kp_cursor kinds, offsets, sizes;
};

static bool is_needed(const char *name)
{
    for (size_t i = 0; i < KP_COUNT(parts); i++)
        if (kp_equal(name, parts[i].name))
            return true;
    return kp_equal(name, STRINGS) || kp_equal(name, INDEX);
}

struct kp_error *kp_dwo_read(struct kp_dwo *dwo, const struct kp_elf *file)
{
    GElf_Shdr header;

    dwo->header = file->header;
    dwo->path = kp_strdup(file->path);
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        const char *stored = kp_elf_section_name(file, &header);
        KP_AUTO_FREE char *name =
            kp_starts_with(stored, ".zdebug") ? kp_format(".%s", stored + 2) : kp_strdup(stored);

        if (is_needed(name))
            KP_TRY(kp_section_read(file, section, kp_sections_get(&dwo->sections, name)));
    }
    return NULL;
}

static struct kp_cursor contents(const struct kp_sections *sections, const char *name)
{
    KP_EACH(section, sections)
        if (kp_equal(section->name, name))
            return kp_cursor_over(section->bytes.data, section->bytes.size);
    return kp_cursor_over(NULL, 0);
}

static struct kp_cursor after(struct kp_cursor cursor, uint64_t size)
{
    kp_cursor_take(&cursor, size);
    return cursor;
}

static bool find_row(struct kp_cursor index, uint64_t id, struct package_row *row)
{
    row->version = kp_cursor_u32(&index) & 0xffff;
    row->columns = kp_cursor_u32(&index);
    uint64_t units = kp_cursor_u32(&index), slots = kp_cursor_u32(&index), number = 0;
    struct kp_cursor numbers = after(index, 8 * slots);

    row->kinds = after(numbers, 4 * slots);
    for (uint64_t slot = 0; slot < slots && !number && !numbers.failed; slot++) {
        uint32_t listed = kp_cursor_u32(&numbers);

        if (kp_cursor_u64(&index) == id)
            number = listed;
    }
    row->offsets = after(row->kinds, 4 * number * row->columns);
    row->sizes = after(row->offsets, 4 * units * row->columns);
    return number && !row->sizes.failed;
}

/* A package has one table of strings for all its units, which may be very large. */
static void copy_used_strings(struct kp_dwo *dwo, struct kp_sections *unit, size_t header_size)
{
    struct kp_cursor all = contents(&dwo->sections, STRINGS);
    KP_AUTO_BUF struct kp_buf used = {0};
    struct kp_buf *offsets = kp_sections_get(unit, STRING_OFFSETS);

    for (size_t at = header_size; at + sizeof(uint32_t) <= offsets->size; at += sizeof(uint32_t)) {
        struct kp_cursor entry = kp_cursor_over(offsets->data + at, sizeof(uint32_t));
        struct kp_cursor text = after(all, kp_cursor_u32(&entry));
        uint32_t moved = htole32((uint32_t)used.size);

        memcpy(offsets->data + at, &moved, sizeof moved);
        if (text.left)
            kp_buf_append(&used, text.at,
                          strnlen((const char *)text.at, KP_MIN(text.left, (size_t)4096)));
        kp_buf_u8(&used, 0);
    }
    kp_buf_append(kp_sections_get(unit, STRINGS), used.data, used.size);
}

static void copy_row(struct kp_dwo *dwo, struct package_row row, struct kp_sections *unit)
{
    for (uint32_t column = 0; column < KP_MIN(row.columns, 16U); column++) {
        uint32_t kind = kp_cursor_u32(&row.kinds), offset = kp_cursor_u32(&row.offsets),
                 size = kp_cursor_u32(&row.sizes);

        for (size_t i = 0; i < KP_COUNT(parts); i++) {
            struct kp_cursor from = after(contents(&dwo->sections, parts[i].name), offset);

            if (parts[i].column == kind && size <= from.left)
                kp_buf_append(kp_sections_get(unit, parts[i].name), from.at, size);
        }
    }
    copy_used_strings(dwo, unit, row.version >= 5 ? 8 : 0);
}

static bool has_unit(int fd, uint64_t wanted)
{
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    bool found = false;
    uint8_t type;
    uint64_t id;

    for (Dwarf_CU *unit = NULL;
         !found && dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;)
        found = type == DW_UT_split_compile &&
                dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == wanted;
    dwarf_end(dwarf);
    return found;
}

struct kp_error *kp_dwo_extract(struct kp_dwo *dwo, uint64_t id, int *fd)
{
    struct kp_cursor index = contents(&dwo->sections, INDEX);
    KP_AUTO_SECTIONS struct kp_sections unit = {0};
    KP_AUTO_FD int written = -1;
    struct package_row row;

    if (!dwo->path || (index.left && !find_row(index, id, &row)))
        return NULL;
    if (index.left)
        copy_row(dwo, row, &unit);
    KP_TRY(kp_sections_write(index.left ? &unit : &dwo->sections, &dwo->header, &written));
    if (has_unit(written, id))
        *fd = kp_take_fd(&written);
    return NULL;
}

void kp_dwo_release(struct kp_dwo *dwo)
{
    kp_sections_release(&dwo->sections);
    kp_replace_string(&dwo->path, NULL);
}
