#include "base/dir.h"

#include <assert.h>
#include <dirent.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static int enter_one(int dir, const char *name, bool create)
{
    if (kp_equal(name, "..")) {
        errno = EINVAL;
        return -1;
    }
    int fd = openat(dir, name, DIRECTORY_FLAGS);
    if (fd >= 0 || !create || errno != ENOENT)
        return fd;
    if ((mkdirat(dir, name, 0750) != 0 && errno != EEXIST) || fsync(dir) != 0)
        return -1;
    return openat(dir, name, DIRECTORY_FLAGS);
}

/* Part by part: openat2(RESOLVE_BENEATH) makes no directories, and came only in Linux 5.6. */
int kp_dir_enter(int dir, const char *name, bool create)
{
    KP_AUTO_FREE char *copy = kp_strdup(name);
    int fd = -1;

    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        int next = enter_one(fd < 0 ? dir : fd, kp_nonempty_or(part, "."), create);
        kp_close(&fd);
        if ((fd = next) < 0)
            break;
    }
    return fd;
}

static int enter_parent(int dir, const char *name, bool create)
{
    size_t length = (size_t)(kp_basename(name) - name);
    KP_AUTO_FREE char *parent = kp_strndup(name, length ? length - 1 : 0);

    return kp_dir_enter(dir, parent, create);
}

int kp_dir_open(int dir, const char *name, int flags)
{
    struct stat status;
    KP_AUTO_FD int parent = enter_parent(dir, name, flags & O_CREAT);

    if (parent < 0)
        return -1;
    KP_AUTO_FD int fd =
        openat(parent, kp_basename(name), flags | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0640);
    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    if (S_ISREG(status.st_mode))
        return kp_take_fd(&fd);
    errno = EINVAL;
    return -1;
}

static bool entry_status(int dir, const char *name, struct stat *status)
{
    KP_AUTO_FD int parent = enter_parent(dir, name, false);

    return parent >= 0 && fstatat(parent, kp_basename(name), status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool kp_dir_has(int dir, const char *name)
{
    struct stat status;

    return entry_status(dir, name, &status);
}

bool kp_dir_is_special(int dir, const char *name)
{
    struct stat status;

    return entry_status(dir, name, &status) && !S_ISREG(status.st_mode);
}

bool kp_dir_is_shared(int dir, const char *name)
{
    struct stat status;

    return entry_status(dir, name, &status) && (status.st_mode & (S_IXGRP | S_IXOTH));
}

uint64_t kp_dir_changed_at(int dir, const char *name)
{
    struct stat status;

    if (!entry_status(dir, name, &status))
        return KP_FOREVER;
    return (uint64_t)status.st_ctim.tv_sec * KP_SECOND + (uint64_t)status.st_ctim.tv_nsec;
}

bool kp_dir_list(int dir, const char *name, struct kp_strings *entries)
{
    KP_AUTO_FD int fd = kp_dir_enter(dir, name, false);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);

    if (!stream)
        return errno == ENOENT;
    kp_take_fd(&fd);
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));)
        if (!kp_equal(entry->d_name, ".") && !kp_equal(entry->d_name, ".."))
            kp_strings_add(entries, entry->d_name);
    int code = errno;

    closedir(stream);
    kp_strings_sort(entries);
    errno = code;
    return !code;
}

static bool remove_entry(int dir, const char *name, int flags)
{
    KP_AUTO_FD int parent = enter_parent(dir, name, false);

    return (parent >= 0 && unlinkat(parent, kp_basename(name), flags) == 0) || errno == ENOENT;
}

bool kp_dir_remove_file(int dir, const char *name)
{
    return remove_entry(dir, name, 0);
}

bool kp_dir_remove_empty(int dir, const char *name)
{
    return remove_entry(dir, name, AT_REMOVEDIR);
}

bool kp_dir_remove(int dir, const char *name)
{
    if (kp_dir_remove_file(dir, name))
        return true;
    if (errno != EISDIR)
        return false;
    KP_AUTO_STRINGS struct kp_strings entries = {0};
    KP_AUTO_FD int fd = kp_dir_enter(dir, name, false);

    kp_dir_list(fd, ".", &entries);
    KP_EACH(entry, &entries)
        kp_dir_remove(fd, *entry);
    return kp_dir_remove_empty(dir, name);
}

/* Not RENAME_NOREPLACE, which NFS and 9p refuse. */
bool kp_dir_move(int from_dir, const char *from, int to_dir, const char *to)
{
    KP_AUTO_FD int old_parent = enter_parent(from_dir, from, false);
    KP_AUTO_FD int new_parent = enter_parent(to_dir, to, true);

    if (old_parent < 0 || new_parent < 0)
        return false;
    if (kp_dir_has(to_dir, to)) {
        errno = EEXIST;
        return false;
    }
    return renameat(old_parent, kp_basename(from), new_parent, kp_basename(to)) == 0;
}

uint64_t kp_dir_size(int dir, const char *name)
{
    struct stat status;

    if (!entry_status(dir, name, &status))
        return 0;
    if (!S_ISDIR(status.st_mode))
        return (uint64_t)status.st_size;
    KP_AUTO_STRINGS struct kp_strings entries = {0};
    KP_AUTO_FD int fd = kp_dir_enter(dir, name, false);
    uint64_t size = 0;
    kp_dir_list(fd, ".", &entries);
    KP_EACH(entry, &entries)
        size += kp_dir_size(fd, *entry);
    return size;
}

bool kp_dir_sync_parent(int dir, const char *name)
{
    KP_AUTO_FD int parent = enter_parent(dir, name, false);

    return parent >= 0 && fsync(parent) == 0;
}

struct kp_error *kp_staged_open(struct kp_staged *staged, int dir, const char *name)
{
    assert(!staged->name);
    staged->name = kp_strdup(name);
    staged->temporary = kp_format(".%s.new", kp_basename(name));
    staged->fd = -1;
    staged->parent = enter_parent(dir, name, true);
    if (staged->parent >= 0) {
        unlinkat(staged->parent, staged->temporary, 0);
        staged->fd =
            openat(staged->parent, staged->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                   staged->is_private ? 0600 : 0640);
    }
    if (staged->fd < 0)
        return kp_error_os(errno, "cannot create %s", name);
    return NULL;
}

struct kp_error *kp_staged_commit(struct kp_staged *staged)
{
    assert(staged->temporary && staged->fd >= 0);
    if (fsync(staged->fd) != 0 ||
        renameat(staged->parent, staged->temporary, staged->parent, kp_basename(staged->name)) != 0)
        return kp_error_os(errno, "cannot write %s", staged->name);
    kp_replace_string(&staged->temporary, NULL);
    if (fsync(staged->parent) != 0)
        return kp_error_os(errno, "cannot sync %s", staged->name);
    return NULL;
}

void kp_staged_release(struct kp_staged *staged)
{
    if (!staged->name)
        return;
    if (staged->temporary && staged->fd >= 0)
        unlinkat(staged->parent, staged->temporary, 0);
    kp_close(&staged->fd);
    kp_close(&staged->parent);
    free(staged->name);
    free(staged->temporary);
    *staged = (struct kp_staged){0};
}

struct kp_error *kp_dir_replace(int dir, const char *name, const void *bytes, size_t size)
{
    KP_AUTO_STAGED struct kp_staged staged = {0};

    KP_TRY(kp_staged_open(&staged, dir, name));
    if (!kp_write_all(staged.fd, bytes, size))
        return kp_error_os(errno, "cannot write %s", name);
    return kp_staged_commit(&staged);
}
