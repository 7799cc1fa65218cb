#include "store/format/manifest_file.h"

#include "base/dir.h"
#include "store/format/older_formats.h"

/* 1 to 4 are those of older formats. */
enum record_type {
    RECORD_LOSS = 5,
    RECORD_SEGMENT,
    RECORD_ENTRY,
    RECORD_RETIRED,
    RECORD_SEEK_POINTS,
    RECORD_SESSION,
    RECORD_RUN,
};

static void put_session(struct kp_buf *out, const struct kp_manifest *manifest)
{
    KP_PUT_NUMBERS(out, manifest->sequence, manifest->next_segment, manifest->merged_before,
                   manifest->expired_before, manifest->expired_time, manifest->expired_marks,
                   manifest->expired_events, manifest->expired_calls, manifest->damaged_time);
    kp_stored_files_encode(out, &manifest->journal);
}

static void get_session(struct kp_cursor *cursor, struct kp_manifest *manifest)
{
    KP_GET_NUMBERS(cursor, &manifest->sequence, &manifest->next_segment, &manifest->merged_before,
                   &manifest->expired_before, &manifest->expired_time, &manifest->expired_marks,
                   &manifest->expired_events, &manifest->expired_calls, &manifest->damaged_time);
    kp_stored_files_decode(cursor, &manifest->journal);
}

static void get_loss(struct kp_cursor *cursor, struct kp_manifest *manifest)
{
    uint64_t kind = kp_cursor_varint(cursor);

    if (kind >= KP_STACK_KINDS)
        return;
    struct kp_loss *loss = &manifest->losses[kind];

    KP_GET_NUMBERS(cursor, &loss->expired, &loss->expired_before, &loss->expired_timebase,
                   &loss->damaged);
}

static void get_segment(struct kp_cursor *cursor, struct kp_session_segment *segment)
{
    KP_GET_NUMBERS(cursor, &segment->first, &segment->last, &segment->timebase,
                   &segment->span.start, &segment->span.end, &segment->sampled_time,
                   &segment->flags);
    if (cursor->left)
        KP_GET_NUMBERS(cursor, &segment->rollup.generation, &segment->rollup.length,
                       &segment->rollup.contents);
}

static void get_entry(struct kp_cursor *cursor, struct kp_entry *entry)
{
    entry->image = kp_get_image(cursor);
    KP_GET_NUMBERS(cursor, &entry->last_seen, &entry->last_load, &entry->last_segment);
    kp_stored_files_decode(cursor, &entry->files);
}

/* The writer deletes what is named here, so it must be one of the session's own files. */
static void get_retired(struct kp_cursor *cursor, struct kp_retired_file *retired)
{
    struct kp_stored_file parsed;

    retired->name = kp_cursor_string(cursor);
    retired->sequence = kp_cursor_varint(cursor);
    if (!kp_stored_file_parse_name(retired->name, &parsed) &&
        !kp_ends_with(retired->name, ".kpc") && !kp_rollup_name_generation(retired->name))
        kp_cursor_fail(cursor);
}

/* `owner` is 0 for the journal, and else the entry's position plus one. */
static void put_seek_points(struct kp_buf *out, uint64_t owner, const struct kp_stored_files *files)
{
    KP_EACH(file, files) {
        if (!file->absent_marks && !file->seek_points[KP_SEEK_POINTS - 1].time)
            continue;
        KP_PUT_NUMBERS(out, owner, (uint64_t)(file - files->at), file->absent_marks);
        for (const struct kp_seek_point *point = file->seek_points;
             point < file->seek_points + KP_SEEK_POINTS; point++)
            KP_PUT_NUMBERS(out, point->time, point->offset, point->count);
    }
}

static void get_seek_points(struct kp_cursor *cursor, struct kp_manifest *manifest)
{
    uint32_t owner = kp_cursor_below(cursor, manifest->entries.count + 1);
    struct kp_stored_files *files =
        owner ? &manifest->entries.at[owner - 1].files : &manifest->journal;
    uint32_t position = kp_cursor_below(cursor, files->count);

    if (cursor->failed)
        return;
    struct kp_stored_file *file = &files->at[position];

    file->absent_marks = kp_cursor_varint(cursor);
    for (struct kp_seek_point *point = file->seek_points;
         point < file->seek_points + KP_SEEK_POINTS; point++) {
        KP_GET_NUMBERS(cursor, &point->time, &point->offset, &point->count);
        if (point->offset > file->length || point->count > file->count)
            kp_cursor_fail(cursor);
    }
}

