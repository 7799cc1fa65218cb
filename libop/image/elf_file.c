#include "image/elf_file.h"

#include <pthread.h>
#include <zlib.h>

#include "base/file.h"
#include "image/unpack.h"

/* The daemon reads the symbols of whatever users run. Larger tables count as not known. */
#define LARGEST_SUMMARIZED_TABLE (32U << 20)

const char *kp_elf_section_name(const struct kp_elf *file, const GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    return kp_text_or(elf_strptr(file->elf, names, header->sh_name), "");
}

static void read_notes(struct kp_elf *file, uint64_t offset, uint64_t size)
{
    uint8_t notes[4096];

    size = KP_MIN(size, sizeof notes);
    if (!file->id.size && kp_read_at(file->fd, notes, (size_t)size, offset))
        file->id = kp_build_id_in_notes(notes, (size_t)size);
}

/* What programs share through dwz may be strings alone. */
static bool is_dwarf(const char *name)
{
    return kp_equal(name, ".debug_info") || kp_equal(name, ".zdebug_info") ||
           kp_equal(name, ".debug_str");
}

static void survey_sections(struct kp_elf *file)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = kp_elf_section_name(file, &header);
        if (header.sh_type == SHT_NOBITS || !header.sh_size)
            continue;
        if (header.sh_type == SHT_NOTE)
            read_notes(file, header.sh_offset, header.sh_size);
        file->has[KP_PART_CODE] |= (header.sh_flags & SHF_EXECINSTR) != 0;
        file->has[KP_PART_SYMBOLS] |= header.sh_type == SHT_SYMTAB;
        file->has[KP_PART_DWARF] |= is_dwarf(name);
    }
}

static uint64_t hash_range(int fd, uint64_t hash, uint64_t offset, uint64_t size)
{
    uint8_t chunk[1 << 15];

    for (size_t part; size; size -= part, offset += part) {
        part = (size_t)KP_MIN(size, sizeof chunk);
        if (!kp_read_at(fd, chunk, part, offset))
            break;
        hash = kp_hash_bytes(hash, chunk, part);
    }
    return hash;
}

static struct kp_build_id id_from_code(const struct kp_elf *file)
{
    uint64_t hash = kp_file_size(file->fd);
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            hash = hash_range(file->fd, hash, segment.p_offset, segment.p_filesz);
    return kp_build_id_made_up(hash);
}

static struct kp_cursor small_section(const struct kp_elf *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = kp_elf_section(file, name, &header);
    Elf_Data *data = NULL;

    if (section && header.sh_size <= LARGEST_SUMMARIZED_TABLE)
        data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return kp_cursor_over(NULL, 0);
    return kp_cursor_over(data->d_buf, data->d_size);
}

/* NULL if it has no end. */
static const char *take_string(struct kp_cursor *cursor)
{
    const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;

    if (!end)
        return NULL;
    return (const char *)kp_cursor_take(cursor, (uint64_t)(end - cursor->at) + 1);
}

/* DWARF 5, section 7.3.6. The supplementary file itself has the same section, with no name. */
static const char *read_debug_sup(const struct kp_elf *file, struct kp_build_id *id)
{
    struct kp_cursor cursor = small_section(file, ".debug_sup");

    kp_cursor_take(&cursor, 3);
    const char *name = take_string(&cursor);
    struct kp_cursor checksum = kp_cursor_blob(&cursor);

    *id = kp_build_id_from(checksum.at, checksum.left);
    return name;
}

static void find_id(struct kp_elf *file)
{
    GElf_Phdr segment;
    struct kp_build_id checksum;
    const char *supplement = read_debug_sup(file, &checksum);

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            read_notes(file, segment.p_offset, segment.p_filesz);
    if (supplement && !*supplement)
        file->id = checksum;
    if (!file->id.size)
        file->id = id_from_code(file);
}

static bool may_name_code(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);

    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

/* A sum, since objcopy and strip may reorder the table. */
static void summarize_table(struct kp_elf *file, Elf_Data *symbols, Elf_Data *names)
{
    uint64_t sum = 0;
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (!may_name_code(&symbol) || symbol.st_name >= names->d_size)
            continue;
        const char *name = (const char *)names->d_buf + symbol.st_name;
        size_t length = strnlen(name, KP_MIN(names->d_size - symbol.st_name, (size_t)1024));

        sum += kp_hash_bytes(kp_hash_mix(1, symbol.st_value), name, length);
        file->id.symbol_count++;
    }
    file->id.symbol_hash = sum | 1;
}

/* A stripped program's names are those that its debug link or its MiniDebugInfo leads to. */
static void summarize_links(struct kp_elf *file)
{
    struct kp_cursor link = small_section(file, ".gnu_debuglink"),
                     mini = small_section(file, ".gnu_debugdata");
    uint64_t hash = 0;

    if (link.left)
        hash = kp_hash_bytes(hash, link.at, link.left);
    if (mini.left)
        hash = kp_hash_bytes(hash, mini.at, mini.left);
    file->id.symbol_hash = hash | 1;
}

static void summarize_symbols(struct kp_elf *file)
{
    GElf_Shdr header, names_header;
    Elf_Scn *table = kp_elf_section_of_type(file, SHT_SYMTAB, &header);
    Elf_Scn *names = table ? elf_getscn(file->elf, header.sh_link) : NULL;

    if (!table) {
        summarize_links(file);
        return;
    }
    if (!gelf_getshdr(names, &names_header) || header.sh_size > LARGEST_SUMMARIZED_TABLE ||
        names_header.sh_size > LARGEST_SUMMARIZED_TABLE)
        return;
    Elf_Data *symbols = elf_getdata(table, NULL), *text = elf_rawdata(names, NULL);

    if (symbols && text && text->d_buf)
        summarize_table(file, symbols, text);
}

