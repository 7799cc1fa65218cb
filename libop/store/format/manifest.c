#include "store/format/manifest.h"

#include "image/elf_file.h"

static uint64_t entry_hash(const struct kp_entry *entry)
{
    return kp_image_hash(&entry->image);
}

static bool entry_same(const struct kp_entry *a, const struct kp_entry *b)
{
    return kp_image_exactly_same(&a->image, &b->image);
}

static bool entry_alike(const struct kp_entry *a, const struct kp_entry *b)
{
    return kp_image_same(&a->image, &b->image);
}

KP_DEFINE_MAP_FUNCTIONS(kp_entries, struct kp_entry, entry_hash, entry_same)

void kp_manifest_release(struct kp_manifest *manifest)
{
    KP_EACH(run, &manifest->runs)
        kp_run_release(run);
    KP_EACH(entry, &manifest->entries) {
        kp_image_release(&entry->image);
        free(entry->files.at);
    }
    KP_EACH(retired, &manifest->retired)
        free(retired->name);
    free(manifest->runs.at);
    free(manifest->segments.at);
    free(manifest->journal.at);
    free(manifest->retired.at);
    kp_entries_release(&manifest->entries);
    *manifest = (struct kp_manifest){0};
}

void kp_manifest_reindex(struct kp_manifest *manifest)
{
    kp_entries_reindex(&manifest->entries);
    KP_EACH(entry, &manifest->entries) {
        entry->samples = 0;
        if (kp_kind_of_file(&entry->image)->counts_samples)
            KP_EACH(file, &entry->files)
                entry->samples += file->count;
    }
}

/* An id that is known only in part matches any that it is a part of, but has its own files. */
struct kp_entry *kp_manifest_find(const struct kp_manifest *manifest, const struct kp_image *image)
{
    const struct kp_entry key = {.image = *image};
    uint32_t position = kp_entries_find(&manifest->entries, &key);

    if (position == KP_NONE)
        position = kp_entries_find_like(&manifest->entries, &key, entry_alike);
    return position == KP_NONE ? NULL : &manifest->entries.at[position];
}

static bool is_still_there(const struct kp_image *image)
{
    if (image->kind != KP_IMAGE_USER)
        return false;
    KP_AUTO(kp_elf) file = kp_elf_open_build(image->path, &image->id);

    return file;
}

struct kp_entry *kp_manifest_entry(struct kp_manifest *manifest, const struct kp_image *image)
{
    size_t known = manifest->entries.count;
    struct kp_entry *entry =
        kp_entries_get(&manifest->entries, &(struct kp_entry){.image = *image});

    if (manifest->entries.count > known)
        entry->image = kp_image_copy(image);
    else if (*image->path && !kp_equal(entry->image.path, image->path) &&
             !is_still_there(&entry->image))
        kp_replace_string(&entry->image.path, kp_strdup(image->path));
    return entry;
}

struct kp_stored_files *kp_manifest_files(struct kp_manifest *manifest,
                                          const struct kp_image *image)
{
    if (!image)
        return &manifest->journal;
    return &kp_manifest_entry(manifest, image)->files;
}

const struct kp_run *kp_manifest_run_until(const struct kp_manifest *manifest, uint64_t end)
{
    const struct kp_run *nearest = manifest->runs.at;

    /* Runs are in the order of recording, which is not that of time if the clock was set back. */
    for (size_t i = manifest->runs.count; i--;) {
        const struct kp_run *run = &manifest->runs.at[i];
        if (run->start < end && end <= run->end)
            return run;
        if (run->start < end && (run->start > nearest->start || nearest->start >= end))
            nearest = run;
    }
    return manifest->runs.count ? nearest : NULL;
}

/* The books are kept, and what else told the two runs apart is not. */
static void fold_first_run(struct kp_manifest *manifest)
{
    struct kp_run *first = &manifest->runs.at[0], *second = first + 1;

    for (size_t i = 0; i < KP_COUNTERS; i++)
        first->counters[i] += second->counters[i];
    first->end = KP_MAX(first->end, second->end);
    first->recorded |= second->recorded;
    kp_run_release(second);
    kp_vec_erase(&manifest->runs, 1, 1);
}

void kp_manifest_add_run(struct kp_manifest *manifest, const struct kp_run *run)
{
    if (!manifest->runs.count || kp_vec_last(&manifest->runs)->start != run->start)
        kp_vec_add(&manifest->runs);
    struct kp_run *known = kp_vec_last(&manifest->runs), sum = kp_run_copy(run);

    for (size_t i = 0; i < KP_COUNTERS; i++)
        sum.counters[i] += known->counters[i];
    kp_run_release(known);
    *known = sum;
    if (manifest->runs.count > KP_RUN_LIMIT)
        fold_first_run(manifest);
}

uint64_t kp_manifest_counter(const struct kp_manifest *manifest, enum kp_counter counter)
{
    uint64_t sum = 0;

    KP_EACH(run, &manifest->runs)
        sum += run->counters[counter];
    return sum;
}

void kp_manifest_settle_books(struct kp_manifest *manifest, enum kp_stack_kind kind)
{
    uint64_t *counters = kp_vec_last(&manifest->runs)->counters;
    uint64_t booked = kp_manifest_counter(manifest, kp_book(kind, KP_STORED));
    uint64_t known = manifest->losses[kind].expired + manifest->losses[kind].damaged;

    KP_EACH(entry, &manifest->entries)
        if (kp_stack_kind_of(&entry->image) == kind)
            KP_EACH(file, &entry->files)
                known += file->count;
    if (booked > known) {
        manifest->losses[kind].damaged += booked - known;
        return;
    }
    counters[kp_book(kind, KP_RECEIVED)] += known - booked;
    counters[kp_book(kind, KP_STORED)] += known - booked;
}

struct kp_session_segment *kp_manifest_segment(const struct kp_manifest *manifest, uint64_t number)
{
    size_t below = kp_vec_count_up_to(&manifest->segments, first, number);

    if (!below || number > manifest->segments.at[below - 1].last)
        return NULL;
    return &manifest->segments.at[below - 1];
}

void kp_manifest_retire(struct kp_manifest *manifest, char *name)
{
    struct kp_retired_file file = {.sequence = manifest->sequence + 1};

    file.name = name;
    kp_vec_push(&manifest->retired, file);
}

bool kp_manifest_is_retired(const struct kp_manifest *manifest, const char *name)
{
    KP_EACH(retired, &manifest->retired)
        if (kp_equal(retired->name, name))
            return true;
    return false;
}

void kp_manifest_limit_expiry(struct kp_manifest *manifest)
{
    KP_EACH(segment, &manifest->segments)
        if (segment->span.end)
            manifest->expired_before = KP_MIN(manifest->expired_before, segment->span.start);
}

void kp_stored_files_encode(struct kp_buf *out, const struct kp_stored_files *files)
{
    kp_buf_varint(out, files->count);
    KP_EACH(file, files)
        KP_PUT_NUMBERS(out, file->first, file->last, file->generation, file->length, file->count);
}

void kp_stored_files_decode(struct kp_cursor *cursor, struct kp_stored_files *files)
{
    for (uint32_t left = kp_cursor_count(cursor, KP_MANIFEST_RECORD_LIMIT); left && !cursor->failed;
         left--) {
        struct kp_stored_file *file = kp_vec_add(files);

        KP_GET_NUMBERS(cursor, &file->first, &file->last, &file->generation, &file->length,
                       &file->count);
    }
}