void kp_manifest_encode(const struct kp_manifest *manifest, struct kp_buf *body)
{
    KP_AUTO_BUF struct kp_buf record = {0};

    put_session(&record, manifest);
    kp_put_record(body, RECORD_SESSION, &record);
    for (uint64_t kind = 0; kind < KP_STACK_KINDS; kind++) {
        const struct kp_loss *loss = &manifest->losses[kind];

        KP_PUT_NUMBERS(&record, kind, loss->expired, loss->expired_before, loss->expired_timebase,
                       loss->damaged);
        kp_put_record(body, RECORD_LOSS, &record);
    }
    KP_EACH(run, &manifest->runs) {
        kp_run_encode(&record, run);
        kp_put_record(body, RECORD_RUN, &record);
    }
    KP_EACH(segment, &manifest->segments) {
        KP_PUT_NUMBERS(&record, segment->first, segment->last, segment->timebase,
                       segment->span.start, segment->span.end, segment->sampled_time,
                       segment->flags, segment->rollup.generation, segment->rollup.length,
                       segment->rollup.contents);
        kp_put_record(body, RECORD_SEGMENT, &record);
    }
    KP_EACH(entry, &manifest->entries) {
        kp_put_image(&record, &entry->image);
        KP_PUT_NUMBERS(&record, entry->last_seen, entry->last_load, entry->last_segment);
        kp_stored_files_encode(&record, &entry->files);
        kp_put_record(body, RECORD_ENTRY, &record);
    }
    KP_EACH(retired, &manifest->retired) {
        kp_buf_string(&record, retired->name);
        kp_buf_varint(&record, retired->sequence);
        kp_put_record(body, RECORD_RETIRED, &record);
    }
    put_seek_points(&record, 0, &manifest->journal);
    for (size_t i = 0; i < manifest->entries.count; i++)
        put_seek_points(&record, i + 1, &manifest->entries.at[i].files);
    kp_put_record(body, RECORD_SEEK_POINTS, &record);
}

static void get_record(struct kp_manifest *manifest, struct kp_conversion *conversion,
                       uint64_t type, struct kp_cursor *record)
{
    switch (type) {
    case RECORD_RUN:
        kp_vec_push(&manifest->runs, kp_run_decode(record));
        break;
    case RECORD_SESSION:
        get_session(record, manifest);
        break;
    case RECORD_LOSS:
        get_loss(record, manifest);
        break;
    case RECORD_SEGMENT:
        get_segment(record, kp_vec_add(&manifest->segments));
        break;
    case RECORD_ENTRY:
        get_entry(record, kp_vec_add(&manifest->entries));
        break;
    case RECORD_RETIRED:
        get_retired(record, kp_vec_add(&manifest->retired));
        break;
    case RECORD_SEEK_POINTS:
        while (record->left)
            get_seek_points(record, manifest);
        break;
    default:
        kp_convert_record(conversion, manifest, type, record);
        break;
    }
}

static bool files_make_sense(const struct kp_manifest *manifest,
                             const struct kp_stored_files *files)
{
    KP_EACH(file, files) {
        const struct kp_session_segment *segment = kp_manifest_segment(manifest, file->first);

        if (!segment || !kp_segment_has(segment, file) || file->first > file->last ||
            file->length > INT64_MAX || (file > files->at && file[-1].last >= file->first))
            return false;
    }
    return true;
}

static bool makes_sense(const struct kp_manifest *manifest)
{
    KP_EACH(segment, &manifest->segments)
        if (segment->first > segment->last || segment->rollup.length > INT64_MAX ||
            segment->rollup.contents > segment->rollup.length ||
            (segment->rollup.length && !segment->rollup.generation) ||
            segment->last >= manifest->next_segment ||
            (segment > manifest->segments.at && segment[-1].last >= segment->first))
            return false;
    KP_EACH(entry, &manifest->entries)
        if (!files_make_sense(manifest, &entry->files))
            return false;
    return files_make_sense(manifest, &manifest->journal);
}

bool kp_manifest_decode(struct kp_manifest *manifest, const struct kp_buf *body)
{
    struct kp_cursor cursor = kp_cursor_over(body->data, body->size);
    struct kp_conversion conversion = {0};

    for (size_t count = 0; cursor.left; count++) {
        uint64_t type = kp_cursor_varint(&cursor);
        struct kp_cursor record = kp_cursor_blob(&cursor);

        get_record(manifest, &conversion, type, &record);
        if (record.failed || count > KP_MANIFEST_RECORD_LIMIT)
            return false;
    }
    kp_convert_finish(&conversion, manifest);
    kp_manifest_reindex(manifest);
    return makes_sense(manifest);
}

struct kp_error *kp_manifest_load(int session, const char *name, struct kp_manifest *manifest)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    KP_TRY(kp_container_load(session, name, KP_FILE_MANIFEST, &body));
    if (kp_manifest_decode(manifest, &body))
        return NULL;
    kp_manifest_release(manifest);
    return kp_error_with_code(
        kp_error_new("%s: its contents make no sense or exceed the limits", name), KP_DAMAGED);
}

/* Durable too, or a power cut would leave none. Recovery catches up with one that is behind. */
static void write_copy(int session, const struct kp_buf *file)
{
    if (!kp_succeeded(kp_dir_replace(session, KP_MANIFEST_COPY, file->data, file->size)))
        unlinkat(session, KP_MANIFEST_COPY, 0);
}

struct kp_error *kp_manifest_save(int session, struct kp_manifest *manifest)
{
    KP_AUTO_BUF struct kp_buf body = {0};
    KP_AUTO_BUF struct kp_buf file = {0};

    manifest->sequence++;
    kp_manifest_encode(manifest, &body);
    size_t records = 2 + KP_STACK_KINDS + manifest->runs.count + manifest->segments.count +
                     manifest->entries.count + manifest->retired.count;

    if (body.size > KP_BODY_LIMIT || records > KP_MANIFEST_RECORD_LIMIT)
        return kp_error_os(EFBIG, "the manifest would exceed its limits");
    kp_container_put_file(&file, KP_FILE_MANIFEST, &body);
    KP_TRY(kp_dir_replace(session, KP_MANIFEST, file.data, file.size));
    manifest->saved_size = file.size;
    write_copy(session, &file);
    return NULL;
}