static void set_up_libelf(void)
{
    elf_version(EV_CURRENT);
}

static struct kp_error *survey(struct kp_elf *file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT; /* it writes a global, and threads open files */

    pthread_once(&once, set_up_libelf);
    errno = 0;
    /* Read, not mapped: a build may truncate the file at any moment, which would be SIGBUS. */
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    bool is_elf = file->elf && gelf_getehdr(file->elf, &file->header);

    if (is_elf) {
        survey_sections(file);
        find_id(file);
    }
    if (is_elf && file->header.e_type != ET_REL)
        summarize_symbols(file);
    /* libelf's calls only say that they failed, as they do at the end of a table. */
    if (errno == ENOMEM || errno == EIO)
        return kp_error_os(errno, "cannot read %s", file->path);
    if (!is_elf)
        return kp_error_with_code(kp_error_new("%s is not an ELF file", file->path), ENOEXEC);
    return NULL;
}

/* Linkers put the section headers last. */
static bool is_truncated(const struct kp_elf *file)
{
    uint64_t size = kp_file_size(file->fd), headers = file->header.e_shoff;

    return headers > size ||
           (uint64_t)file->header.e_shnum * file->header.e_shentsize > size - headers;
}

struct kp_error *kp_elf_adopt_mapped(int fd, const char *path, struct kp_elf **result)
{
    KP_AUTO(kp_elf) file = KP_NEW(struct kp_elf);

    file->path = kp_strdup(path);
    file->fd = fd;
    KP_TRY(survey(file));
    *result = KP_TAKE(file);
    return NULL;
}

struct kp_error *kp_elf_adopt(int fd, const char *path, struct kp_elf **result)
{
    KP_AUTO_FD int plain = fd;
    KP_AUTO(kp_elf) file = NULL;

    KP_TRY(kp_error_prefix(kp_unpack(&plain, KP_UNPACK_LIMIT), "cannot read %s", path));
    KP_TRY(kp_elf_adopt_mapped(kp_take_fd(&plain), path, &file));
    if (is_truncated(file))
        return kp_error_new("cannot read %s: it is truncated", path);
    *result = KP_TAKE(file);
    return NULL;
}

struct kp_error *kp_elf_open(const char *path, struct kp_elf **result)
{
    int fd = kp_open_regular(path);

    if (fd < 0)
        return kp_error_os(errno, "cannot open %s", path);
    return kp_elf_adopt(fd, path, result);
}

void kp_elf_destroy(struct kp_elf *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    kp_close(&file->fd);
    free(file->path);
    free(file);
}

struct kp_elf *kp_elf_open_build(const char *path, const struct kp_build_id *id)
{
    KP_AUTO(kp_elf) file = NULL;

    if (!kp_succeeded(kp_elf_open(path, &file)) || !file || !kp_build_id_equal(&file->id, id))
        return NULL;
    return KP_TAKE(file);
}

Elf_Scn *kp_elf_section(const struct kp_elf *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && kp_equal(kp_elf_section_name(file, header), name))
            return section;
    return NULL;
}

Elf_Scn *kp_elf_section_of_type(const struct kp_elf *file, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

const char *kp_elf_debug_link(const struct kp_elf *file)
{
    struct kp_cursor link = small_section(file, ".gnu_debuglink");
    const char *name = take_string(&link);

    if (!name)
        return NULL;
    return kp_nonempty_or(kp_basename(name), NULL);
}

bool kp_elf_is_linked_from(const struct kp_elf *debug, const struct kp_elf *code)
{
    struct kp_cursor link = small_section(code, ".gnu_debuglink");
    uint8_t chunk[1 << 15];
    uLong sum = 0;

    kp_cursor_take(&link, link.left - sizeof(uint32_t));
    uint32_t wanted = kp_cursor_u32(&link);

    for (uint64_t at = 0, size = kp_file_size(debug->fd); !link.failed && at < size;
         at += sizeof chunk) {
        size_t part = (size_t)KP_MIN(size - at, sizeof chunk);

        if (!kp_read_at(debug->fd, chunk, part, at))
            return false;
        sum = crc32_z(sum, chunk, part);
    }
    return !link.failed && sum == wanted;
}

const char *kp_elf_supplement(const struct kp_elf *file, struct kp_build_id *id)
{
    struct kp_cursor link = small_section(file, ".gnu_debugaltlink");
    const char *name = take_string(&link);

    *id = kp_build_id_from(link.at, link.left);
    if (!name)
        name = read_debug_sup(file, id);
    return kp_nonempty_or(name, NULL);
}

void kp_elf_segments(const struct kp_elf *file, struct kp_segments *segments)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            kp_vec_push(segments, (struct kp_segment){.offset = segment.p_offset,
                                                      .address = segment.p_vaddr,
                                                      .size = segment.p_filesz});
}

bool kp_segments_address(const struct kp_segments *segments, uint64_t offset, uint64_t *address)
{
    KP_EACH(segment, segments) {
        if (offset - segment->offset < segment->size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

bool kp_segments_offset(const struct kp_segments *segments, uint64_t address, uint64_t *offset)
{
    KP_EACH(segment, segments) {
        if (address - segment->address < segment->size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}
