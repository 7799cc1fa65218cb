#include "base/readers.h"

#include <endian.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include "base/dir.h"
#include "base/file.h"
#include "base/text.h"

#define ACL_NAME "system.posix_acl_access"
#define DELETED " (deleted)"

static bool examine(int fd, const char *path, struct statx *status)
{
    return statx(fd, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_MNT_ID,
                 status) == 0;
}

/* `right` is S_IROTH for a file and S_IXOTH for a folder. An ACL may shut single users out. */
static void narrow(struct kp_readers *readers, const struct statx *status, const char *path,
                   unsigned right)
{
    unsigned for_all = right | right << 3 | right << 6;

    if ((status->stx_mode & for_all) == for_all && getxattr(path, ACL_NAME, NULL, 0) <= 0)
        return;
    bool owner_stays = readers->everyone || readers->user == status->stx_uid;

    *readers = (struct kp_readers){0};
    if (owner_stays && (status->stx_mode & right << 6))
        readers->user = status->stx_uid;
}

/* The kernel gives the path in the file's own mount namespace, where it may mean something else. */
static bool is_path_of(const struct statx *file, const char *path)
{
    KP_AUTO_FREE char *folder = kp_format("%.*s.", (int)(kp_basename(path) - path), path);
    struct statx here;

    if (file->stx_nlink && !kp_ends_with(path, DELETED))
        return examine(AT_FDCWD, path, &here) && here.stx_ino == file->stx_ino &&
               here.stx_dev_major == file->stx_dev_major &&
               here.stx_dev_minor == file->stx_dev_minor;
    return examine(AT_FDCWD, folder, &here) && (file->stx_mask & STATX_MNT_ID) &&
           here.stx_mnt_id == file->stx_mnt_id;
}

struct kp_readers kp_readers_of(int fd)
{
    KP_AUTO_FREE char *link = kp_format("/proc/self/fd/%d", fd);
    struct kp_readers readers = {.everyone = true};
    char path[PATH_MAX] = "";
    struct statx status;

    if (readlink(link, path, sizeof path - 1) <= 0 || !examine(fd, "", &status) ||
        !is_path_of(&status, path))
        return (struct kp_readers){0};
    narrow(&readers, &status, link, S_IROTH);
    for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
        *slash = '\0';
        if (!examine(AT_FDCWD, path, &status))
            return (struct kp_readers){0};
        narrow(&readers, &status, path, S_IXOTH);
    }
    return readers;
}

struct kp_readers kp_readers_of_path(const char *path)
{
    KP_AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);

    return kp_readers_of(fd);
}

static struct posix_acl_xattr_entry acl_entry(uint16_t tag, uint16_t rights, uint32_t id)
{
    return (struct posix_acl_xattr_entry){
        .e_tag = htole16(tag), .e_perm = htole16(rights), .e_id = htole32(id)};
}

/* What "setfacl -m u:USER:r" does. Giving the file away would take CAP_CHOWN. */
static void let_user_in(uid_t user, int copy)
{
    const uint32_t no_id = (uint32_t)ACL_UNDEFINED_ID;
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {.header.a_version = htole32(POSIX_ACL_XATTR_VERSION),
             .entries = {acl_entry(ACL_USER_OBJ, ACL_READ | ACL_WRITE, no_id),
                         acl_entry(ACL_USER, ACL_READ, user), acl_entry(ACL_GROUP_OBJ, 0, no_id),
                         acl_entry(ACL_MASK, ACL_READ, no_id), acl_entry(ACL_OTHER, 0, no_id)}};

    fsetxattr(copy, ACL_NAME, &acl, sizeof acl, 0);
}

void kp_readers_let_in(struct kp_readers readers, int copy)
{
    if (readers.everyone)
        fchmod(copy, 0640);
    else if (readers.user)
        let_user_in(readers.user, copy);
}

/* With an ACL, the group's bits show its mask. */
bool kp_readers_are_all_in(int dir, const char *copy)
{
    KP_AUTO_FD int fd = kp_dir_open(dir, copy, O_RDONLY);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IRGRP) &&
           fgetxattr(fd, ACL_NAME, NULL, 0) <= 0;
}
