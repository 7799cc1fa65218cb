/*
 * What lets a report on the last minutes cost the same however long the session is. The manifest
 * has, for each file of the last two segments, its length at two recent moments, and for each file
 * of the journal a Bloom filter of its marks. A reader thus finds where to start, and learns that
 * '1m ago' is no mark's label, without opening anything.
 *
 * Searching a file by the times in its blocks would not do. A sample that waits for its name is
 * stored late, and a free at any time, so only the writer knows that nothing before a place is
 * later than some moment.
 */
#ifndef KP_STORE_FORMAT_SEEK_H
#define KP_STORE_FORMAT_SEEK_H

#include "base/clock.h"
#include "store/format/journal.h"

/* One of a file's seek points is at least this old, and unless the file is quiet, under twice. */
#define KP_SEEK_INTERVAL (120 * KP_SECOND)

/* For the writer, before and after it appends a batch with this `journal`. */
void kp_seek_points_advance(struct kp_manifest *manifest);
void kp_seek_points_note_marks(struct kp_manifest *manifest, const struct kp_buf *journal,
                               uint64_t old_journal_files);

/* The last place in the file before which all is earlier than `time`. It may be either end. */
struct kp_seek_point kp_seek(const struct kp_manifest *manifest, const struct kp_stored_file *file,
                             uint64_t time);
/* False only if this file of the journal has no mark with that label. */
bool kp_may_have_mark(const struct kp_stored_file *file, const char *label);

#endif
