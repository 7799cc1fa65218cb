#include "board/build_tree.h"

#include <sys/mman.h>

#include "base/dir.h"
#include "store/format/container.h"
#include "store/session/kept.h"

#define LARGEST_KEPT_PROGRAM (UINT64_C(64) << 20)

bool kp_build_tree_is_asked(enum kp_message_type type)
{
    return type >= KP_MESSAGE_HAS_NAMES && type <= KP_MESSAGE_FIND_MODULE;
}

static struct kp_error *load_names(int dir, const struct kp_image *image, struct kp_buf *answer)
{
    KP_AUTO_SYMTAB struct kp_symtab table = {0};

    KP_TRY(kp_snapshot_load(dir, image, &table));
    kp_snapshot_encode(&table, answer);
    return NULL;
}

/* Earlier sessions may rely on a snapshot, so only a fuller one replaces it. */
static struct kp_error *save_names(int dir, const struct kp_image *image, struct kp_cursor rest)
{
    KP_AUTO_SYMTAB struct kp_symtab table = {0}, stored = {0};
    KP_AUTO_BUF struct kp_buf snapshot = {0};

    kp_buf_append(&snapshot, rest.at, rest.left);
    if (!kp_snapshot_decode(&snapshot, &table))
        return kp_link_nonsense();
    if (kp_succeeded(kp_snapshot_load(dir, image, &stored)) &&
        stored.symbols.count >= table.symbols.count)
        return NULL;
    return kp_snapshot_save(dir, image, &table);
}

/* The directories are listed afresh for a module, which may have been built since. */
static struct kp_elf *find(struct kp_search *search, const struct kp_image *image,
                           enum kp_part part)
{
    struct kp_elf *file = kp_search_find(search, image, part, NULL);

    if (file || image->kind != KP_IMAGE_MODULE || part != KP_PART_CODE)
        return file;
    search->under_directories.listed = false;
    return kp_search_find(search, image, part, NULL);
}

static struct kp_error *keep_from_tree(const struct kp_build_tree *tree,
                                       const struct kp_image *image)
{
    for (enum kp_part part = KP_PART_CODE; part < KP_PARTS; part++) {
        KP_AUTO(kp_elf) file = find(tree->search, image, part);

        if (!file ||
            (image->kind != KP_IMAGE_MODULE && kp_file_size(file->fd) > LARGEST_KEPT_PROGRAM))
            continue;
        KP_TRY(kp_kept_add(tree->dir, image, file));
        if (file->has[KP_PART_DWARF])
            break;
    }
    return NULL;
}

static struct kp_error *want_file(const struct kp_build_tree *tree, const struct kp_image *image,
                                  struct kp_buf *answer)
{
    KP_AUTO_FREE char *name = kp_kept_name(image, KP_PART_CODE);

    KP_TRY(keep_from_tree(tree, image));
    kp_buf_u8(answer, image->kind == KP_IMAGE_MODULE && !kp_dir_has(tree->dir, name));
    return NULL;
}

static struct kp_error *save_file(int dir, const struct kp_image *image, struct kp_cursor rest)
{
    KP_AUTO_FD int fd = memfd_create("module", MFD_CLOEXEC);
    KP_AUTO(kp_elf) file = NULL;

    if (fd < 0 || !kp_write_all(fd, rest.at, rest.left))
        return kp_error_os(errno, "cannot take in the file of %s", image->name);
    KP_TRY(kp_elf_adopt_mapped(kp_take_fd(&fd), image->name, &file));
    if (image->kind != KP_IMAGE_MODULE || !kp_build_id_equal(&file->id, &image->id))
        return kp_link_nonsense();
    return kp_kept_add_for(dir, image, file, (struct kp_readers){0});
}

static void put_piece(struct kp_buf *out, const struct kp_elf *file, uint64_t offset, uint64_t size)
{
    KP_AUTO_BUF struct kp_buf piece = {0};

    if (size > KP_LARGEST_MESSAGE / 4 ||
        !kp_read_at(file->fd, kp_buf_reserve(&piece, (size_t)size), (size_t)size, offset))
        return;
    kp_buf_varint(out, offset);
    kp_buf_blob(out, piece.data, (size_t)size);
}

static void put_without_debug_info(struct kp_buf *out, const struct kp_elf *file)
{
    const GElf_Ehdr *header = &file->header;
    GElf_Shdr section;

    put_piece(out, file, 0, header->e_ehsize);
    put_piece(out, file, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &section);)
        if (section.sh_type != SHT_NOBITS &&
            !strstr(kp_elf_section_name(file, &section), ".debug_"))
            put_piece(out, file, section.sh_offset, section.sh_size);
    put_piece(out, file, kp_file_size(file->fd) - 1, 1);
}

/* Only a module leaves this machine, and only to a board that knows its build id. */
static struct kp_error *find_module(struct kp_search *search, const struct kp_image *image,
                                    struct kp_buf *answer)
{
    KP_AUTO(kp_elf) file = find(search, image, KP_PART_CODE);

    if (!file || !kp_elf_section(file, ".modinfo", &(GElf_Shdr){0}))
        return kp_error_with_code(kp_error_new("the desktop has no such module"), ENOENT);
    put_without_debug_info(answer, file);
    return NULL;
}

struct kp_error *kp_build_tree_answer(const struct kp_build_tree *tree,
                                      const struct kp_message *question, struct kp_buf *answer)
{
    struct kp_cursor rest = kp_cursor_of(&question->body);
    KP_CLEANUP(kp_image_release) struct kp_image image = kp_get_image(&rest);

    if (rest.failed || !image.id.size || image.kind == KP_IMAGE_LABEL ||
        (tree->dir < 0 && question->type != KP_MESSAGE_FIND_MODULE))
        return kp_link_nonsense();
    switch (question->type) {
    case KP_MESSAGE_HAS_NAMES:
        kp_buf_u8(answer, kp_snapshot_exists(tree->dir, &image));
        return NULL;
    case KP_MESSAGE_LOAD_NAMES:
        return load_names(tree->dir, &image, answer);
    case KP_MESSAGE_SAVE_NAMES:
        return save_names(tree->dir, &image, rest);
    case KP_MESSAGE_WANTS_FILE:
        return want_file(tree, &image, answer);
    case KP_MESSAGE_SAVE_FILE:
        return save_file(tree->dir, &image, rest);
    default:
        return find_module(tree->search, &image, answer);
    }
}
