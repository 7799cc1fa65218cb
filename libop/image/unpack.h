/* Files compressed with xz, zstd or gzip, as modules often are. */
#ifndef KP_IMAGE_UNPACK_H
#define KP_IMAGE_UNPACK_H

#include "base/error.h"

/* The largest module known, amdgpu.ko with its debug info, is under half of this. */
#define KP_UNPACK_LIMIT (UINT64_C(2) << 30)

/*
 * If *fd is compressed, closes it and puts a memory file with its contents in its place. That is
 * told by its first bytes, not by a name. More than `limit` bytes of contents are an error. *fd is
 * the caller's to close in any case. A large module takes seconds.
 */
KP_RESULT kp_unpack(int *fd, uint64_t limit);
/* Compresses a whole file with zstd, to the current position of another. False and errno. */
bool kp_pack(int from, int to);
/* A memory file with the same bytes, which outlasts a rebuild and never blocks. -1 and errno. */
int kp_copy_to_memory(int fd);

#endif
