#include "store/format/seek.h"

#include <zlib.h>

static void advance_file(struct kp_stored_file *file, const struct kp_session_segment *segment)
{
    struct kp_seek_point *points = file->seek_points, *newest = &points[KP_SEEK_POINTS - 1];

    if (file->length == newest->offset ||
        segment->span.end < KP_MAX(newest->time, segment->span.start) + KP_SEEK_INTERVAL)
        return;
    memmove(points, points + 1, (KP_SEEK_POINTS - 1) * sizeof *points);
    *newest = (struct kp_seek_point){
        .time = segment->span.end, .offset = file->length, .count = file->count};
}

/* Older files lose theirs, since the manifest is written again at each commit. */
static void advance_files(struct kp_stored_files *files, const struct kp_manifest *manifest)
{
    const struct kp_session_segment *last = kp_vec_last(&manifest->segments);
    const struct kp_session_segment *recent = manifest->segments.count > 1 ? last - 1 : last;

    KP_EACH(file, files) {
        if (file->last < recent->first)
            memset(file->seek_points, 0, sizeof file->seek_points);
        else if (kp_segment_has(last, file))
            advance_file(file, last);
    }
}

void kp_seek_points_advance(struct kp_manifest *manifest)
{
    if (!manifest->segments.count)
        return;
    advance_files(&manifest->journal, manifest);
    KP_EACH(entry, &manifest->entries)
        advance_files(&entry->files, manifest);
}

static uint64_t mark_bits(const char *label)
{
    uLong hash = crc32_z(0, (const Bytef *)label, strlen(label));

    return UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63) |
           UINT64_C(1) << (hash >> 12 & 63);
}

static void note_mark(void *file, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_MARK)
        ((struct kp_stored_file *)file)->absent_marks &= ~mark_bits(entry->text);
}

void kp_seek_points_note_marks(struct kp_manifest *manifest, const struct kp_buf *journal,
                               uint64_t old_journal_files)
{
    if (!journal->size)
        return;
    struct kp_stored_file *file = kp_vec_last(&manifest->journal);

    if (manifest->journal.count > old_journal_files)
        file->absent_marks = UINT64_MAX;
    kp_journal_decode(journal, note_mark, file);
}

struct kp_seek_point kp_seek(const struct kp_manifest *manifest, const struct kp_stored_file *file,
                             uint64_t time)
{
    const struct kp_session_segment *segment = kp_manifest_segment(manifest, file->first);

    if (segment && segment->span.end && segment->span.end < time)
        return (struct kp_seek_point){
            .time = segment->span.end, .offset = file->length, .count = file->count};
    for (size_t i = KP_SEEK_POINTS; i--;)
        if (file->seek_points[i].time && file->seek_points[i].time < time)
            return file->seek_points[i];
    return (struct kp_seek_point){0};
}

bool kp_may_have_mark(const struct kp_stored_file *file, const char *label)
{
    return !(file->absent_marks & mark_bits(label));
}
