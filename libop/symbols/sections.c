#include "symbols/sections.h"

#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"
#include "image/unpack.h"

/* ELFCOMPRESS_ZSTD. elfutils reads it only from 0.189, and Debian 12 has 0.188. */
enum {
    COMPRESSED_WITH_ZSTD = 2
};

static bool inflate_into(struct kp_buf *bytes, const GElf_Chdr *how, struct kp_cursor packed)
{
    if (packed.failed || how->ch_size > KP_UNPACK_LIMIT)
        return false;
    uLongf size = (uLongf)how->ch_size;
    uint8_t *to = kp_buf_reserve(bytes, size);
    bool whole = false;

    if (how->ch_type == COMPRESSED_WITH_ZSTD)
        whole = ZSTD_decompress(to, size, packed.at, packed.left) == size;
    else if (how->ch_type == ELFCOMPRESS_ZLIB)
        whole = uncompress(to, &size, packed.at, packed.left) == Z_OK;
    if (whole)
        bytes->size += size;
    return whole;
}

static bool unpack_section(const struct kp_elf *file, Elf_Scn *section, const GElf_Shdr *header,
                           struct kp_cursor raw, struct kp_buf *bytes)
{
    GElf_Chdr how = {.ch_type = ELFCOMPRESS_ZLIB};

    if (header->sh_flags & SHF_COMPRESSED) {
        kp_cursor_take(&raw, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
        return gelf_getchdr(section, &how) && inflate_into(bytes, &how, raw);
    }
    if (kp_starts_with(kp_elf_section_name(file, header), ".zdebug")) {
        kp_cursor_take(&raw, strlen("ZLIB"));
        how.ch_size = __builtin_bswap64(kp_cursor_u64(&raw));
        return inflate_into(bytes, &how, raw);
    }
    kp_buf_append(bytes, raw.at, raw.left);
    return true;
}

struct kp_error *kp_section_read(const struct kp_elf *file, Elf_Scn *section, struct kp_buf *bytes)
{
    GElf_Shdr header;
    Elf_Data *data = gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;

    if (!data)
        return kp_error_new("cannot read %s: %s", file->path, elf_errmsg(-1));
    if (data->d_buf &&
        !unpack_section(file, section, &header, kp_cursor_over(data->d_buf, data->d_size), bytes))
        return kp_error_new("cannot read %s: its compressed section %s is damaged, or over %s",
                            file->path, kp_elf_section_name(file, &header),
                            kp_size_text(KP_UNPACK_LIMIT).text);
    return NULL;
}

bool kp_sections_use_zstd(const struct kp_elf *file)
{
    GElf_Shdr header;
    uint32_t type; /* it comes first in both classes of Chdr */

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED) &&
            kp_read_at(file->fd, &type, sizeof type, header.sh_offset) &&
            le32toh(type) == COMPRESSED_WITH_ZSTD)
            return true;
    return false;
}

struct kp_buf *kp_sections_get(struct kp_sections *sections, const char *name)
{
    KP_EACH(section, sections)
        if (kp_equal(section->name, name))
            return &section->bytes;
    kp_vec_push(sections,
                (struct kp_section){.name = kp_strdup(name), .header = {.sh_type = SHT_PROGBITS}});
    return &kp_vec_last(sections)->bytes;
}

struct kp_error *kp_sections_copy_debug_file(struct kp_sections *sections,
                                             const struct kp_elf *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        struct kp_section *copy = kp_vec_add(sections);

        gelf_getshdr(section, &copy->header);
        const char *name = kp_elf_section_name(file, &copy->header);

        copy->name = kp_starts_with(name, ".zdebug") ? kp_format(".%s", name + 2) : kp_strdup(name);
        copy->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        if ((copy->header.sh_flags & SHF_ALLOC) && copy->header.sh_type != SHT_NOTE)
            copy->header.sh_type = SHT_NOBITS;
        if (copy->header.sh_type != SHT_NOBITS)
            KP_TRY(kp_section_read(file, section, &copy->bytes));
    }
    return NULL;
}

static bool add_section(Elf *elf, const struct kp_section *from, size_t name)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    GElf_Shdr header = from->header;

    header.sh_name = (GElf_Word)name;
    if (!data)
        return false;
    data->d_buf = from->bytes.data;
    data->d_size = header.sh_type == SHT_NOBITS ? (size_t)header.sh_size : from->bytes.size;
    data->d_align = 1;
    return gelf_update_shdr(section, &header);
}

static bool write_sections(Elf *elf, const struct kp_sections *sections, const GElf_Ehdr *model)
{
    KP_AUTO_BUF struct kp_buf names = {0};
    GElf_Ehdr header = {.e_type = model->e_type,
                        .e_machine = model->e_machine,
                        .e_version = EV_CURRENT,
                        .e_flags = model->e_flags,
                        .e_shstrndx = (GElf_Half)KP_MIN(sections->count + 1, SHN_XINDEX)};
    bool sound = gelf_newehdr(elf, model->e_ident[EI_CLASS]);

    memcpy(header.e_ident, model->e_ident, sizeof header.e_ident);
    kp_buf_append(&names, "\0.shstrtab", sizeof "\0.shstrtab");
    KP_EACH(section, sections) {
        sound = sound && add_section(elf, section, names.size);
        kp_buf_append(&names, section->name, strlen(section->name) + 1);
    }
    return sound && sections->count + 1 < SHN_LORESERVE &&
           add_section(elf,
                       &(struct kp_section){
                           .name = NULL, .header = {.sh_type = SHT_STRTAB}, .bytes = names},
                       1) &&
           gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) >= 0;
}

struct kp_error *kp_sections_write(const struct kp_sections *sections, const GElf_Ehdr *model,
                                   int *fd)
{
    KP_AUTO_FD int file = memfd_create("kprof", MFD_CLOEXEC);

    if (file < 0)
        return kp_error_os(errno, "cannot make a memory file");
    Elf *elf = elf_begin(file, ELF_C_WRITE, NULL);
    bool written = elf && write_sections(elf, sections, model);

    elf_end(elf);
    if (!written)
        return kp_error_new("cannot write a memory file: %s", elf_errmsg(-1));
    *fd = kp_take_fd(&file);
    return NULL;
}

void kp_sections_release(struct kp_sections *sections)
{
    KP_EACH(section, sections) {
        free(section->name);
        kp_buf_release(&section->bytes);
    }
    kp_vec_release(sections);
}

bool kp_relocation_get(Elf_Data *table, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;

    if (table && table->d_type == ELF_T_RELA)
        return gelf_getrela(table, index, relocation);
    if (!gelf_getrel(table, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}
