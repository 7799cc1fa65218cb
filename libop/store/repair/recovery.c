#include "store/repair/recovery.h"

#include <inttypes.h>

#include "base/dir.h"
#include "store/format/block_codec.h"
#include "store/format/file_reader.h"
#include "store/format/manifest_file.h"

/* A file in the directory whose name is that of a journal or sample file. */
struct found_file {
    char *name;
    struct kp_stored_file file;
    size_t stem; /* the length of the name before its numbers */
    bool superseded;
};

struct recovery {
    int session;
    struct kp_manifest *manifest;
    KP_VEC(struct found_file) found; /* by stem, and then by range */
    struct kp_run run;               /* what the blocks tell of the runs */
    size_t unreadable;
};

/* What scanning one file has found. */
struct scan {
    struct recovery *recovery;
    struct kp_session_segment *segment;
    struct kp_stored_file file;
    uint64_t latest; /* of all its records and rows */
};

static void recovery_release(struct recovery *recovery)
{
    KP_EACH(found, &recovery->found)
        free(found->name);
    free(recovery->found.at);
    kp_run_release(&recovery->run);
}

static size_t stem_length(const char *name, const struct kp_stored_file *file)
{
    KP_AUTO_FREE char *numbered = kp_stored_file_name(NULL, file),
                      *plain = kp_stored_file_name(NULL, &(struct kp_stored_file){0});
    size_t rest = strlen(numbered) - strlen(plain);

    if (strchr(name, '/'))
        rest += strlen(".kps");
    return strlen(name) - KP_MIN(strlen(name), rest);
}

static struct kp_error *list_folder(struct recovery *recovery, const char *folder)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    if (!kp_dir_list(recovery->session, folder, &names) && errno != ENOTDIR && errno != ELOOP)
        return kp_error_os(errno, "cannot list %s", kp_nonempty_or(folder, "its files"));
    KP_EACH(name, &names) {
        struct found_file found = {.name = kp_format("%s%s%s", folder, *folder ? "/" : "", *name)};

        if (!kp_stored_file_parse_name(found.name, &found.file)) {
            free(found.name);
            continue;
        }
        found.stem = stem_length(found.name, &found.file);
        kp_vec_push(&recovery->found, found);
    }
    return NULL;
}

static int compare_stems(const struct found_file *a, const struct found_file *b)
{
    if (a->stem != b->stem)
        return KP_COMPARE(a->stem, b->stem);
    return memcmp(a->name, b->name, a->stem);
}

/* A rewritten file comes before those that it was made from. */
static int compare_found(const void *left, const void *right)
{
    const struct found_file *a = left, *b = right;
    int order = compare_stems(a, b);

    if (order)
        return order;
    if (a->file.first != b->file.first)
        return KP_COMPARE(a->file.first, b->file.first);
    if (a->file.last != b->file.last)
        return KP_COMPARE(b->file.last, a->file.last);
    return KP_COMPARE(b->file.generation, a->file.generation);
}

/* A rewritten file gets its name only when it is whole, so it stands for all that it covers. */
static struct kp_error *list_files(struct recovery *recovery)
{
    const struct found_file *standing = NULL;

    KP_TRY(list_folder(recovery, ""));
    for (enum kp_image_kind kind = 0; kind < KP_IMAGE_KINDS; kind++)
        KP_TRY(list_folder(recovery, kp_image_folder(kind)));
    kp_vec_sort(&recovery->found, compare_found);
    KP_EACH(found, &recovery->found) {
        found->superseded = standing && compare_stems(standing, found) == 0 &&
                            found->file.first <= standing->file.last;
        if (!found->superseded)
            standing = found;
    }
    return NULL;
}

static bool all_exist(const struct kp_names *present, const struct kp_image *image,
                      const struct kp_stored_files *files)
{
    KP_EACH(file, files) {
        KP_AUTO_FREE char *name = kp_stored_file_name(image, file);

        if (file->length && kp_names_find(present, name) == KP_NONE)
            return false;
    }
    return true;
}

/* A copy that a crash has left behind may list files that have been merged or dropped since. */
static bool copy_fits(const struct recovery *recovery)
{
    KP_AUTO_NAMES struct kp_names present = {0};

    KP_EACH(found, &recovery->found)
        kp_names_add(&present, found->name);
    KP_EACH(entry, &recovery->manifest->entries)
        if (!all_exist(&present, &entry->image, &entry->files))
            return false;
    return all_exist(&present, NULL, &recovery->manifest->journal);
}

static void forget_files(struct kp_manifest *manifest)
{
    KP_EACH(entry, &manifest->entries)
        entry->files.count = 0;
    KP_EACH(retired, &manifest->retired)
        free(retired->name);
    manifest->journal.count = manifest->segments.count = manifest->retired.count = 0;
}

