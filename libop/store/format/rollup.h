/*
 * A rollup holds the stacks of a closed segment summed over time, so that a report on a long
 * session reads what is distinct and not what was recorded. doc/format.md has the layout and the
 * reasons.
 *
 * It is only ever a shortcut. The segment's own files stay, and a reader goes to them whenever a
 * rollup lacks what it needs, is of other files than the manifest now lists, or is damaged. This
 * header is the reader's side; rollup_writer.h makes them.
 */
#ifndef KP_STORE_FORMAT_ROLLUP_H
#define KP_STORE_FORMAT_ROLLUP_H

#include "store/format/file_names.h"

static inline bool kp_rollup_keeps_time(enum kp_rollup_level level)
{
    return level == KP_ROLLUP_LEAVES_IN_TIME || level == KP_ROLLUP_WHOLE;
}

/* Blocks of stacks that follow each other in a rollup. The size is 0 for a level that it lacks. */
struct kp_rollup_extent {
    uint64_t offset, size, checksum;
};

/* The sums of one file. Each level has all of its `count`, under slices that lie within `span`. */
struct kp_rollup_item {
    uint64_t length, count; /* of the file, when it was summed */
    struct kp_slice span;
    struct kp_rollup_extent levels[KP_ROLLUP_LEVELS];
};

/* A rollup's table of contents. A zeroed one is empty. Once it is loaded, threads may share it. */
struct kp_rollup {
    struct kp_names files; /* the name of each item's file */
    KP_VEC(struct kp_rollup_item) items;
};

void kp_rollup_encode(const struct kp_rollup *rollup, struct kp_buf *body);
/* Fills an empty one, whose extents must lie before `end`. After a failure, only release it. */
bool kp_rollup_decode(struct kp_rollup *rollup, const struct kp_buf *body, uint64_t end);
/* Fills an empty one from the segment's file. After a failure it is empty still. */
KP_RESULT kp_rollup_load(struct kp_rollup *rollup, int session,
                         const struct kp_session_segment *segment);
void kp_rollup_release(struct kp_rollup *rollup);
#define KP_AUTO_ROLLUP KP_CLEANUP(kp_rollup_release)

/* The sums of this file as it is now, or NULL. */
const struct kp_rollup_item *kp_rollup_find(const struct kp_rollup *rollup,
                                            const struct kp_image *image,
                                            const struct kp_stored_file *file);

/* Reads the blocks of one extent. Start with a zeroed one. It belongs to one thread. */
struct kp_rollup_reader {
    char *name;
    struct kp_container_reader container;
};

/* Checks all of the extent's bytes first, so that a caller can still turn to the file itself. */
KP_RESULT kp_rollup_reader_open(struct kp_rollup_reader *reader, int session,
                                const struct kp_session_segment *segment,
                                const struct kp_rollup_extent *extent);
/* Fills an empty block, while kp_container_more() holds of `container`. */
KP_RESULT kp_rollup_reader_next(struct kp_rollup_reader *reader, const struct kp_image *image,
                                struct kp_block *block);
void kp_rollup_reader_release(struct kp_rollup_reader *reader);
#define KP_AUTO_ROLLUP_READER KP_CLEANUP(kp_rollup_reader_release)

/* Reads all that a report could use of the segment's rollup, and checks its counts. */
KP_RESULT kp_rollup_verify(int session, const struct kp_manifest *manifest,
                           const struct kp_session_segment *segment);

#endif
