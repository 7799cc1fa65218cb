/*
 * Binaries and sources are not kept in a container, and so have no checksums inside. Each
 * gets a hidden one beside it, .NAME.sum, with its size and CRC-32. A crash can leave a file
 * without it, as format 1 left all of them, but never with a wrong one.
 */
#ifndef KP_STORE_FORMAT_CHECKSUM_H
#define KP_STORE_FORMAT_CHECKSUM_H

#include "base/dir.h"

/* Both put a whole file under its name, durably, with its checksum. */
KP_RESULT kp_kept_commit(int dir, struct kp_staged *file);
KP_RESULT kp_kept_put_bytes(int dir, const char *name, const void *bytes, size_t size);
/*
 * Opens such a file, once it has been held against its checksum if it has a readable one. The code
 * is ENOENT if it was never kept, and KP_DAMAGED if it has changed or gone.
 */
KP_RESULT kp_kept_open_checked(int dir, const char *name, int *fd);

/* The checksum's name for a file, and the reverse, which is NULL for other names. Free both. */
char *kp_checksum_name(const char *name);
char *kp_checksum_subject(const char *name);
/* Appends all the bytes of a checksum file. */
void kp_checksum_encode(struct kp_buf *file, uint64_t size, uint64_t crc);
/* Reads the checksum of `name`. The code is ENOENT if it has none. */
KP_RESULT kp_checksum_load(int dir, const char *name, uint64_t *size, uint64_t *crc);

#endif
