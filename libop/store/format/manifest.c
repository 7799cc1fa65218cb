#include "store/format/manifest.h"

#include "image/elf_file.h"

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
    free(manifest->entries.at);
    free(manifest->retired.at);
    kp_index_release(&manifest->index);
    *manifest = (struct kp_manifest){0};
}

void kp_manifest_reindex(struct kp_manifest *manifest)
{
    kp_index_release(&manifest->index);
    for (uint32_t i = 0; i < manifest->entries.count; i++) {
        struct kp_entry *entry = &manifest->entries.at[i];

        kp_index_add(&manifest->index, kp_image_hash(&entry->image), i);
        entry->samples = 0;
        if (kp_stack_kind_of(&entry->image) == KP_STACK_SAMPLES)
            KP_EACH(file, &entry->files)
                entry->samples += file->count;
    }
}

/* An id from format 1 is the same as any that it is a part of, but gives other file names. */
static struct kp_entry *find(const struct kp_manifest *manifest, const struct kp_image *image,
                             bool exactly)
{
    uint64_t hash = kp_image_hash(image);

    KP_INDEX_EACH(i, &manifest->index, hash) {
        const struct kp_image *known = &manifest->entries.at[i].image;

        if (exactly ? kp_image_exactly_same(known, image) : kp_image_same(known, image))
            return &manifest->entries.at[i];
    }
    return NULL;
}

struct kp_entry *kp_manifest_find(const struct kp_manifest *manifest, const struct kp_image *image)
{
    struct kp_entry *entry = find(manifest, image, true);

    return entry ? entry : find(manifest, image, false);
}

static bool is_still_there(const struct kp_image *image)
{
    KP_AUTO(kp_elf)
    file = image->kind == KP_IMAGE_USER ? kp_elf_open_build(image->path, &image->id) : NULL;

    return file;
}

struct kp_entry *kp_manifest_entry(struct kp_manifest *manifest, const struct kp_image *image)
{
    struct kp_entry *entry = find(manifest, image, true);

    if (entry && *image->path && !kp_equal(entry->image.path, image->path) &&
        !is_still_there(&entry->image))
        kp_replace_string(&entry->image.path, kp_strdup(image->path));
    if (entry)
        return entry;
    kp_index_add(&manifest->index, kp_image_hash(image),
                 kp_vec_push(&manifest->entries, (struct kp_entry){.image = kp_image_copy(image)}));
    return kp_vec_last(&manifest->entries);
}

const struct kp_run *kp_manifest_run_until(const struct kp_manifest *manifest, uint64_t end)
{
    const struct kp_run *nearest = manifest->runs.at;

    /*
     * Runs are in the order of recording, which a clock that was set back makes no order of time.
     */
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

uint64_t kp_manifest_expired(const struct kp_manifest *manifest, enum kp_stack_kind kind)
{
    if (kp_kinds[kind].counts_samples)
        return manifest->expired_samples;
    return manifest->losses[kind].expired;
}

void kp_manifest_settle_books(struct kp_manifest *manifest, enum kp_stack_kind kind)
{
    uint64_t *counters = kp_vec_last(&manifest->runs)->counters;
    uint64_t booked = kp_manifest_counter(manifest, kp_book(kind, KP_STORED));
    uint64_t known = kp_manifest_expired(manifest, kind) + manifest->losses[kind].damaged;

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

    return below && number <= manifest->segments.at[below - 1].last
               ? &manifest->segments.at[below - 1]
               : NULL;
}

void kp_manifest_retire(struct kp_manifest *manifest, char *name)
{
    struct kp_retired_file file = {NULL, manifest->sequence + 1};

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
