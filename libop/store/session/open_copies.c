#include "store/session/open_copies.h"

#include "base/dir.h"
#include "image/program_symbols.h"
#include "store/format/file_names.h"
#include "store/session/kept.h"
#include "store/session/own_files.h"

static bool is_open_copy(int fd)
{
    char magic[SELFMAG];
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_mode & (S_IRGRP | S_IROTH)) &&
           kp_read_at(fd, magic, sizeof magic, 0) && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Format 1 knew nothing of a program's symbols, so its copies and snapshots have no suffix. */
static void keep_names(int dir, const char *name, int fd)
{
    KP_AUTO(kp_elf) file = NULL;
    KP_AUTO_SYMTAB struct kp_symtab table = {0};

    if (!kp_succeeded(kp_elf_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), name, &file)))
        return;
    struct kp_image image = {.kind = KP_IMAGE_USER, .id = file->id};

    if (!strchr(kp_basename(name), '-'))
        image.id =
            kp_build_id_from(file->id.bytes, KP_MIN(file->id.size, (size_t)KP_SHORT_BUILD_ID));
    if (kp_snapshot_exists(dir, &image))
        return;
    kp_program_symbols_read(file, &table);
    kp_error_destroy(kp_snapshot_save(dir, &image, &table));
}

static struct kp_error *close_copies_in(int dir, const char *folder)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_dir_list(dir, folder, &names);
    KP_EACH(last, &names) {
        KP_AUTO_FREE char *name = kp_format("%s/%s", folder, *last);
        KP_AUTO_FD int fd = kp_kept_may_be_copy(*last) ? kp_dir_open(dir, name, O_RDONLY) : -1;

        if (kp_equal(*last, KP_DAMAGED_FOLDER))
            KP_TRY(close_copies_in(dir, name));
        if (fd < 0 || !is_open_copy(fd))
            continue;
        if (kp_kept_is_program(*last) && !strstr(folder, KP_DAMAGED_FOLDER))
            keep_names(dir, name, fd);
        if (fchmod(fd, 0600) != 0)
            return kp_error_os(errno, "cannot close %s to other users", name);
    }
    return NULL;
}

struct kp_error *kp_close_open_copies(int dir)
{
    KP_AUTO_STRINGS struct kp_strings ids = {0};

    if (!kp_dir_is_shared(dir, "images"))
        return NULL;
    kp_dir_list(dir, "images", &ids);
    KP_EACH(id, &ids) {
        KP_AUTO_FREE char *folder = kp_format("images/%s", *id);

        if (kp_is_build_folder_name(*id))
            KP_TRY(close_copies_in(dir, folder));
    }
    return NULL;
}