/* Makes sure that one segment covers the file's range, joining those that it overlaps. */
static struct kp_session_segment *segment_for(struct kp_manifest *manifest,
                                              const struct kp_stored_file *file)
{
    struct kp_session_segment joined = {.first = file->first,
                                        .last = file->last,
                                        .flags = file->generation ? KP_SEGMENT_MERGED : 0};
    size_t end = kp_vec_count_up_to(&manifest->segments, first, file->last), start = end;

    for (; start && manifest->segments.at[start - 1].last >= file->first; start--) {
        const struct kp_session_segment *known = &manifest->segments.at[start - 1];

        joined.first = KP_MIN(joined.first, known->first);
        joined.last = KP_MAX(joined.last, known->last);
        joined.timebase = known->timebase;
        joined.sampled_time += known->sampled_time;
        joined.flags |= known->flags;
        kp_span_cover(&joined.span, known->span);
    }
    kp_vec_erase(&manifest->segments, start, end - start);
    kp_vec_insert(&manifest->segments, start, joined);
    return &manifest->segments.at[start];
}

static void scan_journal_entry(void *context, const struct kp_journal_entry *entry)
{
    struct scan *scan = context;

    if (entry->type == KP_JOURNAL_DISK_IO)
        scan->recovery->run.recorded |= KP_RECORDED_DISK_IO;
    scan->latest = KP_MAX(scan->latest, entry->time);
    if (entry->type != KP_JOURNAL_SLICE)
        return;
    scan->file.count += entry->duration;
    scan->segment->sampled_time += entry->duration;
    kp_span_cover(&scan->segment->span,
                  (struct kp_slice){.start = entry->time, .end = entry->time + entry->duration});
}

static void learn_run(struct kp_run *run, const struct kp_block *block)
{
    const struct kp_kind *kind = &kp_kinds[block->kind];

    run->recorded |= kind->recorded;
    KP_EACH(group, &block->groups) {
        run->cpus = KP_MAX(run->cpus, group->cpu + 1ULL);
        run->recorded |= kind->details[group->detail].recorded;
    }
    if (kind->unit != KP_WEIGHT_OF_EVENT)
        return;
    KP_EACH(event, &block->events) {
        bool known = run->events.count >= 32;

        KP_EACH(other, &run->events)
            known |= kp_event_same(other, event);
        if (!known)
            kp_vec_push(&run->events, *event);
    }
}

static bool scan_block(struct scan *scan, struct kp_file_reader *reader)
{
    if (!reader->image)
        return kp_file_reader_journal(reader, scan_journal_entry, scan);
    KP_AUTO(kp_block) block = kp_block_create();

    if (!kp_file_reader_head(reader, block) || !kp_file_reader_body(reader, block))
        return false;
    KP_EACH(image, &block->images) {
        struct kp_entry *entry = kp_manifest_entry(scan->recovery->manifest, image);

        entry->last_seen = KP_MAX(entry->last_seen, block->span.end);
        entry->last_segment = KP_MAX(entry->last_segment, scan->segment->last);
    }
    if (!kp_kinds[block->kind].is_backdated)
        kp_span_cover(&scan->segment->span, block->span);
    scan->latest = KP_MAX(scan->latest, block->span.end);
    learn_run(&scan->recovery->run, block);
    scan->file.count += kp_block_count(block);
    return true;
}

/* Takes in the sound blocks behind the file's known length. A torn tail stays outside it. */
static struct kp_error *scan_file(struct scan *scan, const struct kp_image *image, uint64_t size)
{
    KP_AUTO_FILE_READER struct kp_file_reader reader = {0};
    struct kp_stored_file whole = scan->file;

    whole.length = size;
    KP_TRY(kp_file_reader_open(&reader, scan->recovery->session, image, &whole));
    reader.container.position = KP_MAX(reader.container.position, scan->file.length);
    while (kp_file_reader_more(&reader))
        if (scan_block(scan, &reader))
            scan->file.length = reader.container.position;
    scan->recovery->unreadable += scan->file.length < size && size > KP_FILE_HEADER_SIZE;
    return kp_file_reader_failure(&reader);
}

/* Gives the first sound head that belongs under this name, if there is one. */
static struct kp_error *identify(int fd, uint64_t size, const struct found_file *found,
                                 struct kp_block **result)
{
    KP_AUTO_CONTAINER struct kp_container_reader container = {0};

    kp_error_destroy(kp_container_open(&container, fd, KP_FILE_SAMPLES, size));
    while (!*result && kp_container_more(&container)) {
        KP_AUTO(kp_block) block = kp_block_create();

        if (!kp_succeeded(kp_block_read_head(block, &container)))
            continue;
        KP_AUTO_FREE char *name = kp_stored_file_name(&block->images.at[0], &found->file);

        if (kp_equal(name, found->name))
            *result = KP_TAKE(block);
    }
    if (container.failure)
        return kp_error_os(container.failure, "cannot read %s", found->name);
    return NULL;
}

