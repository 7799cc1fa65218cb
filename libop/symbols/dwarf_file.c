#include "symbols/dwarf_file.h"

#include <assert.h>

#include "base/file.h"
#include "symbols/sections.h"

struct kp_error *kp_dwarf_begin(int fd, Dwarf **dwarf)
{
    if (!(*dwarf = dwarf_begin(fd, DWARF_C_READ)))
        return kp_error_new("%s", dwarf_errmsg(-1));
    if (elf_cntl(dwarf_getelf(*dwarf), ELF_C_FDREAD) == 0)
        return NULL;
    dwarf_end(KP_TAKE(*dwarf));
    return kp_error_new("%s", elf_errmsg(-1));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libdwfl's. */
static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)found;
    return -1;
}

/* This lays a module's sections out, all of which start at 0 in the file, and relocates. */
static struct kp_error *begin_module(struct kp_dwarf_file *dwarf, int fd)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_nothing,
                                             .section_address = dwfl_offline_section_address};
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    Dwarf_Addr bias;

    if (own < 0)
        return kp_error_os(errno, "cannot open it again");
    dwarf->relocator = kp_allocated(dwfl_begin(&callbacks));
    Dwfl_Module *module = dwfl_report_offline(dwarf->relocator, "image", dwarf->path, own);

    if (!module)
        close(own);
    dwfl_report_end(dwarf->relocator, NULL, NULL);
    dwarf->dwarf = module ? dwfl_module_getdwarf(module, &bias) : NULL;
    if (!dwarf->dwarf)
        return kp_error_new("%s", dwfl_errmsg(-1));
    return NULL;
}

static struct kp_error *begin_main(struct kp_dwarf_file *dwarf, const struct kp_elf *file)
{
    KP_AUTO_FD int unpacked = -1;

    if (kp_sections_use_zstd(file)) {
        KP_AUTO_SECTIONS struct kp_sections sections = {0};

        KP_TRY(kp_sections_copy_debug_file(&sections, file));
        KP_TRY(kp_sections_write(&sections, &file->header, &unpacked));
    }
    int fd = unpacked >= 0 ? unpacked : file->fd;

    struct kp_error *error;

    if (file->header.e_type == ET_REL)
        error = begin_module(dwarf, fd);
    else
        error = kp_dwarf_begin(fd, &dwarf->dwarf);
    return kp_error_prefix(error, "cannot read the debug info in %s", file->path);
}

static char *supplement_kept_name(const struct kp_image *image)
{
    return kp_format("images/%s/debug/supplement", kp_build_id_text(&image->id).text);
}

/* A relative path counts from the debug file itself, and not from a link in .build-id/ to it. */
static char *supplement_path(const char *beside, const char *named)
{
    KP_AUTO_FREE char *real = kp_absolute_path(beside);

    if (*named == '/')
        return kp_strdup(named);
    return kp_format("%.*s%s", (int)(kp_basename(real) - real), real, named);
}

static struct kp_elf *find_supplement(struct kp_files *files, const struct kp_elf *file,
                                      const char *named, const struct kp_build_id *id)
{
    KP_AUTO_FREE char *kept_name = supplement_kept_name(files->image);
    KP_AUTO(kp_elf) kept = kp_finder_open_kept(files->finder, files->image, kept_name);
    const char *starts[] = {file->path, files->image->path};
    struct kp_image wanted = {
        .kind = KP_IMAGE_USER, .id = *id, .name = (char *)kp_basename(named), .path = ""};

    if (kept && kp_build_id_equal(&kept->id, id))
        return KP_TAKE(kept);
    for (size_t i = 0; i < KP_COUNT(starts); i++) {
        KP_AUTO_FREE char *path = supplement_path(starts[i], named);
        struct kp_elf *found = kp_finder_find(
            files->finder,
            &(struct kp_image){.kind = wanted.kind, .id = *id, .name = wanted.name, .path = path},
            KP_PART_DWARF, NULL);

        if (found)
            return found;
    }
    return kp_finder_download(files->finder, &wanted, KP_PART_DWARF);
}

/* NULL also if `file` needs none. Otherwise it warns. */
static struct kp_elf *open_supplement(struct kp_files *files, const struct kp_elf *file)
{
    struct kp_build_id id;
    const char *named = kp_elf_supplement(file, &id);
    struct kp_elf *found = named ? find_supplement(files, file, named, &id) : NULL;

    if (named && !found)
        kp_files_warn(files, kp_error_new("part of its debug info was moved by dwz to %s (build "
                                          "%.8s), which was not found; give its directory with -p",
                                          named, kp_build_id_text(&id).text));
    return found;
}

