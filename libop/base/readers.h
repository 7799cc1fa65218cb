/*
 * Who may read a file, so that a copy of it can be closed to all others. That depends on the file's
 * mode and on that of each folder above it: /home/ann/dpNic.ko with mode 644 is for Ann alone if
 * her home has mode 700. The answer errs towards too few: it knows of no groups, and of no readers
 * that only an ACL lets in.
 */
#ifndef KP_BASE_READERS_H
#define KP_BASE_READERS_H

#include <sys/types.h>

#include "base/memory.h"

/* A zeroed one is root alone. */
struct kp_readers {
    bool everyone;
    uid_t user; /* otherwise the one user beside root, or 0 */
};

/* Of an open file. A file of another mount namespace, or one in memory, is for root alone. */
struct kp_readers kp_readers_of(int fd);
struct kp_readers kp_readers_of_path(const char *path);
/*
 * Opens a copy with mode 600 to those readers: for everyone to its group, and for one user by an
 * ACL. Where the file system has no ACLs, that stays closed.
 */
void kp_readers_let_in(struct kp_readers readers, int copy);
/* Whether a copy in `dir` was opened to everyone in that way. */
bool kp_readers_are_all_in(int dir, const char *copy);

#endif