static struct kp_error *adopt_blocks(struct recovery *recovery, const struct found_file *found,
                                     const struct kp_image *image, uint64_t size)
{
    struct kp_stored_files *files = kp_manifest_files(recovery->manifest, image);
    size_t position = kp_vec_count_up_to(files, first, found->file.first);
    struct scan scan = {.recovery = recovery,
                        .segment = segment_for(recovery->manifest, &found->file),
                        .file = found->file};

    if (position && files->at[position - 1].last >= found->file.first) {
        scan.file = files->at[--position];
        kp_vec_erase(files, position, 1);
    }
    scan.file.absent_marks = 0;
    KP_TRY(scan_file(&scan, image, size));
    if (scan.latest > scan.segment->span.end)
        kp_span_cover(&scan.segment->span,
                      (struct kp_slice){.start = scan.latest, .end = scan.latest});
    files =
        kp_manifest_files(recovery->manifest, image); /* scanning adds entries, which moves them */
    kp_vec_insert(files, position, scan.file);
    return NULL;
}

static struct kp_error *adopt(struct recovery *recovery, const struct found_file *found)
{
    KP_AUTO_FD int fd = kp_dir_open(recovery->session, found->name, O_RDONLY);
    KP_AUTO(kp_block) block = NULL;
    struct stat status;

    if (fd < 0 && (errno == EINVAL || errno == ELOOP))
        return NULL;
    if (fd < 0 || fstat(fd, &status) != 0)
        return kp_error_os(errno, "cannot open %s", found->name);
    uint64_t size = (uint64_t)status.st_size;

    if (!strchr(found->name, '/'))
        return adopt_blocks(recovery, found, NULL, size);
    KP_TRY(identify(fd, size, found, &block));
    if (block)
        return adopt_blocks(recovery, found, &block->images.at[0], size);
    recovery->unreadable += size > KP_FILE_HEADER_SIZE;
    return NULL;
}

static void note_last_start(void *last, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_SLICE)
        *(uint64_t *)last = entry->time;
}

/*
 * Whether the journal goes on after the copy's last commit. If it does not, whatever lies behind
 * the committed lengths is left from commits that failed, and has been counted as dropped.
 */
static struct kp_error *is_copy_behind(const struct recovery *recovery, uint64_t growing,
                                       bool *behind)
{
    const struct kp_manifest *manifest = recovery->manifest;
    uint64_t end = manifest->runs.count ? kp_vec_last(&manifest->runs)->end : 0;

    KP_EACH(found, &recovery->found) {
        KP_AUTO_FILE_READER struct kp_file_reader reader = {0};
        struct kp_stored_file file = found->file;
        uint64_t last = 0;

        if (strchr(found->name, '/') || file.generation || file.first < growing)
            continue;
        file.length = kp_dir_size(recovery->session, found->name);
        KP_TRY(kp_file_reader_open(&reader, recovery->session, NULL, &file));
        while (kp_file_reader_more(&reader))
            kp_file_reader_journal(&reader, note_last_start, &last);
        KP_TRY(kp_file_reader_failure(&reader));
        *behind |= last && last >= end;
    }
    return NULL;
}

/* With a copy that fits, only what may have been recorded after it is read. */
static struct kp_error *adopt_files(struct recovery *recovery, bool fits)
{
    struct kp_manifest *manifest = recovery->manifest;
    uint64_t growing = manifest->next_segment; /* the first segment that may have grown */
    bool behind = false;

    if (manifest->segments.count && !(kp_vec_last(&manifest->segments)->flags & KP_SEGMENT_CLOSED))
        growing = kp_vec_last(&manifest->segments)->first;
    if (fits)
        KP_TRY(is_copy_behind(recovery, growing, &behind));
    KP_EACH(found, &recovery->found) {
        bool has_grown = behind && !found->file.generation && found->file.first >= growing;

        if (fits ? has_grown : !found->superseded)
            KP_TRY(adopt(recovery, found));
        manifest->next_segment = KP_MAX(manifest->next_segment, found->file.last + 1);
        manifest->sequence = KP_MAX(manifest->sequence, found->file.generation);
    }
    return NULL;
}

/* Whatever the copy says of them, they are made again: that is simpler than trusting them. */
static void retire_rollups(const struct recovery *recovery)
{
    struct kp_manifest *manifest = recovery->manifest;
    KP_AUTO_STRINGS struct kp_strings names = {0};

    KP_EACH(segment, &manifest->segments)
        segment->rollup = (struct kp_rollup_file){0};
    kp_dir_list(recovery->session, "", &names);
    KP_EACH(name, &names)
        manifest->sequence = KP_MAX(manifest->sequence, kp_rollup_name_generation(*name));
    KP_EACH(name, &names)
        if (kp_rollup_name_generation(*name) && !kp_manifest_is_retired(manifest, *name))
            kp_manifest_retire(manifest, kp_strdup(*name));
}

