#include "board/shelf.h"

#include <sys/mman.h>

#include "base/dir.h"
#include "store/format/container.h"

/* A board would hold it in memory three times over. */
#define LARGEST_SENT_FILE (32U << 20)

/* Each question begins with its image. `rest` and `answer` may be NULL. */
static struct kp_error *ask(struct kp_link *desktop, enum kp_message_type type,
                            const struct kp_image *image, const struct kp_buf *rest,
                            struct kp_buf *answer)
{
    KP_AUTO_BUF struct kp_buf question = {0};

    kp_put_image(&question, image);
    if (rest)
        kp_buf_append(&question, rest->data, rest->size);
    return kp_link_ask(desktop, type, &question, answer);
}

static bool ask_whether(struct kp_link *desktop, enum kp_message_type type,
                        const struct kp_image *image)
{
    KP_AUTO_BUF struct kp_buf answer = {0};

    return kp_succeeded(ask(desktop, type, image, NULL, &answer)) && answer.size && *answer.data;
}

bool kp_shelf_has_names(struct kp_shelf shelf, const struct kp_image *image)
{
    if (shelf.desktop)
        return ask_whether(shelf.desktop, KP_MESSAGE_HAS_NAMES, image);
    return kp_snapshot_exists(shelf.dir, image);
}

struct kp_error *kp_shelf_load_names(struct kp_shelf shelf, const struct kp_image *image,
                                     struct kp_symtab *table)
{
    KP_AUTO_BUF struct kp_buf snapshot = {0};

    if (!shelf.desktop)
        return kp_snapshot_load(shelf.dir, image, table);
    KP_TRY(ask(shelf.desktop, KP_MESSAGE_LOAD_NAMES, image, NULL, &snapshot));
    if (kp_snapshot_decode(&snapshot, table))
        return NULL;
    kp_symtab_release(table);
    return kp_link_nonsense();
}

struct kp_error *kp_shelf_save_names(struct kp_shelf shelf, const struct kp_image *image,
                                     const struct kp_symtab *table)
{
    KP_AUTO_BUF struct kp_buf snapshot = {0};

    if (!shelf.desktop)
        return kp_snapshot_save(shelf.dir, image, table);
    kp_snapshot_encode(table, &snapshot);
    return ask(shelf.desktop, KP_MESSAGE_SAVE_NAMES, image, &snapshot, NULL);
}

bool kp_shelf_wants_file(struct kp_shelf shelf, const struct kp_image *image, bool at_hand)
{
    if (shelf.desktop)
        return ask_whether(shelf.desktop, KP_MESSAGE_WANTS_FILE, image);
    KP_AUTO_FREE char *name = kp_kept_name(image, KP_PART_CODE);

    return at_hand || (image->kind == KP_IMAGE_MODULE && !kp_dir_has(shelf.dir, name));
}

struct kp_error *kp_shelf_save_file(struct kp_shelf shelf, const struct kp_image *image,
                                    const struct kp_elf *file, struct kp_readers readers)
{
    KP_AUTO_BUF struct kp_buf bytes = {0};
    uint64_t size = kp_file_size(file->fd);

    if (!shelf.desktop)
        return kp_kept_add_for(shelf.dir, image, file, readers);
    if (size > LARGEST_SENT_FILE)
        return NULL;
    if (!kp_read_at(file->fd, kp_buf_reserve(&bytes, (size_t)size), (size_t)size, 0))
        return kp_error_os(errno, "cannot read %s", file->path);
    bytes.size = (size_t)size;
    return ask(shelf.desktop, KP_MESSAGE_SAVE_FILE, image, &bytes, NULL);
}

/* The file comes as offsets and pieces. Its debug info stays a hole, which takes no memory. */
static struct kp_elf *fetch_module(void *desktop, const struct kp_image *image)
{
    KP_AUTO_BUF struct kp_buf pieces = {0};
    KP_AUTO_FD int fd = memfd_create("module", MFD_CLOEXEC);
    struct kp_elf *file = NULL;

    if (image->kind != KP_IMAGE_MODULE ||
        !kp_succeeded(ask(desktop, KP_MESSAGE_FIND_MODULE, image, NULL, &pieces)))
        return NULL;
    for (struct kp_cursor cursor = kp_cursor_of(&pieces); cursor.left;) {
        off_t offset = (off_t)kp_cursor_varint(&cursor);
        struct kp_cursor piece = kp_cursor_blob(&cursor);

        if (pwrite(fd, piece.at, piece.left, offset) != (ssize_t)piece.left)
            return NULL;
    }
    kp_error_destroy(kp_elf_adopt(kp_take_fd(&fd), "", &file));
    if (file)
        file->has[KP_PART_DWARF] = false;
    return file;
}

struct kp_last_resort kp_shelf_last_resort(struct kp_link *desktop)
{
    return (struct kp_last_resort){.find = desktop ? fetch_module : NULL, .context = desktop};
}
