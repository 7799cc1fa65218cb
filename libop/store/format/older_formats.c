#include "store/format/older_formats.h"

enum older_record {
    V1_SESSION = 1,
    V1_V2_RUN = 2,
    V1_ENTRY = 3,
    V2_SESSION = 4,
};

/*
 * Notes were stored as sentences. These are the ones that readers look for. Such a sentence has
 * `middle` in it. Its first argument lies between `start` and that, and its second is the rest.
 */
static const struct old_note {
    const char *start, *middle;
    enum kp_note_code code;
    uint64_t unrecorded;
    const char *what; /* stands for the first argument */
} old_notes[] = {
    {.start = "waits are not recorded",
     .middle = ": ",
     .code = KP_NOTE_NOT_RECORDED,
     .unrecorded = KP_RECORDED_WAITS | KP_RECORDED_QUEUE_DELAYS,
     .what = "waits"},
    {.start = "queue delays are not recorded",
     .middle = ", as ",
     .code = KP_NOTE_NOT_RECORDED,
     .unrecorded = KP_RECORDED_QUEUE_DELAYS,
     .what = "queue delays"},
    {.start = "allocations are not recorded",
     .middle = ", as ",
     .code = KP_NOTE_NOT_RECORDED,
     .unrecorded = KP_RECORDED_ALLOCATIONS,
     .what = "allocations"},
    {.start = "modules are watched without BPF (",
     .middle = "): ",
     .code = KP_NOTE_MODULES_WITHOUT_BPF},
    {.start = "",
     .middle = " was loaded, but had gone before it could be described",
     .code = KP_NOTE_MISSED_LOAD},
};

static bool add_as(struct kp_run_notes *notes, const char *sentence, const struct old_note *old)
{
    if (!kp_starts_with(sentence, old->start))
        return false;
    const char *first = sentence + strlen(old->start), *middle = strstr(first, old->middle);

    if (!middle)
        return false;
    KP_AUTO_FREE char *argument = kp_strndup(first, (size_t)(middle - first));

    kp_run_notes_add(notes, &(struct kp_run_note){.code = old->code,
                                                  .unrecorded = old->unrecorded,
                                                  .arguments = {kp_text_or(old->what, argument),
                                                                middle + strlen(old->middle)}});
    return true;
}

void kp_convert_note(struct kp_run_notes *notes, const char *sentence)
{
    for (size_t i = 0; i < KP_COUNT(old_notes); i++)
        if (add_as(notes, sentence, &old_notes[i]))
            return;
    kp_run_notes_add(notes, KP_RUN_NOTE(KP_NOTE_SENTENCE, sentence));
}

static void get_run(struct kp_cursor *cursor, struct kp_run *run)
{
    KP_AUTO_STRINGS struct kp_strings sentences = {0};

    kp_run_decode_setup(cursor, run);
    kp_get_strings(cursor, &sentences);
    KP_EACH(sentence, &sentences)
        kp_convert_note(&run->notes, *sentence);
    kp_run_decode_counters(cursor, run);
    if (cursor->left) /* format 1 ends here */
        run->recorded = kp_cursor_varint(cursor);
}

static void get_v1_session(struct kp_cursor *cursor, struct kp_manifest *manifest,
                           uint64_t *expired_samples)
{
    struct kp_stored_file *journal = kp_vec_add(&manifest->journal);

    KP_GET_NUMBERS(cursor, &manifest->sequence, &journal->generation, &journal->length,
                   &manifest->merged_before, &manifest->expired_before, expired_samples,
                   &manifest->expired_time);
}

static void get_v1_entry(struct kp_cursor *cursor, struct kp_entry *entry)
{
    struct kp_stored_file *file = kp_vec_add(&entry->files);

    entry->image = kp_get_image(cursor);
    KP_GET_NUMBERS(cursor, &file->generation, &file->length, &file->count, &entry->last_seen,
                   &entry->last_load);
}

static void get_v2_session(struct kp_cursor *cursor, struct kp_manifest *manifest,
                           uint64_t *expired_samples)
{
    KP_GET_NUMBERS(cursor, &manifest->sequence, &manifest->next_segment, &manifest->merged_before,
                   &manifest->expired_before, expired_samples, &manifest->expired_time,
                   &manifest->expired_marks, &manifest->expired_events, &manifest->expired_calls,
                   &manifest->damaged_time);
    kp_stored_files_decode(cursor, &manifest->journal);
}

void kp_convert_record(struct kp_conversion *conversion, struct kp_manifest *manifest,
                       uint64_t type, struct kp_cursor *record)
{
    switch (type) {
    case V1_SESSION:
        conversion->version = 1;
        get_v1_session(record, manifest, &conversion->expired_samples);
        break;
    case V1_V2_RUN:
        get_run(record, kp_vec_add(&manifest->runs));
        break;
    case V1_ENTRY:
        get_v1_entry(record, kp_vec_add(&manifest->entries));
        break;
    case V2_SESSION:
        conversion->version = 2;
        get_v2_session(record, manifest, &conversion->expired_samples);
        break;
    default:
        break;
    }
}

/* A session of format 1 becomes one closed segment, so its files are never appended to. */
static void add_v1_segment(struct kp_manifest *manifest)
{
    uint64_t sampled = kp_manifest_counter(manifest, KP_SAMPLED_TIME);
    struct kp_session_segment segment = {.sampled_time =
                                             sampled - KP_MIN(sampled, manifest->expired_time),
                                         .flags = KP_SEGMENT_CLOSED};

    if (manifest->runs.count)
        segment.timebase = manifest->runs.at[0].start;
    KP_EACH(run, &manifest->runs)
        kp_span_cover(&segment.span, (struct kp_slice){.start = run->start, .end = run->end});
    segment.span.start = KP_MAX(segment.span.start, manifest->expired_before);
    manifest->journal.at[0].count = segment.sampled_time;
    manifest->next_segment = 1;
    kp_vec_push(&manifest->segments, segment);
}

/* Format 2 does not tell whether its segment 0 was made as above. */
static void mark_estimate(struct kp_manifest *manifest)
{
    struct kp_session_segment *first = kp_manifest_segment(manifest, 0);

    if (first && !(first->flags & KP_SEGMENT_MERGED))
        first->flags |= KP_SEGMENT_ESTIMATED;
}

void kp_convert_finish(const struct kp_conversion *conversion, struct kp_manifest *manifest)
{
    if (!conversion->version)
        return;
    if (conversion->version == 1)
        add_v1_segment(manifest);
    mark_estimate(manifest);
    manifest->losses[KP_STACK_SAMPLES].expired = conversion->expired_samples;
    /* Only samples had books. */
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kind != KP_STACK_SAMPLES && manifest->runs.count)
            kp_manifest_settle_books(manifest, kind);
}
