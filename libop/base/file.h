/*
 * Files. The kp_dir_* functions work inside a directory given by its descriptor and follow no
 * link in any part of a name, so nothing planted in a session directory can lead out of it.
 */
#ifndef KP_BASE_FILE_H
#define KP_BASE_FILE_H

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/vec.h"

/* These three return false and leave the reason in errno. A short read is ENODATA. */
bool kp_write_all(int fd, const void *bytes, size_t size);
bool kp_read_at(int fd, void *bytes, size_t size, uint64_t offset);
/* Appends the rest of the file; more than `limit` bytes is EFBIG. */
bool kp_read_rest(int fd, size_t limit, struct kp_buf *contents);
/* Copies a whole file to the current position of another. */
bool kp_copy_file(int from, int to);
uint64_t kp_file_size(int fd);
/* When it was last written, in nanoseconds since the epoch; 0 if it is missing. */
uint64_t kp_file_time(const char *path);

/*
 * Opens a regular file for reading, without blocking on a pipe or touching a device. -1 and errno.
 */
int kp_open_regular(const char *path);
KP_RESULT kp_file_read(const char *path, size_t limit, struct kp_buf *contents);
/* The trimmed contents of a small file such as a sysctl, or NULL. The caller frees them. */
KP_PRINTF(1, 2) char *kp_file_text(const char *path_format, ...);
/* The number in such a file, or `otherwise`. */
long long kp_file_number(const char *path, long long otherwise);
/* Like mkdir -p. */
KP_RESULT kp_make_directories(const char *path);
char *kp_absolute_path(const char *path);

/* openat() for "a/b/c". With O_CREAT, missing directories are made. -1 and errno. */
int kp_dir_open(int dir, const char *name, int flags);
/* Opens a subdirectory, making it first if `create` is set. */
int kp_dir_enter(int dir, const char *name, bool create);
bool kp_dir_has(int dir, const char *name);
/* Sorted, without "." and "..". A missing directory has no entries. */
void kp_dir_list(int dir, const char *name, struct kp_strings *entries);
/* Removes a file or a whole tree. What is not there counts as removed. */
bool kp_dir_remove(int dir, const char *name);
/* The bytes in a file or a whole tree. */
uint64_t kp_dir_size(int dir, const char *name);
/* Makes the entry for `name` durable. */
bool kp_dir_sync_parent(int dir, const char *name);

/* A file that appears under its name whole and durable, or not at all. */
struct kp_staged {
    int fd;
    int parent;
    char *name, *temporary;
};

KP_RESULT kp_staged_open(struct kp_staged *staged, int dir, const char *name);
KP_RESULT kp_staged_commit(struct kp_staged *staged);
void kp_staged_release(struct kp_staged *staged);
#define KP_AUTO_STAGED KP_CLEANUP(kp_staged_release)

KP_RESULT kp_dir_replace(int dir, const char *name, const void *bytes, size_t size);
KP_RESULT kp_dir_replace_with_copy(int dir, const char *name, int source);

#endif
