/*
 * Reads a journal file or a sample file block by block, and goes on after damage. Sessions,
 * recovery, rewriting and repair all read through it, and so agree on what is sound.
 */
#ifndef KP_STORE_FORMAT_FILE_READER_H
#define KP_STORE_FORMAT_FILE_READER_H

#include "store/format/file_names.h"
#include "store/format/journal.h"

/* Start with a zeroed one. */
struct kp_file_reader {
    char *name;
    const struct kp_image *image; /* borrowed; NULL for the journal */
    struct kp_container_reader container;
    struct kp_error *damage; /* the first that was met, or NULL */
};

/*
 * A file that is missing or has a bad header is no error here, but damage. The errors are those
 * that say nothing about the file, such as too many open files, and a format that is too new.
 */
KP_RESULT kp_file_reader_open(struct kp_file_reader *reader, int session,
                              const struct kp_image *image, const struct kp_stored_file *file);
void kp_file_reader_release(struct kp_file_reader *reader);
#define KP_AUTO_FILE_READER KP_CLEANUP(kp_file_reader_release)

static inline bool kp_file_reader_more(const struct kp_file_reader *reader)
{
    return kp_container_more(&reader->container);
}

/* Each of these returns false on damage, which it records. The first two fill an empty block. */
bool kp_file_reader_head(struct kp_file_reader *reader, struct kp_block *block);
bool kp_file_reader_body(struct kp_file_reader *reader, struct kp_block *block);
/* Visits all the records of the journal's next block, or none. */
bool kp_file_reader_journal(struct kp_file_reader *reader, kp_journal_visitor *visit,
                            void *context);
/* Reads the next block of either kind whole, and adds to `count` as in struct kp_stored_file. */
bool kp_file_reader_count(struct kp_file_reader *reader, uint64_t *count);
/* Appends the bytes of the block just met, sound or not, as far as the file has them. */
void kp_file_reader_copy(struct kp_file_reader *reader, struct kp_buf *out);
/* An error if a read has failed, so that what seemed damaged may be sound. */
KP_RESULT kp_file_reader_failure(const struct kp_file_reader *reader);

/* "300 samples" or "1 wait". The caller frees it. */
char *kp_kind_count_text(enum kp_stack_kind kind, uint64_t count);
/* The same for the file of an image, or if that is NULL, "2.00 s of the journal". */
char *kp_count_text(const struct kp_image *image, uint64_t count);

#endif
