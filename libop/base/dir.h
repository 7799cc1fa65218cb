/*
 * Files inside a directory that is given by its descriptor. No link is followed in any part of a
 * name and ".." leads nowhere, so nothing planted in a session directory can lead out of it.
 *
 * `dir` is borrowed. What is created is for its owner and group alone. Any of these may wait for
 * the disk, so in the daemon they belong on a worker's thread.
 */
#ifndef KP_BASE_DIR_H
#define KP_BASE_DIR_H

#include "base/file.h"
#include "base/string_list.h"

/*
 * openat() for "a/b/c". With O_CREAT, missing directories are made. -1 and errno, which is EINVAL
 * for anything but a regular file. It never waits for a FIFO's other end.
 */
int kp_dir_open(int dir, const char *name, int flags);
/* Opens a subdirectory, making it first if `create` is set. -1 and errno. */
int kp_dir_enter(int dir, const char *name, bool create);
bool kp_dir_has(int dir, const char *name);
/* Whether it is known to be something other than a regular file, such as a link or a folder. */
bool kp_dir_is_special(int dir, const char *name);
/* Whether a folder lets its group in. */
bool kp_dir_is_shared(int dir, const char *name);
/* When it was last made, renamed or had an entry changed; KP_FOREVER if that cannot be told. */
uint64_t kp_dir_changed_at(int dir, const char *name);
/* Sorted, without "." and "..". A missing directory has no entries; other failures are false. */
bool kp_dir_list(int dir, const char *name, struct kp_strings *entries);
/* What is not there counts as removed. Neither of these two removes anything inside a folder. */
bool kp_dir_remove_file(int dir, const char *name);
bool kp_dir_remove_empty(int dir, const char *name);
/* Removes a whole tree. Only for a folder that this process has made, so that all in it is its own.
 */
bool kp_dir_remove(int dir, const char *name);
/* Renames, and makes the folders that `to` needs. It replaces nothing: that is EEXIST. */
bool kp_dir_move(int from_dir, const char *from, int to_dir, const char *to);
/* The bytes in a file or a whole tree, by their lengths. What cannot be read counts as 0. */
uint64_t kp_dir_size(int dir, const char *name);
/* Makes the entry for `name` durable. */
bool kp_dir_sync_parent(int dir, const char *name);

/*
 * A file that appears under its name whole and durable, or not at all. Zero it, open it, write to
 * `fd` and commit it. Release it in any case, which deletes what was not committed.
 *
 * Until the commit it is ".NAME.new", so only one may be open for a name, and the next replaces
 * what a crash has left.
 */
struct kp_staged {
    bool is_private; /* set before opening: its group cannot read it */
    int fd;
    int parent;
    char *name;      /* NULL until it is opened */
    char *temporary; /* NULL once it is committed */
};

KP_RESULT kp_staged_open(struct kp_staged *staged, int dir, const char *name);
KP_RESULT kp_staged_commit(struct kp_staged *staged);
void kp_staged_release(struct kp_staged *staged);
#define KP_AUTO_STAGED KP_CLEANUP(kp_staged_release)

/* All of those steps in one. */
KP_RESULT kp_dir_replace(int dir, const char *name, const void *bytes, size_t size);

#endif
