#include "image/elf_file.h"

#include "base/file.h"
#include "image/unpack.h"

static const char *section_name(const struct kp_elf *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, header->sh_name)
                           : NULL;

    return name ? name : "";
}

static void read_notes(struct kp_elf *file, uint64_t offset, uint64_t size)
{
    uint8_t notes[4096];

    size = KP_MIN(size, sizeof notes);
    if (!file->id.size && kp_read_at(file->fd, notes, size, offset))
        file->id = kp_build_id_in_notes(notes, size);
}

static void survey_sections(struct kp_elf *file)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = section_name(file, &header);
        if (header.sh_type == SHT_NOBITS || !header.sh_size)
            continue;
        if (header.sh_type == SHT_NOTE)
            read_notes(file, header.sh_offset, header.sh_size);
        file->has[KP_PART_CODE] |= (header.sh_flags & SHF_EXECINSTR) != 0;
        file->has[KP_PART_SYMBOLS] |= header.sh_type == SHT_SYMTAB;
        file->has[KP_PART_DWARF] |= kp_equal(name, ".debug_info") || kp_equal(name, ".zdebug_info");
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

static void survey_segments(struct kp_elf *file)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            read_notes(file, segment.p_offset, segment.p_filesz);
    if (file->id.size)
        return;
    uint64_t hash = kp_file_size(file->fd);
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            hash = hash_range(file->fd, hash, segment.p_offset, segment.p_filesz);
    file->id = kp_build_id_made_up(hash);
}

struct kp_error *kp_elf_adopt(int fd, const char *path, struct kp_elf **result)
{
    KP_AUTO(kp_elf) file = KP_NEW(struct kp_elf);

    file->path = kp_strdup(path);
    file->fd = fd;
    KP_TRY(kp_error_prefix(kp_unpack(&file->fd, KP_UNPACK_LIMIT), "cannot read %s", path));
    elf_version(EV_CURRENT);
    /* Read, not mapped: a build may truncate the file at any moment, which would be SIGBUS. */
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header))
        return kp_error_new("%s is not an ELF file", path);
    survey_sections(file);
    survey_segments(file);
    *result = KP_TAKE(file);
    return NULL;
}

struct kp_error *kp_elf_open(const char *path, struct kp_elf **result)
{
    int fd = kp_open_regular(path);

    return fd < 0 ? kp_error_os(errno, "cannot open %s", path) : kp_elf_adopt(fd, path, result);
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
        if (gelf_getshdr(section, header) && kp_equal(section_name(file, header), name))
            return section;
    return NULL;
}

const char *kp_elf_debug_link(const struct kp_elf *file)
{
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(kp_elf_section(file, ".gnu_debuglink", &header), NULL);

    return data && data->d_buf && memchr(data->d_buf, 0, data->d_size) ? kp_basename(data->d_buf)
                                                                       : NULL;
}

bool kp_elf_offset_to_address(const struct kp_elf *file, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}