/*
 * libdw gets a supplement even where none was found, since it would otherwise open the named file
 * itself without checking its id (dwarf_getalt.c). And it takes only a file with a line section.
 */
static struct kp_error *attach_supplement(struct kp_dwarf_file *dwarf, const struct kp_elf *found)
{
    KP_AUTO_SECTIONS struct kp_sections sections = {0};
    KP_AUTO_FD int fd = -1;

    if (found)
        KP_TRY(kp_sections_copy_debug_file(&sections, found));
    kp_buf_u8(kp_sections_get(&sections, ".debug_line"), 0);
    KP_TRY(kp_sections_write(&sections, &dwarf->header, &fd));
    KP_TRY(kp_error_prefix(kp_dwarf_begin(fd, &dwarf->supplement), "cannot read what dwz shares"));
    dwarf_setalt(dwarf->dwarf, dwarf->supplement);
    return NULL;
}

static struct kp_error *begin_all(struct kp_dwarf_file *dwarf, struct kp_files *files,
                                  const struct kp_elf *file)
{
    struct kp_build_id id;

    dwarf->path = kp_strdup(file->path);
    dwarf->header = file->header;
    KP_TRY(begin_main(dwarf, file));
    if (!kp_elf_supplement(file, &id))
        return NULL;
    KP_AUTO(kp_elf) supplement = open_supplement(files, file);

    return attach_supplement(dwarf, supplement);
}

void kp_dwarf_file_open(struct kp_dwarf_file *dwarf, struct kp_files *files)
{
    assert(!dwarf->dwarf && !dwarf->path);
    const struct kp_elf *file = kp_files_get(files, KP_PART_DWARF);
    struct kp_error *error = file ? begin_all(dwarf, files, file) : NULL;

    if (error)
        kp_dwarf_file_release(dwarf);
    kp_files_warn(files, error);
}

void kp_dwarf_file_release(struct kp_dwarf_file *dwarf)
{
    if (dwarf->relocator)
        dwfl_end(dwarf->relocator);
    else
        dwarf_end(dwarf->dwarf);
    dwarf_end(dwarf->supplement);
    free(dwarf->path);
    *dwarf = (struct kp_dwarf_file){0};
}

static Elf_Scn *section_of(const struct kp_dwarf_file *dwarf, const char *name, GElf_Shdr *header)
{
    return kp_elf_section(&(struct kp_elf){.elf = dwarf_getelf(dwarf->dwarf)}, name, header);
}

bool kp_dwarf_file_module_address(const struct kp_dwarf_file *dwarf, const char *section,
                                  uint64_t offset, uint64_t *address)
{
    GElf_Shdr header;

    if (!section_of(dwarf, section, &header) || offset >= header.sh_size)
        return false;
    *address = header.sh_addr + offset;
    return true;
}

bool kp_dwarf_file_module_location(const struct kp_dwarf_file *dwarf, uint64_t address,
                                   const char **section, uint64_t *offset)
{
    const struct kp_elf file = {.elf = dwarf_getelf(dwarf->dwarf)};
    GElf_Shdr header;

    for (Elf_Scn *at = NULL; (at = elf_nextscn(file.elf, at));) {
        if (!gelf_getshdr(at, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            address - header.sh_addr >= header.sh_size)
            continue;
        *section = kp_elf_section_name(&file, &header);
        *offset = address - header.sh_addr;
        return true;
    }
    return false;
}

struct kp_cursor kp_dwarf_file_section(const struct kp_dwarf_file *dwarf, const char *name)
{
    KP_AUTO_FREE char *packed_name = kp_format(".z%s", name + 1);
    GElf_Shdr header;
    Elf_Scn *section = section_of(dwarf, name, &header);

    if (!section)
        section = section_of(dwarf, packed_name, &header);
    Elf_Data *data = elf_getdata(section, NULL);

    if (!data || !data->d_buf)
        return kp_cursor_over(NULL, 0);
    return kp_cursor_over(data->d_buf, data->d_size);
}

struct kp_error *kp_dwarf_file_visit_supplement(struct kp_files *files,
                                                const struct kp_companion_visitor *visitor)
{
    const struct kp_elf *file = kp_files_get(files, KP_PART_DWARF);

    if (!file)
        return NULL;
    KP_AUTO(kp_elf) found = open_supplement(files, file);
    KP_AUTO_FREE char *name = supplement_kept_name(files->image);

    if (!found)
        return NULL;
    return visitor->visit(
        visitor->context,
        &(struct kp_companion){.kept_name = name, .path = found->path, .fd = found->fd});
}
