#include "profile/live/binary_cache.h"

#include <assert.h>

#include "store/session/kept.h"

#define LONGEST_UNUSED (120 * KP_SECOND)

struct cached_block {
    uint64_t batch;
    size_t position, rows; /* of the block that it was made from, which only ever loses rows */
    struct kp_function_block functions;
    bool used; /* since the last refresh */
};

struct kp_cached_binary {
    struct kp_image image;
    struct kp_binary *binary;
    size_t stamp; /* see stamp_of() */
    uint64_t commits, used_at;
    KP_VEC(struct cached_block) blocks;
};

static const struct kp_unsaved_image *find_unsaved(const struct kp_recent *recent,
                                                   const struct kp_image *image)
{
    const struct kp_unsaved_image *best = NULL;

    KP_EACH(unsaved, &recent->unsaved)
        if (kp_image_same(&unsaved->image, image) &&
            (!best || unsaved->snapshot.size > best->snapshot.size))
            best = unsaved;
    return best;
}

/* It changes when the daemon finds the symbols or the path, and when it has written them. */
static size_t stamp_of(const struct kp_unsaved_image *unsaved)
{
    if (!unsaved)
        return 0;
    return 1 + unsaved->snapshot.size + strlen(unsaved->image.path);
}

static struct kp_cached_binary *create_entry(struct kp_binary_cache *cache,
                                             const struct kp_image *image)
{
    const struct kp_unsaved_image *unsaved = find_unsaved(cache->recent, image);
    struct kp_cached_binary *entry = KP_NEW(struct kp_cached_binary);

    entry->image = kp_image_copy(unsaved && *unsaved->image.path ? &unsaved->image : image);
    entry->binary = kp_binary_create(&entry->image, &cache->finder);
    entry->stamp = stamp_of(unsaved);
    entry->commits = cache->recent->state.commits;
    struct kp_functions *functions = &entry->binary->functions;

    if (unsaved && unsaved->snapshot.size &&
        !(functions->main_read = kp_snapshot_decode(&unsaved->snapshot, &functions->main)))
        kp_symtab_release(&functions->main);
    return entry;
}

static void forget_unused_blocks(struct kp_cached_binary *entry)
{
    size_t kept = 0;

    KP_EACH(cached, &entry->blocks) {
        if (!cached->used) {
            kp_function_block_release(&cached->functions);
            continue;
        }
        cached->used = false;
        entry->blocks.at[kept++] = *cached;
    }
    entry->blocks.count = kept;
}

static void destroy_entry(struct kp_cached_binary *entry)
{
    KP_EACH(cached, &entry->blocks)
        kp_function_block_release(&cached->functions);
    kp_vec_release(&entry->blocks);
    kp_binary_destroy(entry->binary);
    kp_image_release(&entry->image);
    free(entry);
}

static struct kp_cached_binary *entry_of(struct kp_binary_cache *cache,
                                         const struct kp_image *image)
{
    size_t i = 0;

    while (i < cache->entries.count && !kp_image_same(&cache->entries.at[i]->image, image))
        i++;
    if (i == cache->entries.count)
        kp_vec_push(&cache->entries, create_entry(cache, image));
    cache->entries.at[i]->used_at = kp_monotonic();
    return cache->entries.at[i];
}

struct kp_binary *kp_binary_cache_get(void *cache, const struct kp_image *image)
{
    return entry_of(cache, image)->binary;
}

struct kp_function_block kp_binary_cache_function_block(struct kp_binary_cache *cache,
                                                        const struct kp_recent_batch *batch,
                                                        size_t position)
{
    const struct kp_block *whole = batch->blocks.at[position];
    struct kp_cached_binary *entry = entry_of(cache, whole->images.at);

    assert(batch->number);
    KP_EACH(cached, &entry->blocks) {
        if (cached->batch == batch->number && cached->position == position &&
            cached->rows == whole->rows.count) {
            cached->used = true;
            return cached->functions;
        }
    }
    kp_vec_push(&entry->blocks,
                (struct cached_block){.batch = batch->number,
                                      .position = position,
                                      .rows = whole->rows.count,
                                      .functions = kp_function_block_make(whole, entry->binary),
                                      .used = true});
    return kp_vec_last(&entry->blocks)->functions;
}

/* A module's symbols or file may be found and written between two looks. */
static bool is_outdated(const struct kp_recent *recent, const struct kp_cached_binary *entry)
{
    const struct kp_binary *binary = entry->binary;
    bool lacks_something =
        !binary->functions.main.symbols.count || binary->files.not_here[KP_PART_DWARF];

    if (entry->image.kind == KP_IMAGE_USER && binary->functions.main.symbols.count)
        return false; /* the daemon can only keep a copy of the file that these came from */
    return entry->stamp != stamp_of(find_unsaved(recent, &entry->image)) ||
           (entry->image.kind == KP_IMAGE_MODULE && lacks_something &&
            entry->commits != recent->state.commits);
}

void kp_binary_cache_refresh(struct kp_binary_cache *cache)
{
    uint64_t now = kp_monotonic();
    size_t kept = 0;

    KP_EACH(entry, &cache->entries) {
        forget_unused_blocks(*entry);
        if (is_outdated(cache->recent, *entry) || now - (*entry)->used_at > LONGEST_UNUSED)
            destroy_entry(*entry);
        else
            cache->entries.at[kept++] = *entry;
    }
    cache->entries.count = kept;
}

void kp_binary_cache_release(struct kp_binary_cache *cache)
{
    KP_EACH(entry, &cache->entries)
        destroy_entry(*entry);
    free(cache->entries.at);
    kp_finder_release(&cache->finder);
    *cache = (struct kp_binary_cache){0};
}