static void settle_segments(struct kp_manifest *manifest)
{
    KP_EACH(segment, &manifest->segments) {
        /* Late samples make neighbours overlap a little; their ends are in order all the same. */
        bool follows = segment > manifest->segments.at &&
                       (!segment->span.end || segment[-1].span.end <= segment->span.end);

        if (!segment->timebase)
            segment->timebase = follows ? segment[-1].timebase : segment->span.start;
        if (segment->flags & KP_SEGMENT_MERGED)
            manifest->merged_before = KP_MAX(manifest->merged_before, segment->span.end);
        segment->flags |= KP_SEGMENT_CLOSED;
    }
    kp_manifest_limit_expiry(manifest);
}

static void add_unknown_run(struct recovery *recovery)
{
    struct kp_run *run = &recovery->run;
    struct kp_slice span = {0};

    KP_EACH(segment, &recovery->manifest->segments)
        kp_span_cover(&span, segment->span);
    run->start = span.start;
    run->end = span.end;
    run->stack_depth = KP_DEEPEST_STACK;
    run->host = kp_strdup("unknown");
    run->release = kp_strdup("unknown");
    run->cpu_model = kp_strdup("unknown");
    kp_run_notes_add(&run->notes, KP_PLAIN_NOTE(KP_NOTE_MANIFEST_REBUILT));
    kp_manifest_add_run(recovery->manifest, run);
}

/* Makes the books agree with the files. What the copy knew of and is not there counts as damage. */
static void settle_books(struct kp_manifest *manifest)
{
    struct kp_run *run = kp_vec_last(&manifest->runs);
    uint64_t time = manifest->expired_time;
    uint64_t sampled = kp_manifest_counter(manifest, KP_SAMPLED_TIME);

    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        kp_manifest_settle_books(manifest, kind);
    KP_EACH(segment, &manifest->segments)
        time += segment->sampled_time;
    run->counters[KP_SAMPLED_TIME] += time - KP_MIN(time, sampled);
    if (manifest->segments.count)
        run->end = KP_MAX(run->end, kp_vec_last(&manifest->segments)->span.end);
}

static struct kp_error *rebuild(struct recovery *recovery, bool *had_copy)
{
    struct kp_manifest *manifest = recovery->manifest;
    KP_AUTO(kp_error) error = kp_manifest_load(recovery->session, KP_MANIFEST_COPY, manifest);

    if (error && (!kp_error_is_damage(error) || error->code == EIO))
        return KP_TAKE(error);
    KP_TRY(list_files(recovery));
    bool fits = !error && copy_fits(recovery);

    if (!fits)
        forget_files(manifest);
    KP_TRY(adopt_files(recovery, fits));
    retire_rollups(recovery);
    settle_segments(manifest);
    kp_manifest_reindex(manifest);
    if (!manifest->runs.count && manifest->segments.count)
        add_unknown_run(recovery);
    if (manifest->runs.count)
        settle_books(manifest);
    *had_copy = !error;
    return NULL;
}

static char *describe(const struct recovery *recovery, const struct kp_error *cause, bool had_copy)
{
    struct kp_buf text = {0};

    kp_buf_printf(&text, "%s; it was rebuilt from %s", cause->message,
                  had_copy ? "its copy" : "the other files");
    if (recovery->unreadable)
        kp_buf_printf(&text, ", leaving out the unreadable end of %zu file%s", recovery->unreadable,
                      kp_plural(recovery->unreadable));
    return kp_buf_text(&text);
}

struct kp_error *kp_manifest_recover(int session, struct kp_manifest *manifest, char **warning)
{
    KP_AUTO(kp_error) cause = kp_manifest_load(session, KP_MANIFEST, manifest);
    KP_CLEANUP(recovery_release)
    struct recovery recovery = {.session = session, .manifest = manifest};
    bool had_copy = false;

    if (!kp_error_is_damage(cause) || (cause->code == ENOENT && !kp_is_session(session, ".")))
        return KP_TAKE(cause);
    if (cause->code == ENOENT && kp_succeeded(kp_manifest_load(session, KP_MANIFEST, manifest)))
        return NULL; /* the first commit came just now */
    struct kp_error *error = rebuild(&recovery, &had_copy);

    if (error)
        kp_manifest_release(manifest);
    else
        *warning = describe(&recovery, cause, had_copy);
    return kp_error_prefix(error, "%s, and it cannot be rebuilt", cause->message);
}
