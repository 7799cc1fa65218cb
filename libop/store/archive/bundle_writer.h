/*
 * Writes the files of an archive, into a directory or straight into a .kpa file. An archive of a
 * busy machine has tens of thousands, so none is synced or copied twice: all become durable at
 * once, when it is finished.
 */
#ifndef KP_STORE_ARCHIVE_BUNDLE_WRITER_H
#define KP_STORE_ARCHIVE_BUNDLE_WRITER_H

#include "base/bytes.h"
#include "base/error.h"

/*
 * It borrows its descriptor, and belongs to one thread. No name is written twice. Several may write
 * different files into one directory.
 */
struct kp_bundle_writer;

struct kp_bundle_writer *kp_bundle_writer_to_directory(int dir);
KP_RESULT kp_bundle_writer_to_file(int fd, struct kp_bundle_writer **result);
/* A directory is then on the disk. A file is complete, and left for the caller to sync. */
KP_RESULT kp_bundle_writer_finish(struct kp_bundle_writer *writer);
void kp_bundle_writer_destroy(struct kp_bundle_writer *writer);
KP_DEFINE_AUTO(kp_bundle_writer)

bool kp_bundle_writer_has(const struct kp_bundle_writer *writer, const char *name);
/* All four pass over a name that it has. The first copies at most `length` bytes of `source`. */
KP_RESULT kp_bundle_writer_copy(struct kp_bundle_writer *writer, const char *name, int source,
                                uint64_t length);
KP_RESULT kp_bundle_writer_put(struct kp_bundle_writer *writer, const char *name,
                               const struct kp_buf *bytes);
/* These two add the checksum of a kept file beside it: see checksum.h. */
KP_RESULT kp_bundle_writer_copy_kept(struct kp_bundle_writer *writer, const char *name, int source);
KP_RESULT kp_bundle_writer_put_kept(struct kp_bundle_writer *writer, const char *name,
                                    const struct kp_buf *bytes);

#endif
